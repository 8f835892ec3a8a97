"""The recall and capture events in order of time, to look up by session or by moment."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE, MANUAL_SEARCH, RECALL, Events
from memdeck_core.store.history import LAST_STAMP
from memdeck_core.store.memories import one_row_each
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.jsontext import parse_object

MAX_STAMP_DELAY = 30_000
"""A recall's last usage stamp comes at most this many milliseconds after its event."""

_MAX_RESULT_COUNT = 10_000
_TIME_ORDER = [("at", "ascending"), ("id", "ascending")]


@dataclass(frozen=True)
class TimelineEvent:
    """A recall, a manual search or a capture. The timeline's tables have these columns."""

    id: str
    scope: str
    session: str
    at: int
    count: int
    """How many memories it returned."""
    is_manual: bool
    row: int
    """Its index among the rows of the events table."""


class Timeline:
    """One version of the events table, sorted and indexed. Get it from `load_timeline`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        rows = snapshot.derive(Events).rows
        self._metadata = rows["metadataJson"]
        events = pa.table(
            {
                "id": rows["id"],
                "scope": rows["scope"],
                "session": rows["sessionID"],
                "at": _as_integers(rows["timestamp"], LAST_STAMP),
                "count": _as_integers(rows["resultCount"], _MAX_RESULT_COUNT),
                "is_manual": pc.equal(rows["source"], MANUAL_SEARCH),
                "row": np.arange(rows.num_rows),
            }
        )
        recalls = events.filter(pc.equal(rows["type"], RECALL))
        distinct_rows = one_row_each(recalls["id"], recalls["scope"], recalls["at"])
        self.recalls = recalls.take(distinct_rows).sort_by(_TIME_ORDER)
        """All recalls, oldest first. Manual searches are among them, since they leave stamps."""
        self.times: NDArray[np.int64] = self.recalls["at"].to_numpy()

        is_capture = pc.equal(rows["type"], CAPTURE)
        ends_turn = pc.or_(
            pc.equal(rows["outcome"], "considered"), pc.equal(rows["skipReason"], "empty-buffer")
        )
        self._turn_ends = _SessionIndex(events.filter(pc.and_(is_capture, ends_turn)))
        self._automatic_recalls = _SessionIndex(self.select())
        self._manual_searches = _SessionIndex(self.select(manual=True))

    def select(
        self,
        scope: str | None = None,
        since: int | None = None,
        ids: Collection[str] | None = None,
        *,
        manual: bool = False,
    ) -> pa.Table:
        """Return the automatic recalls, or else the manual searches, oldest first."""
        rows = self.recalls.filter(pc.equal(self.recalls["is_manual"], manual))
        if scope is not None:
            rows = rows.filter(pc.equal(rows["scope"], scope))
        if since is not None:
            rows = rows.filter(pc.greater_equal(rows["at"], since))
        if ids is not None:
            rows = rows.filter(is_in(rows["id"], ids))
        return rows

    def recalls_of(self, session: str) -> list[TimelineEvent]:
        """Return a session's automatic recalls, oldest first."""
        return self._automatic_recalls.events(session)

    def searches_of(self, session: str) -> list[TimelineEvent]:
        """Return a session's manual searches, oldest first."""
        return self._manual_searches.events(session)

    def bursts_around(self, moments: Collection[int]) -> Iterator[list[TimelineEvent]]:
        """Yield the runs of recalls around those moments. No stamp of one run can be another's."""
        gaps = np.flatnonzero(np.diff(self.times) > MAX_STAMP_DELAY) + 1
        edges = np.concatenate([[0], gaps, [len(self.times)]])
        rows = self.times.searchsorted(np.fromiter(moments, np.int64))
        for burst in np.unique(edges.searchsorted(rows, "right")):
            start = edges[burst - 1]
            yield as_events(self.recalls.slice(start, edges[burst] - start))

    def turn_ends_of(self, session: str) -> list[TimelineEvent]:
        """Return the capture events that mark the end of each of a session's turns."""
        return self._turn_ends.events(session)

    def text_of(self, event: TimelineEvent) -> str:
        """Return an event's text. For a capture, that is the reply."""
        return str(self._texts[event.row].as_py() or "")

    def withheld_by(self, event: TimelineEvent) -> tuple[str, ...]:
        """Return the ids of the injections that the recall's event says were withheld."""
        return self._ids_noted(event, "withheld")

    def repeated_by(self, event: TimelineEvent) -> tuple[str, ...]:
        """Return the ids that the recall's event says its session had been given already."""
        return self._ids_noted(event, "alreadyGiven")

    def _ids_noted(self, event: TimelineEvent, key: str) -> tuple[str, ...]:
        metadata_json = self._metadata[event.row].as_py()
        if key not in metadata_json:
            return ()
        ids = (parse_object(metadata_json) or {}).get(key)
        return tuple(map(str, ids)) if isinstance(ids, list) else ()

    @cached_property
    def _texts(self) -> pa.ChunkedArray:
        return self._snapshot.derive(Events).with_text["text"]


class _SessionIndex:
    """Events sorted by session, so that one session's are a slice."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows.sort_by([("session", "ascending"), *_TIME_ORDER]).combine_chunks()
        runs = pc.run_end_encode(self._rows["session"].combine_chunks())
        spans = pairwise([0, *runs.run_ends.to_pylist()])
        self._spans = dict(zip(runs.values.to_pylist(), spans, strict=True))

    def events(self, session: str) -> list[TimelineEvent]:
        """Return a session's events, oldest first."""
        start, end = self._spans.get(session, (0, 0))
        return as_events(self._rows.slice(start, end - start))


def load_timeline(deck: Deck) -> Timeline:
    """Return the timeline of the latest version of the events table."""
    return deck.store.snapshot(EVENTS).derive(Timeline)


def as_events(rows: pa.Table) -> list[TimelineEvent]:
    """Turn rows of a timeline's table into values."""
    columns = (rows[field.name].to_pylist() for field in fields(TimelineEvent))
    return list(map(TimelineEvent, *columns))


def _as_integers(column: pa.ChunkedArray, largest: int) -> NDArray[np.int64]:
    """Return a column of floats as integers from 0 to `largest`, whatever it holds."""
    numbers: NDArray[np.int64] = np.nan_to_num(column.to_numpy()).clip(0, largest).astype(np.int64)
    return numbers
