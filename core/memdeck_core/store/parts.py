"""Parts of one version of a table, which any process that reaches the store can read."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Matrix, Places
from memdeck_core.store.damage import Damage
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.location import Location
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import TableSpec
from memdeck_core.store.store import Store
from memdeck_core.store.vectors import Held, Lengths

_ACCESS_VARIABLES = "AWS_"


@dataclass(frozen=True)
class Part:
    """Some rows. Pickled, it holds where they are and nothing of what they say."""

    source: "Pinned | _Reference"
    rows: Places
    """Places in scan order."""

    def __len__(self) -> int:
        return len(self.rows)

    def texts(self, column: str) -> list[str]:
        texts = self.source.cells(self.rows, column).to_pylist()
        self._require_in_place()
        return [text or "" for text in texts]

    def vectors(self) -> Matrix:
        return self._held().to_matrix()

    def lengths(self) -> Lengths:
        """Of the vectors."""
        return self._held().lengths

    def _held(self) -> Held:
        held = self.source.hold(self.rows)
        self._require_in_place()
        return held

    def _require_in_place(self) -> None:
        """A read passes over the fragments that it finds damaged, which moves the later rows."""
        if (snapshot := self.source.snapshot).damage.fragments.keys() != self.source.lost:
            raise StoreError(
                f"Some files of the table {snapshot.spec.name} could not be read.",
                "Try again, and if it lasts, run `memdeck doctor`.",
            )


class Pinned:
    """A snapshot, to cut parts from `rows`, whose column `row` gives their places in it.

    In this process, a part takes its texts from `rows`, and the vectors that it reads are kept.
    """

    def __init__(self, store: Store, snapshot: Snapshot, rows: pa.Table) -> None:
        self.snapshot = snapshot
        self._table = store.table(snapshot.spec)
        self._rows = rows
        self.lost = frozenset(snapshot.damage.fragments)
        """Damaged fragments, whose rows have no place."""

    def split(self, rows: Places, most: int) -> list[Part]:
        """The rows in scan order, in parts of whole fragments, but for those over `most`."""
        rows = np.sort(rows)
        if len(rows) <= most:
            return [Part(self, rows)] if len(rows) else []
        readable = (f.metadata for f in self.snapshot.fragments if f.fragment_id not in self.lost)
        ends = rows.searchsorted(np.cumsum([fragment.num_rows for fragment in readable]))
        return [Part(self, rows[start:end]) for start, end in _spans(ends, most)]

    def cells(self, rows: Places, column: str) -> pa.ChunkedArray:
        return self._rows[column].take(self._slots[rows])

    def hold(self, rows: Places) -> Held:
        return self.snapshot.vectors.hold(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reference, self._reference

    @cached_property
    def _slots(self) -> Places:
        places = self._rows["row"].to_numpy()
        slots = np.empty(places.max() + 1, np.intp)
        slots[places] = np.arange(len(places))
        return slots

    @cached_property
    def _reference(self) -> tuple[Any, ...]:
        table, snapshot = self._table, self.snapshot
        is_remote = table.location.folder is None
        access = (v for v in os.environ.items() if is_remote and v[0].startswith(_ACCESS_VARIABLES))
        where = (table.location.uri, tuple(access), table.name, table.spec)
        return (*where, snapshot.version, _digest(snapshot), self.lost)


@dataclass(frozen=True, repr=False)
class _Reference:
    """What a `Pinned` is in another process, where only the rows asked for are read."""

    uri: str
    access: tuple[tuple[str, str], ...]
    """The variables by which the user reaches object storage, keys included."""
    table: str
    spec: TableSpec = field(compare=False)
    version: int
    digest: str
    lost: frozenset[int]

    @cached_property
    def snapshot(self) -> Snapshot:
        return _opened(self)

    def cells(self, rows: Places, column: str) -> pa.ChunkedArray:
        return self.snapshot.take(rows, column)

    def hold(self, rows: Places) -> Held:
        return Held.of(self.snapshot.vectors.read(rows))


@lru_cache(maxsize=8)
def _opened(at: _Reference) -> Snapshot:
    if "AWS_ACCESS_KEY_ID" in dict(at.access):
        os.environ.pop("AWS_SESSION_TOKEN", None)  # This machine's own belongs to another key.
    os.environ.update(at.access)
    location = Location(at.uri)
    if location.folder and not os.access(location.folder, os.R_OK):
        raise _unreadable(at, "there is no such folder here, or none that may be read")
    try:
        dataset = location.open(at.table, at.version)
    except LANCE_ERRORS as error:
        raise _unreadable(at, describe(error)) from error
    snapshot = Snapshot(at.spec, dataset, damage=Damage(fragments=dict.fromkeys(at.lost, 0)))
    if _digest(snapshot) != at.digest:
        raise _unreadable(at, "another store goes by that name here")
    return snapshot


def _unreadable(at: _Reference, why: str) -> StoreError:
    return StoreError(
        f"Could not read version {at.version} of {at.table} at {at.uri}: {why}.",
        "Every node must reach the store by that name: use s3:// or a shared mount. "
        "If the store was compacted meanwhile, try again.",
    )


def _digest(snapshot: Snapshot) -> str:
    return hashlib.sha256(repr(snapshot.signatures).encode()).hexdigest()


def _spans(ends: Places, most: int) -> Iterator[tuple[int, int]]:
    """Each stops at the last of `ends` within reach, or where there is none, after `most`."""
    start = 0
    while start < ends[-1]:
        within = ends[: ends.searchsorted(start + most, "right")]
        end = int(within[-1]) if len(within) and within[-1] > start else start + most
        yield start, end
        start = end
