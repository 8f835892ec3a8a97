"""One record of a file, as a row for the memories table.

A record with every column that the plugin has always written came out of a store, and is taken
exactly as it is. Any other was typed or converted by someone, and is read with tolerance.
"""

import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from memdeck_core.errors import BadInputError
from memdeck_core.journal.new_rows import checked_text
from memdeck_core.store.memories import ACTIVE, DISABLED, MERGED
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.transfer import values
from memdeck_core.transfer.dates import TIME_COLUMNS, read_moment
from memdeck_core.transfer.limits import MAX_COLUMNS
from memdeck_core.transfer.records import UnusableError, column_names

TAGS = "tags"
"""The plugin cannot read its own rewrite of this column, so its values go into the metadata."""

_TYPES = {field.name: field.type for field in MEMORIES.schema if field.name != TAGS}
_IN_EVERY_STORE = {
    *("id", "text", VECTOR, "category", "scope", "importance", "timestamp"),
    *("schemaVersion", "embeddingModel", "vectorDim", "metadataJson"),
}
_TEXTS = [name for name, kind in _TYPES.items() if pa.types.is_string(kind)]
_NUMBERS = [name for name in _TYPES if name not in (*_TEXTS, VECTOR)]
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_CATEGORIES = ("preference", "fact", "decision", "entity", "other")
_NUMBER_READERS: dict[str, Callable[[str, object], object]] = {
    **dict.fromkeys(("importance", "confidence"), values.read_fraction),
    **dict.fromkeys(("recallCount", "projectCount", "schemaVersion"), values.read_count),
    "vectorDim": values.read_count,
    **dict.fromkeys(TIME_COLUMNS, read_moment),
}


def split_fields(fields: Row) -> tuple[Row, Row]:
    """The fields under the store's column names, and the others that have a value."""
    if len(fields) > MAX_COLUMNS:
        raise UnusableError(f"it has more than the limit of {MAX_COLUMNS:,} fields")
    named = dict(zip(column_names(fields), fields.values(), strict=True))
    if len(named) < len(fields):
        raise UnusableError("two of its fields have the same name but for case or punctuation")
    extra = {name: named.pop(name) for name in list(named) if name not in _TYPES}
    return named, {name: value for name, value in extra.items() if value not in (None, "")}


def stored_row(columns: Row, extra: Row) -> Row | None:
    """The row exactly as a store held it, or None if it is not such a row."""
    if not (
        columns.keys() >= _IN_EVERY_STORE
        and all(isinstance(columns[name], str) for name in ("id", "text", "scope"))
        and all(isinstance(columns.get(name), str | None) for name in _TEXTS)
        and all(_is_stored_number(name, columns.get(name)) for name in _NUMBERS)
    ):
        return None
    row = dict(columns)
    row.update({name: float(row[name]) for name in _NUMBERS if row.get(name) is not None})
    if row[VECTOR] is not None:
        row[VECTOR] = values.read_vector(row[VECTOR])
    if extra:
        row["metadataJson"] = values.with_metadata(row["metadataJson"], extra)
    if row["text"].strip():
        _check_text(row["text"])
    return _encodable(row)


def typed_row(columns: Row, extra: Row) -> Row:
    """The columns that were given. Times are left as `Moment`s, for the whole file to settle."""
    given = {name: value for name, value in columns.items() if value is not None}
    row: Row = {"text": _check_text(given.pop("text", ""))}
    metadata = given.pop("metadataJson", None)
    if metadata or extra:
        row["metadataJson"] = values.with_metadata(metadata, extra)
    for name, value in given.items():
        if name in _TEXTS:
            if text := _read_text_column(name, value):
                row[name] = text
        elif not values.is_blank(value):
            is_vector = name == VECTOR
            row[name] = (
                values.read_vector(value) if is_vector else _NUMBER_READERS[name](name, value)
            )
    return _encodable(row)


def _is_stored_number(name: str, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value is None or (value in _NOT_FINITE and not pa.types.is_integer(_TYPES[name]))
    if isinstance(value, float) and not math.isfinite(value):
        return not pa.types.is_integer(_TYPES[name])
    return abs(value) <= 2**53 or (isinstance(value, float) and pa.types.is_floating(_TYPES[name]))


def _check_text(text: object) -> str:
    if not isinstance(text, str):
        raise UnusableError(f"its text, {values.shown(text)}, is not a string")
    if not text.strip():
        raise UnusableError("it has no text")
    try:
        checked_text(text)
    except BadInputError as error:
        raise UnusableError(error.cause.replace("The", "its", 1).rstrip(".")) from None
    return text


def _read_text_column(column: str, value: object) -> str:
    if column == "citationChain":
        return value if isinstance(value, str) else values.as_json(value)
    name = values.read_name(column, value)
    if column == "status" and name.lower() not in (ACTIVE, DISABLED, MERGED, ""):
        raise UnusableError(f"its status, {values.shown(name)}, is not active, disabled or merged")
    is_keyword = column == "status" or (column == "category" and name.lower() in _CATEGORIES)
    return name.lower() if is_keyword else name


def _encodable(row: Row) -> Row:
    for name, value in row.items():
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise UnusableError(f"its {name} is not valid Unicode") from None
    return row
