"""What the memories table still shows of its past: old versions, and superseded data files."""

from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import cast

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.file import LanceFileSession

from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.damage import manifests
from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.scan_cache import ScanCache
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.table import Table

STAMP_SCHEMA = pa.schema({"id": pa.string(), "scope": pa.string(), "at": pa.int64()})
LAST_STAMP = 2**43 - 1
"""In the year 2248. A greater `lastRecalled` is not a time."""

_STAMP_COLUMNS = ["id", "scope", "lastRecalled"]
_READERS, _FILES_BETWEEN_REPORTS = 4, 200


def data_files(table: Table) -> set[str]:
    """Superseded ones included. A name is random and its file never changes."""
    names = table.location.files(f"{table.name}.lance/data")
    return {name for name in names if name.endswith(".lance")}


def read_stamps(
    table: Table, files: Iterable[str], progress: Progress = no_progress
) -> tuple[pa.Table, set[str]]:
    """Each (id, scope, lastRecalled) in those files, and the files that need no second look."""
    names, parts, done = sorted(files), [STAMP_SCHEMA.empty_table()], set[str]()
    if not names:
        return parts[0], done
    folder = LanceFileSession(f"{table.uri}/data", **table.location.access)
    with ThreadPoolExecutor(_READERS) as pool:
        for start in range(0, len(names), _FILES_BETWEEN_REPORTS):
            progress("Reading usage stamps", start, len(names))
            some = names[start : start + _FILES_BETWEEN_REPORTS]
            for name, rows in zip(some, pool.map(partial(_stamps_in, folder), some), strict=True):
                if rows is not None:
                    parts.append(rows)
                    done.add(name)
    rows = pa.concat_tables(parts).combine_chunks().drop_null()
    return rows.filter(pc.and_(pc.greater(rows["at"], 0), pc.less(rows["at"], LAST_STAMP))), done


def _stamps_in(folder: LanceFileSession, name: str) -> pa.Table | None:
    """None for a file that is half written, or that a cleanup removed a moment ago."""
    with suppress(*LANCE_ERRORS):
        rows = folder.open_reader(name, columns=_STAMP_COLUMNS).read_all().to_table()
        rows = rows.select(_STAMP_COLUMNS).rename_columns(STAMP_SCHEMA.names)
        return rows.cast(STAMP_SCHEMA, safe=False)
    with suppress(*LANCE_ERRORS):
        if not set(_STAMP_COLUMNS) <= set(folder.open_reader(name).metadata().schema.names):
            return STAMP_SCHEMA.empty_table()  # Written before the plugin had that column.
    return None


class Versions:
    """Finds the version of a moment by bisection, so it opens few manifests of many."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._cache = ScanCache()
        self._times: dict[int, float] = {}
        numbers = list(manifests(table.location, table.name))
        first = len(numbers) - 1
        # A tag can keep one version from long before the rest.
        while first > 0 and numbers[first - 1] == numbers[first] - 1:
            first -= 1
        self._numbers = numbers[first:]

    def at(self, moment: float) -> Snapshot | None:
        """The version that was the latest then, or None if it is gone or unreadable."""
        try:
            place = bisect_right(self._numbers, moment, key=self._time_of)
            dataset = self._open(self._numbers[place - 1]) if place else None
        except LANCE_ERRORS:
            return None
        return None if dataset is None else Snapshot(self._table.spec, dataset, self._cache)

    def _open(self, version: int) -> lance.LanceDataset:
        return self._table.location.open(self._table.name, version)

    def _time_of(self, version: int) -> float:
        if version not in self._times:
            made = cast(datetime, self._open(version).get_version()["timestamp"])
            self._times[version] = made.timestamp() * 1000
        return self._times[version]
