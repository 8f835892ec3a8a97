"""The archive: rows of any tables, as plain JSON Lines that `memdeck import` brings back.

The first line lists the tables, with their Arrow schemas and numbers of rows. Each further line
is `{"table": NAME, "row": {...}}`.
"""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.equality import same_rows
from memdeck_core.store.jsonrows import from_json_rows, json_objects
from memdeck_core.store.location import Location
from memdeck_core.store.output import check_output, first_bytes, whole_file
from memdeck_core.store.registry import declared_tables
from memdeck_core.store.spec import Row, TableSpec
from memdeck_core.store.tables.journal import LOG
from memdeck_core.text.display import counted, one_line

MARKER = "memdeckArchive"
_FORMAT = 1
_BATCH_ROWS = 1024
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)


def is_archive(path: Path) -> bool:
    """Whether the file begins as an archive does, whatever an editor saved it as."""
    return f'{{"{MARKER}"'.encode() in first_bytes(path, 100).replace(b"\0", b"")


def check_archive_path(path: Path, store: Location | None = None) -> None:
    """Refuse a path that is taken: an earlier archive may be the only copy of what it holds."""
    if first_bytes(check_output(path, store), 1):
        raise RefusedError(f"{path} already exists.", "Choose another name for the archive.")


def write_archive(path: Path, rows: Mapping[TableSpec, pa.Table]) -> None:
    """Write the rows, as stored. The file appears only if it reads back equal to them."""
    check_archive_path(path)
    tables = {spec: table for spec, table in rows.items() if table.num_rows and _is_kept(spec)}

    def verify(draft: Path) -> None:
        with draft.open(encoding="utf-8", newline="\n") as lines:
            found = read_archive(lines, path.name)
        if not all(same_rows(table, found[spec]) for spec, table in tables.items()):
            raise StoreError(f"{path} did not read back as it was written.", "Try another disk.")

    with whole_file(path, verify=verify) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(tables))


def read_archive(lines: Iterable[str], name: str) -> dict[TableSpec, pa.Table]:
    """Every table of the archive. It is read whole or refused."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, line = next(numbered, (1, ""))
    with _blaming(name, f"line {number:,}"):
        tables = _read_header(json.loads(line), name)
    for number, line in numbered:
        with _blaming(name, f"line {number:,}"):
            entry = json.loads(line)
            tables[entry["table"]].add(entry["row"])
    with _blaming(name, "a row"):
        found = {table.spec: table.finish() for table in tables.values()}
    for table in tables.values():
        if (count := found[table.spec].num_rows) != table.expected:
            raise BadInputError(
                f"The archive {name} was cut off or edited: it lists "
                f"{counted(table.expected, 'row')} of {table.spec.name} and holds {count:,}.",
                "Use a whole copy of it.",
            )
    return found


class _TableReader:
    def __init__(self, spec: TableSpec, schema: pa.Schema, expected: int) -> None:
        self.spec, self.expected = spec, expected
        self._schema = schema
        self._batches: list[pa.Table] = []
        self._rows: list[Row] = []

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) == _BATCH_ROWS:
            self._batches.append(from_json_rows(self._rows, self._schema))
            self._rows = []

    def finish(self) -> pa.Table:
        return pa.concat_tables([*self._batches, from_json_rows(self._rows, self._schema)])


def _is_kept(spec: TableSpec) -> bool:
    """The journal stays out: it describes one store's past, and means nothing in another."""
    return spec is not LOG and spec in declared_tables()


def _lines(tables: Mapping[TableSpec, pa.Table]) -> Iterator[str]:
    listed = {
        spec.name: {
            "rows": rows.num_rows,
            "schema": base64.b64encode(rows.schema.remove_metadata().serialize()).decode(),
        }
        for spec, rows in tables.items()
    }
    yield json.dumps({MARKER: _FORMAT, "tables": listed})
    for spec, rows in tables.items():
        yield from (f'{{"table": "{spec.name}", "row": {row}}}' for row in json_objects(rows))


def _read_header(header: Row, name: str) -> dict[str, _TableReader]:
    specs = {spec.name: spec for spec in declared_tables() if _is_kept(spec)}
    unknown = [one_line(table, 60) for table in header["tables"] if table not in specs]
    if header[MARKER] != _FORMAT or unknown:
        cause = f"holds the unknown table {unknown[0]}" if unknown else "is in a newer format"
        raise BadInputError(f"The archive {name} {cause}.", "Upgrade memdeck.")
    tables = {}
    for table, about in header["tables"].items():
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(about["schema"])))
        if not pa.types.is_string(schema.field(specs[table].key).type):
            raise TypeError
        tables[table] = _TableReader(specs[table], schema, int(about["rows"]))
    return tables


@contextmanager
def _blaming(name: str, place: str) -> Iterator[None]:
    try:
        yield
    except (*_MALFORMED, OSError, pa.ArrowException):
        raise BadInputError(
            f"The archive {name} is damaged or cut off: {place} cannot be read.",
            "Use a whole copy of it.",
        ) from None
