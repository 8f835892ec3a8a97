"""Rows as strict JSON, and the archive: rows of any tables in a file that `import` brings back.

An archive is JSON Lines. Its first line lists the tables, with their Arrow schemas and numbers of
rows. Each further line is `{"table": NAME, "row": {...}}`.

JSON has no bytes, dates, NaN or infinity, so those are written as strings. The column's type
tells them from text when they are read, so every value comes back intact.
"""

import base64
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.arrow import same_rows
from memdeck_core.store.location import Location
from memdeck_core.store.output import atomic_write, check_output, first_bytes
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec
from memdeck_core.text.display import counted, one_line

_MARKER = "memdeckArchive"
_FORMAT = 1
_ARCHIVED_TABLES = {spec.name: spec for spec in DECLARED_TABLES if spec is not LOG}
"""The journal stays out: it describes one store's past, and means nothing in another."""
_ROWS_IN_A_BATCH = 1024
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
_JSON_SPELLINGS = {
    "nan": '"NaN"',
    "-nan": '"NaN"',
    "inf": '"Infinity"',
    "-inf": '"-Infinity"',
    "-0": "-0.0",
}


def is_archive(path: Path) -> bool:
    """Tell whether a file begins as an archive does, whatever encoding an editor saved it in."""
    return f'{{"{_MARKER}"'.encode() in first_bytes(path, 100).replace(b"\0", b"")


def check_archive_path(path: Path, store: Location | None = None) -> None:
    """Refuse a path that is taken: an earlier archive may be the only copy of what it holds."""
    if first_bytes(check_output(path, store), 1):
        raise RefusedError(f"{path} already exists.", "Choose another name for the archive.")


def write_archive(path: Path, rows: Mapping[TableSpec, pa.Table]) -> None:
    """Write the rows, as stored. The file appears only if it reads back equal to them."""
    check_archive_path(path)
    tables = {
        spec: table
        for spec, table in rows.items()
        if table.num_rows and spec.name in _ARCHIVED_TABLES
    }

    def verify(draft: Path) -> None:
        with draft.open(encoding="utf-8", newline="\n") as lines:
            read_back = read_archive(lines, path.name)
        if not all(same_rows(table, read_back[spec]) for spec, table in tables.items()):
            raise StoreError(f"{path} did not read back as it was written.", "Try another disk.")

    with atomic_write(path, verify=verify) as file:
        file.writelines(f"{line}\n".encode() for line in _archive_lines(tables))


def read_archive(lines: Iterable[str], name: str) -> dict[TableSpec, pa.Table]:
    """Return every table of an archive, or refuse it if any part cannot be read."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, line = next(numbered, (1, ""))
    with _reading(name, f"line {number:,}"):
        builders = _read_header(json.loads(line), name)
    for number, line in numbered:
        with _reading(name, f"line {number:,}"):
            entry = json.loads(line)
            builders[entry["table"]].add(entry["row"])
    with _reading(name, "a row"):
        tables = {builder.spec: builder.finish() for builder in builders.values()}
    for builder in builders.values():
        count = tables[builder.spec].num_rows
        if count != builder.expected_count:
            raise BadInputError(
                f"The archive {name} was cut off or edited: it lists "
                f"{counted(builder.expected_count, 'row')} of {builder.spec.name} "
                f"and holds {count:,}.",
                "Use a whole copy of it.",
            )
    return tables


def json_objects(rows: pa.Table) -> Iterator[str]:
    """Yield each row as JSON on one line. The vector comes last, out of a reader's way."""
    other_columns = [name for name in rows.column_names if name != VECTOR]
    for batch in rows.to_batches(_ROWS_IN_A_BATCH):
        objects = map(_row_to_json, batch.select(other_columns).to_pylist())
        if VECTOR not in rows.column_names:
            yield from objects
            continue
        for text, vector in zip(objects, _vectors_to_json(batch[VECTOR]), strict=True):
            yield f'{text.removesuffix("}")}, "{VECTOR}": {vector}}}'


def from_json_rows(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Turn the parsed objects of `json_objects` back into a table."""
    columns = []
    for field in schema:
        columns.append(_column_from_json([row.get(field.name) for row in rows], field.type))
    return pa.Table.from_arrays(columns, schema=schema)


class _TableBuilder:
    """A builder collects one table's rows, and converts them to Arrow a batch at a time."""

    def __init__(self, spec: TableSpec, schema: pa.Schema, expected_count: int) -> None:
        self.spec = spec
        self.expected_count = expected_count
        self._schema = schema
        self._batches: list[pa.Table] = []
        self._rows: list[Row] = []

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) == _ROWS_IN_A_BATCH:
            self._batches.append(from_json_rows(self._rows, self._schema))
            self._rows = []

    def finish(self) -> pa.Table:
        return pa.concat_tables([*self._batches, from_json_rows(self._rows, self._schema)])


def _archive_lines(tables: Mapping[TableSpec, pa.Table]) -> Iterator[str]:
    contents = {}
    for spec, rows in tables.items():
        schema = base64.b64encode(rows.schema.remove_metadata().serialize()).decode()
        contents[spec.name] = {"rows": rows.num_rows, "schema": schema}
    yield json.dumps({_MARKER: _FORMAT, "tables": contents})
    for spec, rows in tables.items():
        for row in json_objects(rows):
            yield f'{{"table": "{spec.name}", "row": {row}}}'


def _read_header(header: Row, name: str) -> dict[str, _TableBuilder]:
    unknown = [one_line(table, 60) for table in header["tables"] if table not in _ARCHIVED_TABLES]
    if header[_MARKER] != _FORMAT or unknown:
        cause = f"holds the unknown table {unknown[0]}" if unknown else "is in a newer format"
        raise BadInputError(f"The archive {name} {cause}.", "Upgrade memdeck.")
    builders = {}
    for table, entry in header["tables"].items():
        spec = _ARCHIVED_TABLES[table]
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(entry["schema"])))
        if not pa.types.is_string(schema.field(spec.key).type):
            raise TypeError("The key column must hold strings.")
        builders[table] = _TableBuilder(spec, schema, int(entry["rows"]))
    return builders


@contextmanager
def _reading(name: str, part: str) -> Iterator[None]:
    """Report any failure in the block as damage to that part of the archive."""
    try:
        yield
    except (*_MALFORMED, OSError, pa.ArrowException):
        raise BadInputError(
            f"The archive {name} is damaged or cut off: {part} cannot be read.",
            "Use a whole copy of it.",
        ) from None


def _row_to_json(row: Row) -> str:
    try:
        text = json.dumps(row, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        text = json.dumps(_to_json_value(row), ensure_ascii=False)
    # JSON allows these raw, but many programs would take them for the end of a line.
    for character in "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text


def _to_json_value(value: Any) -> Any:
    """Replace whatever JSON cannot hold with a string."""
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _vectors_to_json(column: pa.Array) -> list[str]:
    """Return each vector as a JSON list, printed by Arrow, which is far faster than Python."""
    vectors = column.cast(VECTOR_TYPE)
    numbers = _floats_to_json(vectors.flatten())
    ends = pc.cumulative_sum(pc.fill_null(pc.list_value_length(vectors), 0))
    offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, numbers), ",")
    bracketed = pc.binary_join_element_wise("[", joined, "]", "")
    texts: list[str] = pc.if_else(vectors.is_valid(), bracketed, "null").to_pylist()
    return texts


def _floats_to_json(values: pa.Array) -> pa.Array:
    """Print each 32-bit float with the fewest digits that identify it."""
    texts = values.cast(pa.string())
    # Readers go by way of a double, which rounds a very few of those to the wrong neighbour.
    is_exact = pc.equal(texts.cast(pa.float64()).cast(pa.float32()), values)
    if not pc.all(is_exact).as_py():
        texts = pc.if_else(is_exact, texts, values.cast(pa.float64()).cast(pa.string()))
    special = pc.index_in(texts, value_set=pa.array(_JSON_SPELLINGS))
    respelled = pa.array(_JSON_SPELLINGS.values()).take(special)
    return pc.coalesce(respelled, texts, "null")


def _column_from_json(values: list[Any], column_type: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(column_type) or pa.types.is_decimal(column_type):
        return pa.array(values, pa.string()).cast(column_type)
    if pa.types.is_binary(column_type) or pa.types.is_large_binary(column_type):
        decoded = [None if value is None else base64.b64decode(value) for value in values]
        return pa.array(decoded, column_type)
    try:
        return pa.array(values, column_type)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array([_to_floats(value) for value in values], column_type)


def _to_floats(value: Any) -> Any:
    """Turn whole numbers, and the strings that stand for NaN and infinity, into floats."""
    if isinstance(value, list):
        return [_to_floats(item) for item in value]
    is_number = isinstance(value, int) or value in ("NaN", "Infinity", "-Infinity")
    return float(value) if is_number else value
