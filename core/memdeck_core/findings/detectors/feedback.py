"""Findings about feedback that nobody has acted on: memories marked wrong, or reported missing."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.memories import plan_remember
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.findings.context import ScanContext, rows_holding
from memdeck_core.findings.finding import EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.journal import log
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, resolve_id
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.claims.comparing import disagreement
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.secrets import mask, redact
from memdeck_core.text.words import words

_MAX_REASONS_SHOWN = 5
_MIN_SHARE_OF_TERMS = 0.75
_MAX_TERMS = 30
_MIN_TERM_CHARS = 4
_PREFIX_CHARS = 6
"""Terms are looked for as substrings, so the start of a word does for its stem."""


def find_wrong(context: ScanContext) -> Iterator[Finding]:
    """Find memories that were marked wrong, and are still active and have not been edited since."""
    reports_by_id = _wrong_reports(context)
    edit_times = last_edit_times(context.deck)
    for row in context.rows(reports_by_id):
        edited_at = edit_times.get(row["id"], -1)
        reports = [report for report in reports_by_id[row["id"]] if report["timestamp"] > edited_at]
        if reports and row["status"] == ACTIVE and context.covers(row["scope"]):
            yield _wrong_finding(context, row, reports)


def _wrong_reports(context: ScanContext) -> dict[str, list[Row]]:
    """Return the reports by the memory's full id, oldest first. An event has the id as typed."""
    events = _feedback(context, "wrong", scopes=None)
    ids = sorted(context.memories.table["id"].to_pylist()) if events.num_rows else []
    reports = defaultdict(list)
    for event in events.select(["id", "memoryId", "timestamp", "reason"]).to_pylist():
        typed = event["memoryId"] or ""
        # Only the ids next in order can be it or begin with it, and two show that it is ambiguous.
        starts = (bisect_left(ids, form) for form in (typed, typed.strip()))
        nearest = pa.chunked_array([ids[start : start + 2] for start in starts], pa.string())
        with suppress(MemdeckError):  # The memory is gone, or the prefix now fits several.
            reports[resolve_id(typed, nearest, "")].append(event)
    return reports


def last_edit_times(deck: Deck) -> dict[str, int]:
    """Return when the text of each edited memory was last changed."""
    times: dict[str, int] = {}
    for action in reversed(log.history(deck)):  # The history has the newest action first.
        if action.kind == "edit" and not action.undone:
            for effect in action.effects:
                times.update(dict.fromkeys(effect.keys, action.timestamp))
    return times


def _wrong_finding(context: ScanContext, row: Row, reports: list[Row]) -> Finding:
    explained = [report for report in reports if report["reason"]][-_MAX_REASONS_SHOWN:]
    how_often = f" {len(reports)} times" if len(reports) > 1 else ""
    why = f": {one_line(mask(explained[-1]['reason']))}" if explained else ", with no reason."
    return Finding(
        kind="wrong",
        subject=reports[-1]["id"],
        scope=row["scope"],
        ids=[row["id"]],
        reason=f"Still active, but marked wrong{how_often}{why}",
        severity=Severity.HIGH,
        weight=len(reports) + row["recallCount"] / 100,
        evidence=[
            EvidenceItem(row["id"], "memory", row["text"]),
            *(EvidenceItem(report["id"], "reason given", report["reason"]) for report in explained),
        ],
        fixes=[context.edit_fix(row["id"]), *context.removal_fixes([row["id"]])],
        event_ids=[report["id"] for report in reports],
    )


def find_missing(context: ScanContext) -> Iterator[Finding]:
    """Find reports that something should have been remembered, where it still is not."""
    events = _feedback(context, "missing", context.scopes)
    reports_by_text = defaultdict(list)
    for event in events.select(["id", "scope", "timestamp", "text"]).to_pylist():
        text = " ".join((event["text"] or "").lower().split())
        if text:
            reports_by_text[event["scope"], text].append(event)
    if not reports_by_text:
        return
    answered = _answered_reports(context, [reports[0] for reports in reports_by_text.values()])
    for reports in reports_by_text.values():
        if reports[0]["id"] not in answered:
            yield _missing_finding(reports)


def _answered_reports(context: ScanContext, reports: list[Row]) -> set[str]:
    """Return the ids of the reports that a memory was made from, or shares words and sense with.

    Only the memories that the agent reads in the report's scope count.
    """
    rows = context.memories.within()
    terms_by_report = [_search_terms(report["text"]) for report in reports]
    marks = [f'"report":"{report["id"]}"' for report in reports]
    rows_with_term = rows_holding(
        pc.utf8_lower(rows["text"]), chain(*terms_by_report), context.progress
    )
    rows_with_mark = rows_holding(rows["metadataJson"], marks, context.progress)
    agent_settings = context.deck.settings.agent
    readable_from = {
        scope: is_in(rows["scope"], agent_settings.readable_scopes(scope)).to_numpy()
        for scope in {report["scope"] for report in reports}
    }
    answered = set()
    for done, (report, terms, mark) in enumerate(zip(reports, terms_by_report, marks, strict=True)):
        context.progress("Looking for what was missed", done, len(reports))
        is_readable = readable_from[report["scope"]]
        hits = np.concatenate([rows_with_term[term] for term in terms])
        indices, counts = np.unique(hits, return_counts=True)
        similar = indices[(counts >= _MIN_SHARE_OF_TERMS * len(terms)) & is_readable[indices]]
        texts = (rows["text"][index].as_py() for index in similar.tolist())
        was_stored_from_it = is_readable[rows_with_mark[mark]].any()
        if was_stored_from_it or any(not disagreement(report["text"], text) for text in texts):
            answered.add(report["id"])
    return answered


def _search_terms(text: str) -> list[str]:
    """Return the starts of a report's numbers and longer words, or else the whole of it."""
    text = text.strip().lower()
    significant = [*words(text, shortest=_MIN_TERM_CHARS), *re.findall(r"\d+", text)]
    prefixes = dict.fromkeys(word[:_PREFIX_CHARS] for word in significant)
    return list(prefixes)[:_MAX_TERMS] or [text]


def _missing_finding(reports: list[Row]) -> Finding:
    first = reports[0]
    ids = [report["id"] for report in reports]
    how_often = f", {counted(len(ids), 'time')} in all," if len(ids) > 1 else ""
    return Finding(
        kind="missing",
        subject=first["id"],
        scope=first["scope"],
        ids=ids,
        reason=f"It was reported missing on {format_time(first['timestamp'])}{how_often} "
        "and no memory holds it.",
        severity=Severity.MEDIUM,
        weight=len(ids),
        evidence=[EvidenceItem(first["id"], "report", first["text"])],
        fixes=[FindingFix("remember", "store it as a memory", _plan_remember_reports, [first])],
        event_ids=ids,
    )


def _plan_remember_reports(deck: Deck, reports: Sequence[Row]) -> Plan:
    plans = [
        plan_remember(deck, redact(report["text"]), report["scope"], report=report["id"])
        for report in reports
    ]
    return join_plans(plans, "remember", f"Store {counted(len(plans), 'memory')}")


def _feedback(context: ScanContext, feedback_type: str, scopes: Sequence[str] | None) -> pa.Table:
    """Return the feedback events of one type with their texts, oldest first."""
    events = context.events.within(scopes, kind=FEEDBACK, text=True)
    return events.filter(pc.equal(events["feedbackType"], feedback_type)).sort_by("timestamp")
