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

LONGEST_DELAY = 30_000
"""From a recall's event to the last of its usage stamps, in milliseconds."""

_MOST_RESULTS = 10_000
_IN_ORDER = [("at", "ascending"), ("id", "ascending")]


@dataclass(frozen=True)
class Event:
    id: str
    scope: str
    session: str
    at: int
    count: int
    is_manual: bool
    row: int
    """Its place in the events table's rows."""


def timeline(deck: Deck) -> "Timeline":
    return deck.store.snapshot(EVENTS).derive(Timeline)


class Timeline:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        rows = snapshot.derive(Events).rows
        plain = pa.table(
            {
                "id": rows["id"],
                "scope": rows["scope"],
                "session": rows["sessionID"],
                "at": _whole(rows["timestamp"], LAST_STAMP),
                "count": _whole(rows["resultCount"], _MOST_RESULTS),
                "is_manual": pc.equal(rows["source"], MANUAL_SEARCH),
                "row": np.arange(rows.num_rows),
            }
        )
        recalls = plain.filter(pc.equal(rows["type"], RECALL))
        once = one_row_each(recalls["id"], recalls["scope"], recalls["at"])
        self.recalls = recalls.take(once).sort_by(_IN_ORDER)
        """Manual searches too, since they leave stamps."""
        self.times: NDArray[np.int64] = self.recalls["at"].to_numpy()
        is_idle = pc.or_(
            pc.equal(rows["outcome"], "considered"), pc.equal(rows["skipReason"], "empty-buffer")
        )
        self._idles = _BySession(plain.filter(pc.and_(pc.equal(rows["type"], CAPTURE), is_idle)))
        self._automatic = _BySession(self.select())

    def select(
        self,
        scope: str | None = None,
        since: int | None = None,
        ids: Collection[str] | None = None,
        *,
        manual: bool = False,
    ) -> pa.Table:
        """The automatic recalls, or else the manual searches, oldest first."""
        rows = self.recalls.filter(pc.equal(self.recalls["is_manual"], manual))
        if scope is not None:
            rows = rows.filter(pc.equal(rows["scope"], scope))
        if since is not None:
            rows = rows.filter(pc.greater_equal(rows["at"], since))
        return rows if ids is None else rows.filter(is_in(rows["id"], ids))

    def recalls_of(self, session: str) -> list[Event]:
        return self._automatic.of(session)

    def idles_of(self, session: str) -> list[Event]:
        """The capture events that mark the end of each of its turns."""
        return self._idles.of(session)

    def text_of(self, event: Event) -> str:
        return str(self._texts[event.row].as_py() or "")

    def withheld_by(self, event: Event) -> tuple[str, ...]:
        """Return the ids of the injections that the recall's event says were withheld."""
        stored = self._snapshot.derive(Events).rows["metadataJson"][event.row].as_py()
        ids = (parse_object(stored) or {}).get("withheld")
        return tuple(map(str, ids)) if isinstance(ids, list) else ()

    def bursts(self, moments: Collection[int]) -> Iterator[list[Event]]:
        """The runs of recalls around those moments. No stamp of one run can be another's."""
        edges = self._edges
        places = self.times.searchsorted(np.fromiter(moments, np.int64))
        for burst in np.unique(edges.searchsorted(places, "right")):
            yield as_events(self.recalls.slice(edges[burst - 1], edges[burst] - edges[burst - 1]))

    @cached_property
    def _texts(self) -> pa.ChunkedArray:
        return self._snapshot.derive(Events).with_text["text"]

    @cached_property
    def _edges(self) -> NDArray[np.intp]:
        gaps = np.flatnonzero(np.diff(self.times) > LONGEST_DELAY) + 1
        return np.concatenate([[0], gaps, [len(self.times)]])


class _BySession:
    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows.sort_by([("session", "ascending"), *_IN_ORDER]).combine_chunks()
        runs = pc.run_end_encode(self._rows["session"].combine_chunks())
        spans = pairwise([0, *runs.run_ends.to_pylist()])
        self._spans = dict(zip(runs.values.to_pylist(), spans, strict=True))

    def of(self, session: str) -> list[Event]:
        start, end = self._spans.get(session, (0, 0))
        return as_events(self._rows.slice(start, end - start))


def as_events(rows: pa.Table) -> list[Event]:
    columns = (rows[field.name].to_pylist() for field in fields(Event))
    return list(map(Event, *columns))


def _whole(column: pa.ChunkedArray, most: int) -> NDArray[np.int64]:
    numbers: NDArray[np.int64] = np.nan_to_num(column.to_numpy()).clip(0, most).astype(np.int64)
    return numbers
