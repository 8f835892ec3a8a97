"""One version of one table. It never changes, so whatever is derived from it can be kept."""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Places, conform, filtered, is_in, lengths_of
from memdeck_core.store.damage import Damage, unreadable_fragments
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.scan import ADDRESS, LENGTH, Signatures, fetch, scan, signatures
from memdeck_core.store.scan_cache import ScanCache
from memdeck_core.store.spec import VECTOR, TableSpec
from memdeck_core.store.vectors import StoredVectors

T = TypeVar("T")

_MANY_FILES, _FEW_ROWS_IN_A_FILE = 100, 50


class Snapshot:
    """A table that does not exist reads as an empty one, at version 0."""

    def __init__(
        self,
        spec: TableSpec,
        dataset: lance.LanceDataset | None,
        cache: ScanCache | None = None,
        damage: Damage | None = None,
    ) -> None:
        self.spec = spec
        self.dataset = dataset
        """For the modules of this package; nothing outside it handles Lance objects."""
        self.version: int = dataset.version if dataset is not None else 0
        self.damage = damage or Damage()
        """Missing data files are added to it by the first read that needs them."""
        self._cache = cache or ScanCache()
        self._derived: dict[Callable[..., Any], Any] = {}
        self._lock = threading.RLock()

    @property
    def exists(self) -> bool:
        return self.dataset is not None

    @cached_property
    def schema(self) -> pa.Schema:
        """The schema on disk, which may be older or newer than the spec's."""
        return self.spec.schema if self.dataset is None else self.dataset.schema

    @property
    def vector_width(self) -> int | None:
        """The fixed width of the table's vectors, if it has one."""
        kind = self.schema.field(VECTOR).type if VECTOR in self.schema.names else None
        return kind.list_size if kind and pa.types.is_fixed_size_list(kind) else None

    def count(self) -> int:
        return self._count

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Every row in scan order, with the spec's types. By default, all columns but vectors.

        The result is kept, and after a commit only new fragments are read. Reads of one
        snapshot line up row for row.
        """
        names = list(columns or (name for name in self.spec.schema.names if name != VECTOR))
        wanted = pa.schema([self._field(name) for name in names])
        return conform(self._cached(names), wanted, self.spec.defaults)

    def take(self, places: Places, column: str) -> pa.ChunkedArray:
        """Read one column of the rows at these positions in `read`, without keeping it."""
        if not len(places):
            return pa.chunked_array([], self.schema.field(column).type)
        if self.dataset is not None and not self.damage.fragments:
            # If this fails, the whole read below finds the damage and saves what it can.
            with suppress(*LANCE_ERRORS):
                return self.dataset.take(pa.array(places), [column])[column]
        return self.read([column])[column].take(places)

    @cached_property
    def vectors(self) -> StoredVectors:
        """Return the reader of this version's vectors."""
        return StoredVectors(self)

    def select(
        self, column: str, values: Collection[str], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """The rows whose `column` is among `values`, as stored. By default, every column."""
        return self.locate(column, values, columns).drop_columns(ADDRESS)

    def read_all(self) -> pa.Table:
        """Every row and column, as stored. Nothing is kept."""
        return self._scan(self.schema.names).drop_columns(ADDRESS)

    def locate(
        self, column: str, values: Collection[str], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """As `select`, with each row's address."""
        names = [n for n in dict.fromkeys(columns or self.schema.names) if n in self.schema.names]
        if column not in self.schema.names:
            return self._scan(names, np.zeros(0, np.uint64))
        held = {column, *self._cache.held(self.signatures)}
        rows = self._cached([column, *(name for name in names if name in held - {column})])
        rows = filtered(rows, is_in(rows[column], values))
        if others := [name for name in names if name not in held]:
            rest = self._scan(others, rows[ADDRESS].to_numpy())
            if rest.num_rows < rows.num_rows:  # The scan has just found a file to be damaged.
                rows = rows.filter(pc.is_in(rows[ADDRESS], rest[ADDRESS].combine_chunks()))
            for name in others:
                rows = rows.append_column(name, rest[name])
        fields = [*map(self.schema.field, names), pa.field(ADDRESS, pa.uint64())]
        return pa.table([rows[field.name] for field in fields], pa.schema(fields))

    def derive(self, build: Callable[["Snapshot"], T]) -> T:
        """`build(self)`, worked out once for this version."""
        with self._lock:
            if build not in self._derived:
                self._derived[build] = build(self)
            return cast(T, self._derived[build])

    def lasting(self, build: Callable[[], T]) -> T:
        """`build()`, made once for the table: for what one version hands on to the next."""
        return cast(T, self._cache.lasting.setdefault(build, build()))

    def twin(self) -> "Snapshot":
        """The same version, with nothing derived from it yet."""
        return Snapshot(self.spec, self.dataset, self._cache, self.damage)

    @cached_property
    def fragments(self) -> list[lance.LanceFragment]:
        return [] if self.dataset is None else self.dataset.get_fragments()

    @cached_property
    def signatures(self) -> Signatures:
        return signatures(self.fragments)

    @property
    def addresses(self) -> NDArray[np.uint64]:
        """The `ADDRESS` of each row of `read`."""
        addresses: NDArray[np.uint64] = self._cached([])[ADDRESS].to_numpy()
        return addresses

    @property
    def vector_lengths(self) -> NDArray[np.float64]:
        """Of each row of `read`; not finite where a value is missing. No vector is kept."""
        if not self.vector_width or self.dataset is None:
            return lengths_of(self.vectors.read(np.arange(len(self.addresses))))
        lengths: NDArray[np.float64] = self._cached([LENGTH])[LENGTH].to_numpy()
        return lengths

    @cached_property
    def _count(self) -> int:
        return 0 if self.dataset is None else self.dataset.count_rows()

    def _field(self, name: str) -> pa.Field:
        as_stored = name not in self.spec.schema.names or (name == VECTOR and self.vector_width)
        return (self.schema if as_stored else self.spec.schema).field(name)

    def _cached(self, names: list[str]) -> pa.Table:
        present = [name for name in names if name in self.schema.names or name == LENGTH]
        if (dataset := self.dataset) is None:
            return self._scan(present)

        def read(fragments: list[lance.LanceFragment]) -> pa.Table:
            current = self.signatures
            if self.damage.fragments:
                current = {f.fragment_id: current[f.fragment_id] for f in fragments}
            return self._cache.read(dataset, present, fragments, current, self._along(present))

        return self._salvaging(read)

    def _along(self, names: list[str]) -> list[str]:
        """Among many tiny files a scan costs much the same whatever it reads, so few are made."""
        files = len(self.fragments)
        if names == [LENGTH] or files < _MANY_FILES or self._count > files * _FEW_ROWS_IN_A_FILE:
            return []
        brief = self.spec.brief if set(names) <= set(self.spec.brief) else self.schema.names
        return [name for name in brief if name != VECTOR and name in self.schema.names]

    def _scan(self, names: list[str], addresses: NDArray[np.uint64] | None = None) -> pa.Table:
        if (dataset := self.dataset) is None:
            fields = [self.schema.field(name) for name in names]
            return pa.schema([*fields, (ADDRESS, pa.uint64())]).empty_table()
        if addresses is None:
            return self._salvaging(lambda fragments: scan(dataset, names, fragments))
        return self._salvaging(lambda fragments: fetch(dataset, names, fragments, addresses))

    def _salvaging(self, read: Callable[[list[lance.LanceFragment]], pa.Table]) -> pa.Table:
        """Read the fragments, and if that fails, read those that are still whole."""

        def attempt() -> pa.Table:
            whole, lost = self.fragments, self.damage.fragments
            return read([f for f in whole if f.fragment_id not in lost] if lost else whole)

        try:
            try:
                return attempt()
            except LANCE_ERRORS:
                self._require_not_cleaned_up()
                self.damage.fragments.update(unreadable_fragments(self.fragments))
                return attempt()
        except LANCE_ERRORS as error:
            raise StoreError(
                f"Could not read the table {self.spec.name}: {describe(error)}.",
                "Run `memdeck doctor` to see what is wrong with it.",
            ) from error

    def _require_not_cleaned_up(self) -> None:
        """Files that went with their version are no damage, and the rest are not the table."""
        if self.dataset is None or self.dataset.latest_version == self.version:
            return
        if self.version not in [each["version"] for each in self.dataset.version_refs()]:
            raise StoreError(
                f"The table {self.spec.name} was compacted while it was being read.", "Try again."
            )
