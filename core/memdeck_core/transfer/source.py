"""A file to import, the limits on it, and the records that a format reads out of it.

Each limit is checked before the work that it bounds.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from memdeck_core.errors import BadInputError
from memdeck_core.store.location import require_local
from memdeck_core.store.output import first_bytes
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.decoding import decode
from memdeck_core.text.display import format_bytes, one_line

MAX_FILE_BYTES = 2_000_000_000
MAX_DOCUMENT_BYTES = 500_000_000
"""This limits JSON, which unlike the other formats is read in one piece."""
MAX_LINE_CHARS = 16_000_000
MAX_ROWS = 1_000_000
MAX_REFUSED_ROWS = 10_000
MAX_COLUMNS = 1_000
MAX_NESTING = 64
MAX_NAME_CHARS = 1_000
"""This limits an id, a scope or a category."""
MAX_VECTOR_WIDTH = 16_384

_SAMPLE_BYTES = 4_000_000
_OTHER_KINDS_OF_FILE = {
    b"PK\x03\x04": "a workbook, a backup or another zip file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format 3": "a database",
}
_COLUMN_SYNONYMS = {
    "content": "text",
    "memory": "text",
    "createdat": "timestamp",
    "created": "timestamp",
    "date": "timestamp",
    "ts": "timestamp",
    "metadata": "metadataJson",
    "embedding": "vector",
}


@dataclass(frozen=True)
class FileRecord:
    """One memory's fields, as the file has them."""

    line: int
    """Where the record begins, from 1. In a file with no lines, this is its row."""
    fields: dict[str, Any]


@dataclass(frozen=True)
class RefusedRow:
    """A record that cannot be stored, and why."""

    line: int
    reason: str


class UnusableError(Exception):
    """A row cannot be stored. The message says why, and the other rows go on."""


@dataclass(frozen=True)
class ImportSource:
    """A file or a folder of notes to import, with what the operator said about reading it."""

    path: Path
    format: str | None = None
    """By default, the format follows from the extension."""
    encoding: str | None = None
    separator: str | None = None
    day_first: bool | None = None
    """How to read 01/02/2026. By default the file's other dates must settle it."""
    notes: list[str] = field(default_factory=list, compare=False)
    """What had to be assumed in reading the file, for the preview."""
    record_names: dict[int, str] = field(default_factory=dict, compare=False)
    """What to call the records that have a name besides their number, as notes do."""

    @property
    def name(self) -> str:
        """The file's name, safe to show."""
        return one_line(self.path.name)

    def check(self, limit: int = MAX_FILE_BYTES, remedy: str = "Split it.") -> None:
        """Refuse what is no file, is too large, or is plainly of another kind."""
        require_file(self.path)
        if self.path.stat().st_size > limit:
            raise over_limit(self.name, format_bytes(limit), remedy)
        for signature, kind in _OTHER_KINDS_OF_FILE.items():
            if first_bytes(self.path, len(signature)) == signature:
                raise BadInputError(
                    f"{self.name} is {kind}.",
                    "Import takes CSV, JSON, JSON Lines, Markdown or Parquet; "
                    "a backup needs `memdeck restore`.",
                )

    def lines(self, longest: int = MAX_LINE_CHARS) -> Iterator[str]:
        """Yield each line with its own ending, and without a byte-order mark."""
        encoding = self.encoding or self._detected_encoding
        try:
            with self.path.open(encoding=encoding, newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
                    if len(line) > longest:
                        what = f"Line {number:,} of {self.name}"
                        raise over_limit(what, f"{longest:,} characters")
                    yield line.lstrip("\ufeff") if number == 1 else line
        except (UnicodeError, LookupError) as error:
            raise BadInputError(
                f"{self.name} cannot be read as {one_line(encoding, 40)}: {error}.",
                "Save it as UTF-8, or name its encoding with --encoding.",
            ) from None

    def note(self, text: str) -> None:
        """Add a sentence to the preview, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    @cached_property
    def _detected_encoding(self) -> str:
        try:
            decoded = decode(_sample(self.path), self.name)
        except BadInputError as error:
            remedy = "Save it as UTF-8, or name its encoding with --encoding."
            raise BadInputError(error.cause, remedy) from None
        if decoded.guessed:
            self.note(
                f"{self.name} is not UTF-8, and was read as {decoded.encoding}. "
                "If letters look wrong, name its encoding with --encoding."
            )
        return decoded.encoding


def require_file(path: Path) -> None:
    """Raise `BadInputError` unless the path is a file on this machine."""
    if not require_local(path).is_file():
        cause = f"{path} is not a file." if path.exists() else f"There is no file {path}."
        raise BadInputError(cause, "Check the name.")


def over_limit(what: str, limit: str, remedy: str = "Split it into smaller ones.") -> BadInputError:
    """Return the error for something that is too large."""
    return BadInputError(f"{what} is over the limit of {limit}.", remedy)


def column_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the store's name for each field, ignoring case and punctuation. Trim the others."""
    return _column_names(tuple(names))


@lru_cache(maxsize=64)  # Most records of a file have the same fields.
def _column_names(names: tuple[str, ...]) -> tuple[str, ...]:
    store_columns = {_simplified(column): column for column in MEMORIES.schema.names}
    simplified = [_simplified(name) for name in names]
    columns = [store_columns.get(_simplified(name), name.strip()) for name in names]
    for synonym, column in _COLUMN_SYNONYMS.items():
        if synonym in simplified and column not in columns:
            columns[simplified.index(synonym)] = column
    return tuple(columns)


def _simplified(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _sample(path: Path) -> bytes:
    """Return the start of a file that may be too large to decode at once, in whole characters."""
    sample = first_bytes(path, _SAMPLE_BYTES)
    end = len(sample)
    if end == _SAMPLE_BYTES:
        while not sample[end - 4 : end].isascii():  # No character is longer than four bytes.
            end -= 4
    return sample[:end]
