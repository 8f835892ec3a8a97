"""Parquet, which holds the rows as they are stored, compactly."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from memdeck_core.errors import BadInputError
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR
from memdeck_core.text.display import format_bytes, one_line
from memdeck_core.transfer.source import (
    MAX_COLUMNS,
    MAX_FILE_BYTES,
    MAX_ROWS,
    FileRecord,
    ImportSource,
    column_names,
    over_limit,
)

_BATCH_ROWS = 256
_GROUP_ROWS = 4096


def write(rows: pa.Table, file: BinaryIO) -> None:
    """Write the rows compressed, and with checksums."""
    pq.write_table(rows, file, _GROUP_ROWS, compression="zstd", write_page_checksum=True)


def is_export(path: Path) -> bool:
    """Return whether the file is Parquet with every column of the memories table."""
    try:
        with path.open("rb") as file:
            columns = pq.read_schema(file).names
    except (pa.ArrowException, OSError, ValueError):
        return False
    return set(columns) >= set(MEMORIES.schema.names)


def read(source: ImportSource) -> Iterator[FileRecord]:
    """Yield a record for each row, refusing a file that unpacks to more than the limits."""
    try:
        with (
            source.path.open("rb") as file,
            pq.ParquetFile(file, page_checksum_verification=True) as parquet,
        ):
            _check_footer(source, parquet)
            yield from _records(source, parquet)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInputError(
            f"{source.name} is damaged or is not Parquet: {one_line(str(error)).rstrip('.')}.",
            "Export it again.",
        ) from None


def _check_footer(source: ImportSource, parquet: pq.ParquetFile) -> None:
    if parquet.metadata.num_rows > MAX_ROWS:
        raise over_limit(source.name, f"{MAX_ROWS:,} rows")
    if parquet.metadata.num_columns > MAX_COLUMNS:
        raise over_limit(source.name, f"{MAX_COLUMNS:,} columns", "Remove some.")
    _check_size(source, sum(_group_sizes(parquet)))
    if "text" not in column_names(parquet.schema_arrow.names):
        raise BadInputError(f"{source.name} has no column named text.", "Rename the one to import.")


def _records(source: ImportSource, parquet: pq.ParquetFile) -> Iterator[FileRecord]:
    names = parquet.schema_arrow.names
    number = 0
    unpacked_bytes = 0
    for batch in parquet.iter_batches(_batch_rows(parquet)):
        columns = [_without_dictionary(column) for column in batch.columns]
        # The footer's sizes do not count how often a dictionary repeats a value.
        unpacked_bytes += sum(column.nbytes for column in columns)
        _check_size(source, unpacked_bytes)
        for values in zip(*map(_python_values, names, columns), strict=True):
            number += 1
            yield FileRecord(number, dict(zip(names, values, strict=True)))


def _check_size(source: ImportSource, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise over_limit(f"{source.name}, unpacked,", format_bytes(MAX_FILE_BYTES))


def _group_sizes(parquet: pq.ParquetFile) -> list[int]:
    """Return each row group's size. Asked about a damaged column, Arrow aborts the process."""
    return [parquet.metadata.row_group(i).total_byte_size for i in range(parquet.num_row_groups)]


def _batch_rows(parquet: pq.ParquetFile) -> int:
    """Return a number of rows that fits in memory even if every row repeats one huge value."""
    return min(_BATCH_ROWS, 1 + MAX_FILE_BYTES // max([1, *_group_sizes(parquet)]))


def _without_dictionary(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _python_values(name: str, column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # Python's own times cannot hold nanoseconds.
        zone = "UTC" if column.type.tz else None
        column = column.cast(pa.timestamp("ms", zone), safe=False)
    is_list = pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type)
    if name == VECTOR and is_list:
        return [
            row.values.to_numpy(zero_copy_only=False) if row.is_valid else None for row in column
        ]
    return list(column.to_pylist())
