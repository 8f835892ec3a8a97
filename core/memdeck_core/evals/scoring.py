"""Marking an answer against what its case expects, and averaging the marks."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from memdeck_core.evals.answers import Returned
from memdeck_core.evals.formats import METRICS, Case, CaseResult

SURFACED_THAT_COUNT = 3


def expectations_met(case: Case, memory_id: str, text: str) -> set[tuple[str, str]]:
    folded, signals = _folded(text) if case.expected_signals else "", case.expected_signals or ()
    return {("id", id_) for id_ in case.expected_ids or () if id_ == memory_id} | {
        ("signal", signal) for signal in signals if signal == memory_id or _folded(signal) in folded
    }


def mark(case: Case, returned: Sequence[Returned]) -> CaseResult:
    """`returned` is already cut to k."""
    met = [expectations_met(case, one.id, one.text) for one in returned]
    rank = next((place for place, some in enumerate(met, 1) if some), None)
    reaching = [one.id for one in returned if one.relevant]
    forbidden = [id_ for id_ in reaching if id_ in (case.forbidden_ids or ())]
    figures, checks = dict[str, float](), list[bool]()
    if case.expected:
        checks.append(rank is not None)
    if case.forbidden_ids:
        checks.append(not forbidden)
    if case.expect_nothing:
        checks.append(not reaching)
        figures["rightSilenceRate"] = float(not reaching)
    if case.proactive:
        figures |= _of_surfacing(case, met[:SURFACED_THAT_COUNT]) if checks else {}
        figures |= {"antiNoise": float(not forbidden)} if checks else {}
    else:
        figures |= {"forbiddenHitRate": float(bool(forbidden))} if case.forbidden_ids else {}
        if case.expected:
            figures["recallAtK"] = len(set().union(*met)) / case.expected
            figures["recallPrecisionAtK"] = _precision(met)
            figures |= {"hitAt1": float(rank == 1), "mrr": 1 / rank if rank else 0.0}
    return CaseResult(
        id=case.id,
        passed=all(checks) if checks else None,
        returned_ids=[one.id for one in returned],
        rank=rank,
        forbidden_hits=forbidden,
        figures=figures,
    )


def averages(results: Iterable[CaseResult]) -> dict[str, float]:
    """Each metric over the cases that it applies to. One that applies to none is left out."""
    listed = [result.figures for result in results]
    values = {name: [one[name] for one in listed if name in one] for name in METRICS}
    return {name: round(fmean(some), 6) for name, some in values.items() if some}


def _of_surfacing(case: Case, met: list[set[tuple[str, str]]]) -> dict[str, float]:
    if not (case.expected or case.expect_nothing):
        return {}
    precision = _precision(met) if case.expected else float(not met)
    recall = len(set().union(*met)) / case.expected if case.expected else 1.0
    f1 = 2 * precision * recall / (precision + recall) if precision else 0.0
    return {"surfacingPrecision": precision, "surfacingRecall": recall, "surfacingF1": f1}


def _precision(met: list[set[tuple[str, str]]]) -> float:
    return sum(map(bool, met)) / max(len(met), 1)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
