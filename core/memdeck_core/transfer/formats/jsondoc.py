"""JSON: a list of objects, alone or inside an object, with comments and spare commas allowed."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from memdeck_core.errors import BadInputError
from memdeck_core.store.archive import json_objects
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.jsontext import without_extras
from memdeck_core.transfer.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARS, MAX_NESTING
from memdeck_core.transfer.records import Record, Refusal, column_names
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source

DECODER = json.JSONDecoder(strict=False)

_SPACE = re.compile(r"\s*")


def write(selection: Selection, file: BinaryIO) -> None:
    file.write(b"[")
    for place, row in enumerate(json_objects(selection.stored)):
        file.write(f"{',' if place else ''}\n{row}".encode())
    file.write(b"\n]\n")


def is_export(path: Path) -> bool:
    """Tell whether the file is a JSON or JSON Lines export: a whole stored row on every line."""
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


def read(source: Source) -> Iterator[Record | Refusal]:
    source.check(MAX_DOCUMENT_BYTES, "Split it, or save it as JSON Lines.")
    text = "".join(source.lines(MAX_DOCUMENT_BYTES)).replace("\r\n", "\n").replace("\r", "\n")
    cursor = _Cursor(without_extras(text))
    try:
        while cursor.peek():
            yield from _top_level(cursor, source)
    except (ValueError, RecursionError) as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else cursor.line
        raise BadInputError(
            f"{source.name} cannot be read: at line {line:,} {describe(error)}.",
            "Correct it. Nothing was imported.",
        ) from None


def as_record(line: int, value: object) -> Record | Refusal:
    if isinstance(value, dict):
        return Record(line, value)
    return Refusal(line, 'it is not an object such as {"text": "..."}')


def describe(error: ValueError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return f"it is nested deeper than the limit of {MAX_NESTING} levels"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno})"
    return "it holds a number with too many digits"


class _Cursor:
    """Steps through a document value by value, as `json` does not say where each began."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.place = 0
        self.line = 1

    def peek(self) -> str:
        space = _SPACE.match(self.text, self.place)
        assert space is not None
        self._move(space.end())
        return self.text[self.place : self.place + 1]

    def value(self) -> Any:
        self.peek()
        value, end = DECODER.raw_decode(self.text, self.place)
        self._move(end)
        return value

    def skip(self, mark: str) -> None:
        if self.peek() != mark:
            raise json.JSONDecodeError(f"Expecting '{mark}'", self.text, self.place)
        self._move(self.place + 1)

    def members(self, opening: str, closing: str) -> Iterator[int]:
        """The line of each member of a list or object. The caller reads the member itself."""
        self.skip(opening)
        while self.peek() != closing:
            yield self.line
            if self.peek() != closing:
                self.skip(",")
        self.skip(closing)

    def _move(self, place: int) -> None:
        self.line += self.text.count("\n", self.place, place)
        self.place = place


def _top_level(cursor: _Cursor, source: Source) -> Iterator[Record | Refusal]:
    if cursor.peek() == "[":
        yield from _items(cursor)
        return
    line, place = cursor.line, cursor.place
    value = cursor.value()
    lists = _lists_of_records(value)
    if len(lists) > 1:
        raise BadInputError(
            f"{source.name} holds {len(lists)} lists that could be the memories.",
            'Keep one, or name it "memories".',
        )
    if not lists:
        yield as_record(line, value)
        return
    cursor.line, cursor.place = line, place
    for _ in cursor.members("{", "}"):
        key = cursor.value()
        cursor.skip(":")
        if key == lists[0] and cursor.peek() == "[":
            yield from _items(cursor)
        else:
            cursor.value()


def _items(cursor: _Cursor) -> Iterator[Record | Refusal]:
    return (as_record(line, cursor.value()) for line in cursor.members("[", "]"))


def _lists_of_records(value: object) -> list[str]:
    """The keys under which an object, if it is not itself a memory, could hold the memories."""
    if not isinstance(value, dict) or "text" in column_names(value):
        return []
    lists = [k for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return [key for key in lists if key.lower() == "memories"] or lists
