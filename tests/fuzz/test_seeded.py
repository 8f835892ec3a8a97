"""A few seeded cases of each target. `make fuzz` goes on for longer, and under caps."""

import pytest

from tests.fuzz.harness import Bench, all_targets, fuzz

TARGETS = all_targets()
QUICK = ("detectors", "import_csv", "import_json")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in TARGETS],
)
def test_bad_input_works_or_is_refused_with_a_remedy(name, home):
    fuzz(TARGETS[name], Bench(home), examples=10, start=0)
