import pytest

from memdeck_core.evals.formats import PackMemory, parse


@pytest.mark.parametrize(
    ("given", "millis"), [(1_790_000_000, 1_790_000_000_000), (1_790_000_000_123,) * 2, (7, 7)]
)
def test_a_memory_of_a_pack_may_be_dated_in_seconds(given, millis):
    assert parse(PackMemory, {"id": "a", "text": "b", "timestamp": given}).timestamp == millis
