"""A verdict for a release decision, by fixed rules, with the reasons for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from memdeck_core.audit.model import SHORT_SAMPLE, Label
from memdeck_core.audit.rates import (
    RATE_TITLES,
    TURNS_WITH_PASSED_OVER,
    TURNS_WITH_RELEVANT,
    Rates,
    rate_titles,
)
from memdeck_core.health import ranges
from memdeck_core.health.metrics import Metric, percent
from memdeck_core.text.display import counted

_GRAVE_FINDINGS = ("secret", "injection", "leak")
_MOST_MISLEADING = 0.05
_LEAST_HELPED = 0.5
_MOST_LOST = 0.25

RULES = (
    f"Hold: a {', '.join(_GRAVE_FINDINGS[:-1])} or {_GRAVE_FINDINGS[-1]} finding is open; the "
    f"whole interval of misleading memories lies above {_MOST_MISLEADING:.0%}; or the hit rate or "
    "the injection rate is in its warning range.",
    f"Inconclusive: fewer than {SHORT_SAMPLE} turns were judged.",
    f"Caution: any memory, episode or fact misled; under {_LEAST_HELPED:.0%} of turns got a "
    f"relevant memory; over {_MOST_LOST:.0%} of turns had one passed over, or of skips held "
    "knowledge; skips were drawn and none judged; a contradiction is open; or another metric is in "
    "its warning range.",
    "Go: none of these. The first rule that applies decides. The limits are memdeck's own.",
)


class Decision(StrEnum):
    """Gravest first."""

    HOLD = "hold"
    INCONCLUSIVE = "inconclusive"
    CAUTION = "caution"
    GO = "go"

    @property
    def sentence(self) -> str:
        return {
            Decision.HOLD: "Verdict: hold. Memory is doing harm, or is not working.",
            Decision.INCONCLUSIVE: "Verdict: inconclusive. Too little has been labelled.",
            Decision.CAUTION: "Verdict: caution. Memory works, and falls short in places.",
            Decision.GO: "Verdict: go. Neither the sample nor the store shows a problem.",
        }[self]


Reason = tuple[Decision, str]


@dataclass(frozen=True)
class Verdict:
    reasons: Sequence[Reason]
    """Gravest first."""

    @property
    def decision(self) -> Decision:
        return self.reasons[0][0] if self.reasons else Decision.GO


def judge(rates: Rates, skips: int, metrics: Sequence[Metric], findings: Counter[str]) -> Verdict:
    """`skips` is how many were drawn, and `findings` counts the open ones by kind."""
    reasons = [*_of_findings(findings), *_of_labels(rates, skips), *_of_metrics(metrics)]
    return Verdict(sorted(reasons, key=lambda reason: list(Decision).index(reason[0])))


def _of_findings(findings: Counter[str]) -> Iterator[Reason]:
    for kind in (*_GRAVE_FINDINGS, "contradiction"):
        if count := findings[kind]:
            decision = Decision.HOLD if kind in _GRAVE_FINDINGS else Decision.CAUTION
            yield decision, f"{counted(count, f'open {kind} finding')}."


def _of_labels(rates: Rates, skips: int) -> Iterator[Reason]:
    def said(name: str) -> str:
        return f"{RATE_TITLES[name]}, {rates[name]}."

    helped, misled = rates[TURNS_WITH_RELEVANT], rates[Label.MISLEADING]
    if helped.n < SHORT_SAMPLE:
        yield (
            Decision.INCONCLUSIVE,
            f"{counted(helped.n, 'turn')} judged, of {SHORT_SAMPLE} needed.",
        )
    if misled.count:
        decision = Decision.HOLD if misled.low > _MOST_MISLEADING else Decision.CAUTION
        yield decision, said(Label.MISLEADING)
    for name, title in rate_titles(rates).items():
        if name.endswith(f"-{Label.MISLEADING}") and rates[name].count:  # Of episodes or facts.
            yield Decision.CAUTION, f"{title}, {rates[name]}."
    if helped.value is not None and helped.value < _LEAST_HELPED:
        yield Decision.CAUTION, said(TURNS_WITH_RELEVANT)
    for name in (TURNS_WITH_PASSED_OVER, Label.MISSED):
        if (rates[name].value or 0) > _MOST_LOST:
            yield Decision.CAUTION, said(name)
    if skips and not rates[Label.MISSED].n:
        yield Decision.CAUTION, "No skip was judged, so what capture loses is unknown."


def _of_metrics(metrics: Sequence[Metric]) -> Iterator[Reason]:
    for metric in metrics:
        if metric.verdict is ranges.Verdict.WARNING:
            is_broken = metric.gauge in (ranges.HIT_RATE, ranges.INJECTION_RATE)
            decision = Decision.HOLD if is_broken else Decision.CAUTION
            yield decision, f"{metric.title} is {percent(metric.value)}. {metric.gauge.remedy}"
