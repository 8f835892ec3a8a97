"""What an audit's report holds, and the verdict that fixed rules draw from it.

Reports are passed around, so every stored text is masked here, once, for all formats.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from memdeck_core.adapter.checks import HealthLevel, Todo
from memdeck_core.audit.evidence import step_evidence
from memdeck_core.audit.model import SHORT_SAMPLE, Audit, Item, ItemKind, Label, Population
from memdeck_core.audit.rates import (
    RATE_TITLES,
    TURNS_WITH_PASSED_OVER,
    TURNS_WITH_RELEVANT,
    Rates,
    audit_rates,
    rate_titles,
)
from memdeck_core.audit.records import list_audits
from memdeck_core.audit.results import DEFAULT_MARGIN, AuditResult, audit_result
from memdeck_core.deck import Deck
from memdeck_core.health.advice import step_json
from memdeck_core.health.metrics import (
    HIT_RATE,
    INJECTION_RATE,
    Metric,
    percent,
)
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.secrets import mask
from memdeck_core.verdict.assessment import Assessment, assess
from memdeck_core.verdict.summary import summarize

OVERALL = "all"
"""The report on all projects has this in place of an audit's id."""

_EXCERPT_CHARS = 300
_TOP_TODOS = 3

_GRAVE_FINDINGS = ("secret", "injection", "leak")
_MAX_MISLEADING = 0.05
_MAX_NOISE = 0.9
_SELDOM_HELPED = 0.3
_MIN_HELPED = 0.5
_MAX_LOST = 0.25

VERDICT_RULES = (
    f"Hold: a {', '.join(_GRAVE_FINDINGS[:-1])} or {_GRAVE_FINDINGS[-1]} finding is open; the "
    f"whole interval of misleading memories lies above {_MAX_MISLEADING:.0%}; of {SHORT_SAMPLE} "
    f"turns or more, memory helped in under {_SELDOM_HELPED:.0%} or gave over {_MAX_NOISE:.0%} "
    "noise; or the hit rate or the injection rate is in its warning range.",
    f"Inconclusive: fewer than {SHORT_SAMPLE} turns were judged.",
    f"Caution: any memory, episode or fact misled; under {_MIN_HELPED:.0%} of turns got a "
    f"relevant memory; over {_MAX_LOST:.0%} of turns had one passed over, or of skips held "
    "knowledge; skips were drawn and none judged; a contradiction is open; or another metric is in "
    "its warning range.",
    "Go: none of these. The first rule that applies decides. The limits are memdeck's own.",
)
_DECISION_MEANINGS = {
    "hold": "Do not rely on memory as it is.",
    "inconclusive": "Too little has been labelled.",
    "caution": "Memory falls short in places.",
    "go": "Neither the sample nor the store shows a problem.",
}


class ReleaseDecision(StrEnum):
    """Whether memory is fit to be relied on. The gravest decision comes first."""

    HOLD = "hold"
    INCONCLUSIVE = "inconclusive"
    CAUTION = "caution"
    GO = "go"

    @property
    def sentence(self) -> str:
        """The decision and its meaning, as a report opens with them."""
        return f"Verdict: {self}. {_DECISION_MEANINGS[self]}"


class VerdictReason(NamedTuple):
    """A fact, and the decision that it calls for."""

    decision: ReleaseDecision
    text: str


@dataclass(frozen=True)
class ReleaseVerdict:
    """The reasons against going ahead, with the gravest first."""

    reasons: Sequence[VerdictReason]

    @property
    def decision(self) -> ReleaseDecision:
        """The decision that the gravest reason calls for."""
        return self.reasons[0].decision if self.reasons else ReleaseDecision.GO


@dataclass(frozen=True)
class OpenFinding:
    """A finding of the audited scope, with its reason and its texts masked."""

    kind: str
    ids: tuple[str, ...]
    reason: str
    texts: tuple[str, ...]


@dataclass(frozen=True)
class QuotedItem:
    """An item of the audit, with masked excerpts of the user's message and the judged text."""

    item: Item
    message: str
    text: str


@dataclass(frozen=True)
class AuditReport:
    """An audit's result, with today's assessment of its scope."""

    written: int
    scope_name: str
    result: AuditResult
    assessment: Assessment
    findings: list[OpenFinding]
    items: list[QuotedItem]

    @property
    def findings_by_kind(self) -> Counter[str]:
        """The number of open findings of each kind."""
        return Counter(finding.kind for finding in self.findings)

    @property
    def verdict(self) -> ReleaseVerdict:
        """What `VERDICT_RULES` make of this report."""
        skips = len(self.result.audit.steps_of(ItemKind.SKIP))
        metrics = self.assessment.system.metrics
        return judge_release(self.result.rates, skips, metrics, self.findings_by_kind)

    @property
    def headline(self) -> str:
        """Whether memory helps, and the decision."""
        return f"{summarize(self.assessment).answer} {self.verdict.decision.sentence}"

    @property
    def top_todos(self) -> list[Todo]:
        """The first things to do."""
        todos = [todo for todo in self.assessment.todos if todo.level.needs_attention]
        return todos[:_TOP_TODOS]

    def to_json(self) -> dict[str, Any]:
        """Return the report as `audit report --json` prints it."""
        verdict = self.verdict
        return {
            **self.result.to_json(),
            "verdict": verdict.decision,
            "reasons": [
                {"verdict": each.decision, "reason": each.text} for each in verdict.reasons
            ],
            "metrics": [metric.to_json() for metric in self.assessment.system.metrics],
            "proxies": [proxy.to_json() for proxy in self.assessment.proxies],
            "headline": str(summarize(self.assessment)),
            "actions": [step_json(todo) for todo in self.top_todos],
            "fixes": [fix.to_json() for fix in self.assessment.fixes],
            "findings": [asdict(finding) for finding in self.findings],
        }


def build_report(
    deck: Deck, audit: Audit, margin: float = DEFAULT_MARGIN, progress: Progress = no_progress
) -> AuditReport:
    """Gather an audit's report. Its assessment is today's, however old the audit is."""
    return _report_on(deck, audit_result(deck, audit, margin), progress)


def build_overall_report(
    deck: Deck, margin: float = DEFAULT_MARGIN, progress: Progress = no_progress
) -> AuditReport:
    """Gather one report on all projects, from the last labelled audit of each."""
    by_scope = defaultdict(list)
    for audit in list_audits(deck):
        if audit.marks:
            by_scope[audit.scope].append(audit)
    latest = _joined(deck, OVERALL, [audits[-1] for audits in by_scope.values()])
    result = replace(audit_result(deck, latest, margin), earlier=())
    previous = [audits[-2] for audits in by_scope.values() if len(audits) > 1]
    if previous:
        earlier = _joined(deck, "previous", previous)
        result = replace(result, earlier=[(earlier, audit_rates(earlier))])
    return _report_on(deck, result, progress)


def _joined(deck: Deck, name: str, audits: Sequence[Audit]) -> Audit:
    """Return several audits as one. An event that two of them drew counts in the later."""
    owners: dict[str, Audit] = {}
    for audit in sorted(audits, key=lambda audit: audit.started):
        owners.update((item.event_id, audit) for item in audit.items if item.id in audit.marks)
    items = []
    marks = {}
    for audit in audits:
        for item in audit.items:
            if owners.get(item.event_id) is audit:
                renamed = replace(item, id=f"{audit.id}/{item.id}")
                items.append(renamed)
                if item.id in audit.marks:
                    marks[renamed.id] = audit.marks[item.id]
    population = Population(
        turns=sum(audit.population.turns for audit in audits),
        unknown_turns=sum(audit.population.unknown_turns for audit in audits),
        skips=sum(audit.population.skips for audit in audits),
    )
    started = max((audit.started for audit in audits), default=deck.now())
    size = sum(audit.size for audit in audits)
    return Audit(name, None, deck.actor, started, started, 0, size, population, tuple(items), marks)


def _report_on(deck: Deck, result: AuditResult, progress: Progress) -> AuditReport:
    audit = result.audit
    items = []
    for step, evidence in step_evidence(deck, audit, audit.steps, progress).items():
        message = _excerpt(evidence.message.text)
        for item in step.items:
            judged = evidence.memories.get(item.id, evidence.reply)
            items.append(QuotedItem(item, message, _excerpt(judged.text)))
    assessment = assess(deck, audit.scope, progress=progress)
    findings = []
    for finding in assessment.findings:
        texts = tuple(dict.fromkeys(_excerpt(each.text) for each in finding.evidence[:2]))
        reason = _excerpt(finding.reason)
        findings.append(OpenFinding(finding.kind, tuple(finding.ids), reason, texts))
    scope_name = "all projects"
    if audit.scope is not None:
        scope_name = _excerpt(scope_names(deck).get(audit.scope, audit.scope))
    return AuditReport(deck.now(), scope_name, result, assessment, findings, items)


def judge_release(
    rates: Rates, skips_drawn: int, metrics: Sequence[Metric], open_findings: Counter[str]
) -> ReleaseVerdict:
    """Apply `VERDICT_RULES` to an audit's rates, the metrics, and the open findings by kind."""
    reasons = [
        *_finding_reasons(open_findings),
        *_label_reasons(rates, skips_drawn),
        *_metric_reasons(metrics),
    ]
    reasons.sort(key=lambda reason: list(ReleaseDecision).index(reason.decision))
    return ReleaseVerdict(reasons)


def _finding_reasons(open_findings: Counter[str]) -> Iterator[VerdictReason]:
    for kind in (*_GRAVE_FINDINGS, "contradiction"):
        if open_findings[kind]:
            decision = ReleaseDecision.HOLD if kind in _GRAVE_FINDINGS else ReleaseDecision.CAUTION
            yield VerdictReason(
                decision, f"{counted(open_findings[kind], f'open {kind} finding')}."
            )


def _label_reasons(rates: Rates, skips_drawn: int) -> Iterator[VerdictReason]:
    titles = {**rate_titles(rates), **RATE_TITLES}

    def reason(name: str, decision: ReleaseDecision = ReleaseDecision.CAUTION) -> VerdictReason:
        return VerdictReason(decision, f"{titles[name]}, {rates[name]}.")

    helped = rates[TURNS_WITH_RELEVANT]
    misled = rates[Label.MISLEADING]
    is_enough = helped.n >= SHORT_SAMPLE
    if not is_enough:
        too_few = f"{counted(helped.n, 'turn')} judged, of {SHORT_SAMPLE} needed."
        yield VerdictReason(ReleaseDecision.INCONCLUSIVE, too_few)
    if misled.count:
        is_grave = misled.low > _MAX_MISLEADING
        yield reason(
            Label.MISLEADING, ReleaseDecision.HOLD if is_grave else ReleaseDecision.CAUTION
        )
    for name in rate_titles(rates):
        is_of_episodes_or_facts = name.endswith(f"-{Label.MISLEADING}")
        if is_of_episodes_or_facts and rates[name].count:
            yield reason(name)
    if helped.value is not None and helped.value < _MIN_HELPED:
        is_seldom = is_enough and helped.value < _SELDOM_HELPED
        yield reason(
            TURNS_WITH_RELEVANT, ReleaseDecision.HOLD if is_seldom else ReleaseDecision.CAUTION
        )
    if is_enough and (rates[Label.NOISE].value or 0) > _MAX_NOISE:
        yield reason(Label.NOISE, ReleaseDecision.HOLD)
    for name in (TURNS_WITH_PASSED_OVER, Label.MISSED):
        if (rates[name].value or 0) > _MAX_LOST:
            yield reason(name)
    if skips_drawn and not rates[Label.MISSED].n:
        unknown = "No skip was judged, so what capture loses is unknown."
        yield VerdictReason(ReleaseDecision.CAUTION, unknown)


def _metric_reasons(metrics: Sequence[Metric]) -> Iterator[VerdictReason]:
    for metric in metrics:
        if metric.level is HealthLevel.WARNING:
            recall_is_broken = metric.gauge in (HIT_RATE, INJECTION_RATE)
            decision = ReleaseDecision.HOLD if recall_is_broken else ReleaseDecision.CAUTION
            text = f"{metric.title} is {percent(metric.value)}. {metric.gauge.remedy}"
            yield VerdictReason(decision, text)


def _excerpt(text: str | None) -> str:
    return "(unknown)" if text is None else one_line(mask(text), _EXCERPT_CHARS)
