"""Cutting one version of a table into parts, which an engine can hand to other processes."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.store.arrow import Lengths, Matrix, RowIndices
from memdeck_core.store.location import LANCE_ERRORS, Location, describe_error
from memdeck_core.store.maintenance.damage import Damage
from memdeck_core.store.snapshot import LanceSnapshot, Snapshot
from memdeck_core.store.store import Store
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.store.vectors import LoadedVectors


@dataclass(frozen=True)
class Part:
    """A part is some rows. When pickled, it says where they are, and nothing of what they hold."""

    source: "PinnedSnapshot | _SnapshotReference"
    rows: RowIndices

    def __len__(self) -> int:
        return len(self.rows)

    def texts(self, column: str) -> list[str]:
        """Return the rows' cells in a text column, with an empty string for a null."""
        texts = self.source.cells(self.rows, column).to_pylist()
        self._require_no_new_damage()
        return [text or "" for text in texts]

    def vectors(self) -> Matrix:
        """Return the rows' vectors."""
        return self._load_vectors().to_matrix()

    def lengths(self) -> Lengths:
        """Return the lengths of the rows' vectors."""
        return self._load_vectors().lengths

    def _load_vectors(self) -> LoadedVectors:
        vectors = self.source.load_vectors(self.rows)
        self._require_no_new_damage()
        return vectors

    def _require_no_new_damage(self) -> None:
        """Raise if a read has passed over more damaged fragments, as that moves the later rows."""
        snapshot = self.source.snapshot
        if snapshot.damage.fragments.keys() != self.source.damaged_ids:
            raise StoreError(
                f"Some files of the table {snapshot.spec.name} could not be read.",
                "Try again, and if it lasts, run `memdeck doctor`.",
            )


class PinnedSnapshot:
    """This cuts parts from `rows`, whose column `row` gives their positions in the snapshot.

    In this process, a part takes its texts from `rows`, and the vectors that it reads are cached.
    In another process, it opens the same version of the table and reads only its own rows.
    """

    def __init__(self, store: Store, snapshot: Snapshot, rows: pa.Table) -> None:
        self.snapshot = snapshot
        self.damaged_ids = frozenset(snapshot.damage.fragments)
        """The rows of these fragments have no position."""
        self._table = store.table(snapshot.spec)
        self._rows = rows

    def split(self, rows: RowIndices, most: int) -> list[Part]:
        """Cut the rows, in order, into parts of at most `most`. Small fragments stay whole."""
        rows = np.sort(rows)
        if not len(rows):
            return []
        if len(rows) <= most:
            return [Part(self, rows)]
        boundaries = rows.searchsorted(np.cumsum(self._fragment_sizes()))
        return [Part(self, rows[span]) for span in _spans(boundaries, most)]

    def cells(self, rows: RowIndices, column: str) -> pa.ChunkedArray:
        """Return one column of some rows."""
        return self._rows[column].take(self._slots[rows])

    def load_vectors(self, rows: RowIndices) -> LoadedVectors:
        """Return the vectors of some rows."""
        return self.snapshot.vectors.load(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _SnapshotReference, self._reference_fields

    def _fragment_sizes(self) -> list[int]:
        if not isinstance(self.snapshot, LanceSnapshot):
            return [self.snapshot.count()]
        fragments = [fragment.metadata for fragment in self.snapshot.fragments]
        return [each.num_rows for each in fragments if each.id not in self.damaged_ids]

    @cached_property
    def _slots(self) -> RowIndices:
        """Map a position in the snapshot to one in `rows`."""
        indices = self._rows["row"].to_numpy()
        slots = np.empty(indices.max() + 1, np.intp)
        slots[indices] = np.arange(len(indices))
        return slots

    @cached_property
    def _reference_fields(self) -> tuple[Any, ...]:
        snapshot = self.snapshot
        if not isinstance(snapshot, LanceSnapshot):
            raise RefusedError(
                "Ray is not available for this store: its workers read only Lance tables.",
                "Use --engine local.",
            )
        location = self._table.location
        access: tuple[tuple[str, str], ...] = ()
        if location.folder is None:
            access = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return (
            location.uri,
            access,
            self._table.name,
            snapshot.spec,
            snapshot.version,
            _digest(snapshot),
            self.damaged_ids,
        )


@dataclass(frozen=True, repr=False)
class _SnapshotReference:
    """A `PinnedSnapshot` is unpickled as this, which reads only the rows that are asked for."""

    uri: str
    access: tuple[tuple[str, str], ...]
    """These are the variables by which the user reaches object storage, keys included."""
    table: str
    spec: TableSpec = field(compare=False)
    version: int
    digest: str
    damaged_ids: frozenset[int]

    @cached_property
    def snapshot(self) -> Snapshot:
        return _open_reference(self)

    def cells(self, rows: RowIndices, column: str) -> pa.ChunkedArray:
        return self.snapshot.take(rows, column)

    def load_vectors(self, rows: RowIndices) -> LoadedVectors:
        return LoadedVectors.of(self.snapshot.vectors.read(rows))


@lru_cache(maxsize=8)
def _open_reference(reference: _SnapshotReference) -> Snapshot:
    if "AWS_ACCESS_KEY_ID" in dict(reference.access):
        os.environ.pop("AWS_SESSION_TOKEN", None)  # This machine's own belongs to another key.
    os.environ.update(reference.access)
    location = Location(reference.uri)
    if location.folder and not os.access(location.folder, os.R_OK):
        raise _unreadable(reference, "there is no such folder here, or none that may be read")
    try:
        dataset = location.open(reference.table, reference.version)
    except LANCE_ERRORS as error:
        raise _unreadable(reference, describe_error(error)) from error
    damage = Damage(fragments=dict.fromkeys(reference.damaged_ids, 0))
    snapshot = LanceSnapshot(reference.spec, dataset, damage=damage)
    if _digest(snapshot) != reference.digest:
        raise _unreadable(reference, "another store goes by that name here")
    return snapshot


def _unreadable(reference: _SnapshotReference, reason: str) -> StoreError:
    return StoreError(
        f"Could not read version {reference.version} of {reference.table} at {reference.uri}: "
        f"{reason}.",
        "Every node must reach the store by that name: use s3:// or a shared mount. "
        "If the store was compacted meanwhile, try again.",
    )


def _digest(snapshot: LanceSnapshot) -> str:
    return hashlib.sha256(repr(snapshot.signatures).encode()).hexdigest()


def _spans(boundaries: RowIndices, most: int) -> Iterator[slice]:
    """Yield spans of at most `most` rows, each ending at the last boundary in it, if it has one."""
    start = 0
    while start < boundaries[-1]:
        end = start + most
        reached = boundaries[: boundaries.searchsorted(end, "right")]
        if len(reached) and reached[-1] > start:
            end = int(reached[-1])
        yield slice(start, end)
        start = end
