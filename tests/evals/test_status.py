import json
from pathlib import Path

from tests.support.cli import memdeck_json
from tests.support.evals import configure, manifest, outside_data, run_summary, write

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
