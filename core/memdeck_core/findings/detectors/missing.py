"""Reports that something should have been remembered, where it still is not."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from memdeck_core.actions.remember import plan_remember
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.findings.finding import Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.findings.occurrences import holders
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.differences import disagreement
from memdeck_core.text.display import counted
from memdeck_core.text.secrets import redact
from memdeck_core.text.words import HAN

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
    stored = _stored(survey, [first for first, *_ in reports.values()]) if reports else ()
    for (scope, _), (first, *again) in reports.items():
        if first["id"] not in stored:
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


def _stored(survey: Survey, reports: list[Row]) -> set[str]:
    """The ids of those that a memory in reach was made from, or shares words and sense with."""
    rows, reach = survey.memories.within(), survey.deck.settings.agent.reach
    terms = [_terms(report["text"]) for report in reports]
    marks = [f'"report":"{report["id"]}"' for report in reports]
    with_term = holders(pc.utf8_lower(rows["text"]), chain(*terms), survey.progress)
    with_mark = holders(rows["metadataJson"], marks, survey.progress)
    scopes = {report["scope"] for report in reports}
    in_reach = {scope: is_in(rows["scope"], reach(scope)).to_numpy() for scope in scopes}
    stored = set()
    for done, (report, own, mark) in enumerate(zip(reports, terms, marks, strict=True)):
        survey.progress("Looking for what was missed", done, len(reports))
        reached = in_reach[report["scope"]]
        places, hits = np.unique(np.concatenate([with_term[t] for t in own]), return_counts=True)
        alike = places[(hits >= _SHARE_OF_TERMS * len(own)) & reached[places]].tolist()
        agrees = (not disagreement(report["text"], rows["text"][at].as_py()) for at in alike)
        if reached[with_mark[mark]].any() or any(agrees):
            stored.add(report["id"])
    return stored


def _terms(text: str) -> list[str]:
    text = text.strip().lower()
    stems = dict.fromkeys(term[:_STEM] for term in _TERM.findall(text))
    return list(stems)[:_MOST_TERMS] or [text]


def _plan(deck: Deck, reports: Sequence[Row]) -> Plan:
    plans = [plan_remember(deck, redact(r["text"]), r["scope"], report=r["id"]) for r in reports]
    return join_plans(plans, "remember", f"Store {counted(len(plans), 'memory')}")


MISSING = Detector("missing", _find)
