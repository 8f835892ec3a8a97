"""Counting the events that an agent logs for its captures, recalls and feedback.

Each version of the events table is classified once. After that, any count is one group-by.
"""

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

COUNTED_COLUMNS = (
    "type",
    "scope",
    "timestamp",
    "outcome",
    "skipReason",
    "source",
    "resultCount",
    "injected",
    "feedbackType",
    "helpful",
)
_GROUP_KEYS = ["kind", "reason", "has_results", "injected"]
_STEERING = "only-steers"
_SELECTIVE = "nothing-relevant"
"""These two are the reasons for which memdeck, once connected, gives nothing on purpose."""
_UNCOUNTED = 0
"""The kind given to an event that has no scope, or a type that is not known."""


class EventKind(IntEnum):
    """What an event reports: a stage of capture, a kind of recall, or a kind of feedback."""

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
class EventTally:
    """The counts of some events, from which every system metric is worked out."""

    events: Counter[EventKind] = field(default_factory=Counter)
    with_results: Counter[EventKind] = field(default_factory=Counter)
    """The recalls that returned something."""
    injected: Counter[EventKind] = field(default_factory=Counter)
    """The recalls that put something into the prompt."""
    skip_reasons: Counter[str] = field(default_factory=Counter)
    silences: Counter[str] = field(default_factory=Counter)
    """The automatic recalls that gave nothing on purpose, by reason."""

    @property
    def attempts(self) -> int:
        """The number of captures that were stored or skipped."""
        return self.events[EventKind.STORED] + self.events[EventKind.SKIPPED]

    @property
    def recalls(self) -> int:
        """The number of automatic recalls and manual searches."""
        return self.events[EventKind.AUTOMATIC] + self.events[EventKind.MANUAL]

    @property
    def steering(self) -> int:
        """The number of recalls for a prompt such as "go on", which asks nothing of memory."""
        return self.silences[_STEERING]

    @property
    def selective(self) -> int:
        """The number of other recalls in which memdeck chose to give nothing."""
        return self.silences[_SELECTIVE]

    @property
    def automatic(self) -> int:
        """The number of automatic recalls that asked something of memory."""
        return self.events[EventKind.AUTOMATIC] - self.steering

    @property
    def searches(self) -> int:
        """The number of those recalls, and of manual searches."""
        return self.recalls - self.steering

    @property
    def replies_skipped(self) -> int:
        """The number of skips that stand for a reply.

        An idle session logs a skip without a reply, and an embedder's failure logs two for one.
        """
        reasons = self.skip_reasons
        doubled = min(reasons["embedding-unavailable"], reasons["empty-embedding"])
        return self.events[EventKind.SKIPPED] - reasons["empty-buffer"] - doubled

    def __add__(self, other: "EventTally") -> "EventTally":
        return EventTally(
            self.events + other.events,
            self.with_results + other.with_results,
            self.injected + other.injected,
            self.skip_reasons + other.skip_reasons,
            self.silences + other.silences,
        )

    def add(self, kind: int, reason: str, has_results: bool, injected: bool, count: int) -> None:
        """Count a group of events that are alike in all these respects."""
        if kind == _UNCOUNTED:
            return
        kind = EventKind(kind)
        self.events[kind] += count
        if kind is EventKind.SKIPPED and reason:
            self.skip_reasons[reason] += count
        if kind is EventKind.AUTOMATIC and reason in (_STEERING, _SELECTIVE):
            self.silences[reason] += count
        is_recall = kind in (EventKind.AUTOMATIC, EventKind.MANUAL)
        if is_recall and has_results:
            self.with_results[kind] += count
        if is_recall and injected:
            self.injected[kind] += count


class EventCounts:
    """One version of the events table, ready to be counted. Get it with `event_counts`.

    Wherever a method takes `scopes`, None stands for the whole store.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._rows = _classify(snapshot.read(COUNTED_COLUMNS), snapshot)

    def tally(
        self, scopes: Collection[str] | None, since: int | None = None, until: int | None = None
    ) -> EventTally:
        """Count the events of a period, which includes its start and not its end."""
        tally = EventTally()
        for group in _groups(within(self._rows, scopes, since, until), _GROUP_KEYS):
            tally.add(*group)
        return tally

    def by_period(
        self, scopes: Collection[str] | None, since: int | None, length: int
    ) -> dict[int, EventTally]:
        """Return a tally for each period that has dated events, by its start, oldest first."""
        rows = self._dated(scopes, since)
        rows = rows.append_column("period", pc.floor(pc.divide(rows["timestamp"], float(length))))
        tallies: dict[int, EventTally] = defaultdict(EventTally)
        for period, *group in _groups(rows, ["period", *_GROUP_KEYS]):
            tallies[int(period) * length].add(*group)
        return dict(sorted(tallies.items()))

    def by_scope(self, since: int | None = None) -> dict[str, EventTally]:
        """Return a tally for each scope that has events."""
        tallies: dict[str, EventTally] = defaultdict(EventTally)
        for scope, *group in _groups(within(self._rows, None, since), ["scope", *_GROUP_KEYS]):
            tallies[scope].add(*group)
        return dict(tallies)

    def first_time(self, scopes: Collection[str] | None, since: int | None = None) -> int | None:
        """Return the time of the oldest dated event, or None if there is none."""
        first = pc.min(self._dated(scopes, since)["timestamp"]).as_py()
        return None if first is None else int(first)

    def automatic_captures(self, scopes: Collection[str] | None, since: int | None = None) -> int:
        """Count the memories that were stored without anybody asking for it."""
        rows = self._rows.append_column("automatic", self._snapshot.derive(_is_automatic_capture))
        rows = within(rows, scopes, since)
        is_stored = pc.equal(rows["kind"], EventKind.STORED)
        return int(pc.sum(pc.and_(is_stored, rows["automatic"])).as_py() or 0)

    def _dated(self, scopes: Collection[str] | None, since: int | None) -> pa.Table:
        """Return the events that have a usable time. `_classify` gave the others the time 0."""
        return within(self._rows, scopes, max(since or 0, 1))


def event_counts(deck: Deck) -> EventCounts:
    """Return the latest version of the events, classified."""
    return deck.store.snapshot(EVENTS).derive(EventCounts)


def counted_scopes(deck: Deck, scope: str | None) -> tuple[str, ...] | None:
    """Return the scopes whose events count towards `scope`: all that the agent reads there."""
    return None if scope is None else deck.settings.agent.readable_scopes(scope)


def _classify(events: pa.Table, snapshot: Snapshot) -> pa.Table:
    """Reduce each event to its kind and the few values that are counted.

    The first rule that applies decides, so an unknown value falls to the last kind of its type.
    The figures equal those of `memory_effectiveness` only if they are read this way.
    """

    def equals(column: str, value: object) -> np.ndarray:
        return np.asarray(pc.fill_null(pc.equal(events[column], value), False))

    capture = equals("type", CAPTURE)
    recall = equals("type", RECALL)
    feedback = equals("type", FEEDBACK)
    rules = {
        EventKind.STORED: capture & equals("outcome", "stored"),
        EventKind.SKIPPED: capture & equals("outcome", "skipped"),
        EventKind.CONSIDERED: capture,
        EventKind.MANUAL: recall & equals("source", MANUAL_SEARCH),
        EventKind.AUTOMATIC: recall,
        EventKind.MISSING: feedback & equals("feedbackType", "missing"),
        EventKind.WRONG: feedback & equals("feedbackType", "wrong"),
        EventKind.HELPFUL: feedback & equals("helpful", 1.0),
        EventKind.UNHELPFUL: feedback,
    }
    kinds = np.select(list(rules.values()), [np.int8(kind) for kind in rules], np.int8(_UNCOUNTED))
    kinds[np.asarray(pc.is_null(events["scope"]))] = _UNCOUNTED
    times = events["timestamp"]
    has_results = pc.fill_null(pc.greater(events["resultCount"], 0.0), False)
    reasons = pc.fill_null(events["skipReason"], "")
    is_empty_recall = (kinds == EventKind.AUTOMATIC) & ~np.asarray(has_results)
    if is_empty_recall.any():
        reasons = _with_silences(reasons, is_empty_recall, snapshot)
    return pa.table(
        {
            "kind": kinds,
            "scope": pc.fill_null(events["scope"], "").combine_chunks().dictionary_encode(),
            "reason": reasons.combine_chunks().dictionary_encode(),
            "timestamp": pc.fill_null(pc.if_else(pc.is_finite(times), times, 0.0), 0.0),
            "has_results": has_results,
            "injected": pc.fill_null(events["injected"], False),
        }
    )


def _with_silences(
    reasons: pa.ChunkedArray, is_empty_recall: np.ndarray, snapshot: Snapshot
) -> pa.ChunkedArray:
    """Give a reason to each empty recall that memdeck made for a connected agent."""
    metadata = pc.fill_null(snapshot.read(["metadataJson"])["metadataJson"], "")
    metadata = metadata.filter(is_empty_recall).combine_chunks()
    found = pc.if_else(pc.match_substring(metadata, '"client":'), _SELECTIVE, "")
    found = pc.if_else(pc.match_substring(metadata, '"onlySteers":true'), _STEERING, found)
    return pc.replace_with_mask(reasons, pa.array(is_empty_recall), found.cast(reasons.type))


def _is_automatic_capture(snapshot: Snapshot) -> pa.ChunkedArray:
    """Tell for each event whether it names automatic capture as its source, or names none."""
    metadata = pc.fill_null(snapshot.read(["metadataJson"])["metadataJson"], "")
    names_a_source = pc.match_substring(metadata, '"source"')
    return pc.or_(pc.match_substring(metadata, '"auto-capture"'), pc.invert(names_a_source))


def _groups(rows: pa.Table, keys: list[str]) -> Iterator[tuple[Any, ...]]:
    """Yield each group's values of `keys`, followed by its size."""
    groups = rows.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    return zip(*(groups[name].to_pylist() for name in (*keys, "count_all")), strict=True)
