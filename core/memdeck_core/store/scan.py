"""Reading columns from a Lance table's fragments, and caching them from one version to the next.

A fragment is a group of rows with its own data files. Those files never change, so after a commit
only the new fragments have to be read.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.store.arrow import filtered, lengths_of, to_matrix
from memdeck_core.store.tables.spec import VECTOR

ADDRESS = "_rowaddr"
"""This column gives each row's fragment (high 32 bits) and offset (low 32). Scans sort by it."""
LENGTH = "_vectorLength"
"""No table stores this column, but the cache computes it: the length of each row's vector."""

Addresses = NDArray[np.uint64]
Fragments = Sequence[lance.LanceFragment]
Signatures = dict[int, tuple[object, ...]]
"""For each fragment, these name its columns, its data files and, last, its deletions."""
Scanner = Callable[[list[str], Fragments], pa.Table]
"""This reads some columns of some fragments, as `scan_columns` does."""

_ROWS_IN_A_BATCH = 131_072
_VECTORS_AT_A_TIME = 2048
_MOST_ADDRESSES_IN_A_FILTER = 500


def fragment_ids(addresses: Addresses) -> NDArray[np.uint64]:
    """Return the id of the fragment that each address lies in."""
    return addresses >> np.uint64(32)


def field_ids(dataset: lance.LanceDataset) -> tuple[int, ...]:
    """Return the id of each column. One that is dropped and added again gets a new id."""
    return tuple(field.id() for field in dataset.lance_schema.fields())


def signatures_of(dataset: lance.LanceDataset, fragments: Fragments) -> Signatures:
    """Return the signature of each fragment."""
    columns = field_ids(dataset)
    signatures: Signatures = {}
    for fragment in fragments:
        metadata = fragment.metadata
        deletions = metadata.deletion_file.id if metadata.deletion_file else None
        # A file's `path` would be the obvious choice, but it makes a class at each call.
        signatures[metadata.id] = (columns, *map(repr, metadata.files), deletions)
    return signatures


def scan(dataset: lance.LanceDataset, columns: Sequence[str], fragments: Fragments) -> pa.Table:
    """Read some columns of these fragments, and each row's `ADDRESS`."""
    if not fragments:
        fields = [dataset.schema.field(name) for name in columns]
        return pa.schema([*fields, (ADDRESS, pa.uint64())]).empty_table()
    return dataset.scanner(
        columns=list(columns),
        fragments=fragments,
        batch_size=None if VECTOR in columns else _ROWS_IN_A_BATCH,
        with_row_address=True,
    ).to_table()


def scan_columns(dataset: lance.LanceDataset, columns: list[str], fragments: Fragments) -> pa.Table:
    """Scan stored columns, or else `LENGTH` by itself."""
    if columns == [LENGTH]:
        return _scan_lengths(dataset, fragments)
    return scan(dataset, columns, fragments)


def holding(fragments: Fragments, addresses: Addresses) -> Fragments:
    """Return the fragments in which any of these addresses lies."""
    wanted_ids = set(fragment_ids(addresses).tolist())
    return [fragment for fragment in fragments if fragment.fragment_id in wanted_ids]


def scan_addresses(
    dataset: lance.LanceDataset, columns: Sequence[str], fragments: Fragments, addresses: Addresses
) -> pa.Table:
    """Scan only the rows at these addresses. Fragments that hold none of them are not opened."""
    fragments = holding(fragments, addresses)
    if fragments and len(addresses) <= _MOST_ADDRESSES_IN_A_FILTER:
        listed = ", ".join(map(str, addresses.tolist()))
        return dataset.scanner(
            columns=list(columns),
            fragments=fragments,
            filter=f"{ADDRESS} IN ({listed})",
            with_row_address=True,
        ).to_table()
    rows = scan(dataset, columns, fragments)
    return filtered(rows, pc.is_in(rows[ADDRESS], pa.array(addresses)))


@dataclass(frozen=True, eq=False)
class _RowSet:
    """A row set says which rows a scan found. Columns read from the same rows share one."""

    signatures: Signatures
    addresses: pa.ChunkedArray


class ScanCache:
    """The cache keeps the last scan of each column of one table, whichever version it was of."""

    def __init__(self) -> None:
        self._latest: _RowSet | None = None
        self._columns: dict[str, pa.ChunkedArray] = {}
        self._row_sets: dict[str, _RowSet] = {}
        self._lock = threading.Lock()

    def read(
        self,
        dataset: lance.LanceDataset,
        columns: Sequence[str],
        fragments: Fragments,
        signatures: Signatures,
        scan_new: Scanner,
    ) -> pa.Table:
        """Return the columns and `ADDRESS`. `scan_new` reads whatever is not in the cache."""
        with self._lock:
            if self._latest and self._latest.signatures != signatures:
                self._latest = None
            groups = self._outdated(dataset.schema, columns)
            if self._latest is None and not groups:
                groups = {None: []}  # With no column to read, scan the addresses alone.
            for previous, names in groups.items():
                known_ids, survivors = _reusable_rows(dataset, fragments, signatures, previous)
                unread = [each for each in fragments if each.fragment_id not in known_ids]
                rows = scan_new(names, unread)
                if previous and survivors.any():
                    old_rows = filtered(self._table(names, previous), pa.array(survivors))
                    rows = join_in_order(old_rows, rows)
                self._keep(names, rows.combine_chunks(), signatures)
            assert self._latest is not None
            return self._table(columns, self._latest)

    def cached_columns(self, signatures: Signatures) -> set[str]:
        """Return the columns that `read` would give without a scan."""
        with self._lock:
            if self._latest is None or self._latest.signatures != signatures:
                return set()
            return {name for name, row_set in self._row_sets.items() if row_set is self._latest}

    def _table(self, names: Sequence[str], row_set: _RowSet) -> pa.Table:
        columns = {name: self._columns[name] for name in names}
        return pa.table({**columns, ADDRESS: row_set.addresses})

    def _outdated(
        self, schema: pa.Schema, columns: Sequence[str]
    ) -> dict[_RowSet | None, list[str]]:
        """Group the columns that need a scan by the rows that they were last read from, if any."""
        groups: dict[_RowSet | None, list[str]] = {}
        for name in dict.fromkeys(columns):
            values = self._columns.get(name)
            if values is None or (name != LENGTH and values.type != schema.field(name).type):
                groups.setdefault(None, []).append(name)
            elif self._row_sets[name] is not self._latest:
                groups.setdefault(self._row_sets[name], []).append(name)
        return groups

    def _keep(self, names: list[str], rows: pa.Table, signatures: Signatures) -> None:
        if self._latest is None:
            self._latest = _RowSet(signatures, rows[ADDRESS])
        for name in names:
            self._columns[name] = rows[name]
            self._row_sets[name] = self._latest


def _reusable_rows(
    dataset: lance.LanceDataset,
    fragments: Fragments,
    signatures: Signatures,
    previous: _RowSet | None,
) -> tuple[set[int], NDArray[np.bool_]]:
    """Return the fragments that need no scan, and a mask of the previous rows that they hold.

    A delete changes no data file, so the rest of its fragment need not be read again.
    """
    if previous is None:
        return set(), np.zeros(0, bool)
    known_ids = set()
    with_deletions = []
    for fragment in fragments:
        now = signatures[fragment.fragment_id]
        before = previous.signatures.get(fragment.fragment_id, ())
        if before == now:
            known_ids.add(fragment.fragment_id)
        elif before[:-1] == now[:-1]:
            with_deletions.append(fragment)
    addresses = previous.addresses.to_numpy()
    survivors = np.isin(fragment_ids(addresses), np.fromiter(known_ids, np.uint64))
    if with_deletions and len(addresses):
        live = scan(dataset, [], with_deletions)[ADDRESS].to_numpy()
        positions = addresses.searchsorted(live).clip(max=len(addresses) - 1)
        if (addresses[positions] == live).all():  # An older version has rows that the cache lacks.
            survivors[positions] = True
            known_ids.update(fragment.fragment_id for fragment in with_deletions)
    return known_ids, survivors


def join_in_order(old_rows: pa.Table, new_rows: pa.Table) -> pa.Table:
    """Return the rows of two scans of the same columns, sorted by address."""
    rows = pa.concat_tables([old_rows, new_rows.cast(old_rows.schema)])
    addresses = rows[ADDRESS].to_numpy()
    is_sorted = (addresses[1:] > addresses[:-1]).all()
    return rows if is_sorted else rows.take(np.argsort(addresses))


def _scan_lengths(dataset: lance.LanceDataset, fragments: Fragments) -> pa.Table:
    """Scan the column `LENGTH`, with few vectors in memory at any time."""
    batches = _vector_batches(dataset, fragments)
    lengths = [lengths_of(to_matrix(batch[VECTOR])) for batch in batches]
    addresses = scan(dataset, [], fragments)[ADDRESS]
    return pa.table({LENGTH: np.concatenate([np.zeros(0), *lengths]), ADDRESS: addresses})


def _vector_batches(dataset: lance.LanceDataset, fragments: Fragments) -> Iterator[pa.Table]:
    """Yield the vectors in small batches. Lance's own batches would be read far ahead."""
    small_fragments: list[lance.LanceFragment] = []
    small_rows = 0
    for fragment in fragments:
        count = fragment.metadata.num_rows
        if small_fragments and small_rows + count > _VECTORS_AT_A_TIME:
            yield scan(dataset, [VECTOR], small_fragments)
            small_fragments = []
            small_rows = 0
        if count <= _VECTORS_AT_A_TIME:
            small_fragments.append(fragment)
            small_rows += count
            continue
        for start in range(0, count, _VECTORS_AT_A_TIME):
            end = min(start + _VECTORS_AT_A_TIME, count)
            yield fragment.take(list(range(start, end)), [VECTOR])
    if small_fragments:
        yield scan(dataset, [VECTOR], small_fragments)
