import pytest

from memdeck_core.evals import Run
from memdeck_core.evals.formats import FormatError, Manifest, PackMemory, parse
from tests.support.evals import manifest, run_summary


@pytest.mark.parametrize(
    ("given", "millis"), [(1_790_000_000, 1_790_000_000_000), (1_790_000_000_123,) * 2, (7, 7)]
)
def test_a_memory_of_a_pack_may_be_dated_in_seconds(given, millis):
    assert parse(PackMemory, {"id": "a", "text": "b", "timestamp": given}).timestamp == millis


CASE = {"prompt": "Which port?"}


@pytest.mark.parametrize(
    ("kind", "data", "field"),
    [
        (Manifest, manifest(schemaVersion=True), "schemaVersion"),
        (Manifest, manifest(name="../out"), "benchmarkId"),
        (Manifest, manifest(tags=None), "tags"),
        (Manifest, manifest(CASE, {"prompt": " "}), "cases[1].prompt"),
        (Manifest, manifest(CASE, {**CASE, "id": "c1"}), "cases[1].id"),
        (Manifest, manifest({**CASE, "expectedIds": [3]}), "cases[0].expectedIds"),
        (Manifest, [], None),
        (Run, run_summary(passedCases="3"), "passedCases"),
        (Run, run_summary(passedCases=None), "passedCases"),
        (Run, run_summary(passedCases=1.5), "passedCases"),
        (Run, run_summary(passedCases=81), "totalCases"),
        (Run, run_summary(completedAt="soon"), "completedAt"),
    ],
)
def test_a_fault_is_named_by_its_field(kind, data, field):
    with pytest.raises(FormatError) as caught:
        parse(kind, data)
    assert caught.value.field == field
    assert str(caught.value).startswith(field or "The root")


def test_what_is_unknown_or_blank_is_dropped():
    loose = run_summary(" r1 ", notes=7, gitRef=" ", other=1, metrics={"mrr": "1", "hitAt1": 1})
    assert parse(Run, loose).to_json() == run_summary(metrics={"hitAt1": 1})
