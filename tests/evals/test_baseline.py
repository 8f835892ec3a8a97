"""The project's own gate. docs/development/testing.md says how to renew the baseline."""

from pathlib import Path

from tests.support.cli import memdeck, memdeck_json

BASELINE = Path(__file__).parent / "baseline"


def test_search_is_as_good_as_the_baseline_and_a_worse_one_is_caught(tmp_path):
    here = ("--eval-store", tmp_path / "fresh", "--embedder", "local")
    gate = ("benchmark-ci-gate", "--base", BASELINE, "--candidate", tmp_path / "fresh")
    memdeck("benchmark-import", BASELINE / "benchmarks/clinic", *here)
    memdeck("benchmark-run", "clinic", *here)
    assert memdeck_json(*gate)["comparedBenchmarks"] == 1

    memdeck("benchmark-run", "clinic", "--set", "weights.meaning=0", *here)
    assert "mrr regressed" in memdeck(*gate, exit_code=3).stdout
