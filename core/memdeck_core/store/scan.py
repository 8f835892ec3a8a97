"""Scanning columns so that, after a commit, only the fragments that changed are read again."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.store.arrow import filtered
from memdeck_core.store.spec import VECTOR

ADDRESS = "_rowaddr"
"""A column giving each row's fragment (high 32 bits) and offset (low 32), in scan order."""

_ROWS_IN_A_BATCH = 131_072
_MOST_ADDRESSES_IN_A_FILTER = 500

Signatures = dict[int, tuple[object, ...]]


def fragment_ids(rows: pa.Table) -> NDArray[np.uint64]:
    addresses: NDArray[np.uint64] = rows[ADDRESS].to_numpy()
    return addresses >> np.uint64(32)


def signatures(fragments: Sequence[lance.LanceFragment]) -> Signatures:
    """For each fragment, a value that changes whenever its rows do."""
    found: Signatures = {}
    for fragment in fragments:
        meta = fragment.metadata
        deletions = meta.deletion_file.id if meta.deletion_file else None
        found[meta.id] = (*(file.path for file in meta.files), deletions)
    return found


def scan(
    dataset: lance.LanceDataset,
    columns: Sequence[str],
    fragments: Sequence[lance.LanceFragment],
) -> pa.Table:
    """The rows of those fragments, in scan order, with their `ADDRESS`."""
    if not fragments:
        fields = [dataset.schema.field(name) for name in columns]
        return pa.schema([*fields, (ADDRESS, pa.uint64())]).empty_table()
    return dataset.scanner(
        columns=list(columns),
        fragments=fragments,
        batch_size=None if VECTOR in columns else _ROWS_IN_A_BATCH,
        with_row_address=True,
    ).to_table()


def fetch(
    dataset: lance.LanceDataset,
    columns: Sequence[str],
    fragments: Sequence[lance.LanceFragment],
    addresses: NDArray[np.uint64],
) -> pa.Table:
    """As `scan`, of the rows at those addresses only. Other fragments are not opened."""
    holding = set(np.unique(addresses >> np.uint64(32)).tolist())
    fragments = [fragment for fragment in fragments if fragment.fragment_id in holding]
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
class _Layout:
    """Which rows a scan found. Columns that were read from the same rows share one."""

    signatures: Signatures
    addresses: pa.ChunkedArray


class ScanCache:
    """The last scan of each column of one table."""

    def __init__(self) -> None:
        self.lasting: dict[object, object] = {}
        self._latest: _Layout | None = None
        self._columns: dict[str, tuple[_Layout, pa.ChunkedArray]] = {}
        self._lock = threading.Lock()

    def read(
        self,
        dataset: lance.LanceDataset,
        columns: Sequence[str],
        fragments: Sequence[lance.LanceFragment],
        current: Signatures,
        along: Sequence[str] = (),
    ) -> pa.Table:
        """The columns, and `ADDRESS`. If one has to be read, those `along` are read with it."""
        with self._lock:
            if self._latest and self._latest.signatures != current:
                self._latest = None
            if self._latest is None or self._outdated(dataset.schema, columns):
                groups = self._outdated(dataset.schema, [*columns, *along])
                for layout, names in (groups or {None: []}).items():
                    self._update(dataset, names, layout, fragments, current)
            assert self._latest is not None
            found = {name: self._columns[name][1] for name in columns}
            return pa.table({**found, ADDRESS: self._latest.addresses})

    def _outdated(
        self, schema: pa.Schema, columns: Sequence[str]
    ) -> dict[_Layout | None, list[str]]:
        """By the rows that they were last read from, if they were."""
        groups: dict[_Layout | None, list[str]] = {}
        for name in dict.fromkeys(columns):
            layout, values = self._columns.get(name, (None, None))
            if values is None or values.type != schema.field(name).type:
                groups.setdefault(None, []).append(name)
            elif layout is not self._latest:
                groups.setdefault(layout, []).append(name)
        return groups

    def _update(
        self,
        dataset: lance.LanceDataset,
        names: list[str],
        last: _Layout | None,
        fragments: Sequence[lance.LanceFragment],
        current: Signatures,
    ) -> None:
        known = last.signatures if last else {}
        unchanged = {id_ for id_, signature in current.items() if known.get(id_) == signature}
        rows = scan(dataset, names, [f for f in fragments if f.fragment_id not in unchanged])
        if last and unchanged:
            old = {name: self._columns[name][1] for name in names}
            rows = _merge(pa.table({**old, ADDRESS: last.addresses}), unchanged, rows)
        rows = rows.combine_chunks()
        layout = self._latest = self._latest or _Layout(current, rows[ADDRESS])
        self._columns.update({name: (layout, rows[name]) for name in names})


def _merge(old: pa.Table, unchanged: set[int], new: pa.Table) -> pa.Table:
    kept = np.isin(fragment_ids(old), np.fromiter(unchanged, np.uint64))
    rows = pa.concat_tables([old if kept.all() else old.filter(kept), new.cast(old.schema)])
    addresses = rows[ADDRESS].to_numpy()
    return rows if (addresses[1:] > addresses[:-1]).all() else rows.take(np.argsort(addresses))
