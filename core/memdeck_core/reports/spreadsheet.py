"""A report as one CSV table, which a spreadsheet can filter by its first column."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from memdeck_core.audit.rates import Rates
from memdeck_core.reports.content import Report
from memdeck_core.text.display import printable
from memdeck_core.transfer.formats.delimited import as_text_cell

_COLUMNS = (
    *("section", "name", "value", "low", "high", "count", "n", "verdict"),
    *("label", "model_labelled", "event_id", "memory_ids", "message", "text"),
)


def to_csv(report: Report) -> str:
    out = io.StringIO()
    # Every text is quoted, so that no other separator can split a formula off inside it.
    writer = csv.DictWriter(out, _COLUMNS, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in (*_figures(report), *_evidence(report)):
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return out.getvalue()


def _figures(report: Report) -> Iterator[dict[str, Any]]:
    result, verdict = report.result, report.verdict
    audit = result.audit
    about = {"name": audit.id, "verdict": verdict.decision, "text": report.scope_name}
    yield {"section": "audit", **about}
    for decision, why in verdict.reasons:
        yield {"section": "reason", "verdict": decision, "text": why}
    yield from _rates("rate", result.rates)
    yield from ({"section": "caveat", "text": caveat} for caveat in result.caveats)
    for name, change in result.changes.items():
        chance = "beyond chance" if change.beyond_chance else "within chance"
        yield {"section": "change", "name": name, **change.to_json(), "verdict": chance}
    if result.earlier:
        yield from _rates("pooled rate", result.pooled)
    yield from _rates("model-labelled rate", result.model_rates or {})
    for agreement in result.agreements:
        yield {"section": "agreement", "name": agreement.kind, **agreement.to_json()}
    for figure in (*report.health.metrics, *report.health.figures):
        yield {"section": "metric", **figure.as_json()}
    for proxy in report.proxies:
        yield {"section": "product metric", **proxy.as_json(), "text": proxy.basis}


def _evidence(report: Report) -> Iterator[dict[str, Any]]:
    audit = report.result.audit
    for finding in report.findings:
        ids = " ".join(finding.ids)
        yield {
            "section": "finding",
            "name": finding.kind,
            "memory_ids": ids,
            "text": finding.reason,
        }
    for quoted in report.items:
        item, proposal = quoted.item, audit.proposals.get(quoted.item.id)
        yield {
            "section": item.kind,
            "name": item.id,
            "label": audit.label(item),
            "model_labelled": proposal and proposal.label,
            "event_id": item.event_id,
            "memory_ids": item.memory_id,
            "message": quoted.message,
            "text": quoted.text,
        }


def _rates(section: str, rates: Rates) -> Iterator[dict[str, Any]]:
    return ({"section": section, "name": name, **rate.to_json()} for name, rate in rates.items())


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text_cell(printable(value))
    return round(value, 4) if isinstance(value, float) else value
