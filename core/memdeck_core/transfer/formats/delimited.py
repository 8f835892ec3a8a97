"""CSV and TSV, as spreadsheets save them and safe for spreadsheets to open."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from memdeck_core.clock import to_datetime
from memdeck_core.errors import BadInputError
from memdeck_core.store.output import first_bytes
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.dates import TIME_COLUMNS
from memdeck_core.transfer.limits import MAX_COLUMNS, MAX_LINE_CHARS, over_limit
from memdeck_core.transfer.records import Record, Refusal, column_names
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source

_LEADING = ("timestamp", "scope", "category", "text", "status", "importance", "id")
_EXPORTED = (
    *_LEADING,
    *(n for n in MEMORIES.schema.names if n not in _LEADING + EMBEDDING_COLUMNS),
)

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\uffff"
_LINES_BEFORE_THE_HEADER = 50
_LONGEST_HEADER = 100_000
_TOTAL = re.compile(r"\s*(?:(?:grand |sub)?totals?|sum):?\s*", re.IGNORECASE)
_FORMULA = re.compile(r"'*+(?:[\t\r\n]|\s*+[=+\-@＝＋－＠])")
"""Apostrophes count too, so that a text which already begins with one can be told on import."""


def write_csv(selection: Selection, file: BinaryIO) -> None:
    _write(selection, file, ",")


def write_tsv(selection: Selection, file: BinaryIO) -> None:
    _write(selection, file, "\t")


def is_export(path: Path) -> bool:
    """Tell whether the file begins with the very header of a CSV or TSV export."""
    headers = [f"{separator.join(_EXPORTED)}\r\n".encode("utf-8-sig") for separator in ",\t"]
    return first_bytes(path, len(headers[0])) in headers


def as_text_cell(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would otherwise run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def read(source: Source) -> Iterator[Record | Refusal]:
    csv.field_size_limit(MAX_LINE_CHARS)
    header = _find_header(source)
    lines = islice(source.lines(), header.line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    short = []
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
        if reason := header.objection(cells):
            yield Refusal(line, reason)
            continue
        if len(cells) < header.width:
            short.append(line)
        yield Record(line, header.fields(cells))
    if short:
        source.note(
            f"Fewer cells than the header has, taken as empty at the end: "
            f"{counted(len(short), 'row')}, from line {short[0]:,}."
        )


def _write(selection: Selection, file: BinaryIO, separator: str) -> None:
    # Without the byte-order mark, Excel reads the file in the machine's own code page.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    text.write(separator.join(_EXPORTED) + "\r\n")
    # Every text is quoted, so that no other separator can split a formula off inside it.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    for batch in selection.memories.select(_EXPORTED).to_batches(2048):
        writer.writerows([_cell(*item) for item in row.items()] for row in batch.to_pylist())
    text.detach()


def _cell(column: str, value: Any) -> object:
    if column in TIME_COLUMNS:
        return to_datetime(value).isoformat(timespec="milliseconds")[:-6] + "Z" if value else None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return as_text_cell(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: tuple[str, ...]
    """Up to the last column that has a name."""

    @property
    def width(self) -> int:
        return len(self.names)

    def is_filler(self, cells: list[str]) -> bool:
        """Whether the row is blank, a closing code fence, or the header again."""
        if "".join(cells).strip() in ("", "```"):
            return True
        return self.width > 1 and tuple(map(str.strip, cells[: self.width])) == self.names

    def objection(self, cells: list[str]) -> str | None:
        if any(cell.strip() for cell in cells[self.width :]):
            return (
                f"it has {len(cells)} cells, and the header {self.width}; "
                "put quotes around a cell that holds the separator"
            )
        if self.width > 1 and _TOTAL.fullmatch(cells[0]):
            return "it is a spreadsheet's row of totals"
        return None

    def fields(self, cells: list[str]) -> dict[str, str]:
        if self.names != _EXPORTED:  # In memdeck's own files, all white space is meant.
            cells = [cell.strip(" \xa0").replace("\r\n", "\n") for cell in cells]
        texts = (c[1:] if c.startswith("'") and _FORMULA.match(c, 1) else c for c in cells)
        return {name: text for name, text in zip(self.names, texts, strict=False) if name and text}


def _find_header(source: Source) -> _Header:
    """Of the first lines, the one that names a text column and the most others."""
    opening = islice(source.lines(), _LINES_BEFORE_THE_HEADER)
    separators = source.separator or _SEPARATORS
    candidates, first = [], ""
    for number, line in enumerate(opening, 1):
        first = first or line.strip()
        if declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', line, re.IGNORECASE):
            separators = source.separator or declared[1]
        for separator in separators:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator), [])
            names = [cell.strip().strip('"') for cell in cells]
            if "text" in (columns := column_names(names)):
                known = len(set(columns).intersection(MEMORIES.schema.names))
                rank = (known, "text" in map(str.lower, names), -number, len(names))
                candidates.append((rank, number, separator, names))
    if not candidates:
        raise BadInputError(
            f"{source.name} has no column named text"
            + (f": it begins '{one_line(first, 80)}'." if first else ": it is empty."),
            "Give it a header row, with `text` over the memories.",
        )
    _, number, separator, names = max(candidates, key=lambda candidate: candidate[0])
    if number > 1:
        source.note(f"The header is on line {number}; the lines above it were passed over.")
    # With one column there is nothing to separate, and spreadsheets quote only their own mark.
    return _Header(number, separator if len(names) > 1 else _NO_SEPARATOR, _named(source, names))


def _named(source: Source, names: list[str]) -> tuple[str, ...]:
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise over_limit(source.name, f"{MAX_COLUMNS:,} columns", "Remove some.")
    columns = [column for column in column_names(names) if column]
    if twice := [column for column in columns if columns.count(column) > 1]:
        raise BadInputError(
            f"{source.name} has two columns named {one_line(twice[0], 40)}.", "Rename one."
        )
    return tuple(names)


def _misquoted(source: Source, error: csv.Error, first: int, last: int) -> Refusal:
    """One bad line is refused. A quote left open swallows others, so it stops the import."""
    if first == last and "limit" not in str(error):
        return Refusal(first, "its quotes do not pair up; inside quotes, write a quote twice")
    raise BadInputError(
        f"{source.name} cannot be read: a quote in the row at line {first:,} is not closed.",
        "Close it; inside quotes, write a quote twice. Nothing was imported.",
    )
