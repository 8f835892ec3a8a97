"""Memories that were marked wrong, and are still active and uncorrected."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import MemdeckError
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Exhibit, Finding, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.journal import reading
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, resolve_id
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask


def _find(survey: Survey) -> Iterator[Finding]:
    reports, edited = _reports(survey), _last_edits(survey)
    for row in survey.rows(reports):
        standing = [e for e in reports[row["id"]] if e["timestamp"] > edited.get(row["id"], -1)]
        in_scope = survey.scopes is None or row["scope"] in survey.scopes
        if standing and in_scope and row["status"] == ACTIVE:
            explained = [event for event in standing if event["reason"]][-5:]
            why = (
                f": {one_line(mask(explained[-1]['reason']))}" if explained else ", with no reason."
            )
            often = f" {len(standing)} times" if len(standing) > 1 else ""
            yield Finding(
                kind="wrong",
                subject=standing[-1]["id"],
                scope=row["scope"],
                ids=[row["id"]],
                reason=f"Still active, but marked wrong{often}{why}",
                severity=Severity.HIGH,
                weight=len(standing) + row["recallCount"] / 100,
                evidence=[
                    Exhibit(row["id"], "memory", row["text"]),
                    *(Exhibit(event["id"], "reason given", event["reason"]) for event in explained),
                ],
                fixes=remedies.hide(survey, [row["id"]]),
                event_ids=[event["id"] for event in standing],
            )


def _reports(survey: Survey) -> dict[str, list[Row]]:
    """By the memory's full id, oldest first. The plugin logs an id as it was typed."""
    events = survey.events.within(kind=FEEDBACK, text=True)
    events = events.filter(pc.equal(events["feedbackType"], "wrong")).sort_by("timestamp")
    reports = defaultdict(list)
    ids = sorted(survey.memories.table["id"].to_pylist()) if events.num_rows else []
    for event in events.select(["id", "memoryId", "timestamp", "reason"]).to_pylist():
        typed = event["memoryId"] or ""
        # Only the ids next in order can be it or begin with it, and two show that it is ambiguous.
        starts = (bisect_left(ids, form) for form in (typed, typed.strip()))
        near = pa.chunked_array([ids[at : at + 2] for at in starts], pa.string())
        with suppress(MemdeckError):  # The memory is gone, or the prefix now fits several.
            reports[resolve_id(typed, near, "")].append(event)
    return reports


def _last_edits(survey: Survey) -> dict[str, int]:
    edits = (a for a in reversed(reading.history(survey.deck)) if a.kind == "edit" and not a.undone)
    return {key: edit.timestamp for edit in edits for effect in edit.effects for key in effect.keys}


WRONG = Detector("wrong", _find)
