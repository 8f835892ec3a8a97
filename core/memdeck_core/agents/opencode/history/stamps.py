"""Usage stamps: the `lastRecalled` that the plugin writes on each row it has just injected."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.agents.opencode.history.cache import CacheFile
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.history import LAST_STAMP, STAMP_SCHEMA, data_files, read_stamps
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import STAMPS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG

_FILE_MARK = -1


@dataclass(frozen=True)
class Stamp:
    id: str
    at: int
    scopes: frozenset[str]
    """Several if the row was later moved, which copies its last stamp into the new scope."""


class Stamps:
    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows.sort_by([("at", "ascending"), ("id", "ascending")]).combine_chunks()
        self.times: NDArray[np.int64] = self.rows["at"].to_numpy()

    def between(self, first: int, last: int) -> Iterator[Stamp]:
        start, end = self.times.searchsorted([first, last + 1])
        scopes = defaultdict(set)
        for row in self.rows.slice(start, end - start).to_pylist():
            scopes[row["id"], row["at"]].add(row["scope"])
        return (Stamp(id_, at, frozenset(each)) for (id_, at), each in scopes.items())

    def latest(self, ids: pa.ChunkedArray, until: int = LAST_STAMP) -> NDArray[np.int64]:
        """For each id its last stamp up to that moment, or 0."""
        known, keys = self._by_id
        codes = pc.fill_null(pc.index_in(ids, known), -1).to_numpy().astype(np.int64)
        floor = codes * (LAST_STAMP + 1)
        found = keys[keys.searchsorted(floor + min(max(until, 0), LAST_STAMP), "right") - 1]
        times: NDArray[np.int64] = np.where(found > floor, found - floor, 0)
        return times

    @cached_property
    def _by_id(self) -> tuple[pa.Array, NDArray[np.int64]]:
        """The ids, and sorted keys that pack an id's number with a time, after a sentinel."""
        ids = self.rows["id"].combine_chunks().dictionary_encode()
        keys = ids.indices.to_numpy().astype(np.int64) * (LAST_STAMP + 1) + self.times
        return ids.dictionary, np.sort(np.append(keys, -LAST_STAMP - 1))


def known_stamps(deck: Deck, progress: Progress = no_progress) -> Stamps:
    """Those in the table's files, in the cache and saved in the store. A file is read once ever."""
    return deck.shared(_Collector).collect(progress)


def forget_stamps(deck: Deck, scope: str) -> None:
    """Take a scope's stamps out of the cache. Call it once the store has lost that scope."""
    deck.shared(_Collector).forget(scope)


class _Collector:
    """The cache lists the files that were read among its stamps, so the two never disagree."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._file = CacheFile(deck, "stamps", STAMP_SCHEMA)
        self._read: set[str] = set()
        self._saved: Snapshot | None = None
        self._emptied: dict[str, int] = {}
        self._stamps: Stamps | None = None
        self._lock = threading.Lock()

    def collect(self, progress: Progress) -> Stamps:
        store = self._deck.store
        with self._lock:
            present, saved = data_files(store.table(MEMORIES)), store.snapshot(STAMPS)
            if self._stamps is None:
                self._stamps = self._load(present)
            found, read = read_stamps(store.table(MEMORIES), present - self._read, progress)
            emptied = self._decommissions()
            outdated = False
            if read or saved is not self._saved or emptied != self._emptied:
                seen = pa.concat_tables([self._stamps.rows, found])
                current = _without_emptied(seen, emptied)
                outdated = current.num_rows < seen.num_rows
                self._emptied = emptied
                parts = [current, saved.read(STAMP_SCHEMA.names).drop_null()]
                distinct = pa.concat_tables(parts).group_by(STAMP_SCHEMA.names).aggregate([])
                self._stamps, self._saved = Stamps(distinct), saved
                self._read = (self._read | read) & present
            if read or outdated:
                self._write(self._stamps)
            return self._stamps

    def forget(self, scope: str) -> None:
        with self._lock:
            self._file.drop("scope", [scope])
            self._stamps = None
            self._saved = None

    def _decommissions(self) -> dict[str, int]:
        """Return when each scope was last decommissioned, perhaps by another process."""
        try:
            journal = self._deck.store.snapshot(LOG)
        except StoreError:  # Stamps stay readable while the journal is damaged.
            return self._emptied
        return journal.derive(_emptied_scopes)

    def _write(self, stamps: Stamps) -> None:
        marks = [{"id": name, "scope": "", "at": _FILE_MARK} for name in self._read]
        files = pa.Table.from_pylist(marks, STAMP_SCHEMA)
        self._file.write(pa.concat_tables([stamps.rows, files]))

    def _load(self, present: set[str]) -> Stamps:
        rows = self._file.read()
        is_file = pc.equal(rows["at"], _FILE_MARK)
        self._read = set(rows["id"].filter(is_file).to_pylist()) & present
        rows = rows.filter(pc.invert(is_file))
        return Stamps(rows if self._read or self._knows_any(rows["id"]) else rows.slice(0, 0))

    def _knows_any(self, ids: pa.ChunkedArray) -> bool:
        """If not, the cache is of another store that was once in this folder."""
        store = self._deck.store
        return len(ids) > 0 and any(
            pc.any(pc.is_in(store.snapshot(spec).read([name])[name], pc.unique(ids))).as_py()
            for spec, name in ((MEMORIES, "id"), (EVENTS, "memoryId"))
        )


def _emptied_scopes(journal: Snapshot) -> dict[str, int]:
    rows = journal.read(["empties", "timestamp"]).drop_null().sort_by("timestamp")
    return {row["empties"]: row["timestamp"] for row in rows.to_pylist() if row["empties"]}


def _without_emptied(stamps: pa.Table, emptied: dict[str, int]) -> pa.Table:
    """Drop what a scope had when it was decommissioned: no recall explains those stamps now."""
    for scope, moment in emptied.items():
        elsewhere = pc.not_equal(stamps["scope"], scope)
        stamps = stamps.filter(pc.or_(elsewhere, pc.greater(stamps["at"], moment)))
    return stamps
