"""Reports that something should have been remembered, where it still is not."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.joining import joined
from memdeck_core.actions.plan import Plan
from memdeck_core.actions.remember import plan_remember
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.health.findings.finding import Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.health.findings.survey import Survey
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.spec import Row
from memdeck_core.text.disagreement import disagreement
from memdeck_core.text.display import counted
from memdeck_core.text.prose import HAN
from memdeck_core.text.secrets import redact

_TERM = re.compile(rf"[{HAN}]{{2}}|\d+|[^\W\d{HAN}]{{4,}}")
_SHARE_OF_TERMS = 0.75
_MOST_TERMS, _STEM = 30, 6


def _find(survey: Survey) -> Iterator[Finding]:
    events = survey.events.within(survey.scopes, kind=FEEDBACK, text=True)
    events = events.filter(pc.equal(events["feedbackType"], "missing")).sort_by("timestamp")
    reports: dict[tuple[str, str], list[Row]] = {}
    for event in events.select(["id", "scope", "timestamp", "text"]).to_pylist():
        if text := " ".join((event["text"] or "").lower().split()):
            reports.setdefault((event["scope"], text), []).append(event)
    for (scope, _), (first, *again) in reports.items():
        in_reach = survey.memories.within(survey.deck.settings.plugin.reach(scope))
        if not _is_stored(first, in_reach):
            ids = [event["id"] for event in (first, *again)]
            often = f", {counted(len(ids), 'time')} in all," if again else ""
            yield Finding(
                kind="missing",
                subject=first["id"],
                scope=scope,
                ids=ids,
                reason=f"It was reported missing on {format_time(first['timestamp'])}{often} "
                "and no memory holds it.",
                severity=Severity.MEDIUM,
                weight=len(ids),
                evidence=[Exhibit(first["id"], "report", first["text"])],
                fixes=[Fix("remember", "store it as a memory", _plan, [first])],
                event_ids=ids,
            )


def _is_stored(report: Row, rows: pa.Table) -> bool:
    """Whether a memory was made from the report, or has most of its words and does not differ."""
    if pc.any(pc.match_substring(rows["metadataJson"], f'"report":"{report["id"]}"')).as_py():
        return True
    text = report["text"].strip().lower()
    terms = list(dict.fromkeys(term[:_STEM] for term in _TERM.findall(text)))[:_MOST_TERMS] or [
        text
    ]
    lowered = pc.utf8_lower(rows["text"])
    hits = np.zeros(rows.num_rows)
    for term in terms:
        hits += pc.match_substring(lowered, term).to_numpy()
    alike = rows["text"].filter(pa.array(hits >= _SHARE_OF_TERMS * len(terms))).to_pylist()
    return any(not disagreement(report["text"], stored) for stored in alike)


def _plan(deck: Deck, reports: Sequence[Row]) -> Plan:
    plans = [plan_remember(deck, redact(r["text"]), r["scope"], report=r["id"]) for r in reports]
    return joined(plans, "remember", f"Store {counted(len(plans), 'memory')}")


MISSING = Detector("missing", _find)
