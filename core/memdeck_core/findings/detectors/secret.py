"""Credentials in memories of any status, in events, and in what the journal keeps for undo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.redact import plan_redact
from memdeck_core.deck import Deck
from memdeck_core.findings.finding import MOST_EXHIBITS, Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.plan import Plan
from memdeck_core.search.withholding import (
    EVENT,
    EVENT_TEXTS,
    JOURNAL,
    MEMORY,
    MEMORY_TEXTS,
    Sighting,
    finder_for,
    holds,
    sightings_in,
)
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text import secrets
from memdeck_core.text.display import counted

_UNMISTAKABLE_LENGTH = 12
"""A shorter value could be an ordinary word elsewhere, so it is not hunted down by itself."""


def _find(survey: Survey) -> Iterator[Finding]:
    by_value = defaultdict(list)
    for where, snapshot, column in _sources(survey):
        rows = snapshot.read(["id", "scope", "timestamp", column])
        rows = rows.append_column("row", pa.array(np.arange(rows.num_rows)))
        rows = rows.filter(
            pc.fill_null(pc.match_substring_regex(rows[column], secrets.SUSPECT), False)
        )
        for row, found in survey.flagged(rows, column, finder_for(column), snapshot):
            for sighting in sightings_in(where, row, column, found):
                by_value[sighting.found.value].append(sighting)
    for value, sightings in by_value.items():
        # The whole store is read, so that a fix reaches the copies in other scopes too.
        if survey.scopes is None or any(s.scope in survey.scopes for s in sightings):
            yield _finding(value, sightings)


def _sources(survey: Survey) -> Iterator[tuple[str, Snapshot, str]]:
    """Yield each column that can hold a secret, with its snapshot and the kind of its rows."""
    for where, snapshot, columns in (
        (MEMORY, survey.memories.snapshot, MEMORY_TEXTS),
        (EVENT, survey.events.snapshot, EVENT_TEXTS),
    ):
        images = survey.deck.store.snapshot(row_versions_of(snapshot.spec))
        for column in columns:
            yield where, snapshot, column
            yield JOURNAL, images, column


def _finding(value: str, sightings: list[Sighting]) -> Finding:
    sightings.sort(key=lambda sighting: sighting.precedence)
    live: dict[str, Sighting] = {}
    for sighting in sightings:
        if sighting.where != JOURNAL:
            live.setdefault(sighting.id, sighting)
    memories = [id_ for id_, sighting in live.items() if sighting.where == MEMORY]
    events = [id_ for id_, sighting in live.items() if sighting.where == EVENT]
    first = sightings[0]
    kind = first.found.secret.kind
    fixes = [Fix("erase", "cut it out everywhere, for good", _plan_erase, [value], in_bulk=False)]
    if live:
        holders = [counted(len(i), n) for i, n in ((memories, MEMORY), (events, EVENT)) if i]
        reason = f"A secret ({kind}) is in {' and '.join(holders)}."
        reason += " Only erasing it also clears the journal and old table versions."
        fixes.insert(
            0, Fix("redact", "redact it, keeping the rest", _plan_redact, [(value, [*live])])
        )
    else:
        reason = f"A secret ({kind}) is left in the journal and in old table versions."
    shown = list(live.values() or sightings[:1])[:MOST_EXHIBITS]
    return Finding(
        kind="secret",
        subject=first.subject,
        scope=first.scope,
        ids=memories or events,
        reason=reason,
        severity=Severity.URGENT if live else Severity.MEDIUM,
        weight=len(memories) + len(events) / 100,
        evidence=[Exhibit(s.id, s.where, s.found.passage) for s in shown],
        fixes=fixes,
        event_ids=events,
    )


def _plan_redact(deck: Deck, items: Sequence[tuple[str, list[str]]]) -> Plan:
    ids = {id_ for _, holders in items for id_ in holders}
    values = [value for value, _ in items if len(value) >= _UNMISTAKABLE_LENGTH]
    for spec, columns in ((MEMORIES, MEMORY_TEXTS), (EVENTS, EVENT_TEXTS)):
        rows = deck.store.snapshot(spec).read(["id", *columns])
        for value, column in product(values, columns):
            ids.update(rows["id"].filter(holds(rows[column], value)).to_pylist())
    return plan_redact(deck, ids, values)


def _plan_erase(deck: Deck, values: Sequence[str]) -> Plan:
    from memdeck_core.actions.erase import plan_erase_secrets  # It is slow to import.

    return plan_erase_secrets(deck, values)


SECRET = Detector("secret", _find)
