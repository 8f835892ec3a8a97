"""Recalls that gave one project's memories to another."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.config.agent import GLOBAL
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.journal import reading
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.recalls.timeline import LONGEST_DELAY, timeline
from memdeck_core.store.arrow import is_in
from memdeck_core.text.display import counted, one_line

_ADVICE = (
    "The plugin does that only when a tool is given another scope, or a project's scope changes. "
    "`memdeck recalls` and `memdeck doctor` show more."
)


def _find(survey: Survey) -> Iterator[Finding]:
    recalls = timeline(survey.deck).recalls.sort_by("at")
    recalls = recalls.filter(pc.greater(recalls["count"], 0))
    if not recalls.num_rows:
        return
    stamps = usage_stamps(survey.deck, survey.progress)
    crossings = defaultdict(list)
    for (owner, guest), each in (
        *_by_stamps(survey, recalls, stamps),
        *_by_session(recalls, stamps),
    ):
        crossings[owner, guest].append(each)
    for (owner, guest), seen in crossings.items():
        if survey.scopes is None or {owner, guest}.intersection(survey.scopes):
            events = sorted({event for event, _ in seen})
            ids = sorted({row["id"] for row in survey.rows({id_ for _, id_ in seen})})
            names = [one_line(survey.name_of(scope), 60) for scope in (guest, owner)]
            yield Finding(
                kind="leak",
                subject=f"{owner} {guest}",
                scope=guest,
                ids=ids or events,
                reason=f"{counted(len(events), 'recall')} in {names[0]} drew on the memories of "
                f"{names[1]}. {_ADVICE}",
                severity=Severity.HIGH,
                weight=len(events),
                evidence=remedies.exhibits(survey, ids),
                event_ids=events,
            )


_Crossing = tuple[tuple[str, str], tuple[str, str]]
"""The owning and the receiving scope, then the event and the memory."""


def _by_stamps(survey: Survey, recalls: pa.Table, stamps: pa.Table) -> Iterator[_Crossing]:
    """A project's memory was stamped as recalled while only another project was recalling."""
    times, moved = recalls["at"].to_numpy(), _moved(survey, stamps)
    stamps = stamps.filter(pc.invert(is_in(stamps["id"], moved)))
    expiries = [a.timestamp for a in reading.history(survey.deck) if a.kind == "expire"]
    for owner in set(pc.unique(stamps["scope"]).to_pylist()) - {GLOBAL}:
        own = stamps.filter(pc.equal(stamps["scope"], owner))
        at = own["at"].to_numpy()
        home = times[pc.equal(recalls["scope"], owner).to_numpy()]
        # The margin is generous, since a busy plugin can be late with its stamps.
        at_home = home.searchsorted(at, "right") > home.searchsorted(at - 10 * LONGEST_DELAY)
        if expiries:
            # The recall behind a stamp that is older than all that remain may have been archived.
            at_home |= at < home.min(initial=max(expiries))
        last = times.searchsorted(at, "right") - 1
        for place in np.flatnonzero(~at_home & (last >= 0) & (at - times[last] <= LONGEST_DELAY)):
            event = recalls.slice(int(last[place]), 1).to_pylist()[0]
            if event["scope"] != GLOBAL:
                yield (owner, event["scope"]), (event["id"], own["id"][int(place)].as_py())


def _moved(survey: Survey, stamps: pa.Table) -> set[str]:
    """A memory takes its last stamp along to a new scope, where no recall would explain it."""
    spread = stamps.group_by("id").aggregate([("scope", "count_distinct")])
    rows = survey.memories.table
    once_global = pc.or_(
        pc.greater(rows["projectCount"], 0),
        pc.fill_null(pc.match_substring(rows["metadataJson"], "recalledProjects"), False),
    )
    effects = (e for action in reading.history(survey.deck) for e in action.effects)
    return {
        *spread["id"].filter(pc.greater(spread["scope_count_distinct"], 1)).to_pylist(),
        *rows["id"].filter(once_global).to_pylist(),
        *(key for e in effects if "scope" in e.columns or e.op == "insert" for key in e.keys),
    }


def _by_session(recalls: pa.Table, stamps: pa.Table) -> Iterator[_Crossing]:
    """A session works in one project, but some of its recalls searched another."""
    known = pc.and_(pc.not_equal(recalls["scope"], GLOBAL), pc.not_equal(recalls["session"], ""))
    recalls = recalls.filter(known)
    spread = recalls.group_by("session").aggregate([("scope", "count_distinct")])
    mixed = spread["session"].filter(pc.greater(spread["scope_count_distinct"], 1)).to_pylist()
    events = recalls.filter(is_in(recalls["session"], mixed)).to_pylist()
    home: dict[str, str] = {}
    for event in (event for event in events if not event["is_manual"]):
        home.setdefault(event["session"], event["scope"])
    times = stamps["at"].to_numpy()
    for event in (e for e in events if home.get(e["session"], e["scope"]) != e["scope"]):
        start, end = times.searchsorted([event["at"], event["at"] + LONGEST_DELAY])
        after = stamps.slice(start, end - start)
        ids = after["id"].filter(pc.equal(after["scope"], event["scope"])).to_pylist()
        for id_ in ids[: event["count"]] or [""]:
            yield (event["scope"], home[event["session"]]), (event["id"], id_)


CROSSING = Detector("leak", _find)
