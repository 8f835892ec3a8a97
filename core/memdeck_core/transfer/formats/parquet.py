"""Parquet: the rows as stored, compactly."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from memdeck_core.errors import BadInputError
from memdeck_core.store.spec import VECTOR
from memdeck_core.text.display import format_bytes, one_line
from memdeck_core.transfer.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, over_limit
from memdeck_core.transfer.records import Record, column_names
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source

_BATCH_ROWS = 256


def write(selection: Selection, file: BinaryIO) -> None:
    pq.write_table(selection.stored, file, compression="zstd", write_page_checksum=True)


def read(source: Source) -> Iterator[Record]:
    try:
        with (
            source.path.open("rb") as file,
            pq.ParquetFile(file, page_checksum_verification=True) as parquet,
        ):
            _check(source, parquet)
            number = unpacked = 0
            for batch in parquet.iter_batches(_BATCH_ROWS):
                # The footer's sizes do not count how often a dictionary repeats a value.
                unpacked += batch.nbytes
                _check_size(source, unpacked)
                for values in zip(*map(_values, batch.schema.names, batch.columns), strict=True):
                    number += 1
                    yield Record(number, dict(zip(batch.schema.names, values, strict=True)))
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
    _check_size(
        source, sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    )
    if "text" not in column_names(parquet.schema_arrow.names):
        raise BadInputError(f"{source.name} has no column named text.", "Rename the one to import.")


def _check_size(source: Source, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise over_limit(f"{source.name}, unpacked,", format_bytes(MAX_FILE_BYTES))


def _values(name: str, column: pa.Array) -> list[Any]:
    if pa.types.is_dictionary(column.type):
        words = column.dictionary.to_pylist()  # Shared, so that repeats take no memory.
        return [None if place is None else words[place] for place in column.indices.to_pylist()]
    if pa.types.is_timestamp(column.type):  # Python's own times cannot hold nanoseconds.
        column = column.cast(pa.timestamp("ms", column.type.tz and "UTC"), safe=False)
    is_list = pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type)
    if name == VECTOR and is_list:
        return [v.values.to_numpy(zero_copy_only=False) if v.is_valid else None for v in column]
    return list(column.to_pylist())
