"""The memories as they were at a past moment.

`Rewind` works them out from today's rows, the journal and the stamps, and reads no old version
of the table. So it is quick, and gives the same rows before and after memdeck deletes, merges or
compacts.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.adapter.recalls import GONE, PastMemory, Provenance, Recall
from memdeck_core.agents.opencode.history.stamps import Stamps
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Matrix, is_in, with_column
from memdeck_core.store.events import CAPTURE, FEEDBACK
from memdeck_core.store.history import Versions
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import EmptySnapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import ACTION, LOG, SIDE, row_versions_of
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object


class _EarlierForm(NamedTuple):
    """A memory as it was until an action replaced or removed it."""

    journal_row: int
    since: float
    until: float


class RewoundMemories(Memories):
    """Rows that belong to no version of the table, in the shape that rankings take."""

    def __init__(self, rows: pa.Table, vectors_of: Callable[[pa.Table], Matrix]) -> None:
        super().__init__(EmptySnapshot(MEMORIES))
        self.rows = rows
        self._vectors_of = vectors_of

    def vectors_of(self, rows: pa.Table) -> Matrix:
        """Return the vectors of some of the rows."""
        return self._vectors_of(rows)


class Rewind:
    """Every form that each memory has had, with the times between which it had that form."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._today = deck.memories()
        self._journal = deck.store.snapshot(row_versions_of(MEMORIES)).derive(Memories)
        forms, last_changes = self._earlier_forms()
        self._journal_rows = np.array([form.journal_row for form in forms], np.intp)

        today = self._today.table
        earlier = self._journal.rows.take(self._journal_rows).select(today.column_names)
        rows = pa.concat_tables([today, earlier]).combine_chunks()
        self.rows = with_column(rows, "row", pa.array(np.arange(rows.num_rows)))
        """Today's rows, and then those that actions replaced."""
        today_since = [last_changes.get(id_, -np.inf) for id_ in today["id"].to_pylist()]
        today_until = np.full(today.num_rows, np.inf)
        self._since = np.array(today_since + [form.since for form in forms], np.float64)
        self._until = np.concatenate([today_until, [form.until for form in forms]])

    def as_of(self, moment: int, ids: Collection[str]) -> pa.Table:
        """Return the rows of those memories as they stood then, in any status."""
        is_wanted = is_in(self.rows["id"], ids).to_numpy()
        return self.rows.filter(is_wanted & (self._since <= moment) & (moment < self._until))

    def is_current(self, row: int) -> bool:
        """Return whether one of `rows` is in today's table, and not from the journal."""
        return row < int(self._today.table.num_rows)

    def active_at(self, moment: int, scopes: Collection[str], stamps: Stamps) -> RewoundMemories:
        """Return what was active in those scopes, in the order in which it was last written."""
        was_active = (self._active_since <= moment) & (moment < self._active_until)
        rows = self.rows.filter(was_active & is_in(self.rows["scope"], scopes).to_numpy())
        rows = in_order_of_writing(rows, moment, stamps)
        rows = with_column(rows, "status", pa.repeat(ACTIVE, rows.num_rows))
        rows = with_column(rows, "visible", pa.repeat(True, rows.num_rows))
        return RewoundMemories(rows, self._vectors_of)

    def _earlier_forms(self) -> tuple[list[_EarlierForm], dict[str, float]]:
        """Return the forms that actions replaced, and when each memory was last changed."""
        log = self._deck.store.snapshot(LOG).read(["action", "kind", "timestamp"]).to_pylist()
        action_times = {row["action"]: row["timestamp"] for row in log if row["kind"] is not None}
        forms = []
        last_changes: dict[str, float] = {}
        for memory_id, rows_before in self._rows_before_actions(action_times).items():
            for action, journal_row in sorted(rows_before.items()):
                changed_at = action_times[str(action)]
                if journal_row is not None:
                    since = last_changes.get(memory_id, -np.inf)
                    forms.append(_EarlierForm(journal_row, since, changed_at))
                # What an import brought in had a life elsewhere, from its own timestamp on.
                if journal_row is not None or memory_id in last_changes:
                    last_changes[memory_id] = changed_at
        return forms, last_changes

    def _rows_before_actions(self, actions: Collection[str]) -> dict[str, dict[int, int | None]]:
        """Return, by memory and action, the journal's row of what the action replaced, if any."""
        rows_before: dict[str, dict[int, int | None]] = defaultdict(dict)
        for row in self._journal.rows.select(["id", ACTION, SIDE, "visible", "row"]).to_pylist():
            if row[ACTION] not in actions:
                continue
            by_action = rows_before[row["id"]]
            action = int(row[ACTION])
            by_action.setdefault(action, None)
            if row[SIDE] == "before" and (by_action[action] is None or row["visible"]):
                by_action[action] = row["row"]
        return rows_before

    @cached_property
    def _active_since(self) -> NDArray[np.float64]:
        since: NDArray[np.float64] = np.maximum(self._since, self.rows["timestamp"].to_numpy())
        return since

    @cached_property
    def _active_until(self) -> NDArray[np.float64]:
        """When each row stopped being active.

        The plugin dates no merge, so a hidden row is taken to have gone as early as it can have.
        """
        until = self._until.copy()
        hidden = self.rows.filter(pc.invert(self.rows["visible"]))
        if not hidden.num_rows:
            return until
        ids = self.rows["id"].to_pylist()
        created_at = dict(zip(ids, self.rows["timestamp"].to_pylist(), strict=True))
        forgotten_at = self._forget_times(sorted(created_at))
        for row in hidden.select(["id", "lastRecalled", "metadataJson", "row"]).to_pylist():
            survivor = str((parse_object(row["metadataJson"]) or {}).get("mergedInto"))
            last_seen = max(
                row["lastRecalled"], created_at.get(survivor, 0), forgotten_at.get(row["id"], 0)
            )
            until[row["row"]] = min(until[row["row"]], last_seen)
        return until

    def _forget_times(self, sorted_ids: list[str]) -> dict[str, float]:
        """Return when `memory_forget` hid each row. Its event may have only a prefix of the id."""
        events = self._deck.events().within(kind=FEEDBACK)
        events = events.filter(pc.match_substring(events["metadataJson"], "explicit-forget"))
        times = {}
        for event in events.select(["memoryId", "timestamp"]).to_pylist():
            index = bisect_left(sorted_ids, event["memoryId"])
            if index < len(sorted_ids) and sorted_ids[index].startswith(event["memoryId"]):
                times[sorted_ids[index]] = event["timestamp"]
        return times

    def _vectors_of(self, rows: pa.Table) -> Matrix:
        indices = rows["row"].to_numpy()
        table_rows = self._vector_rows[indices]
        in_table = table_rows >= 0
        snapshot = self._today.snapshot
        width = snapshot.vector_width or 1
        vectors = np.full((len(indices), width), np.nan, np.float32)
        if in_table.any():
            vectors[in_table] = snapshot.vectors.load(table_rows[in_table]).to_matrix()
        if not in_table.all():
            journal_rows = self._journal_rows[indices[~in_table] - self._today.table.num_rows]
            vectors[~in_table] = self._journal.snapshot.vectors.read_with_width(journal_rows, width)
        return vectors

    @cached_property
    def _vector_rows(self) -> NDArray[np.int64]:
        """For each of `rows`, the row of today's table that has a vector for its text, or -1.

        Today's vectors are preferred, because the journal's may come from an earlier model.
        """
        today = self._today.table
        earlier_texts = self.rows["text"].slice(today.num_rows)
        same_text = pc.index_in(earlier_texts, today["text"].combine_chunks())
        earlier = pc.fill_null(today["row"].take(same_text), -1)
        return np.concatenate([today["row"].to_numpy(), earlier.to_numpy()])


def in_order_of_writing(rows: pa.Table, moment: int, stamps: Stamps) -> pa.Table:
    """Sort rows as the plugin would have read them then. Each recall rewrites what it injects."""
    written = np.maximum(rows["timestamp"].to_numpy(), stamps.latest(rows["id"], moment))
    keys = pa.table({"written": written, "id": rows["id"]})
    return rows.take(pc.sort_indices(keys, [("written", "ascending"), ("id", "ascending")]))


def injected_as_they_were(deck: Deck, recall: Recall) -> list[PastMemory]:
    """Return each memory of a recall once, with the text it had then, even if that has changed."""
    ids = list(dict.fromkeys(recall.injected_ids))
    past_rows = {row["id"]: (row, source) for row, source in _find_past_rows(deck, recall)}
    today = deck.memories().table
    current_rows = today.filter(is_in(today["id"], ids)).to_pylist()
    statuses = {row["id"]: row["status"] for row in current_rows}
    memories = []
    for memory_id in ids:
        row, source = past_rows.get(memory_id, ({}, Provenance.NONE))
        memory = PastMemory(
            id=memory_id,
            text=row.get("text"),
            scope=row.get("scope"),
            category=row.get("category"),
            source=source,
            status_now=statuses.get(memory_id, GONE),
        )
        memories.append(memory)
    return memories


def _find_past_rows(deck: Deck, recall: Recall) -> Iterator[tuple[Row, Provenance]]:
    """Yield the rows of a recall's memories, each from the best source that has it."""
    missing = set(recall.injected_ids)
    rewind = Rewind(deck)
    for row in rewind.as_of(recall.searched_at, missing).to_pylist():
        missing.discard(row["id"])
        yield row, Provenance.PRESENT if rewind.is_current(row["row"]) else Provenance.JOURNAL
    # The plugin injects a row that memdeck has deleted for as long as it keeps its own copy.
    for row in rewind.rows.filter(is_in(rewind.rows["id"], missing)).to_pylist():
        missing.discard(row["id"])
        yield row, Provenance.JOURNAL
    if missing:
        for row in _rows_in_captures(deck, missing):
            missing.discard(row["id"])
            yield row, Provenance.CAPTURE
    if missing:
        for row in _rows_in_old_version(deck, recall.searched_at, missing):
            yield row, Provenance.VERSION


def _rows_in_captures(deck: Deck, ids: Collection[str]) -> list[Row]:
    events = deck.events().within(kind=CAPTURE, text=True)
    has_text = pc.not_equal(events["text"], "")
    events = events.filter(pc.and_(is_in(events["memoryId"], ids), has_text))
    rows = events.select(["memoryId", "text", "scope"]).rename_columns(["id", "text", "scope"])
    return list(rows.to_pylist())


def _rows_in_old_version(deck: Deck, moment: int, ids: Collection[str]) -> list[Row]:
    snapshot = Versions(deck.store.table(MEMORIES)).at(moment)
    if snapshot is None:
        return []
    try:
        return list(snapshot.select("id", ids, ["id", "text", "scope", "category"]).to_pylist())
    except StoreError:
        return []
