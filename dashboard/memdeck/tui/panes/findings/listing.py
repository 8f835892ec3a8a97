"""A finding as a row of the list."""

from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.text import safe
from memdeck_core.findings import Finding, Severity

_SEVERITIES = {
    Severity.URGENT: ("✖ urgent", "bold $error"),
    Severity.HIGH: ("▲ high", "$warning"),
    Severity.MEDIUM: ("△ medium", ""),
    Severity.LOW: ("· low", "$text-muted"),
}


def _severity(row: Row) -> Content:
    return safe(*_SEVERITIES[Severity(row["severity"])])


COLUMNS = (
    Column("severity", "Severity", 9, _severity),
    Column("kind", "Kind", 13),
    Column("count", "Rows", 5, lambda row: f"{row['count']:,}", right=True),
    Column("scope", "Scope", 14),
    Column("text", "Text"),
    Column("fix", "Fix", 10, needs=100),
)


def as_row(finding: Finding, context: Context) -> Row:
    return {
        "id": finding.key,
        "severity": int(finding.severity),
        "kind": finding.kind,
        "count": len({*finding.ids, *finding.event_ids}),
        "scope": context.name_of(finding.scope),
        "text": finding.evidence[0].text if finding.evidence else finding.reason,
        "fix": finding.fixes[0].verb if finding.fixes else "",
    }
