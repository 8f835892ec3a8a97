"""Parquet: the rows as stored, compactly."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from memdeck_core.errors import BadInputError
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR
from memdeck_core.text.display import format_bytes, one_line
from memdeck_core.transfer.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, over_limit
from memdeck_core.transfer.records import Record, column_names
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source

_BATCH_ROWS = 256
_GROUP_ROWS = 4096


def write(selection: Selection, file: BinaryIO) -> None:
    pq.write_table(
        selection.stored, file, _GROUP_ROWS, compression="zstd", write_page_checksum=True
    )


def is_export(path: Path) -> bool:
    """Tell whether the file is Parquet with every column of the memories table."""
    try:
        with path.open("rb") as file:
            columns = pq.read_schema(file).names
    except (pa.ArrowException, OSError, ValueError):
        return False
    return set(columns) >= set(MEMORIES.schema.names)


def read(source: Source) -> Iterator[Record]:
    try:
        with (
            source.path.open("rb") as file,
            pq.ParquetFile(file, page_checksum_verification=True) as parquet,
        ):
            _check(source, parquet)
            number = unpacked = 0
            names = parquet.schema_arrow.names
            for batch in parquet.iter_batches(_batch_rows(parquet)):
                columns = [_decoded(column) for column in batch.columns]
                # The footer's sizes do not count how often a dictionary repeats a value.
                unpacked += sum(column.nbytes for column in columns)
                _check_size(source, unpacked)
                for values in zip(*map(_values, names, columns), strict=True):
                    number += 1
                    yield Record(number, dict(zip(names, values, strict=True)))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInputError(
            f"{source.name} is damaged or is not Parquet: {one_line(str(error)).rstrip('.')}.",
            "Export it again.",
        ) from None


def _check(source: Source, parquet: pq.ParquetFile) -> None:
    about = parquet.metadata
    if about.num_rows > MAX_ROWS:
        raise over_limit(source.name, f"{MAX_ROWS:,} rows")
    if about.num_columns > MAX_COLUMNS:
        raise over_limit(source.name, f"{MAX_COLUMNS:,} columns", "Remove some.")
    _check_size(source, sum(_group_sizes(parquet)))
    if "text" not in column_names(parquet.schema_arrow.names):
        raise BadInputError(f"{source.name} has no column named text.", "Rename the one to import.")


def _check_size(source: Source, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise over_limit(f"{source.name}, unpacked,", format_bytes(MAX_FILE_BYTES))


def _group_sizes(parquet: pq.ParquetFile) -> list[int]:
    """Not each column's: Arrow aborts the process when asked about a damaged one."""
    return [parquet.metadata.row_group(i).total_byte_size for i in range(parquet.num_row_groups)]


def _batch_rows(parquet: pq.ParquetFile) -> int:
    """Few enough to fit in memory even if every row repeats one huge value."""
    return min(_BATCH_ROWS, 1 + MAX_FILE_BYTES // max([1, *_group_sizes(parquet)]))


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _values(name: str, column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # Python's own times cannot hold nanoseconds.
        column = column.cast(pa.timestamp("ms", column.type.tz and "UTC"), safe=False)
    is_list = pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type)
    if name == VECTOR and is_list:
        return [v.values.to_numpy(zero_copy_only=False) if v.is_valid else None for v in column]
    return list(column.to_pylist())
