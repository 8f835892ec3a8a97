"""An audit's report as a document: its sections, their wording and their order."""

from collections.abc import Iterator

from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import RATE_TITLES, TURNS_WITH_RELEVANT
from memdeck_core.audit.results import AuditResult, describe_model_labels, describe_trend
from memdeck_core.clock import format_time, to_local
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
from memdeck_core.reports.content import OVERALL, VERDICT_RULES, AuditReport
from memdeck_core.reports.health_views import describe_step
from memdeck_core.reports.views import audit_rate_table
from memdeck_core.text.display import counted
from memdeck_core.verdict.summary import summarize

_MAX_FINDINGS = 25
_HISTORY_RATES = (TURNS_WITH_RELEVANT, Label.RELEVANT, Label.MISSED)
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
    summary = summarize(report.assessment)
    return [
        Heading(f"Memory audit of {report.scope_name}", 1),
        Callout(report.headline, verdict.decision),
        Paragraph(f"{summary.evidence} {summary.problem}".strip()),
        Bullets([f"{reason.decision.capitalize()}: {reason.text}" for reason in verdict.reasons]),
        *_actions_section(report),
        *_fixes_section(report),
        *_history_section(report.result),
        *_rates_section(report.result),
        *_quotation_sections(report),
        *_system_section(report),
        *_product_section(report),
        *_findings_section(report),
        Heading("Method"),
        Paragraph(_byline(report)),
        Paragraph(_METHOD),
        Bullets(VERDICT_RULES),
    ]


def _byline(report: AuditReport) -> str:
    audit = report.result.audit
    state = "still open" if audit.finished is None else "finished"
    labellers = ", ".join(sorted({mark.actor for mark in audit.marks.values()}))
    credit = f"Labelled by {labellers}." if labellers else "The operator has given no label."
    drawn = f"Audit {audit.id}, drawn {format_time(audit.started)} with seed {audit.seed}, {state}."
    if audit.id == OVERALL:
        drawn = "This joins the last labelled audit of each project."
    zone = to_local(report.written).tzname()
    return f"{drawn} {credit} Written {format_time(report.written)}. Times are in {zone}."


def _actions_section(report: AuditReport) -> Iterator[ReportBlock]:
    yield Heading("Do next")
    if not report.top_todos:
        yield Paragraph("Nothing needs attention.")
    yield Bullets([f"{todo.title}. {describe_step(todo)}" for todo in report.top_todos])


def _fixes_section(report: AuditReport) -> Iterator[ReportBlock]:
    fixes = report.assessment.fixes
    yield Heading("What was fixed")
    if not fixes:
        yield Paragraph("No setting has been changed, and no agent connected.")
    yield Bullets([f"{fix.heading}. {fix.comparison} {fix.conclusion}" for fix in fixes])


def _rates_section(result: AuditResult) -> Iterator[ReportBlock]:
    yield Heading("What the sample shows")
    yield Paragraph(result.conclusion.sentence)
    yield audit_rate_table(result)
    yield Bullets(result.caveats)
    model_lines = describe_model_labels(result)
    if model_lines:
        yield Heading("Model-labelled", 3)
        yield Bullets(model_lines)


def _history_section(result: AuditResult) -> Iterator[ReportBlock]:
    yield Heading("The change since last time")
    if len(result.history) > 1:
        points = []
        rows = []
        for audit, rates in result.history:
            date = format_time(audit.started)[:10]
            month_and_day = date[5:]
            points.append((month_and_day, rates[TURNS_WITH_RELEVANT]))
            shown = [rates[name] for name in _HISTORY_RATES]
            rows.append((date, *map(str, shown)))
        yield HistoryChart(RATE_TITLES[TURNS_WITH_RELEVANT], points)
        yield TableBlock(("Audit", *(RATE_TITLES[name] for name in _HISTORY_RATES)), rows)
    else:
        yield Paragraph("There is no earlier audit to compare with.")
    yield Bullets(describe_trend(result))


def _quotation_sections(report: AuditReport) -> Iterator[ReportBlock]:
    audit = report.result.audit
    for label, (title, header) in _QUOTED_LABELS.items():
        rows = [
            (quoted.message, quoted.text)
            for quoted in report.items
            if audit.label(quoted.item) is label
        ]
        if rows:
            yield Heading(title)
            yield TableBlock(("User's message", header), rows)


def _system_section(report: AuditReport) -> Iterator[ReportBlock]:
    health = report.assessment.system
    yield Heading("Capture and recall")
    if report.assessment.metrics_unavailable:
        yield Paragraph(report.assessment.metrics_unavailable)
        return
    rows = []
    for metric in health.metrics:
        value = percent(metric.value)
        rows.append((metric.title, value, metric.sample, metric.label, metric.gauge.range_text))
    for figure in health.figures:
        rows.append((figure.title, percent(figure.value), figure.sample, "", ""))
    yield Paragraph("Over all time. These say whether memory runs, and not whether it helps.")
    yield TableBlock(("Metric", "Value", "Sample", "Verdict", "Range"), rows)
    yield Paragraph(f"Feedback logged by the agent: {health.feedback}.")


def _product_section(report: AuditReport) -> Iterator[ReportBlock]:
    rows = []
    for proxy in report.assessment.proxies:
        definition = proxy.definition
        basis = (
            f"Going by wording. {definition.basis}" if definition.is_heuristic else definition.basis
        )
        rows.append((definition.title, percent(proxy.value), proxy.sample, basis))
    yield Heading("Signs in the conversations")
    yield TableBlock(("Metric", "Value", "Sample", "Basis"), rows)


def _findings_section(report: AuditReport) -> Iterator[ReportBlock]:
    findings = report.findings
    yield Heading("Findings")
    if not findings:
        yield Paragraph("None is open.")
        return
    counts = dict(report.findings_by_kind.most_common())
    by_kind = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    cut = f" The first {_MAX_FINDINGS} follow." if len(findings) > _MAX_FINDINGS else ""
    yield Paragraph(f"{counted(len(findings), 'open finding')}: {by_kind}.{cut}")
    yield CountChart("Open findings by kind", counts)
    rows = [
        (finding.kind, " / ".join(finding.texts) or finding.reason)
        for finding in findings[:_MAX_FINDINGS]
    ]
    yield TableBlock(("Kind", "Text"), rows)
