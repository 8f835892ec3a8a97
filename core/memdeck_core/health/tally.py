"""Counting events. Each version of the table is classified once; a count is then a group-by."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.store.events import CAPTURE, FEEDBACK, MANUAL_SEARCH, RECALL, within
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS

COLUMNS = (
    *("type", "scope", "timestamp", "outcome", "skipReason"),
    *("source", "resultCount", "injected", "feedbackType", "helpful"),
)
_KEYS = ["kind", "reason", "found", "injected"]
_UNCOUNTED = 0
"""The kind of an event that the plugin passes over."""


class Kind(IntEnum):
    CONSIDERED = auto()
    STORED = auto()
    SKIPPED = auto()
    AUTOMATIC = auto()
    MANUAL = auto()
    MISSING = auto()
    WRONG = auto()
    HELPFUL = auto()
    UNHELPFUL = auto()


@dataclass
class Tally:
    events: Counter[Kind] = field(default_factory=Counter)
    found: Counter[Kind] = field(default_factory=Counter)
    """Of the recalls, those that returned something."""
    injected: Counter[Kind] = field(default_factory=Counter)
    skip_reasons: Counter[str] = field(default_factory=Counter)

    @property
    def attempts(self) -> int:
        return self.events[Kind.STORED] + self.events[Kind.SKIPPED]

    @property
    def recalls(self) -> int:
        return self.events[Kind.AUTOMATIC] + self.events[Kind.MANUAL]

    @property
    def replies_skipped(self) -> int:
        """Skips less those of an idle session, and the second that an embedding failure logs."""
        reasons = self.skip_reasons
        doubled = min(reasons["embedding-unavailable"], reasons["empty-embedding"])
        return self.events[Kind.SKIPPED] - reasons["empty-buffer"] - doubled

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: counts + vars(other)[name] for name, counts in vars(self).items()})

    def add(self, kind: int, reason: str, found: bool, injected: bool, count: int) -> None:
        if kind == _UNCOUNTED:
            return
        kind = Kind(kind)
        self.events[kind] += count
        if kind is Kind.SKIPPED and reason:
            self.skip_reasons[reason] += count
        elif kind in (Kind.AUTOMATIC, Kind.MANUAL):
            self.found[kind] += count * found
            self.injected[kind] += count * injected


class EventKinds:
    """One version of the events table. Get it with `event_kinds(deck)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._rows = _classify(snapshot.read(COLUMNS))

    def tally(
        self, scopes: Collection[str] | None, since: int | None = None, until: int | None = None
    ) -> Tally:
        tally = Tally()
        for group in _groups(within(self._rows, scopes, since, until), _KEYS):
            tally.add(*group)
        return tally

    def by_period(
        self, scopes: Collection[str] | None, since: int | None, length: int
    ) -> dict[int, Tally]:
        """A tally for each period that has dated events, keyed by its start, oldest first."""
        rows = within(self._rows, scopes, max(since or 0, 1))
        rows = rows.append_column("period", pc.floor(pc.divide(rows["timestamp"], float(length))))
        tallies: dict[int, Tally] = defaultdict(Tally)
        for period, *group in _groups(rows, ["period", *_KEYS]):
            tallies[int(period) * length].add(*group)
        return dict(sorted(tallies.items()))

    def by_scope(self, since: int | None = None) -> dict[str, Tally]:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for scope, *group in _groups(within(self._rows, None, since), ["scope", *_KEYS]):
            tallies[scope].add(*group)
        return dict(tallies)

    def first_time(self, scopes: Collection[str] | None, since: int | None = None) -> int | None:
        first = pc.min(within(self._rows, scopes, max(since or 0, 1))["timestamp"]).as_py()
        return None if first is None else int(first)

    def captured(self, scopes: Collection[str] | None, since: int | None = None) -> int:
        """How many of the stored memories automatic capture found, with nobody asking."""
        rows = self._rows.append_column("automatic", self._snapshot.derive(_from_automatic_capture))
        rows = within(rows, scopes, since)
        stored = pc.and_(pc.equal(rows["kind"], Kind.STORED), rows["automatic"])
        return int(pc.sum(stored).as_py() or 0)


def event_kinds(deck: Deck) -> EventKinds:
    return deck.store.snapshot(EVENTS).derive(EventKinds)


def _classify(events: pa.Table) -> pa.Table:
    """As the plugin reads them, a value that it does not know falls to the last kind of a type."""

    def holds(column: str, value: object) -> np.ndarray:
        return np.asarray(pc.fill_null(pc.equal(events[column], value), False))

    capture, recall, feedback = (holds("type", kind) for kind in (CAPTURE, RECALL, FEEDBACK))
    rules = {
        Kind.STORED: capture & holds("outcome", "stored"),
        Kind.SKIPPED: capture & holds("outcome", "skipped"),
        Kind.CONSIDERED: capture,
        Kind.MANUAL: recall & holds("source", MANUAL_SEARCH),
        Kind.AUTOMATIC: recall,
        Kind.MISSING: feedback & holds("feedbackType", "missing"),
        Kind.WRONG: feedback & holds("feedbackType", "wrong"),
        Kind.HELPFUL: feedback & holds("helpful", 1.0),
        Kind.UNHELPFUL: feedback,
    }
    kinds = np.select(list(rules.values()), [np.int8(kind) for kind in rules], np.int8(_UNCOUNTED))
    kinds[np.asarray(pc.is_null(events["scope"]))] = _UNCOUNTED
    times = events["timestamp"]
    return pa.table(
        {
            "kind": kinds,
            "scope": pc.fill_null(events["scope"], "").combine_chunks().dictionary_encode(),
            "reason": pc.fill_null(events["skipReason"], "").combine_chunks().dictionary_encode(),
            "timestamp": pc.fill_null(pc.if_else(pc.is_finite(times), times, 0.0), 0.0),
            "found": pc.fill_null(pc.greater(events["resultCount"], 0.0), False),
            "injected": pc.fill_null(events["injected"], False),
        }
    )


def _from_automatic_capture(snapshot: Snapshot) -> pa.ChunkedArray:
    metadata = pc.fill_null(snapshot.read(["metadataJson"])["metadataJson"], "")
    names_a_source = pc.match_substring(metadata, '"source"')
    return pc.or_(pc.match_substring(metadata, '"auto-capture"'), pc.invert(names_a_source))


def _groups(rows: pa.Table, keys: list[str]) -> Iterator[tuple[Any, ...]]:
    """The values of `keys` in each group, then its size."""
    groups = rows.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    return zip(*(groups[name].to_pylist() for name in (*keys, "count_all")), strict=True)
