"""Usage stamps: the `lastRecalled` that the plugin writes on each row it has just injected.

A row holds only its last stamp. The earlier ones lie in superseded data files, which a cleanup
removes. So looking keeps them in a cache, and memdeck saves them in the store before it commits.
"""

import threading
import zlib
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, StoreError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.timeline import MAX_STAMP_DELAY, load_timeline
from memdeck_core.store.arrow import is_in
from memdeck_core.store.history import LAST_STAMP, STAMP_SCHEMA, data_files, read_stamps
from memdeck_core.store.output import atomic_write
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import STAMPS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG

_FILE_MARK = -1
"""A cached row with this time is no stamp. Its id is the name of a data file that was read."""
_KEYS_PER_ID = LAST_STAMP + 1
_CHECKSUM_BYTES = 4
_END_OF_ARROW = b"ARROW1"


@dataclass(frozen=True)
class Stamp:
    """The time at which one memory was injected."""

    id: str
    at: int
    scopes: frozenset[str]
    """The memory's scope. There are several if it was moved later, which copies its last stamp."""


class Stamps:
    """A table of stamps in `STAMP_SCHEMA`, oldest first."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows.sort_by([("at", "ascending"), ("id", "ascending")]).combine_chunks()
        self.times: NDArray[np.int64] = self.rows["at"].to_numpy()

    def between(self, first: int, last: int) -> list[Stamp]:
        """Return the stamps from one time to another, both included."""
        start, end = self.times.searchsorted([first, last + 1])
        scopes = defaultdict(set)
        for row in self.rows.slice(start, end - start).to_pylist():
            scopes[row["id"], row["at"]].add(row["scope"])
        return [Stamp(id_, at, frozenset(each)) for (id_, at), each in scopes.items()]

    def latest(self, ids: pa.ChunkedArray, until: int = LAST_STAMP) -> NDArray[np.int64]:
        """Return each id's last stamp up to that moment, or 0 if it has none."""
        known_ids, keys = self._search_keys
        id_numbers = pc.fill_null(pc.index_in(ids, known_ids), -1).to_numpy().astype(np.int64)
        first_keys = id_numbers * _KEYS_PER_ID
        last_keys = first_keys + min(max(until, 0), LAST_STAMP)
        matches = keys[keys.searchsorted(last_keys, "right") - 1]
        times: NDArray[np.int64] = np.where(matches > first_keys, matches - first_keys, 0)
        return times

    @cached_property
    def _search_keys(self) -> tuple[pa.Array, NDArray[np.int64]]:
        """The distinct ids, and sorted keys that each pack an id's number with a time.

        One bisection then answers for many ids. The lowest key is a sentinel for unknown ids.
        """
        ids = self.rows["id"].combine_chunks().dictionary_encode()
        keys = ids.indices.to_numpy().astype(np.int64) * _KEYS_PER_ID + self.times
        return ids.dictionary, np.sort(np.append(keys, -_KEYS_PER_ID))


class CacheFile:
    """An Arrow table in which looking keeps evidence outside the store: ids and times, never text.

    Losing the file loses only what the store can no longer show, so its failures are ignored.
    """

    def __init__(self, deck: Deck, name: str, schema: pa.Schema) -> None:
        table_name = deck.store.table(MEMORIES).name  # Each user has a table, and so a cache.
        self._path = deck.settings.cache_dir / f"{table_name}-{name}.arrow"
        self._schema = schema

    def read(self) -> pa.Table:
        """Return the rows. There are none if the file is missing, damaged or of another shape."""
        with suppress(OSError, pa.ArrowException):
            rows = pa.ipc.open_file(_checked(self._path.read_bytes())).read_all()
            rows.validate(full=True)
            if rows.schema.equals(self._schema):
                return rows.drop_null()
        return self._schema.empty_table()

    def write(self, rows: pa.Table) -> None:
        """Replace the rows."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_file(stream, rows.schema) as writer:
            writer.write_table(rows.combine_chunks())
        content = stream.getvalue().to_pybytes()
        with suppress(OSError, MemdeckError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._path) as file:
                file.write(content + _checksum(content))

    def drop(self, column: str, values: Collection[str]) -> None:
        """Remove the rows that have one of these values in that column."""
        rows = self.read()
        remaining = rows.filter(pc.invert(is_in(rows[column], values)))
        if remaining.num_rows < rows.num_rows:
            self.write(remaining)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _checked(content: bytes) -> bytes:
    """Return a cache file without the checksum that ends it, or nothing if that does not fit."""
    if content.endswith(_END_OF_ARROW):  # Format 1 has no checksum, and its stamps must be kept.
        return content
    rows = content[:-_CHECKSUM_BYTES]
    return rows if content.endswith(_checksum(rows)) else b""


def known_stamps(deck: Deck, progress: Progress = no_progress) -> Stamps:
    """Return the stamps in the data files, the cache and the store. No file is read twice."""
    return deck.shared(_StampCollector).collect(progress)


def forget_stamps(deck: Deck, scope: str) -> None:
    """Take a scope's stamps out of the cache. Call this once the store has lost that scope."""
    deck.shared(_StampCollector).forget(scope)


def unsaved_stamps(deck: Deck, progress: Progress = no_progress) -> pa.Table:
    """Return the stamps that follow a recall and that the store does not hold yet."""
    stamps = known_stamps(deck, progress)
    if not stamps.times.size:
        return STAMPS.schema.empty_table()
    timeline = load_timeline(deck)
    recalls_before = timeline.times.searchsorted(stamps.times, "right")
    last_recall = np.append(-np.inf, timeline.times)[recalls_before]
    follows_recall = stamps.times - last_recall <= MAX_STAMP_DELAY
    scopes_in_use = [*pc.unique(timeline.recalls["scope"]).to_pylist(), GLOBAL]
    is_in_use = is_in(stamps.rows["scope"], scopes_in_use).to_numpy()
    rows = stamps.rows.filter(follows_recall & is_in_use)

    keys = pc.binary_join_element_wise(rows["id"], rows["at"].cast(pa.string()), rows["scope"], " ")
    rows = rows.append_column("stamp", keys).select(STAMPS.schema.names)
    saved_keys = deck.store.snapshot(STAMPS).read(["stamp"])["stamp"].combine_chunks()
    return rows.filter(pc.invert(pc.is_in(keys, saved_keys)))


class _StampCollector:
    """The stamps that one deck has seen, kept up to date and written to the cache.

    The cache lists the data files that were read among its stamps, so the two never disagree.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._cache = CacheFile(deck, "stamps", STAMP_SCHEMA)
        self._lock = threading.Lock()
        self._stamps: Stamps | None = None
        # These say what `_stamps` already takes into account.
        self._files_read: set[str] = set()
        self._saved: Snapshot | None = None
        self._decommissions: dict[str, int] = {}

    def collect(self, progress: Progress) -> Stamps:
        """Read any new data files, and return all the stamps."""
        table = self._deck.store.table(MEMORIES)
        with self._lock:
            files = data_files(table)
            saved = self._deck.store.snapshot(STAMPS)
            if self._stamps is None:
                self._stamps = self._load_cache(files)
            new_rows, new_files = read_stamps(table, files - self._files_read, progress)
            decommissions = self._read_decommissions()
            if not new_files and saved is self._saved and decommissions == self._decommissions:
                return self._stamps

            seen = pa.concat_tables([self._stamps.rows, new_rows])
            valid = _without_decommissioned(seen, decommissions)
            rows = pa.concat_tables([valid, saved.read(STAMP_SCHEMA.names).drop_null()])
            self._stamps = Stamps(rows.group_by(STAMP_SCHEMA.names).aggregate([]))
            self._files_read = (self._files_read | new_files) & files
            self._saved = saved
            self._decommissions = decommissions
            if new_files or valid.num_rows < seen.num_rows:
                self._write_cache(self._stamps)
            return self._stamps

    def forget(self, scope: str) -> None:
        """Remove a scope from the cache, and start afresh from what is left."""
        with self._lock:
            self._cache.drop("scope", [scope])
            self._stamps = None
            self._saved = None

    def _read_decommissions(self) -> dict[str, int]:
        """Return when each scope was last decommissioned, perhaps by another process."""
        try:
            journal = self._deck.store.snapshot(LOG)
        except StoreError:  # Stamps stay readable while the journal is damaged.
            return self._decommissions
        return journal.derive(_decommission_times)

    def _write_cache(self, stamps: Stamps) -> None:
        marks = [{"id": name, "scope": "", "at": _FILE_MARK} for name in self._files_read]
        file_rows = pa.Table.from_pylist(marks, STAMP_SCHEMA)
        self._cache.write(pa.concat_tables([stamps.rows, file_rows]))

    def _load_cache(self, files: set[str]) -> Stamps:
        rows = self._cache.read()
        is_file = pc.equal(rows["at"], _FILE_MARK)
        self._files_read = set(rows["id"].filter(is_file).to_pylist()) & files
        rows = rows.filter(pc.invert(is_file))
        if self._files_read or self._store_has_any(rows["id"]):
            return Stamps(rows)
        # The cache is of another store that was once in this folder.
        return Stamps(STAMP_SCHEMA.empty_table())

    def _store_has_any(self, ids: pa.ChunkedArray) -> bool:
        if not len(ids):
            return False
        for spec, column in ((MEMORIES, "id"), (EVENTS, "memoryId")):
            stored_ids = self._deck.store.snapshot(spec).read([column])[column]
            if pc.any(pc.is_in(stored_ids, pc.unique(ids))).as_py():
                return True
        return False


def _decommission_times(journal: Snapshot) -> dict[str, int]:
    rows = journal.read(["empties", "timestamp"]).drop_null().sort_by("timestamp")
    return {row["empties"]: row["timestamp"] for row in rows.to_pylist() if row["empties"]}


def _without_decommissioned(stamps: pa.Table, decommissions: dict[str, int]) -> pa.Table:
    """Drop what a scope had when it was decommissioned: no recall explains those stamps now."""
    for scope, moment in decommissions.items():
        is_elsewhere = pc.not_equal(stamps["scope"], scope)
        stamps = stamps.filter(pc.or_(is_elsewhere, pc.greater(stamps["at"], moment)))
    return stamps
