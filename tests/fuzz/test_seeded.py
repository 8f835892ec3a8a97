"""A few seeded cases of each target. `make fuzz` goes on for longer, and under caps."""

import pytest

from tests.fuzz.harness import Bench, all_targets, fuzz

TARGETS = all_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_bad_input_works_or_is_refused_with_a_remedy(name, home):
    fuzz(TARGETS[name], Bench(home), examples=10, start=0)
