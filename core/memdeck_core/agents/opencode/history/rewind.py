"""The memories of a past moment, worked out from today's rows, the journal and the stamps.

It reads no old version. So it is quick, and gives the same rows before and after memdeck
deletes, merges or compacts.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.agents.opencode.history.stamps import Stamps
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import Matrix, is_in, with_column
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import EmptySnapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import ACTION, LOG, SIDE, row_versions_of
from memdeck_core.text.jsontext import parse_object

Times = NDArray[np.float64]


class Scene(Memories):
    """Rows that belong to no version of the table, in the shape that rankings take."""

    def __init__(self, rows: pa.Table, vectors_of: Callable[[pa.Table], Matrix]) -> None:
        super().__init__(EmptySnapshot(MEMORIES))
        self.rows, self._vectors_of = rows, vectors_of

    def vectors_of(self, rows: pa.Table) -> Matrix:
        return self._vectors_of(rows)


class Rewind:
    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._today = deck.memories()
        self._images = deck.store.snapshot(row_versions_of(MEMORIES)).derive(Memories)
        self._journalled, self._since, self._until = self._spans()
        today = self._today.table
        earlier = self._images.rows.take(self._journalled).select(today.column_names)
        rows = pa.concat_tables([today, earlier]).combine_chunks()
        self.rows = with_column(rows, "row", pa.array(np.arange(rows.num_rows)))
        """Each form that a memory has had: today's rows, then those that actions replaced."""

    def as_of(self, moment: int, ids: Collection[str]) -> pa.Table:
        """The rows of those memories as they stood then, in any status."""
        wanted = is_in(self.rows["id"], ids).to_numpy()
        return self.rows.filter(wanted & (self._since <= moment) & (moment < self._until))

    def is_todays(self, row: int) -> bool:
        return row < int(self._today.table.num_rows)

    def scene(self, moment: int, scopes: Collection[str], stamps: Stamps) -> Scene:
        """What was active in those scopes, in the order in which it had last been written."""
        alive = (self._born <= moment) & (moment < self._gone)
        rows = self.rows.filter(alive & is_in(self.rows["scope"], scopes).to_numpy())
        written = np.maximum(rows["timestamp"].to_numpy(), stamps.latest(rows["id"], moment))
        keys = pa.table({"written": written, "id": rows["id"]})
        rows = rows.take(pc.sort_indices(keys, [("written", "ascending"), ("id", "ascending")]))
        rows = with_column(rows, "status", pa.repeat(ACTIVE, rows.num_rows))
        return Scene(with_column(rows, "visible", pa.repeat(True, rows.num_rows)), self._vectors_of)

    def _spans(self) -> tuple[NDArray[np.intp], Times, Times]:
        """Which of the journal's rows are earlier forms, and when each of `rows` held."""
        entries = self._deck.store.snapshot(LOG).read(["action", "kind", "timestamp"]).to_pylist()
        times = {e["action"]: e["timestamp"] for e in entries if e["kind"] is not None}
        changes: dict[str, dict[int, int | None]] = defaultdict(dict)
        for image in self._images.rows.select(["id", ACTION, SIDE, "visible", "row"]).to_pylist():
            if image[ACTION] in times:
                before = changes[image["id"]].setdefault(int(image[ACTION]), None)
                if image[SIDE] == "before" and (before is None or image["visible"]):
                    changes[image["id"]][int(image[ACTION])] = image["row"]
        places, since, until, last_change = [], [], [], {}
        for id_, actions in changes.items():
            start = -np.inf
            for action, before in sorted(actions.items()):
                if before is not None:
                    places.append(before)
                    since.append(start)
                    until.append(times[str(action)])
                # What an import brought in had a life elsewhere, from its own timestamp on.
                if before is not None or start > -np.inf:
                    start = last_change[id_] = times[str(action)]
        today = [last_change.get(id_, -np.inf) for id_ in self._today.table["id"].to_pylist()]
        ends = np.concatenate([np.full(len(today), np.inf), until])
        return np.array(places, np.intp), np.array([*today, *since], np.float64), ends

    @cached_property
    def _born(self) -> Times:
        born: Times = np.maximum(self._since, self.rows["timestamp"].to_numpy())
        return born

    @cached_property
    def _gone(self) -> Times:
        """The plugin dates no merge, so a hidden row is taken to have gone as early as it can."""
        gone = self._until.copy()
        hidden = self.rows.filter(pc.invert(self.rows["visible"]))
        if not hidden.num_rows:
            return gone
        made = dict(
            zip(self.rows["id"].to_pylist(), self.rows["timestamp"].to_pylist(), strict=True)
        )
        forgotten = self._forgotten([*made])
        for row in hidden.select(["id", "lastRecalled", "metadataJson", "row"]).to_pylist():
            survivor = str((parse_object(row["metadataJson"]) or {}).get("mergedInto"))
            last_seen = max(row["lastRecalled"], made.get(survivor, 0), forgotten.get(row["id"], 0))
            gone[row["row"]] = min(gone[row["row"]], last_seen)
        return gone

    def _forgotten(self, ids: list[str]) -> dict[str, float]:
        """When `memory_forget` hid each row. Its event has the id as typed, perhaps a prefix."""
        events = self._deck.events().within(kind=FEEDBACK)
        events = events.filter(pc.match_substring(events["metadataJson"], "explicit-forget"))
        ids, found = sorted(ids), {}
        for event in events.select(["memoryId", "timestamp"]).to_pylist():
            place = bisect_left(ids, event["memoryId"])
            if place < len(ids) and ids[place].startswith(event["memoryId"]):
                found[ids[place]] = event["timestamp"]
        return found

    def _vectors_of(self, rows: pa.Table) -> Matrix:
        places = rows["row"].to_numpy()
        own = self._vector_rows[places]
        width = self._today.snapshot.vector_width or 1
        vectors = np.full((len(places), width), np.nan, np.float32)
        if (own >= 0).any():
            vectors[own >= 0] = self._today.snapshot.vectors.load(own[own >= 0]).to_matrix()
        lacking = np.flatnonzero(own < 0)
        if lacking.size:
            images = self._journalled[places[lacking] - self._today.table.num_rows]
            vectors[lacking] = self._images.snapshot.vectors.read_with_width(images, width)
        return vectors

    @cached_property
    def _vector_rows(self) -> NDArray[np.int64]:
        """Where today's table has each one's vector, or -1. The journal's may predate a model."""
        table = self._today.table
        same = pc.index_in(self.rows["text"].slice(table.num_rows), table["text"].combine_chunks())
        earlier = pc.fill_null(table["row"].take(same), -1)
        return np.concatenate([table["row"].to_numpy(), earlier.to_numpy()])
