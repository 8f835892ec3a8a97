"""JSON and JSON Lines, with comments and spare commas allowed.

A JSON document holds a list of objects, alone or inside an object. JSON Lines holds one object
on each line. Either is read even if the file's name says that it is the other.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from memdeck_core.errors import BadInputError
from memdeck_core.store.archive import json_objects
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.jsontext import without_extras
from memdeck_core.transfer.source import (
    MAX_DOCUMENT_BYTES,
    MAX_LINE_CHARS,
    MAX_NESTING,
    FileRecord,
    ImportSource,
    RefusedRow,
    column_names,
)

_DECODER = json.JSONDecoder(strict=False)
_KNOWLEDGE_GRAPH = {"entities", "relations"}
_SPACE = re.compile(r"\s*")
_NO_DATA = re.compile(r"\s*(?:$|#|//|```)")
_OPENS_A_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:\{|$)|\{\s*\n\s*")')


class _JsonCursor:
    """Steps through a document value by value, since `json` does not say where each began."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.line = 1

    def peek(self) -> str:
        """Pass over white space, and return the next character, or "" at the end."""
        space = _SPACE.match(self.text, self.position)
        assert space is not None  # The pattern also matches an empty text.
        self._move_to(space.end())
        return self.text[self.position : self.position + 1]

    def read_value(self) -> Any:
        """Return the next value, and move past it."""
        self.peek()
        value, end = _DECODER.raw_decode(self.text, self.position)
        self._move_to(end)
        return value

    def expect(self, mark: str) -> None:
        """Move past a bracket, comma or colon, which must come next."""
        if self.peek() != mark:
            raise json.JSONDecodeError(f"Expecting '{mark}'", self.text, self.position)
        self._move_to(self.position + 1)

    def members(self, opening: str, closing: str) -> Iterator[int]:
        """Yield the line of each member of a list or object. The caller reads the member."""
        self.expect(opening)
        while self.peek() != closing:
            yield self.line
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position


def write_lines(rows: pa.Table, file: BinaryIO) -> None:
    """Write each row as a JSON object on a line of its own."""
    file.writelines(f"{row}\n".encode() for row in json_objects(rows))


def write_document(rows: pa.Table, file: BinaryIO) -> None:
    """Write the rows as a JSON list, with each on a line of its own."""
    file.write(b"[")
    separator = "\n"
    for row in json_objects(rows):
        file.write(f"{separator}{row}".encode())
        separator = ",\n"
    file.write(b"\n]\n")


def is_export(path: Path) -> bool:
    """Return whether the file is a JSON or JSON Lines export: a whole stored row on every line."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, MAX_LINE_CHARS), b""):
            if line in (b"[\n", b"]\n"):
                continue
            try:
                row = json.loads(line.rstrip(b",\n"))
            except (ValueError, RecursionError):
                return False
            if not isinstance(row, dict) or not row.keys() >= set(MEMORIES.schema.names):
                return False
    return True


def read_lines(source: ImportSource) -> Iterator[FileRecord | RefusedRow]:
    """Yield a record for each line. A line that is not valid JSON is refused by itself."""
    data_lines = (line.strip() for line in source.lines() if not _NO_DATA.match(line))
    if _OPENS_A_DOCUMENT.match("\n".join(islice(data_lines, 2))):
        yield from read_document(source)
        return
    for number, line in enumerate(source.lines(), 1):
        if _NO_DATA.match(line):
            continue
        try:
            value = _parse_line(line.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            yield RefusedRow(number, _describe(error))
        else:
            yield _as_record(number, value)


def read_document(source: ImportSource) -> Iterator[FileRecord | RefusedRow]:
    """Yield a record for each memory in a document. Invalid JSON anywhere stops the import."""
    source.check(MAX_DOCUMENT_BYTES, "Split it, or save it as JSON Lines.")
    text = "".join(source.lines(MAX_DOCUMENT_BYTES)).replace("\r\n", "\n").replace("\r", "\n")
    cursor = _JsonCursor(without_extras(text))
    try:
        while cursor.peek():
            yield from _read_top_level(cursor, source)
    except (ValueError, RecursionError) as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else cursor.line
        raise BadInputError(
            f"{source.name} cannot be read: at line {line:,} {_describe(error)}.",
            "Correct it. Nothing was imported.",
        ) from None


def _parse_line(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError:  # Looking for comments is slow, and most lines have none.
        return _DECODER.decode(without_extras(line))


def _read_top_level(cursor: _JsonCursor, source: ImportSource) -> Iterator[FileRecord | RefusedRow]:
    """Read one list of memories, one object that holds such a list, or one memory."""
    if cursor.peek() == "[":
        yield from _read_list(cursor)
        return
    start_line = cursor.line
    start_position = cursor.position
    value = cursor.read_value()
    list_keys = _keys_of_record_lists(value)
    if len(list_keys) > 1 and set(list_keys) != _KNOWLEDGE_GRAPH:
        raise BadInputError(
            f"{source.name} holds {len(list_keys)} lists that could be the memories.",
            'Keep one, or name it "memories".',
        )
    if not list_keys:
        yield _as_record(start_line, value)
        return
    # Go through the object again, to learn the line of each memory.
    cursor.line = start_line
    cursor.position = start_position
    for _ in cursor.members("{", "}"):
        key = cursor.read_value()
        cursor.expect(":")
        if key in list_keys and cursor.peek() == "[":
            yield from _read_list(cursor)
        else:
            cursor.read_value()


def _read_list(cursor: _JsonCursor) -> Iterator[FileRecord | RefusedRow]:
    for line in cursor.members("[", "]"):
        yield _as_record(line, cursor.read_value())


def _keys_of_record_lists(value: object) -> list[str]:
    """Return the keys under which an object that is no memory itself could hold the memories."""
    if not isinstance(value, dict) or "text" in column_names(value):
        return []
    keys = [key for key, item in value.items() if _is_list_of_objects(item)]
    return [key for key in keys if key.lower() == "memories"] or keys


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _as_record(line: int, value: object) -> FileRecord | RefusedRow:
    if isinstance(value, dict):
        return FileRecord(line, value)
    return RefusedRow(line, 'it is not an object such as {"text": "..."}')


def _describe(error: ValueError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return f"it is nested deeper than the limit of {MAX_NESTING} levels"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno})"
    return "it holds a number with too many digits"
