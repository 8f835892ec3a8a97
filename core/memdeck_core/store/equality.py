"""Whether rows that were written read back the same."""

import pyarrow as pa

_BATCH_ROWS = 1024


def same_rows(written: pa.Table, read: pa.Table) -> bool:
    """As `Table.equals`, except that a NaN equals a NaN."""
    if written.num_rows != read.num_rows or written.schema.names != read.schema.names:
        return False
    pairs = (
        (one.slice(start, _BATCH_ROWS), other.slice(start, _BATCH_ROWS))
        for one, other in zip(written.columns, read.columns, strict=True)
        for start in range(0, written.num_rows, _BATCH_ROWS)
    )
    return all(a.equals(b) or repr(a.to_pylist()) == repr(b.to_pylist()) for a, b in pairs)
