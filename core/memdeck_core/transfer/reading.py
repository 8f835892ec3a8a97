"""Reading a whole file as rows for the memories table, with the rows that were refused and why.

A record with every column that a store has always had came out of a store, and is taken exactly
as it is. Any other was typed or converted by someone, and is read with tolerance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from memdeck_core.errors import BadInputError
from memdeck_core.journal.new_rows import checked_text
from memdeck_core.progress import Progress
from memdeck_core.store.memories import ACTIVE, DISABLED, MERGED
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import one_line
from memdeck_core.transfer.formats import format_of
from memdeck_core.transfer.formats.knowledge_graph import with_observations
from memdeck_core.transfer.source import (
    MAX_COLUMNS,
    MAX_REFUSED_ROWS,
    MAX_ROWS,
    FileRecord,
    ImportSource,
    RefusedRow,
    UnusableError,
    column_names,
    over_limit,
)
from memdeck_core.transfer.values import (
    TIME_COLUMNS,
    ParsedTime,
    as_json,
    is_blank,
    quoted,
    read_count,
    read_fraction,
    read_name,
    read_time,
    read_vector,
    with_metadata,
)

_MAX_NAMED_IN_A_MESSAGE = 10

# An agent may be unable to read back a `tags` column, so its values go into the metadata.
_COLUMN_TYPES = {column.name: column.type for column in MEMORIES.schema if column.name != "tags"}
_TEXT_COLUMNS = [name for name, type_ in _COLUMN_TYPES.items() if pa.types.is_string(type_)]
_NUMBER_COLUMNS = [name for name in _COLUMN_TYPES if name not in (*_TEXT_COLUMNS, VECTOR)]
_IN_EVERY_STORE = {
    *("id", "text", VECTOR, "category", "scope", "importance", "timestamp"),
    *("schemaVersion", "embeddingModel", "vectorDim", "metadataJson"),
}
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_CATEGORIES = ("preference", "fact", "decision", "entity", "other")
_NUMBER_READERS: dict[str, Callable[[str, object], object]] = {
    "importance": read_fraction,
    "confidence": read_fraction,
    "recallCount": read_count,
    "projectCount": read_count,
    "schemaVersion": read_count,
    "vectorDim": read_count,
    **dict.fromkeys(TIME_COLUMNS, read_time),
}


@dataclass(frozen=True)
class DraftRow:
    """A row that was read from a file. It may still lack its id, scope and time."""

    line: int
    row: Row
    was_stored: bool
    """Whether it is a row exactly as some store held it."""


@dataclass
class ParsedFile:
    """The rows of a file that can be stored, and those that were refused."""

    source: ImportSource
    unit: str
    """What a row's number counts: "line" or "row"."""
    drafts: list[DraftRow] = field(default_factory=list)
    refused: list[RefusedRow] = field(default_factory=list)

    def refuse(self, line: int, reason: str) -> None:
        """Record a refused row, and give up on the file if there are too many."""
        self.refused.append(RefusedRow(line, reason))
        if len(self.refused) > MAX_REFUSED_ROWS:
            raise self.failure(f"has more than {MAX_REFUSED_ROWS:,} rows that cannot be stored")

    def refused_in_order(self) -> list[RefusedRow]:
        """Return the refused rows in the file's order."""
        return sorted(self.refused, key=lambda row: row.line)

    def reasons(self) -> list[str]:
        """Return a sentence on each refused row."""
        names = self.source.record_names
        return [
            f"Refused {self.unit} {names.get(row.line, row.line)}: {row.reason}."
            for row in self.refused_in_order()
        ]

    def failure(self, cause: str) -> BadInputError:
        """Return the error that stops the import, with the first few refusals."""
        lines = [f"{self.source.name} {cause}, so nothing was imported."]
        lines += self.reasons()[:_MAX_NAMED_IN_A_MESSAGE]
        unnamed_count = len(self.refused) - _MAX_NAMED_IN_A_MESSAGE
        if unnamed_count > 0:
            lines.append(f"… and {unnamed_count:,} more.")
        remedy = (
            "Correct the file, and try again." if self.refused else "Each memory needs a `text`."
        )
        if self.unit == "note" and not self.refused:
            remedy = "A note's name ends in .md or .markdown."
        return BadInputError("\n".join(lines), remedy)


class _TimeCell(NamedTuple):
    """A time that waits for the file's order of day and month."""

    draft: DraftRow
    column: str
    time: ParsedTime


def read_memories(
    source: ImportSource, progress: Progress, translate: Callable[[Row], Row] = dict
) -> ParsedFile:
    """Read every record of a file. What had to be assumed goes into the source's notes.

    `translate` gives a record's fields as memdeck has them, if they are in an agent's own form.
    """
    file_format = format_of(source.path, "markdown" if source.path.is_dir() else source.format)
    records = with_observations(file_format.read(source), source)
    parsed = ParsedFile(source, file_format.unit)
    extra_names: dict[str, None] = {}
    for count, record in enumerate(records, 1):
        if count > MAX_ROWS:
            raise over_limit(source.name, f"{MAX_ROWS:,} rows")
        if count % 1000 == 0:
            progress("Reading", count, 0)
        if isinstance(record, RefusedRow):
            parsed.refuse(record.line, record.reason)
        else:
            extra_names.update(dict.fromkeys(_add_record(parsed, record, translate)))
    if extra_names:
        names = ", ".join(
            one_line(name, 40) for name in list(extra_names)[:_MAX_NAMED_IN_A_MESSAGE]
        )
        source.note(f"Kept in each memory's metadata, as they have no column to go to: {names}.")
    _settle_times(parsed)
    return parsed


def split_fields(fields: Row) -> tuple[Row, Row]:
    """Return the fields under the store's column names, and the others that have a value."""
    if len(fields) > MAX_COLUMNS:
        raise UnusableError(f"it has more than the limit of {MAX_COLUMNS:,} fields")
    named = dict(zip(column_names(fields), fields.values(), strict=True))
    if len(named) < len(fields):
        raise UnusableError("two of its fields have the same name but for case or punctuation")
    extra = {name: named.pop(name) for name in list(named) if name not in _COLUMN_TYPES}
    return named, {name: value for name, value in extra.items() if value not in (None, "")}


def stored_row(columns: Row, extra: Row) -> Row | None:
    """Return the row exactly as a store held it, or None if it is not such a row."""
    if not (
        columns.keys() >= _IN_EVERY_STORE
        and all(isinstance(columns[name], str) for name in ("id", "text", "scope"))
        and all(isinstance(columns.get(name), str | None) for name in _TEXT_COLUMNS)
        and all(_is_stored_number(name, columns.get(name)) for name in _NUMBER_COLUMNS)
    ):
        return None
    row = dict(columns)
    for name in _NUMBER_COLUMNS:
        if row.get(name) is not None:
            row[name] = float(row[name])
    if row[VECTOR] is not None:
        row[VECTOR] = read_vector(row[VECTOR])
    if extra:
        row["metadataJson"] = with_metadata(row["metadataJson"], extra)
    if row["text"].strip():
        _read_text(row["text"])
    _require_valid_unicode(row)
    return row


def _add_record(
    parsed: ParsedFile, record: FileRecord, translate: Callable[[Row], Row]
) -> list[str]:
    """Add a draft or a refusal, and return the names of the fields that went into the metadata."""
    try:
        columns, extra = split_fields(translate(record.fields))
        stored = stored_row(columns, extra)
        row = stored or _typed_row(columns, extra)
    except UnusableError as error:
        parsed.refuse(record.line, str(error))
        return []
    parsed.drafts.append(DraftRow(record.line, row, was_stored=stored is not None))
    return list(extra)


def _typed_row(columns: Row, extra: Row) -> Row:
    """Read the columns that were given. Times stay `ParsedTime`s, for the whole file to settle."""
    given = {name: value for name, value in columns.items() if value is not None}
    row: Row = {"text": _read_text(given.pop("text", ""))}
    metadata = given.pop("metadataJson", None)
    if metadata or extra:
        row["metadataJson"] = with_metadata(metadata, extra)
    for name, value in given.items():
        if name in _TEXT_COLUMNS:
            text = _read_text_column(name, value)
            if text:
                row[name] = text
        elif is_blank(value):
            continue
        elif name == VECTOR:
            row[name] = read_vector(value)
        else:
            row[name] = _NUMBER_READERS[name](name, value)
    _require_valid_unicode(row)
    return row


def _is_stored_number(column: str, value: Any) -> bool:
    """Return whether a numeric column could have held this value exactly."""
    if value is None:
        return True
    if isinstance(value, bool):
        return False
    holds_floats = not pa.types.is_integer(_COLUMN_TYPES[column])
    if isinstance(value, float):
        return holds_floats or (math.isfinite(value) and abs(value) <= 2**53)
    if isinstance(value, int):
        return abs(value) <= 2**53
    return holds_floats and value in _NOT_FINITE


def _read_text(text: object) -> str:
    if not isinstance(text, str):
        raise UnusableError(f"its text, {quoted(text)}, is not a string")
    if not text.strip():
        raise UnusableError("it has no text")
    try:
        checked_text(text)
    except BadInputError as error:
        raise UnusableError(error.cause.replace("The", "its", 1).rstrip(".")) from None
    return text


def _read_text_column(column: str, value: object) -> str:
    if column == "citationChain":
        return value if isinstance(value, str) else as_json(value)
    name = read_name(column, value)
    if column == "status" and name.lower() not in (ACTIVE, DISABLED, MERGED, ""):
        raise UnusableError(f"its status, {quoted(name)}, is not active, disabled or merged")
    is_keyword = column == "status" or (column == "category" and name.lower() in _CATEGORIES)
    return name.lower() if is_keyword else name


def _require_valid_unicode(row: Row) -> None:
    for name, value in row.items():
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise UnusableError(f"its {name} is not valid Unicode") from None


def _settle_times(parsed: ParsedFile) -> None:
    """Replace each `ParsedTime` with milliseconds, in one order of day and month for the file."""
    cells = []
    for draft in parsed.drafts:
        for column in TIME_COLUMNS:
            value = draft.row.get(column)
            if isinstance(value, ParsedTime):
                cells.append(_TimeCell(draft, column, value))
    day_first = parsed.source.day_first
    if day_first is None:
        day_first = _day_comes_first(parsed, cells)
    unreadable = set()
    for cell in cells:
        try:
            cell.draft.row[cell.column] = cell.time.millis(day_first=day_first)
        except UnusableError as error:
            parsed.refuse(cell.draft.line, str(error))
            unreadable.add(id(cell.draft))
    parsed.drafts = [draft for draft in parsed.drafts if id(draft) not in unreadable]
    if not all(cell.time.has_zone for cell in cells):
        parsed.source.note("Times with no zone were read as UTC.")


def _day_comes_first(parsed: ParsedFile, cells: list[_TimeCell]) -> bool:
    """Return whether the day comes first. A date such as 25/03/2026 settles it for the file."""
    swappable = [cell for cell in cells if cell.time.day_first != cell.time.month_first]
    shows_day_first = any(cell.time.month_first is None for cell in swappable)
    shows_month_first = any(cell.time.day_first is None for cell in swappable)
    if not swappable or shows_day_first != shows_month_first:
        return shows_day_first
    cause = "no other date shows which is meant"
    if shows_day_first:
        cause = "the file has dates in both orders"
    example = swappable[0]
    raise BadInputError(
        f"The date '{one_line(example.time.text)}' at {parsed.unit} {example.draft.line} of "
        f"{parsed.source.name} is ambiguous: the day or the month could come first, and {cause}.",
        "Add --day-first or --month-first.",
    )
