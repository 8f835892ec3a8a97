"""Reading one version of one table.

`Snapshot` is what the rest of memdeck sees. `LanceSnapshot` reads a Lance table, `EmptySnapshot`
stands for a table that does not exist, and `adapter/source.py` has one for other kinds of store.
"""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self, TypeVar, cast

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Lengths, RowIndices, conform, filtered, is_in, lengths_of
from memdeck_core.store.location import LANCE_ERRORS, describe_error
from memdeck_core.store.maintenance.damage import Damage, unreadable_fragments
from memdeck_core.store.scan import (
    ADDRESS,
    LENGTH,
    Addresses,
    Fragments,
    ScanCache,
    Signatures,
    scan,
    scan_addresses,
    signatures_of,
)
from memdeck_core.store.small_files import SmallFiles
from memdeck_core.store.tables.spec import VECTOR, TableSpec
from memdeck_core.store.vectors import CachedVectors, StoredVectors, VectorCache

T = TypeVar("T")


class Snapshot(ABC):
    """A snapshot is one version of a table. It never changes, so its reads line up row for row."""

    exists = True

    def __init__(
        self, spec: TableSpec, schema: pa.Schema, version: int, damage: Damage | None = None
    ) -> None:
        self.spec = spec
        self.schema = schema
        """This is the schema as stored, which may be older or newer than the spec's."""
        self.version = version
        self.damage = damage or Damage()
        """The first read that needs a missing data file adds it here."""
        self._derived: dict[Callable[..., Any], Any] = {}
        self._lock = threading.RLock()

    @abstractmethod
    def count(self) -> int:
        """Return the number of rows."""

    @abstractmethod
    def _read_stored(self, columns: list[str]) -> pa.Table:
        """Return at least these columns of `schema`, for every row."""

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Return every row with the spec's types, by default with all columns but the vectors.

        A column that the table lacks gets its default. Reading a column again is cheap.
        """
        names = list(columns or (name for name in self.spec.schema.names if name != VECTOR))
        schema = pa.schema([self._field(name) for name in names])
        stored = self._read_stored([name for name in names if name in self.schema.names])
        return conform(stored, schema, self.spec.defaults)

    def read_all(self) -> pa.Table:
        """Return every row and column, as stored."""
        return self._read_stored(self.schema.names)

    def take(self, rows: RowIndices, column: str) -> pa.ChunkedArray:
        """Return one column of the rows at these positions in `read`."""
        return self.read([column])[column].take(rows)

    def select(
        self, column: str, values: Collection[str], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Return the rows whose `column` is among `values`, as stored, by default whole."""
        names = self._stored_names(columns)
        if column not in self.schema.names:
            return self.schema.empty_table().select(names)
        rows = self._read_stored(list(dict.fromkeys([column, *names])))
        return filtered(rows, is_in(rows[column], values)).select(names)

    @property
    def vector_width(self) -> int | None:
        """Return the fixed width of the table's vectors, if it has one."""
        if VECTOR not in self.schema.names:
            return None
        vector_type = self.schema.field(VECTOR).type
        return vector_type.list_size if pa.types.is_fixed_size_list(vector_type) else None

    @cached_property
    def vectors(self) -> StoredVectors:
        """Return the reader of this version's vectors."""
        return StoredVectors(self)

    @property
    def vector_lengths(self) -> Lengths:
        """Return the length of each row's vector, which is not finite if a value is missing."""
        row_count = self._read_stored([]).num_rows  # Unlike `count`, this leaves out damaged rows.
        return lengths_of(self.vectors.read(np.arange(row_count)))

    def derive(self, build: Callable[["Snapshot"], T]) -> T:
        """Return `build(self)`, which is worked out only once for this version."""
        with self._lock:
            if build not in self._derived:
                self._derived[build] = build(self)
            return cast(T, self._derived[build])

    def fresh_copy(self) -> Self:
        """Return the same version, with nothing derived from it yet."""
        fresh = copy.copy(self)
        fresh._derived = {}
        fresh._lock = threading.RLock()
        return fresh

    def _field(self, name: str) -> pa.Field:
        """Return the field as `read` gives it. Vectors keep the fixed width that they have."""
        if name not in self.spec.schema.names or (name == VECTOR and self.vector_width):
            return self.schema.field(name)
        return self.spec.schema.field(name)

    def _stored_names(self, columns: Sequence[str] | None) -> list[str]:
        """Return those of the columns that the table has, by default all that it has."""
        stored = self.schema.names
        return [name for name in dict.fromkeys(columns or stored) if name in stored]


class EmptySnapshot(Snapshot):
    """A table that does not exist reads as an empty one, at version 0."""

    exists = False

    def __init__(self, spec: TableSpec) -> None:
        super().__init__(spec, spec.schema, version=0)

    def count(self) -> int:
        """Return 0."""
        return 0

    def _read_stored(self, columns: list[str]) -> pa.Table:
        return pa.schema([self.schema.field(name) for name in columns]).empty_table()


@dataclass(frozen=True)
class TableCache:
    """The versions of one Lance table share this cache, so that each reads only what is new."""

    columns: ScanCache = field(default_factory=ScanCache)
    small_files: SmallFiles = field(default_factory=SmallFiles)
    vectors: VectorCache = field(default_factory=VectorCache)


class LanceSnapshot(Snapshot):
    """This is one version of a Lance table. Reads pass over damaged files and note them."""

    def __init__(
        self,
        spec: TableSpec,
        dataset: lance.LanceDataset,
        cache: TableCache | None = None,
        damage: Damage | None = None,
    ) -> None:
        super().__init__(spec, dataset.schema, dataset.version, damage)
        self.dataset = dataset
        self._cache = cache or TableCache()

    def count(self) -> int:
        """Return the number of rows, including those in damaged files."""
        return self._row_count

    def read_all(self) -> pa.Table:
        """Return every row and column, as stored, without caching them."""
        names = self.schema.names
        rows = self._read_undamaged(lambda fragments: scan(self.dataset, names, fragments))
        return rows.drop_columns(ADDRESS)

    def take(self, rows: RowIndices, column: str) -> pa.ChunkedArray:
        """Return one column of the rows at these positions in `read`, without caching it."""
        if not len(rows):
            return pa.chunked_array([], self.schema.field(column).type)
        if not self.damage.fragments:
            # If this fails, the whole read below finds the damage and saves what it can.
            with suppress(*LANCE_ERRORS):
                return self.dataset.take(pa.array(rows), [column])[column]
        return super().take(rows, column)

    def select(
        self, column: str, values: Collection[str], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Return the rows whose `column` is among `values`, as stored, by default whole."""
        return self.select_with_addresses(column, values, columns).drop_columns(ADDRESS)

    def select_with_addresses(
        self, column: str, values: Collection[str], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Select rows, with their `ADDRESS`. Uncached columns are read only for those rows."""
        names = self._stored_names(columns)
        if column not in self.schema.names:
            return scan(self.dataset, names, [])
        cached = {column, *self._cache.columns.cached_columns(self.signatures)}
        rows = self._read_stored([column, *(name for name in names if name in cached - {column})])
        rows = filtered(rows, is_in(rows[column], values))
        uncached = [name for name in names if name not in cached]
        if uncached:
            rows = self._add_columns(rows, uncached)
        schema = pa.schema([*map(self.schema.field, names), (ADDRESS, pa.uint64())])
        return pa.table([rows[name] for name in schema.names], schema)

    @cached_property
    def vectors(self) -> StoredVectors:
        """Return the reader of this version's vectors."""
        return CachedVectors(self, self._cache.vectors)

    @property
    def vector_lengths(self) -> Lengths:
        """Return the length of each row's vector, without keeping the vectors in memory."""
        if not self.vector_width:
            return super().vector_lengths
        lengths: Lengths = self._read_stored([LENGTH])[LENGTH].to_numpy()
        return lengths

    @cached_property
    def fragments(self) -> list[lance.LanceFragment]:
        """Return the fragments of this version, damaged ones included."""
        return self.dataset.get_fragments()

    @cached_property
    def signatures(self) -> Signatures:
        """Return the signature of each of `fragments`."""
        return signatures_of(self.dataset, self.fragments)

    @property
    def addresses(self) -> Addresses:
        """Return the `ADDRESS` of each row of `read`."""
        addresses: Addresses = self._read_stored([])[ADDRESS].to_numpy()
        return addresses

    @cached_property
    def _row_count(self) -> int:
        return self.dataset.count_rows()

    def _read_stored(self, columns: list[str]) -> pa.Table:
        def read(fragments: Fragments) -> pa.Table:
            signatures = self.signatures
            if self.damage.fragments:
                signatures = {each.fragment_id: signatures[each.fragment_id] for each in fragments}
            scan_new = partial(self._cache.small_files.scan, self.dataset, fragments)
            return self._cache.columns.read(self.dataset, columns, fragments, signatures, scan_new)

        return self._read_undamaged(read)

    def _add_columns(self, rows: pa.Table, names: list[str]) -> pa.Table:
        """Read more columns for some rows, by their addresses."""
        addresses = rows[ADDRESS].to_numpy()
        added = self._read_undamaged(
            lambda fragments: scan_addresses(self.dataset, names, fragments, addresses)
        )
        if added.num_rows < rows.num_rows:  # The scan has just found a damaged file.
            rows = rows.filter(pc.is_in(rows[ADDRESS], added[ADDRESS].combine_chunks()))
        for name in names:
            rows = rows.append_column(name, added[name])
        return rows

    def _read_undamaged(self, read: Callable[[Fragments], pa.Table]) -> pa.Table:
        """Read the fragments. If that fails, find the damaged ones and read the rest."""
        try:
            try:
                return read(self._undamaged_fragments())
            except LANCE_ERRORS:
                self._require_not_cleaned_up()
                self.damage.fragments.update(unreadable_fragments(self.fragments))
                return read(self._undamaged_fragments())
        except LANCE_ERRORS as error:
            raise StoreError(
                f"Could not read the table {self.spec.name}: {describe_error(error)}.",
                "Run `memdeck doctor` to see what is wrong with it.",
            ) from error

    def _undamaged_fragments(self) -> Fragments:
        if not self.damage.fragments:
            return self.fragments
        return [each for each in self.fragments if each.fragment_id not in self.damage.fragments]

    def _require_not_cleaned_up(self) -> None:
        """Raise if a cleanup removed this version. Its missing files are then no damage."""
        if self.dataset.latest_version == self.version:
            return
        if self.version not in [each["version"] for each in self.dataset.version_refs()]:
            raise StoreError(
                f"The table {self.spec.name} was compacted while it was being read.", "Try again."
            )
