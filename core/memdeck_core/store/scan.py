"""Reading columns from some of a table's fragments."""

from collections.abc import Iterator, Sequence

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.store.arrow import filtered, lengths_of, to_matrix
from memdeck_core.store.spec import VECTOR

ADDRESS = "_rowaddr"
"""A column giving each row's fragment (high 32 bits) and offset (low 32), in scan order."""
LENGTH = "_vectorLength"
"""A column that no table stores: the length of each row's vector."""

_ROWS_IN_A_BATCH = 131_072
_VECTORS_AT_A_TIME = 2048
_MOST_ADDRESSES_IN_A_FILTER = 500

Signatures = dict[int, tuple[object, ...]]


def fragment_ids(addresses: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return addresses >> np.uint64(32)


def signatures(fragments: Sequence[lance.LanceFragment]) -> Signatures:
    """For each fragment, its files and then its deletions: what changes whenever its rows do."""
    found: Signatures = {}
    for fragment in fragments:
        meta = fragment.metadata
        deletions = meta.deletion_file.id if meta.deletion_file else None
        found[meta.id] = (*map(repr, meta.files), deletions)  # `path` makes a class at each call.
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
    holding = set(np.unique(fragment_ids(addresses)).tolist())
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


def scan_lengths(dataset: lance.LanceDataset, fragments: Sequence[lance.LanceFragment]) -> pa.Table:
    """As `scan` of the one column `LENGTH`. Few vectors are in memory at any time."""
    lengths = [lengths_of(to_matrix(part[VECTOR])) for part in _vector_parts(dataset, fragments)]
    addresses = scan(dataset, [], fragments)[ADDRESS]
    return pa.table({LENGTH: np.concatenate([np.zeros(0), *lengths]), ADDRESS: addresses})


def _vector_parts(
    dataset: lance.LanceDataset, fragments: Sequence[lance.LanceFragment]
) -> Iterator[pa.Table]:
    """A scan reads far ahead of its reader, so a large fragment is taken a piece at a time."""
    waiting: list[lance.LanceFragment] = []
    rows = 0
    for fragment in fragments:
        count = fragment.metadata.num_rows
        if waiting and rows + count > _VECTORS_AT_A_TIME:
            yield scan(dataset, [VECTOR], waiting)
            waiting, rows = [], 0
        if count <= _VECTORS_AT_A_TIME:
            waiting.append(fragment)
            rows += count
            continue
        for start in range(0, count, _VECTORS_AT_A_TIME):
            yield fragment.take(list(range(count)[start : start + _VECTORS_AT_A_TIME]), [VECTOR])
    if waiting:
        yield scan(dataset, [VECTOR], waiting)
