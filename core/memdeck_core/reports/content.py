"""Gathering what a report says. Reports travel, so secrets are masked here, once."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from memdeck_core.audit.evidence import step_evidence
from memdeck_core.audit.model import Audit, Item, ItemKind
from memdeck_core.audit.results import DEFAULT_MARGIN, AuditResult, audit_result
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan
from memdeck_core.health.metrics import SystemHealth, system_health
from memdeck_core.health.proxies.product import product_metrics
from memdeck_core.health.proxies.proxy import Proxy
from memdeck_core.progress import Progress, no_progress
from memdeck_core.reports.verdict import Verdict, judge
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask

_EXCERPT = 300


@dataclass(frozen=True)
class OpenFinding:
    kind: str
    ids: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Quoted:
    """An item, with excerpts of what was judged."""

    item: Item
    message: str
    text: str


@dataclass(frozen=True)
class Report:
    written: int
    scope_name: str
    result: AuditResult
    health: SystemHealth
    proxies: list[Proxy]
    findings: list[OpenFinding]
    items: list[Quoted]

    @property
    def findings_by_kind(self) -> Counter[str]:
        return Counter(finding.kind for finding in self.findings)

    @property
    def verdict(self) -> Verdict:
        skips = len(self.result.audit.steps_of(ItemKind.SKIP))
        return judge(self.result.rates, skips, self.health.metrics, self.findings_by_kind)

    def to_json(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            **self.result.to_json(),
            "verdict": verdict.decision,
            "reasons": [{"verdict": decision, "reason": why} for decision, why in verdict.reasons],
            "metrics": [metric.as_json() for metric in self.health.metrics],
            "proxies": [proxy.as_json() for proxy in self.proxies],
            "findings": [vars(finding) for finding in self.findings],
        }


def build_report(
    deck: Deck, audit: Audit, margin: float = DEFAULT_MARGIN, progress: Progress = no_progress
) -> Report:
    """Metrics and findings are the scope's as they stand now, not as at the audit's start."""
    result = audit_result(deck, audit, margin)
    items = []
    for step, exhibit in step_evidence(deck, audit, audit.steps, progress).items():
        message = _excerpt(exhibit.message.text)
        for item in step.items:
            judged = exhibit.memories.get(item.id, exhibit.reply)
            items.append(Quoted(item, message, _excerpt(judged.text)))
    findings = scan(deck, audit.scope, progress)
    return Report(
        written=deck.now(),
        scope_name=_excerpt(scope_names(deck).get(audit.scope, audit.scope)),
        result=result,
        health=system_health(deck, audit.scope),
        proxies=product_metrics(deck, audit.scope),
        findings=[OpenFinding(str(f.kind), tuple(f.ids), _excerpt(f.reason)) for f in findings],
        items=items,
    )


def _excerpt(text: str | None) -> str:
    return "(unknown)" if text is None else one_line(mask(text), _EXCERPT)
