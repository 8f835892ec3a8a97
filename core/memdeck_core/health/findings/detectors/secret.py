"""Credentials in memories of any status, in events, and in what the journal keeps for undo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.plan import Plan
from memdeck_core.actions.redact import EVENT_PROSE, plan_redact
from memdeck_core.deck import Deck
from memdeck_core.health.findings.finding import (
    MOST_EXHIBITS,
    Detector,
    Exhibit,
    Finding,
    Fix,
    Severity,
)
from memdeck_core.health.findings.survey import Survey
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.journal import images_of
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES
from memdeck_core.text import secrets
from memdeck_core.text.display import counted

_MEMORY, _EVENT, _JOURNAL = "memory", "event", "journal"
_UNMISTAKABLE_LENGTH = 12
"""A shorter value could be an ordinary word elsewhere, so it is not hunted down by itself."""


class _Sighting(NamedTuple):
    where: str
    id: str
    scope: str
    timestamp: float
    text: str
    secret: secrets.Secret


def _find(survey: Survey) -> Iterator[Finding]:
    by_value = defaultdict(list)
    for where, snapshot, table, column in _sources(survey):
        rows = table.select(["id", "scope", "timestamp", column])
        rows = rows.append_column("row", pa.array(np.arange(rows.num_rows)))
        rows = rows.filter(
            pc.fill_null(pc.match_substring_regex(rows[column], secrets.SUSPECT), False)
        )
        for row, found in survey.flagged(rows, column, secrets.find, snapshot):
            holder = (
                where,
                row["id"] or "",
                row["scope"] or "",
                row["timestamp"] or 0,
                row[column],
            )
            for secret in found:
                by_value[row[column][secret.start : secret.end]].append(_Sighting(*holder, secret))
    for value, sightings in by_value.items():
        # The whole store is read, so that a fix reaches the copies in other scopes too.
        if survey.scopes is None or any(s.scope in survey.scopes for s in sightings):
            yield _finding(value, sightings)


def _sources(survey: Survey) -> Iterator[tuple[str, Snapshot, pa.Table, str]]:
    """Each table has every row of its snapshot."""
    memories, events = survey.memories, survey.events
    yield _MEMORY, memories.snapshot, memories.rows, "text"
    yield from ((_EVENT, events.snapshot, events.with_text, column) for column in EVENT_PROSE)
    for spec, columns in ((MEMORIES, ("text",)), (EVENTS, EVENT_PROSE)):
        images = survey.deck.store.snapshot(images_of(spec))
        rows = images.read(["id", "scope", "timestamp", *columns])
        yield from ((_JOURNAL, images, rows, column) for column in columns)


def _finding(value: str, sightings: list[_Sighting]) -> Finding:
    order = (_MEMORY, _EVENT, _JOURNAL)
    sightings.sort(key=lambda s: (order.index(s.where), s.timestamp, s.id))
    live = {s.id: s for s in sightings if s.where != _JOURNAL}
    memories, events = ([i for i, s in live.items() if s.where == where] for where in order[:2])
    first = sightings[0]
    fixes = [Fix("erase", "erase whatever holds it, for good", _plan_erase, [value], in_bulk=False)]
    if live:
        holders = [counted(len(i), n) for i, n in ((memories, _MEMORY), (events, _EVENT)) if i]
        reason = f"A secret ({first.secret.kind}) is in {' and '.join(holders)}."
        reason += " Only erasing it also clears the journal and old table versions."
        fixes.insert(
            0, Fix("redact", "redact it, keeping the rest", _plan_redact, [(value, [*live])])
        )
    else:
        reason = f"A secret ({first.secret.kind}) is left in the journal and in old table versions."
    shown = list(live.values() or sightings[:1])[:MOST_EXHIBITS]
    return Finding(
        kind="secret",
        subject=f"{first.where} {first.id} {first.secret.start}",
        scope=first.scope,
        ids=memories or events,
        reason=reason,
        severity=Severity.URGENT if live else Severity.MEDIUM,
        weight=len(memories) + len(events) / 100,
        evidence=[Exhibit(s.id, s.where, s.text) for s in shown],
        fixes=fixes,
        event_ids=events,
    )


def _plan_redact(deck: Deck, items: Sequence[tuple[str, list[str]]]) -> Plan:
    ids = {id_ for _, holders in items for id_ in holders}
    values = [value for value, _ in items if len(value) >= _UNMISTAKABLE_LENGTH]
    tables = [(deck.memories().rows, "text"), *((deck.events().with_text, c) for c in EVENT_PROSE)]
    for value in values:
        for rows, column in tables:
            ids.update(rows["id"].filter(pc.match_substring(rows[column], value)).to_pylist())
    return plan_redact(deck, ids, values)


def _plan_erase(deck: Deck, values: Sequence[str]) -> Plan:
    from memdeck_core.actions.erase import plan_erase  # It brings in the replay of recalls.

    return plan_erase(deck, [], values)


SECRET = Detector("secret", _find)
