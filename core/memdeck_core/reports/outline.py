"""A report as a document: what it says, and in what order."""

from collections.abc import Iterator

from memdeck_core.audit import results
from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT
from memdeck_core.audit.results import AuditResult
from memdeck_core.clock import format_time
from memdeck_core.health.metrics import percent
from memdeck_core.reports.blocks import (
    Bar,
    Block,
    Bullets,
    Callout,
    Counts,
    Heading,
    Intervals,
    Paragraph,
    Series,
    Table,
)
from memdeck_core.reports.content import Report
from memdeck_core.reports.verdict import RULES
from memdeck_core.text.display import counted

_MOST_FINDINGS = 25
_QUOTED = {
    Label.MISLEADING: ("Memories that misled", "Memory"),
    Label.SHOULD_RECALL: ("Memories that should have been recalled", "Memory"),
    Label.MISSED: ("Knowledge that capture missed", "Skipped reply"),
}
_METHOD = (
    "Turns and skipped captures were drawn at random from the scope's recent ones. Each interval "
    "is Wilson's at 95%, on a sample size reduced for the likeness of one turn's memories and for "
    "the weights of skips. The verdict follows these rules:"
)


def outline(report: Report) -> list[Block]:
    result, verdict = report.result, report.verdict
    return [
        Heading(f"Memory audit of {report.scope_name}", 1),
        Paragraph(_byline(report)),
        Callout(verdict.decision.sentence, verdict.decision),
        Bullets([f"{decision.capitalize()}: {why}" for decision, why in verdict.reasons]),
        *_rates(result),
        *_over_time(result),
        *_faults(report),
        *_metrics(report),
        *_findings(report),
        Heading("Method"),
        Paragraph(_METHOD),
        Bullets(RULES),
    ]


def _byline(report: Report) -> str:
    audit = report.result.audit
    labellers = ", ".join(sorted({mark.actor for mark in audit.marks.values()}))
    return (
        f"Audit {audit.id}, drawn {format_time(audit.started)} UTC with seed {audit.seed}, "
        f"{'still open' if audit.finished is None else 'finished'}. "
        f"{f'Labelled by {labellers}.' if labellers else 'The operator has given no label.'} "
        f"Written {format_time(report.written)} UTC."
    )


def _rates(result: AuditResult) -> Iterator[Block]:
    yield Heading("What the sample shows")
    bars = [Bar(title, result.rates[name]) for name, title in result.titles.items()]
    yield Intervals("Each dot is a rate, and its band the 95% interval", bars)
    yield Table(results.RATE_HEADERS, results.rate_rows(result))
    yield Bullets(result.caveats)
    if lines := results.describe_model_labels(result):
        yield Heading("Model-labelled", 3)
        yield Bullets(lines)


def _over_time(result: AuditResult) -> Iterator[Block]:
    yield Heading("Audits over time")
    if len(history := result.history) > 1:
        names = (Label.RELEVANT, TURNS_WITH_RELEVANT, Label.MISSED)
        bars = [Bar(format_time(a.started)[5:10], rates[Label.RELEVANT]) for a, rates in history]
        yield Series("The share of injected memories that were relevant", bars)
        rows = [
            (audit.id, format_time(audit.started)[:10], *(str(rates[name]) for name in names))
            for audit, rates in history
        ]
        yield Table(("Audit", "Drawn", "Relevant", "Turns helped", "Skips missed"), rows)
    else:
        yield Paragraph("The scope has no earlier audit to compare with.")
    yield Bullets(results.describe_trend(result))


def _faults(report: Report) -> Iterator[Block]:
    audit = report.result.audit
    for label, (title, header) in _QUOTED.items():
        if rows := [
            (q.item.id, q.message, q.text) for q in report.items if audit.label(q.item) is label
        ]:
            yield Heading(title)
            yield Table(("Item", "User's message", header), rows)


def _metrics(report: Report) -> Iterator[Block]:
    health = report.health
    yield Heading("System health")
    yield Paragraph("Over all time. These say whether memory runs, and not whether it helps.")
    rows = [
        (m.title, percent(m.value), m.sample, m.verdict.replace("-", " "), m.gauge.range_text)
        for m in health.metrics
    ]
    rows += [(f.title, percent(f.value), f.sample, "", "") for f in health.figures]
    yield Table(("Metric", "Value", "Sample", "Verdict", "Range"), rows)
    yield Paragraph(f"Feedback logged in the plugin: {health.feedback}.")
    yield Heading("Product metrics")
    yield Table(
        ("Metric", "Value", "Sample", "Basis"),
        [
            (p.title, percent(p.value), p.sample, "A heuristic. " * p.heuristic + p.basis)
            for p in report.proxies
        ],
    )


def _findings(report: Report) -> Iterator[Block]:
    yield Heading("Findings")
    if not (findings := report.findings):
        yield Paragraph("None is open in this scope.")
        return
    kinds = dict(report.findings_by_kind.most_common())
    listed = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
    shown = f" The first {_MOST_FINDINGS} follow." if len(findings) > _MOST_FINDINGS else ""
    yield Paragraph(f"{counted(len(findings), 'open finding')}: {listed}.{shown}")
    yield Counts("Open findings by kind", kinds)
    rows = [(f.kind, _ids(f.ids), f.reason) for f in findings[:_MOST_FINDINGS]]
    yield Table(("Kind", "Ids", "Reason"), rows)


def _ids(ids: tuple[str, ...]) -> str:
    return " ".join(id_[:8] for id_ in ids[:2]) + (f" +{len(ids) - 2}" if len(ids) > 2 else "")
