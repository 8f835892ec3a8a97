"""An audit's report as a document: its sections, their wording and their order."""

from collections.abc import Iterator

from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT
from memdeck_core.audit.results import AuditResult, describe_model_labels, describe_trend
from memdeck_core.clock import format_time
from memdeck_core.health.metrics import percent
from memdeck_core.reports.blocks import (
    Bullets,
    Callout,
    CountChart,
    Heading,
    HistoryChart,
    Paragraph,
    ReportBlock,
    TableBlock,
)
from memdeck_core.reports.content import VERDICT_RULES, AuditReport
from memdeck_core.reports.views import audit_rate_table
from memdeck_core.text.display import counted

_MAX_FINDINGS = 25
_IDS_SHOWN = 2
_QUOTED_LABELS = {
    Label.MISLEADING: ("Memories that misled", "Memory"),
    Label.SHOULD_RECALL: ("Memories that should have been recalled", "Memory"),
    Label.MISSED: ("Knowledge that capture missed", "Skipped reply"),
}
"""The labels whose items are quoted, each with its section's title and its column's header."""
_METHOD = (
    "Turns and skipped captures were drawn at random from the scope's recent ones. Each interval "
    "is Wilson's at 95%, on a sample size reduced for the likeness of one turn's memories and for "
    "the weights of skips. The verdict follows these rules:"
)


def report_blocks(report: AuditReport) -> list[ReportBlock]:
    """Return the whole document, from the verdict to the method."""
    verdict = report.verdict
    return [
        Heading(f"Memory audit of {report.scope_name}", 1),
        Paragraph(_byline(report)),
        Callout(verdict.decision.sentence, verdict.decision),
        Bullets([f"{reason.decision.capitalize()}: {reason.text}" for reason in verdict.reasons]),
        *_rates_section(report.result),
        *_history_section(report.result),
        *_quotation_sections(report),
        *_system_section(report),
        *_product_section(report),
        *_findings_section(report),
        Heading("Method"),
        Paragraph(_METHOD),
        Bullets(VERDICT_RULES),
    ]


def _byline(report: AuditReport) -> str:
    audit = report.result.audit
    state = "still open" if audit.finished is None else "finished"
    labellers = ", ".join(sorted({mark.actor for mark in audit.marks.values()}))
    credit = f"Labelled by {labellers}." if labellers else "The operator has given no label."
    return (
        f"Audit {audit.id}, drawn {format_time(audit.started)} UTC with seed {audit.seed}, "
        f"{state}. {credit} Written {format_time(report.written)} UTC."
    )


def _rates_section(result: AuditResult) -> Iterator[ReportBlock]:
    yield Heading("What the sample shows")
    yield audit_rate_table(result)
    yield Bullets(result.caveats)
    model_lines = describe_model_labels(result)
    if model_lines:
        yield Heading("Model-labelled", 3)
        yield Bullets(model_lines)


def _history_section(result: AuditResult) -> Iterator[ReportBlock]:
    yield Heading("Audits over time")
    if len(result.history) > 1:
        points = []
        rows = []
        for audit, rates in result.history:
            date = format_time(audit.started)[:10]
            month_and_day = date[5:]
            points.append((month_and_day, rates[Label.RELEVANT]))
            shown = (rates[Label.RELEVANT], rates[TURNS_WITH_RELEVANT], rates[Label.MISSED])
            rows.append((audit.id, date, *map(str, shown)))
        yield HistoryChart("The share of injected memories that were relevant", points)
        yield TableBlock(("Audit", "Drawn", "Relevant", "Turns helped", "Skips missed"), rows)
    else:
        yield Paragraph("The scope has no earlier audit to compare with.")
    yield Bullets(describe_trend(result))


def _quotation_sections(report: AuditReport) -> Iterator[ReportBlock]:
    audit = report.result.audit
    for label, (title, header) in _QUOTED_LABELS.items():
        rows = [
            (quoted.item.id, quoted.message, quoted.text)
            for quoted in report.items
            if audit.label(quoted.item) is label
        ]
        if rows:
            yield Heading(title)
            yield TableBlock(("Item", "User's message", header), rows)


def _system_section(report: AuditReport) -> Iterator[ReportBlock]:
    health = report.health
    rows = []
    for metric in health.metrics:
        level = metric.level.replace("-", " ")
        value = percent(metric.value)
        rows.append((metric.title, value, metric.sample, level, metric.gauge.range_text))
    for figure in health.figures:
        rows.append((figure.title, percent(figure.value), figure.sample, "", ""))
    yield Heading("System health")
    yield Paragraph(report.health_note)
    yield TableBlock(("Metric", "Value", "Sample", "Verdict", "Range"), rows)
    yield Paragraph(f"Feedback logged by the agent: {health.feedback}.")


def _product_section(report: AuditReport) -> Iterator[ReportBlock]:
    rows = []
    for proxy in report.proxies:
        definition = proxy.definition
        basis = f"A heuristic. {definition.basis}" if definition.is_heuristic else definition.basis
        rows.append((definition.title, percent(proxy.value), proxy.sample, basis))
    yield Heading("Product metrics")
    yield TableBlock(("Metric", "Value", "Sample", "Basis"), rows)


def _findings_section(report: AuditReport) -> Iterator[ReportBlock]:
    findings = report.findings
    yield Heading("Findings")
    if not findings:
        yield Paragraph("None is open in this scope.")
        return
    counts = dict(report.findings_by_kind.most_common())
    by_kind = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    cut = f" The first {_MAX_FINDINGS} follow." if len(findings) > _MAX_FINDINGS else ""
    yield Paragraph(f"{counted(len(findings), 'open finding')}: {by_kind}.{cut}")
    yield CountChart("Open findings by kind", counts)
    rows = [
        (finding.kind, _first_ids(finding.ids), finding.reason)
        for finding in findings[:_MAX_FINDINGS]
    ]
    yield TableBlock(("Kind", "Ids", "Reason"), rows)


def _first_ids(ids: tuple[str, ...]) -> str:
    shown = " ".join(id_[:8] for id_ in ids[:_IDS_SHOWN])
    return f"{shown} +{len(ids) - _IDS_SHOWN}" if len(ids) > _IDS_SHOWN else shown
