"""The gate: is any benchmark worse in one eval store than in another?"""

from dataclasses import dataclass, field
from typing import Any

from memdeck_core.evals.formats import LOWER_IS_BETTER, Run
from memdeck_core.evals.status import Status

DEFAULT_TOLERANCE = 0.01
_ROUNDING = 1e-9


@dataclass
class Delta:
    base: Run
    candidate: Run
    metrics: dict[str, float] = field(default_factory=dict)
    regressions: list[str] = field(default_factory=list)
    improvements: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        base, candidate = self.base, self.candidate
        return {
            "benchmarkId": base.benchmark_id,
            "baseRunId": base.run_id,
            "candidateRunId": candidate.run_id,
            "basePassRate": base.pass_rate,
            "candidatePassRate": candidate.pass_rate,
            "passRateDelta": candidate.pass_rate - base.pass_rate,
            "metricDeltas": self.metrics,
            "regressions": self.regressions,
            "improvements": self.improvements,
        }


def compare_runs(base: Run, candidate: Run, tolerance: float = DEFAULT_TOLERANCE) -> Delta:
    """A figure must move by more than `tolerance` to count, either way."""
    delta = Delta(base, candidate)

    def judge(name: str, before: float, after: float) -> None:
        gain = before - after if name in LOWER_IS_BETTER else after - before
        if abs(gain) > tolerance + _ROUNDING:
            verb = "improved" if gain > 0 else "regressed"
            said = f"{base.benchmark_id}: {name} {verb} from {before:.4g} to {after:.4g}"
            (delta.improvements if gain > 0 else delta.regressions).append(said)

    judge("pass rate", base.pass_rate, candidate.pass_rate)
    now = candidate.metrics or {}
    for name, before in (base.metrics or {}).items():
        if name in now:
            delta.metrics[name] = now[name] - before
            judge(name, before, now[name])
        else:
            delta.regressions.append(f"{base.benchmark_id}: the candidate lacks the metric {name}")
    for what, ours, theirs in (
        ("versions of the pack", base.pack_digest, candidate.pack_digest),
        ("values of k", base.k, candidate.k),
    ):
        if ours and theirs and ours != theirs:
            delta.regressions.append(f"{base.benchmark_id}: the runs used different {what}")
    return delta


def run_gate(
    base: Status, candidate: Status, tolerance: float = DEFAULT_TOLERANCE
) -> dict[str, Any]:
    """Compare the latest completed run of each benchmark. What cannot be compared fails."""
    sides = {"base": base, "candidate": candidate}
    before, after = (
        {run.benchmark_id: run for run in status.history() if run.status == "completed"}
        for status in sides.values()
    )
    regressions = [
        f"the {side} store has {len(files)} invalid file(s) among its {kind}"
        for side, status in sides.items()
        for kind, files in status.invalid.items()
        if files
    ]
    if not before:
        state = "has no completed run" if base.store.root.is_dir() else "does not exist"
        regressions.append(f"the base store {base.store.root} {state}")
    missing = sorted(before.keys() - after.keys())
    regressions += (f"{name}: the candidate has no completed run" for name in missing)
    deltas = [compare_runs(before[n], after[n], tolerance) for n in sorted(before.keys() & after)]
    regressions += (line for delta in deltas for line in delta.regressions)
    return {
        "passed": not regressions,
        "baseRootDir": str(base.store.root),
        "candidateRootDir": str(candidate.store.root),
        "tolerance": tolerance,
        "comparedBenchmarks": len(deltas),
        "missingCandidateBenchmarks": missing,
        "regressions": regressions,
        "improvements": [line for delta in deltas for line in delta.improvements],
        "invalidArtifacts": {
            side: {kind: len(files) for kind, files in status.invalid.items()}
            for side, status in sides.items()
        },
        "deltas": [delta.to_json() for delta in deltas],
    }
