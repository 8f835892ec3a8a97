"""Reading a Lance table's past, from its old versions and its superseded data files.

A stamp is the `lastRecalled` time of one memory. An agent rewrites a row to set it, so the data
files that hold earlier copies of the row show each time that the memory was recalled.
"""

from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.file import LanceFileSession

from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.location import LANCE_ERRORS, commit_time
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.snapshot import LanceSnapshot, Snapshot, TableCache
from memdeck_core.store.table import Table

STAMP_SCHEMA = pa.schema({"id": pa.string(), "scope": pa.string(), "at": pa.int64()})
LAST_STAMP = 2**43 - 1
"""This is a time in the year 2248. A greater `lastRecalled` is not a time."""

_AS_STORED = pa.schema({"id": pa.string(), "scope": pa.string(), "lastRecalled": pa.float64()})
_STAMP_COLUMNS = _AS_STORED.names
_READER_THREADS = 4
_FILES_BETWEEN_REPORTS = 200


class Versions:
    """This finds the version of a table at a moment. It bisects, so it opens few manifests."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._cache = TableCache()
        self._times: dict[int, float] = {}
        numbers = list(manifests(table.location, table.name))
        first = len(numbers) - 1
        # A tag can keep one version from long before the rest, so only the last run counts.
        while first > 0 and numbers[first - 1] == numbers[first] - 1:
            first -= 1
        self._numbers = numbers[first:]

    def at(self, moment: float) -> Snapshot | None:
        """Return the version that was the latest then, or None if it is gone or unreadable."""
        try:
            earlier_count = bisect_right(self._numbers, moment, key=self._time_of)
            if not earlier_count:
                return None
            dataset = self._open(self._numbers[earlier_count - 1])
        except LANCE_ERRORS:
            return None
        return LanceSnapshot(self._table.spec, dataset, self._cache)

    def _open(self, version: int) -> lance.LanceDataset:
        return self._table.location.open(self._table.name, version)

    def _time_of(self, version: int) -> float:
        if version not in self._times:
            self._times[version] = commit_time(self._open(version))
        return self._times[version]


def snapshot_at(table: Table, version: int) -> Snapshot:
    """Return a table as it was at a numbered version."""
    try:
        return LanceSnapshot(table.spec, table.location.open(table.name, version))
    except (*LANCE_ERRORS, OverflowError):
        raise NotFoundError(
            f"The table {table.spec.name} has no version {version}; "
            f"its latest is {table.snapshot().version}.",
            "Compacting and erasing remove old versions.",
        ) from None


def data_files(table: Table) -> set[str]:
    """Return the names of a table's data files, superseded ones included.

    A name is random, and its file never changes.
    """
    names = table.location.files(f"{table.name}.lance/data")
    return {name for name in names if name.endswith(".lance")}


def read_stamps(
    table: Table, files: Iterable[str], progress: Progress = no_progress
) -> tuple[pa.Table, set[str]]:
    """Return the stamps in some data files, and the names of those that could be read."""
    names = sorted(files)
    if not names:
        return STAMP_SCHEMA.empty_table(), set()
    folder = LanceFileSession(f"{table.uri}/data", **table.location.access)

    def read_batch(batch: list[str]) -> list[tuple[str, pa.Table | None]]:
        return [(name, _stamps_in(folder, name)) for name in batch]

    stamps_by_file = {}
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        for start in range(0, len(names), _FILES_BETWEEN_REPORTS):
            progress("Reading usage stamps", start, len(names))
            chunk = names[start : start + _FILES_BETWEEN_REPORTS]
            batches = [chunk[thread::_READER_THREADS] for thread in range(_READER_THREADS)]
            for name, rows in chain.from_iterable(pool.map(read_batch, batches)):
                if rows is not None:
                    stamps_by_file[name] = rows
    stamps = pa.concat_tables([_AS_STORED.empty_table(), *stamps_by_file.values()])
    stamps = stamps.combine_chunks().drop_null().rename_columns(STAMP_SCHEMA.names)
    stamps = stamps.cast(STAMP_SCHEMA, safe=False)
    is_a_time = pc.and_(pc.greater(stamps["at"], 0), pc.less(stamps["at"], LAST_STAMP))
    return stamps.filter(is_a_time), set(stamps_by_file)


def _stamps_in(folder: LanceFileSession, name: str) -> pa.Table | None:
    """Return a file's stamps, or None if it is half written or a cleanup has just removed it."""
    with suppress(*LANCE_ERRORS):
        rows = folder.open_reader(name, columns=_STAMP_COLUMNS).read_all().to_table()
        if rows.schema.equals(_AS_STORED):
            return rows
        return rows.select(_STAMP_COLUMNS).cast(_AS_STORED, safe=False)
    with suppress(*LANCE_ERRORS):
        columns = folder.open_reader(name).metadata().schema.names
        if not set(_STAMP_COLUMNS) <= set(columns):
            return _AS_STORED.empty_table()  # It was written before the table had the column.
    return None
