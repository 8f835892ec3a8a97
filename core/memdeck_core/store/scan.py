"""Scanning columns so that, after a commit, only the fragments that changed are read again."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

ADDRESS = "_rowaddr"
"""A column giving each row's fragment (high 32 bits) and offset (low 32), in scan order."""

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
    where: str | None = None,
) -> pa.Table:
    """The rows of those fragments, in scan order, with their `ADDRESS`."""
    if not fragments:
        fields = [dataset.schema.field(name) for name in columns]
        return pa.schema([*fields, (ADDRESS, pa.uint64())]).empty_table()
    return dataset.scanner(
        columns=list(columns),
        fragments=fragments,
        filter=where,
        with_row_address=True,
        use_scalar_index=False,
    ).to_table()


@dataclass(frozen=True)
class _Scanned:
    signatures: Signatures
    rows: pa.Table


class ScanCache:
    """The last scan of each set of columns of one table."""

    def __init__(self) -> None:
        self._scans: dict[tuple[tuple[str, str], ...], _Scanned] = {}
        self._lock = threading.Lock()

    def read(
        self,
        dataset: lance.LanceDataset,
        columns: Sequence[str],
        fragments: Sequence[lance.LanceFragment],
        current: Signatures,
    ) -> pa.Table:
        schema = dataset.schema
        key = tuple((name, str(schema.field(name).type)) for name in columns)
        with self._lock:
            last = self._scans.get(key)
            known = last.signatures if last else {}
            unchanged = {id_ for id_, signature in current.items() if known.get(id_) == signature}
            rows = scan(dataset, columns, [f for f in fragments if f.fragment_id not in unchanged])
            if last and unchanged:
                rows = _merge(last.rows, unchanged, rows)
            rows = rows.combine_chunks()
            self._scans[key] = _Scanned(current, rows)
            return rows


def _merge(old: pa.Table, unchanged: set[int], new: pa.Table) -> pa.Table:
    kept = np.isin(fragment_ids(old), np.fromiter(unchanged, np.uint64))
    rows = pa.concat_tables([old if kept.all() else old.filter(kept), new.cast(old.schema)])
    addresses = rows[ADDRESS].to_numpy()
    return rows if (addresses[1:] > addresses[:-1]).all() else rows.take(np.argsort(addresses))
