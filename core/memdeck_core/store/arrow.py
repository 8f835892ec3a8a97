"""Working with Arrow rows, and moving vectors between Arrow and NumPy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import BadInputError
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec

Matrix = NDArray[np.float32]
Lengths = NDArray[np.float64]
RowIndices = NDArray[np.intp]
"""These are positions of rows, counted from 0."""
Rows: TypeAlias = pa.Table | Sequence[Row]

_ROWS_COMPARED_AT_A_TIME = 1024


def conform(rows: pa.Table, schema: pa.Schema, defaults: Mapping[str, Any]) -> pa.Table:
    """Return `rows` with exactly the columns and types of `schema`, filling in the defaults."""
    columns = []
    for field in schema:
        default = defaults.get(field.name)
        if field.name not in rows.column_names or pa.types.is_null(field.type):
            column = pa.repeat(pa.scalar(default, field.type), rows.num_rows)
        elif field.name == VECTOR and rows[VECTOR].type != field.type:
            column = _cast_vectors(rows[VECTOR], field.type)
        else:
            column = rows[field.name].cast(field.type, safe=False)
        if not field.nullable and default is not None:
            column = pc.fill_null(column, pa.scalar(default, field.type))
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=schema)


def as_table(spec: TableSpec, rows: Rows) -> pa.Table:
    """Return rows as an Arrow table. Dictionaries get the spec's columns and defaults."""
    if isinstance(rows, pa.Table):
        return rows
    unknown = {name for row in rows for name in row} - set(spec.schema.names)
    if unknown:
        raise KeyError(f"{spec.name} has no column {sorted(unknown)}")
    try:
        return pa.Table.from_pylist([{**spec.defaults, **row} for row in rows], spec.schema)
    except UnicodeEncodeError:
        raise BadInputError("The text is not valid Unicode.", "Give it as UTF-8.") from None


def is_in(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    """Tell for each cell whether it is one of the values."""
    return pc.is_in(column, value_set=pa.array(list(values), pa.string()))


def filtered(rows: pa.Table, wanted: pa.ChunkedArray) -> pa.Table:
    """Return the wanted rows. Unlike `Table.filter`, this copies nothing if all are wanted."""
    return rows if pc.all(wanted, skip_nulls=False).as_py() else rows.filter(wanted)


def with_column(rows: pa.Table, name: str, values: Any) -> pa.Table:
    """Return `rows` with a column replaced, or added."""
    if name not in rows.column_names:
        return rows.append_column(name, values)
    return rows.set_column(rows.column_names.index(name), name, values)


def same_rows(first: pa.Table, second: pa.Table) -> bool:
    """Tell whether two tables are equal. Unlike in `Table.equals`, a NaN equals a NaN."""
    if first.num_rows != second.num_rows or first.schema.names != second.schema.names:
        return False
    for first_column, second_column in zip(first.columns, second.columns, strict=True):
        for start in range(0, first.num_rows, _ROWS_COMPARED_AT_A_TIME):
            left = first_column.slice(start, _ROWS_COMPARED_AT_A_TIME)
            right = second_column.slice(start, _ROWS_COMPARED_AT_A_TIME)
            if not left.equals(right) and repr(left.to_pylist()) != repr(right.to_pylist()):
                return False
    return True


def to_matrix(column: pa.ChunkedArray) -> Matrix:
    """Return vectors of one width as a matrix. A missing vector or value reads as NaN."""
    if not pa.types.is_fixed_size_list(column.type):
        column = _cast_vectors(column, pa.list_(pa.float32(), widest(column)))
    array = column.combine_chunks()
    width = column.type.list_size
    values = array.values.slice(array.offset * width, len(array) * width).cast(pa.float32())
    matrix: Matrix = values.to_numpy(zero_copy_only=False).reshape(len(array), width)
    if array.null_count:
        missing = array.is_null().to_numpy(zero_copy_only=False)
        matrix = np.where(missing[:, None], np.float32("nan"), matrix)
    return matrix


def from_matrix(matrix: Matrix) -> pa.Array:
    """Return the rows of a matrix as a column of vectors."""
    values = pa.array(np.ascontiguousarray(matrix, dtype=np.float32).reshape(-1))
    return pa.FixedSizeListArray.from_arrays(values, matrix.shape[1])


def widest(column: pa.ChunkedArray) -> int:
    """Return the width of the widest vector, or 1 if there is none, since Arrow needs a width."""
    return max(1, pc.max(pc.list_value_length(column)).as_py() or 0)


def lengths_of(vectors: Matrix) -> Lengths:
    """Return each vector's length, which is not finite if a value is missing or out of range."""
    lengths: Lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors), dtype=np.float64)
    return lengths


def normalize(vectors: Matrix) -> Matrix:
    """Scale one vector, or each row of a matrix, to length 1. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    divisors: Matrix = np.where(lengths == 0, 1, lengths)
    return vectors / divisors


def _cast_vectors(column: pa.ChunkedArray, vector_type: pa.DataType) -> pa.ChunkedArray:
    """Cast vectors to another list type, and refuse those that do not have its fixed width."""
    if pa.types.is_fixed_size_list(vector_type):
        widths = pc.unique(pc.list_value_length(column.cast(VECTOR_TYPE))).to_pylist()
        wrong_widths = set(widths) - {None, vector_type.list_size}
        if wrong_widths:
            raise BadInputError(
                f"Vectors of {max(wrong_widths)} dimensions do not fit this store's "
                f"{vector_type.list_size}.",
                "Use the store's embedding model, or move the store with `memdeck reembed`.",
            )
    return column.cast(vector_type)
