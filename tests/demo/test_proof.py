"""The demo shows a fix, with the audit that proves it."""

import pytest

from memdeck_core import verdict
from memdeck_core.demo import open_demo
from tests.support.stores import NOW


@pytest.mark.slow
def test_the_demos_fix_is_shown_to_have_worked(tmp_path):
    assessment = verdict.assess(open_demo(tmp_path, lambda: NOW))
    [fix] = assessment.fixes
    assert (str(fix.before), str(fix.after)) == ("4 of 12 (33%)", "9 of 12 (75%)")
    assert fix.change.beyond_chance
    assert verdict.summarize(assessment).answer == "Memory is helping, but needs attention."
