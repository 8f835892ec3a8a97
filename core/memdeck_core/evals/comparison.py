"""Comparing runs: case by case, figure by figure, and store by store in the gate."""

from dataclasses import dataclass, field
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.evals.formats import GIVEN, LOWER_IS_BETTER, CaseResult, Run
from memdeck_core.evals.status import EvalStatus
from memdeck_core.store.arrow import is_in

DEFAULT_TOLERANCE = 0.01

_ROUNDING = 1e-9
_VERDICT_ORDER = ("worse", "better", "added", "removed", "same")


@dataclass(frozen=True)
class CaseChange:
    """This holds one case's results in two runs. A run that lacks the case has None."""

    id: str
    before: CaseResult | None
    after: CaseResult | None

    @property
    def verdict(self) -> str:
        """Return "worse", "better", "added", "removed" or "same"."""
        if self.before is None:
            return "added"
        if self.after is None:
            return "removed"
        if _quality(self.after) == _quality(self.before):
            return "same"
        return "better" if _quality(self.after) > _quality(self.before) else "worse"

    def to_json(self) -> dict[str, Any]:
        """Return the change as `benchmark-compare --json` prints it."""
        return {
            "id": self.id,
            "change": self.verdict,
            "base": self.before.to_json() if self.before else None,
            "candidate": self.after.to_json() if self.after else None,
        }


@dataclass
class RunDelta:
    """This says how a candidate run's figures differ from those of a base run."""

    base: Run
    candidate: Run
    metrics: dict[str, float] = field(default_factory=dict)
    """The candidate's value less the base's, for each metric that both have."""
    regressions: list[str] = field(default_factory=list)
    improvements: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return the differences as the gate's report lists them."""
        return {
            "benchmarkId": self.base.benchmark_id,
            "baseRunId": self.base.run_id,
            "candidateRunId": self.candidate.run_id,
            "basePassRate": self.base.pass_rate,
            "candidatePassRate": self.candidate.pass_rate,
            "passRateDelta": self.candidate.pass_rate - self.base.pass_rate,
            "metricDeltas": self.metrics,
            "regressions": self.regressions,
            "improvements": self.improvements,
        }


def compare_cases(base: Run, candidate: Run) -> list[CaseChange]:
    """Return each case's change, with those that got worse first. Engram's runs list no cases."""
    before = {result.id: result for result in base.case_results or ()}
    after = {result.id: result for result in candidate.case_results or ()}
    changes = [CaseChange(id_, before.get(id_), after.get(id_)) for id_ in before | after]
    return sorted(changes, key=lambda change: _VERDICT_ORDER.index(change.verdict))


def compare_runs(base: Run, candidate: Run, tolerance: float = DEFAULT_TOLERANCE) -> RunDelta:
    """Compare two runs' figures. One must move by more than `tolerance` to count, either way."""
    delta = RunDelta(base, candidate)
    pack = base.benchmark_id

    def judge(name: str, before: float, after: float) -> None:
        gain = before - after if name in LOWER_IS_BETTER else after - before
        if abs(gain) <= tolerance + _ROUNDING:
            return
        if gain > 0:
            delta.improvements.append(f"{pack}: {name} improved from {before:.4g} to {after:.4g}")
        else:
            delta.regressions.append(f"{pack}: {name} regressed from {before:.4g} to {after:.4g}")

    judge("pass rate", base.pass_rate, candidate.pass_rate)
    candidate_metrics = candidate.metrics or {}
    for name, before in (base.metrics or {}).items():
        if name in candidate_metrics:
            delta.metrics[name] = candidate_metrics[name] - before
            judge(name, before, candidate_metrics[name])
        else:
            delta.regressions.append(f"{pack}: the candidate lacks the metric {name}")
    if _differ(base.pack_digest, candidate.pack_digest):
        delta.regressions.append(f"{pack}: the runs used different versions of the pack")
    if _differ(base.k, candidate.k):
        delta.regressions.append(f"{pack}: the runs used different values of k")
    return delta


def run_gate(
    base: EvalStatus, candidate: EvalStatus, tolerance: float = DEFAULT_TOLERANCE
) -> dict[str, Any]:
    """Compare the latest completed run of each pack in two eval stores, and return the report.

    Whatever cannot be compared fails the gate.
    """
    regressions = []
    invalid_counts = {}
    for side, status in (("base", base), ("candidate", candidate)):
        invalid_counts[side] = {kind: len(files) for kind, files in status.invalid.items()}
        for kind, count in invalid_counts[side].items():
            if count:
                regressions.append(f"the {side} store has {count} invalid file(s) among its {kind}")
    before = _latest_completed_runs(base)
    after = _latest_completed_runs(candidate)
    if not before:
        state = "has no completed run" if base.store.root.is_dir() else "does not exist"
        regressions.append(f"the base store {base.store.root} {state}")
    missing = sorted(before.keys() - after.keys())
    regressions += [f"{pack}: the candidate has no completed run" for pack in missing]
    common = sorted(before.keys() & after.keys())
    deltas = [compare_runs(before[pack], after[pack], tolerance) for pack in common]
    regressions += [line for delta in deltas for line in delta.regressions]
    return {
        "passed": not regressions,
        "baseRootDir": str(base.store.root),
        "candidateRootDir": str(candidate.store.root),
        "tolerance": tolerance,
        "comparedBenchmarks": len(deltas),
        "missingCandidateBenchmarks": missing,
        "regressions": regressions,
        "improvements": [line for delta in deltas for line in delta.improvements],
        "invalidArtifacts": invalid_counts,
        "deltas": [delta.to_json() for delta in deltas],
    }


def describe_outcome(result: CaseResult | None) -> str:
    """Say in a few words how a case fared, with the share found if that is not all."""
    if result is None:
        return "-"
    if result.passed is None:
        return "unchecked"
    if result.forbidden_hits:
        return "✖ forbidden"
    if "rightSilenceRate" in result.figures:
        return "✔ silent" if result.passed else "✖ not silent"
    if result.rank and not result.passed:
        return f"✖ rank {result.rank}, not given"
    if result.rank:
        share = result.figures.get("recallAtK", 1)
        return f"✔ rank {result.rank}, {share:.0%}" if share < 1 else f"✔ rank {result.rank}"
    return "✔ avoided" if result.passed else "✖ missed"


def first_texts(deck: Deck, *runs: Run) -> dict[str, str]:
    """Return the text of each case's first result, by id, as far as the store has them."""
    ids = set()
    for run in runs:
        for result in run.case_results or ():
            ids.update(result.returned_ids[:1])
    rows = deck.memories().table.select(["id", "text"])
    return {row["id"]: row["text"] for row in rows.filter(is_in(rows["id"], ids)).to_pylist()}


def _quality(result: CaseResult) -> tuple[bool, bool, bool, float]:
    """Return a key by which the better result sorts last. Only what the agent is given counts."""
    is_given = bool(result.figures.get(GIVEN, result.passed))
    surfacing = round(result.figures.get("surfacingF1", 0), 9)
    return bool(result.passed), not result.forbidden_hits, is_given, surfacing


def _differ(first: object, second: object) -> bool:
    """Tell whether two values are both known, and are not the same."""
    return bool(first and second and first != second)


def _latest_completed_runs(status: EvalStatus) -> dict[str, Run]:
    return {run.benchmark_id: run for run in status.history() if run.status == "completed"}
