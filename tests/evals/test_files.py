import json
from pathlib import Path

import pytest

from memdeck_core.evals.formats import FormatError, Manifest, Run, parse
from tests.support.cli import memdeck, memdeck_json
from tests.support.evals import configure, manifest, outside_data, run_summary, write
from tests.support.stores import fingerprint

CASE = {"prompt": "Which port?"}


def test_status_needs_no_store_and_makes_no_folder(home):
    status = memdeck_json("benchmark-status")
    assert (status["enabled"], status["shadowModeEnabled"]) == (False, False)
    assert status["shadows"] == {"total": 0, "invalid": 0}
    assert "latestRun" not in status
    assert not list(home.iterdir())


def test_only_a_boolean_turns_a_flag_on(home):
    configure(evalHarnessEnabled=True, evalShadowModeEnabled="true", evalStoreDir=" ~/e ")
    status = memdeck_json("benchmark-status")
    assert (status["enabled"], status["shadowModeEnabled"]) == (True, False)
    assert status["rootDir"] == str(home / "e")


def test_engrams_store_reads_as_it_does_in_engram():
    root = outside_data("engram/store")
    expected = json.loads((root / "expected.json").read_text("utf-8"))
    status = memdeck_json("benchmark-status", "--eval-store", root)
    for key, value in expected.items():
        if key.startswith("invalid"):
            found = [(Path(file["path"]).relative_to(root), file["field"]) for file in status[key]]
            assert found == [(Path(file["path"]), file["field"]) for file in value]
        else:
            assert status[key] == value
    gate = memdeck_json("benchmark-ci-gate", "--base", root, "--candidate", root, exit_code=3)
    assert (gate["comparedBenchmarks"], len(gate["regressions"])) == (2, 6)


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


def test_status_lists_broken_files_and_doubts_and_goes_on(tmp_path):
    write(tmp_path / "benchmarks/a/b/manifest.json", manifest(CASE))
    write(tmp_path / "runs/old.json", run_summary("old", completedAt="2026-03-08T01:00+09:00"))
    write(tmp_path / "runs/new.json", run_summary("new", completedAt="2026-03-07T20:00Z"))
    (tmp_path / "runs/deep.json").write_text("[" * 100_000)
    (tmp_path / "runs/binary.json").write_bytes(b"{\x80\x81}")
    status = memdeck_json("benchmark-status", "--eval-store", tmp_path)
    assert (status["runs"]["total"], status["runs"]["invalid"]) == (4, 2)
    assert status["latestRun"]["runId"] == "new"
    assert status["warnings"][0]["warning"] == "totalCases is 100, and the pack has 1."


def test_import_replaces_whole_only_when_forced_and_survives_its_own_pack(tmp_path):
    here, target = ("--eval-store", tmp_path / "evals"), tmp_path / "evals/benchmarks/pack"
    source = write(tmp_path / "source/manifest.json", manifest(CASE))
    write(source.with_name("extra.json"), {})
    assert memdeck_json("benchmark-validate", source.parent)["totalCases"] == 1
    assert not memdeck_json("benchmark-import", source.parent, *here)["overwritten"]
    before = fingerprint(tmp_path / "evals")
    assert "--force" in memdeck("benchmark-import", source, *here, exit_code=1).stderr
    memdeck("benchmark-import", source, "--force", "--read-only", *here, exit_code=1)
    memdeck("benchmark-import", target, "--force", *here)
    assert fingerprint(tmp_path / "evals") == before
    assert memdeck_json("benchmark-import", source, "--force", *here)["overwritten"]
    assert [path.name for path in target.iterdir()] == ["manifest.json"]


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
    assert [regression in line for line in report["regressions"]] == [True] * bool(regression)


def test_a_missing_or_empty_base_fails_the_gate(tmp_path, home):
    write(tmp_path / "new/runs/r.json", run_summary())
    for base, why in ((tmp_path / "none", "does not exist"), (home, "has no completed run")):
        sides = ("--base", base, "--candidate", tmp_path / "new")
        assert why in memdeck("benchmark-ci-gate", *sides, exit_code=3).stdout
