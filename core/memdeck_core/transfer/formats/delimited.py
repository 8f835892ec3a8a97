"""CSV and TSV: read as spreadsheets save them, and written to be safe for them to open."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from memdeck_core.clock import to_datetime
from memdeck_core.errors import BadInputError
from memdeck_core.store.output import first_bytes
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.source import (
    MAX_COLUMNS,
    MAX_LINE_CHARS,
    FileRecord,
    ImportSource,
    RefusedRow,
    column_names,
    over_limit,
)
from memdeck_core.transfer.values import TIME_COLUMNS

_LEADING_COLUMNS = ("timestamp", "scope", "category", "text", "status", "importance", "id")
_EXPORTED_COLUMNS = _LEADING_COLUMNS + tuple(
    name for name in MEMORIES.schema.names if name not in _LEADING_COLUMNS + EMBEDDING_COLUMNS
)

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\uffff"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)
_MAX_LINES_TO_THE_HEADER = 50
_MAX_HEADER_CHARS = 100_000
_TOTAL = re.compile(r"\s*(?:(?:grand |sub)?totals?|sum):?\s*", re.IGNORECASE)
_FORMULA = re.compile(r"'*+(?:[\t\r\n]|\s*+[=+\-@＝＋－＠])")
"""Apostrophes count too, so that a text which already begins with one can be told on import."""


@dataclass(frozen=True)
class _CsvHeader:
    """A file's header row, which says how to read the rows below it."""

    line: int
    separator: str
    names: tuple[str, ...]
    """The names up to the last column that has one."""

    @property
    def width(self) -> int:
        return len(self.names)

    def is_filler(self, cells: list[str]) -> bool:
        """Return whether a row is blank, a closing code fence, or the header again."""
        if "".join(cells).strip() in ("", "```"):
            return True
        return self.width > 1 and tuple(map(str.strip, cells[: self.width])) == self.names

    def objection(self, cells: list[str]) -> str | None:
        """Return why a row must be refused, or None."""
        if any(cell.strip() for cell in cells[self.width :]):
            return (
                f"it has {len(cells)} cells, and the header {self.width}; "
                "put quotes around a cell that holds the separator"
            )
        if self.width > 1 and _TOTAL.fullmatch(cells[0]):
            return "it is a spreadsheet's row of totals"
        return None

    def fields(self, cells: list[str]) -> dict[str, str]:
        """Return a row's cells by name, without the empty ones."""
        if self.names != _EXPORTED_COLUMNS:  # In memdeck's own files, all white space is meant.
            cells = [cell.strip(" \xa0").replace("\r\n", "\n") for cell in cells]
        texts = map(_from_text_cell, cells)
        return {name: text for name, text in zip(self.names, texts, strict=False) if name and text}


def write_csv(memories: pa.Table, file: BinaryIO) -> None:
    """Write the memories with commas between the cells."""
    _write(memories, file, ",")


def write_tsv(memories: pa.Table, file: BinaryIO) -> None:
    """Write the memories with tabs between the cells."""
    _write(memories, file, "\t")


def is_export(path: Path) -> bool:
    """Return whether the file begins with the very header of a CSV or TSV export."""
    headers = [_header_line(separator).encode("utf-8-sig") for separator in ",\t"]
    return first_bytes(path, len(headers[0])) in headers


def as_text_cell(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def read(source: ImportSource) -> Iterator[FileRecord | RefusedRow]:
    """Find the header and its separator, and yield each row below it."""
    csv.field_size_limit(MAX_LINE_CHARS)
    header = _find_header(source)
    lines = islice(source.lines(), header.line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    short_rows = []
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            yield _misquoted(source, error, line, header.line + reader.line_num)
            continue
        if header.is_filler(cells):
            continue
        objection = header.objection(cells)
        if objection:
            yield RefusedRow(line, objection)
            continue
        if len(cells) < header.width:
            short_rows.append(line)
        yield FileRecord(line, header.fields(cells))
    if short_rows:
        source.note(
            "Fewer cells than the header has, taken as empty at the end: "
            f"{counted(len(short_rows), 'row')}, from line {short_rows[0]:,}."
        )


def _write(memories: pa.Table, file: BinaryIO, separator: str) -> None:
    # Without the byte-order mark, Excel reads the file in the machine's own code page.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    text.write(_header_line(separator))
    # Every text is quoted, so that no other separator can split a formula off inside it.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    for batch in memories.select(_EXPORTED_COLUMNS).to_batches(2048):
        for row in batch.to_pylist():
            writer.writerow([_as_cell(column, value) for column, value in row.items()])
    text.detach()


def _header_line(separator: str) -> str:
    return separator.join(_EXPORTED_COLUMNS) + "\r\n"


def _as_cell(column: str, value: Any) -> object:
    if column in TIME_COLUMNS:
        if not value:
            return None
        return to_datetime(value).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return as_text_cell(value) if isinstance(value, str) else value


def _from_text_cell(cell: str) -> str:
    """Undo `as_text_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _find_header(source: ImportSource) -> _CsvHeader:
    """Return the one of the first lines that names a text column and the most other columns."""
    separators = source.separator or _SEPARATORS
    candidates = []
    first_text = ""
    for number, line in enumerate(islice(source.lines(), _MAX_LINES_TO_THE_HEADER), 1):
        first_text = first_text or line.strip()
        declared = _DECLARED_SEPARATOR.fullmatch(line)
        if declared:
            separators = source.separator or declared[1]
        for separator in separators:
            cells = next(csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=separator), [])
            names = tuple(cell.strip().strip('"') for cell in cells)
            if "text" in column_names(names):
                candidates.append(_CsvHeader(number, separator, names))
    if not candidates:
        detail = f"it begins '{one_line(first_text, 80)}'" if first_text else "it is empty"
        raise BadInputError(
            f"{source.name} has no column named text: {detail}.",
            "Give it a header row, with `text` over the memories.",
        )
    best = max(candidates, key=_header_rank)
    if best.line > 1:
        source.note(f"The header is on line {best.line}; the lines above it were passed over.")
    # With one column there is nothing to separate, and spreadsheets quote only their own mark.
    separator = best.separator if best.width > 1 else _NO_SEPARATOR
    return _CsvHeader(best.line, separator, _checked_names(source, list(best.names)))


def _header_rank(header: _CsvHeader) -> tuple[int, bool, int, int]:
    """Prefer more known columns, then "text" to a synonym, then an earlier and a wider line."""
    known = set(column_names(header.names)).intersection(MEMORIES.schema.names)
    says_text = "text" in map(str.lower, header.names)
    return len(known), says_text, -header.line, header.width


def _checked_names(source: ImportSource, names: list[str]) -> tuple[str, ...]:
    """Drop the empty names at the end, and refuse too many names or a repeated one."""
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise over_limit(source.name, f"{MAX_COLUMNS:,} columns", "Remove some.")
    columns = [column for column in column_names(names) if column]
    for column in columns:
        if columns.count(column) > 1:
            cause = f"{source.name} has two columns named {one_line(column, 40)}."
            raise BadInputError(cause, "Rename one.")
    return tuple(names)


def _misquoted(source: ImportSource, error: csv.Error, first: int, last: int) -> RefusedRow:
    """Refuse one badly quoted line. A quote left open swallows others, so it stops the import."""
    if first == last and "limit" not in str(error):
        return RefusedRow(first, "its quotes do not pair up; inside quotes, write a quote twice")
    raise BadInputError(
        f"{source.name} cannot be read: a quote in the row at line {first:,} is not closed.",
        "Close it; inside quotes, write a quote twice. Nothing was imported.",
    )
