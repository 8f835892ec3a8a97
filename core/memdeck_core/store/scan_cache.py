"""Keeping what was scanned, so that after a commit only the new files are read."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.store.scan import ADDRESS, LENGTH, Signatures, fragment_ids, scan, scan_lengths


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

    def held(self, current: Signatures) -> set[str]:
        """The columns that `read` would give without a scan."""
        with self._lock:
            if not (latest := self._latest) or latest.signatures != current:
                return set()
            return {name for name, (layout, _) in self._columns.items() if layout is latest}

    def _outdated(
        self, schema: pa.Schema, columns: Sequence[str]
    ) -> dict[_Layout | None, list[str]]:
        """By the rows that they were last read from, if they were."""
        groups: dict[_Layout | None, list[str]] = {}
        for name in dict.fromkeys(columns):
            layout, values = self._columns.get(name, (None, None))
            if values is None or (name != LENGTH and values.type != schema.field(name).type):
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
        known, kept = _still_there(dataset, fragments, current, last)
        new = [fragment for fragment in fragments if fragment.fragment_id not in known]
        rows = scan_lengths(dataset, new) if names == [LENGTH] else scan(dataset, names, new)
        if last and kept.any():
            old = pa.table({**{n: self._columns[n][1] for n in names}, ADDRESS: last.addresses})
            rows = _in_order(old if kept.all() else old.filter(kept), rows)
        rows = rows.combine_chunks()
        layout = self._latest = self._latest or _Layout(current, rows[ADDRESS])
        self._columns.update({name: (layout, rows[name]) for name in names})


def _still_there(
    dataset: lance.LanceDataset,
    fragments: Sequence[lance.LanceFragment],
    current: Signatures,
    last: _Layout | None,
) -> tuple[set[int], NDArray[np.bool_]]:
    """The fragments whose every row was read before, and which of the rows of `last` they hold.

    A delete changes no data file, so the rest of its fragment need not be read again.
    """
    if last is None:
        return set(), np.zeros(0, bool)
    before, addresses = last.signatures, last.addresses.to_numpy()
    known = {id_ for id_, now in current.items() if before.get(id_) == now}
    kept = np.isin(fragment_ids(addresses), np.fromiter(known, np.uint64))
    thinned = [
        fragment
        for fragment in fragments
        if (id_ := fragment.fragment_id) not in known
        and before.get(id_, ())[:-1] == current[id_][:-1]
    ]
    if thinned and len(addresses):
        live = scan(dataset, [], thinned)[ADDRESS].to_numpy()
        places = addresses.searchsorted(live).clip(max=len(addresses) - 1)
        if (addresses[places] == live).all():  # Not so for an older version, which has more.
            kept[places] = True
            known.update(fragment.fragment_id for fragment in thinned)
    return known, kept


def _in_order(old: pa.Table, new: pa.Table) -> pa.Table:
    rows = pa.concat_tables([old, new.cast(old.schema)])
    addresses = rows[ADDRESS].to_numpy()
    return rows if (addresses[1:] > addresses[:-1]).all() else rows.take(np.argsort(addresses))
