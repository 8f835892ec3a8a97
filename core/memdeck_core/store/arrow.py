"""Fitting Arrow rows to a schema, and moving vectors between Arrow and NumPy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import BadInputError
from memdeck_core.store.spec import VECTOR, VECTOR_TYPE, Row, TableSpec

Matrix = NDArray[np.float32]
Places = NDArray[np.intp]
"""Positions of rows, counted from 0."""
Rows: TypeAlias = pa.Table | Sequence[Row]


def conform(rows: pa.Table, schema: pa.Schema, defaults: Mapping[str, Any]) -> pa.Table:
    """`rows` with exactly the columns and types of `schema`; missing ones get their default."""
    columns = []
    for field in schema:
        default = defaults.get(field.name)
        if field.name not in rows.column_names or pa.types.is_null(field.type):
            column = pa.repeat(pa.scalar(default, field.type), rows.num_rows)
        elif field.name == VECTOR and rows[VECTOR].type != field.type:
            column = _conform_vectors(rows[VECTOR], field.type)
        else:
            column = rows[field.name].cast(field.type, safe=False)
        if not field.nullable and default is not None:
            column = pc.fill_null(column, pa.scalar(default, field.type))
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=schema)


def as_table(spec: TableSpec, rows: Rows) -> pa.Table:
    """Rows given as dictionaries become a table with the spec's columns and defaults."""
    if isinstance(rows, pa.Table):
        return rows
    if unknown := {name for row in rows for name in row} - set(spec.schema.names):
        raise KeyError(f"{spec.name} has no column {sorted(unknown)}")
    try:
        return pa.Table.from_pylist([{**spec.defaults, **row} for row in rows], spec.schema)
    except UnicodeEncodeError:
        raise BadInputError("The text is not valid Unicode.", "Give it as UTF-8.") from None


def is_in(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, value_set=pa.array(list(values), pa.string()))


def filtered(rows: pa.Table, wanted: pa.ChunkedArray) -> pa.Table:
    """Filtering copies every column, so it is skipped when it would drop nothing."""
    return rows if pc.all(wanted, skip_nulls=False).as_py() else rows.filter(wanted)


def with_column(rows: pa.Table, name: str, values: Any) -> pa.Table:
    """`rows` with that column replaced, or added."""
    if name not in rows.column_names:
        return rows.append_column(name, values)
    return rows.set_column(rows.column_names.index(name), name, values)


def to_matrix(column: pa.ChunkedArray) -> Matrix:
    """Vectors of one width as a matrix. A missing vector or value reads as NaN."""
    if not pa.types.is_fixed_size_list(column.type):
        column = _conform_vectors(column, pa.list_(pa.float32(), widest(column)))
    array, width = column.combine_chunks(), column.type.list_size
    values = array.values.slice(array.offset * width, len(array) * width).cast(pa.float32())
    matrix: Matrix = values.to_numpy(zero_copy_only=False).reshape(len(array), width)
    if array.null_count:
        missing = array.is_null().to_numpy(zero_copy_only=False)
        matrix = np.where(missing[:, None], np.float32("nan"), matrix)
    return matrix


def lengths_of(vectors: Matrix) -> NDArray[np.float64]:
    """NaN or infinite for a vector with a value missing or out of range."""
    lengths: NDArray[np.float64] = np.sqrt(
        np.einsum("ij,ij->i", vectors, vectors), dtype=np.float64
    )
    return lengths


def normalize(vectors: Matrix) -> Matrix:
    """Scale one vector, or each row of a matrix, to length 1. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    divisors: Matrix = np.where(lengths == 0, 1, lengths)
    return vectors / divisors


def from_matrix(matrix: Matrix) -> pa.Array:
    values = pa.array(np.ascontiguousarray(matrix, dtype=np.float32).reshape(-1))
    return pa.FixedSizeListArray.from_arrays(values, matrix.shape[1])


def widest(column: pa.ChunkedArray) -> int:
    """The length of the longest vector; 1 if there are none, as Arrow needs a width."""
    return max(1, pc.max(pc.list_value_length(column)).as_py() or 0)


def _conform_vectors(column: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_fixed_size_list(wanted):
        widths = set(pc.unique(pc.list_value_length(column.cast(VECTOR_TYPE))).to_pylist())
        if others := widths - {None, wanted.list_size}:
            raise BadInputError(
                f"Vectors of {max(others)} dimensions do not fit this store's {wanted.list_size}.",
                "Use the store's embedding model, or move the store with `memdeck reembed`.",
            )
    return column.cast(wanted)
