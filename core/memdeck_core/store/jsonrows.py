"""Arrow rows as strict JSON, and back, with every value intact.

JSON has no bytes, dates, NaN or infinity, so those are written as strings. The column's type
tells them from text when they are read.
"""

import base64
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.spec import VECTOR, VECTOR_TYPE, Row

_BATCH_ROWS = 2048
_RESPELLED = {
    "nan": '"NaN"',
    "-nan": '"NaN"',
    "inf": '"Infinity"',
    "-inf": '"-Infinity"',
    "-0": "-0.0",
}


def json_objects(rows: pa.Table) -> Iterator[str]:
    """One JSON object, on one line, for each row. The vector comes last, out of a reader's way."""
    others = [name for name in rows.column_names if name != VECTOR]
    for batch in rows.to_batches(_BATCH_ROWS):
        objects = (_dump(row) for row in batch.select(others).to_pylist())
        if VECTOR in rows.column_names:
            pairs = zip(objects, _json_vectors(batch[VECTOR]), strict=True)
            objects = (f'{text[:-1]}, "{VECTOR}": {vector}}}' for text, vector in pairs)
        yield from objects


def from_json_rows(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """The inverse of `json_objects`, for parsed objects."""
    columns = [_column([row.get(field.name) for row in rows], field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _dump(row: Row) -> str:
    try:
        text = json.dumps(row, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        text = json.dumps(_plain(row), ensure_ascii=False)
    # JSON allows these raw, but many programs would take them for the end of a line.
    for breaker in "\x85\u2028\u2029":
        text = text.replace(breaker, f"\\u{ord(breaker):04x}")
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _json_vectors(column: pa.Array) -> list[str]:
    """Arrow prints each value with the fewest digits that identify it, far faster than Python."""
    vectors = column.cast(VECTOR_TYPE)
    values = vectors.flatten()
    texts = values.cast(pa.string())
    # Readers go by way of a double, which rounds a very few of those to the wrong neighbour.
    exact = pc.equal(texts.cast(pa.float64()).cast(pa.float32()), values)
    if not pc.all(exact).as_py():
        texts = pc.if_else(exact, texts, values.cast(pa.float64()).cast(pa.string()))
    odd = pc.index_in(texts, value_set=pa.array(_RESPELLED))
    texts = pc.coalesce(pa.array(_RESPELLED.values()).take(odd), texts, "null")
    ends = pc.cumulative_sum(pc.fill_null(pc.list_value_length(vectors), 0))
    lists = pa.ListArray.from_arrays(pa.concat_arrays([pa.array([0], ends.type), ends]), texts)
    joined = pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")
    found: list[str] = pc.if_else(vectors.is_valid(), joined, "null").to_pylist()
    return found


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return pa.array(values, pa.string()).cast(kind)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return pa.array([None if v is None else base64.b64decode(v) for v in values], kind)
    try:
        return pa.array(values, kind)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array([_numbers(value) for value in values], kind)


def _numbers(value: Any) -> Any:
    if isinstance(value, list):
        return [_numbers(item) for item in value]
    is_number = isinstance(value, int) or value in ("NaN", "Infinity", "-Infinity")
    return float(value) if is_number else value
