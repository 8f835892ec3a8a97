import pytest

from tests.support.cli import memdeck, memdeck_json
from tests.support.evals import run_summary, write

BASE = {"metrics": {"mrr": 0.5, "trustViolationRate": 0.1}, "packDigest": "a"}


@pytest.mark.parametrize(
    ("change", "regression"),
    [
        ({}, None),
        ({"passedCases": 79}, None),
        ({"metrics": {"mrr": 0.9, "trustViolationRate": 0}}, None),
        ({"passedCases": 78}, "pass rate regressed"),
        ({"metrics": {"mrr": 0.5, "trustViolationRate": 0.2}}, "trustViolationRate regressed"),
        ({"metrics": {"trustViolationRate": 0.1}}, "lacks the metric mrr"),
        ({"status": "partial"}, "no completed run"),
        ({"packDigest": "b"}, "different versions of the pack"),
    ],
)
def test_the_gate(tmp_path, change, regression):
    write(tmp_path / "base/runs/r.json", run_summary(**BASE))
    write(tmp_path / "new/runs/r.json", run_summary(**BASE | change))
    sides = ("--base", tmp_path / "base", "--candidate", tmp_path / "new")
    report = memdeck_json("benchmark-ci-gate", *sides, exit_code=3 if regression else 0)
    assert report["tolerance"] == 0.01
    if regression:
        [line] = report["regressions"]
        assert regression in line
    else:
        assert report["regressions"] == []


def test_a_missing_or_empty_base_fails_the_gate(tmp_path, home):
    write(tmp_path / "new/runs/r.json", run_summary())
    for base, why in ((tmp_path / "none", "does not exist"), (home, "has no completed run")):
        sides = ("--base", base, "--candidate", tmp_path / "new")
        assert why in memdeck("benchmark-ci-gate", *sides, exit_code=3).stdout
