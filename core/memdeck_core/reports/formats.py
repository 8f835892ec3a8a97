"""Writing a report to a file, as Markdown, CSV or the HTML of `page`."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from memdeck_core.audit.rates import Rates
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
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
from memdeck_core.reports.content import AuditReport
from memdeck_core.reports.outline import report_blocks
from memdeck_core.reports.page import to_html
from memdeck_core.store.archive import is_archive
from memdeck_core.store.output import atomic_write, check_output, first_bytes
from memdeck_core.text.display import printable
from memdeck_core.transfer.formats.delimited import as_text_cell

_FORMATS = ("md", "markdown", "html", "htm", "csv")
_REPORT_OPENING = re.compile(
    rb"# Memory audit of "
    rb"|<!doctype html>.*<title>Memory audit of "
    rb'|\xef\xbb\xbf"section","name","value","low","high",',
    re.DOTALL,
)
"""How a report begins in Markdown, HTML and CSV."""

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)
"""What could open markup, a link, an image, a mention, a formula or a bulleted list."""
_MARKDOWN_NUMBERING = re.compile(r"^(\d+)([.)] )")

_CSV_COLUMNS = (
    "section",
    "name",
    "value",
    "low",
    "high",
    "count",
    "n",
    "verdict",
    "label",
    "model_labelled",
    "event_id",
    "memory_ids",
    "message",
    "text",
)


def render(report: AuditReport, file_format: str) -> str:
    """Return the report's text in a format, which is named like a file's extension."""
    if file_format == "csv":
        return _to_csv(report)
    if file_format in ("html", "htm"):
        return to_html(report_blocks(report))
    return _to_markdown(report_blocks(report))


def check_target(
    deck: Deck,
    path: Path,
    file_format: str | None = None,
    *,
    replace: bool = True,
    force: bool = False,
) -> str:
    """Return the format to write, or raise if the file cannot or must not be written.

    With `replace`, an earlier report of that name is replaced. Any other file needs `force`.
    """
    file_format = file_format or path.suffix.lower().removeprefix(".")
    if file_format not in _FORMATS:
        raise BadInputError(f"{path} does not name a format.", "End it in .md, .html or .csv.")
    target = check_output(path, deck.store.location)
    if target.exists() and not replace:
        raise RefusedError(f"{path} exists.", "Choose another name.")
    if is_archive(target):
        raise RefusedError(f"{path} is an archive, perhaps the only copy.", "Choose another name.")
    opening = first_bytes(target, 1000)
    if opening and not force and not _REPORT_OPENING.match(opening):
        raise RefusedError(
            f"{path} exists, and is not one of memdeck's reports.",
            "Choose another name, or add --force to replace it.",
        )
    return file_format


def write_report(
    deck: Deck,
    report: AuditReport,
    path: Path,
    file_format: str | None = None,
    *,
    force: bool = False,
) -> None:
    """Write the whole report or nothing, by default in the format of the path's extension."""
    file_format = check_target(deck, path, file_format, force=force)
    # Without the byte-order mark, Excel reads a CSV file in the machine's own code page.
    encoding = "utf-8-sig" if file_format == "csv" else "utf-8"
    encoded = render(report, file_format).encode(encoding)
    with atomic_write(path, deck.store.location) as file:
        file.write(encoded)


def _to_markdown(blocks: Sequence[ReportBlock]) -> str:
    paragraphs = [_markdown_block(block) for block in blocks]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _markdown_block(block: ReportBlock) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escape_markdown(text)}"
        case Paragraph(text):
            return _escape_markdown(text)
        case Callout(text):
            return f"**{_escape_markdown(text)}**"
        case Bullets(lines):
            return "\n".join(f"- {_escape_markdown(line)}" for line in lines)
        case TableBlock(headers, rows):
            rule = "|" + "---|" * len(headers)
            return "\n".join([_markdown_row(headers), rule, *map(_markdown_row, rows)])
        case HistoryChart() | CountChart():
            return ""


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |"


def _escape_markdown(text: str) -> str:
    """Return the text on one line, with a backslash before all that Markdown would act on."""
    line = " ".join(printable(text).split())
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line)
    return _MARKDOWN_NUMBERING.sub(r"\1\\\2", escaped)


def _to_csv(report: AuditReport) -> str:
    """Return one table, which a spreadsheet can filter by its first column."""
    buffer = io.StringIO()
    # Every text is quoted, so that no other separator can split a formula off inside it.
    writer = csv.DictWriter(
        buffer, _CSV_COLUMNS, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writeheader()
    for row in (*_figure_rows(report), *_evidence_rows(report)):
        writer.writerow({column: _csv_cell(value) for column, value in row.items()})
    return buffer.getvalue()


def _figure_rows(report: AuditReport) -> Iterator[dict[str, Any]]:
    result = report.result
    verdict = report.verdict
    yield {
        "section": "audit",
        "name": result.audit.id,
        "verdict": verdict.decision,
        "text": report.scope_name,
    }
    for reason in verdict.reasons:
        yield {"section": "reason", "verdict": reason.decision, "text": reason.text}
    for todo in report.top_todos:
        text = f"{todo.title}. {todo.action}."
        yield {"section": "action", "name": todo.id, "verdict": todo.level, "text": text}
    for fix in report.assessment.fixes:
        for side, score in (("before", fix.before), ("after", fix.after)):
            yield {
                "section": f"{side} a fix",
                "name": score.title,
                **score.to_json(),
                "text": fix.heading,
            }
    yield from _rate_rows("rate", result.rates)
    for caveat in result.caveats:
        yield {"section": "caveat", "text": caveat}
    for name, change in result.changes.items():
        chance = "beyond chance" if change.beyond_chance else "within chance"
        yield {"section": "change", "name": name, **change.to_json(), "verdict": chance}
    if result.earlier:
        yield from _rate_rows("pooled rate", result.pooled)
    yield from _rate_rows("model-labelled rate", result.model_rates or {})
    for agreement in result.agreements:
        yield {"section": "agreement", "name": agreement.kind, **agreement.to_json()}
    for figure in (*report.assessment.system.metrics, *report.assessment.figures):
        yield {"section": "metric", **figure.to_json()}
    for proxy in report.assessment.proxies:
        yield {"section": "product metric", **proxy.to_json(), "text": proxy.definition.basis}


def _evidence_rows(report: AuditReport) -> Iterator[dict[str, Any]]:
    audit = report.result.audit
    for finding in report.findings:
        yield {
            "section": "finding",
            "name": finding.kind,
            "memory_ids": " ".join(finding.ids),
            "text": finding.reason,
        }
    for quoted in report.items:
        item = quoted.item
        proposal = audit.proposals.get(item.id)
        yield {
            "section": item.kind,
            "name": item.id,
            "label": audit.label(item),
            "model_labelled": proposal.label if proposal else None,
            "event_id": item.event_id,
            "memory_ids": item.memory_id,
            "message": quoted.message,
            "text": quoted.text,
        }


def _rate_rows(section: str, rates: Rates) -> Iterator[dict[str, Any]]:
    for name, rate in rates.items():
        yield {"section": section, "name": name, **rate.to_json()}


def _csv_cell(value: object) -> object:
    """Return a value that a spreadsheet shows as it is, and never takes for a formula."""
    if isinstance(value, str):
        return as_text_cell(printable(value))
    return round(value, 4) if isinstance(value, float) else value
