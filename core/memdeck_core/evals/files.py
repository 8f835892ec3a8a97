"""Reading, scanning and writing folders of JSON records."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic

from memdeck_core.errors import StoreError
from memdeck_core.evals.fields import FormatError, R, parse
from memdeck_core.store.output import atomic_write

_LARGEST_FILE = 256 << 20


@dataclass(frozen=True, order=True)
class Invalid:
    path: str
    error: str
    field: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {"path": self.path, "error": self.error, "field": self.field}


@dataclass(frozen=True)
class Scan(Generic[R]):
    valid: dict[Path, R] = field(default_factory=dict)
    invalid: list[Invalid] = field(default_factory=list)

    @property
    def total(self) -> int:
        return len(self.valid) + len(self.invalid)


def read_json(path: Path, *, lines: bool = False) -> Any:
    """One document, or with `lines` a list of one for each line. Raises a `FormatError`."""
    try:
        if path.exists() and not path.is_file():
            raise FormatError(None, "It is not a file.")
        if path.stat().st_size > _LARGEST_FILE:
            raise FormatError(None, f"It is over {_LARGEST_FILE >> 20} MB.")
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise FormatError(None, f"It cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise FormatError(None, f"It is not UTF-8 (byte {error.start}). Save it so.") from None
    if not lines:
        return _loaded(text, 0)
    numbered = enumerate(io.StringIO(text, newline=None))
    return [_loaded(line.rstrip(), n) for n, line in numbered if line.strip()]


def read_record(kind: type[R], path: Path) -> R:
    """For a file that someone named. The error names it too."""
    try:
        return parse(kind, read_json(path))
    except FormatError as error:
        raise error.in_file(path) from None


def read_records(kind: type[R], path: Path, *, lines: bool) -> list[R]:
    """From JSON Lines, or from an array."""
    records: list[R] = []
    place = ""
    try:
        if not isinstance(items := read_json(path, lines=lines), list):
            raise FormatError(None, "The root must be an array.")
        for number, item in enumerate(items, 1):
            place = f", record {number}"
            records.append(parse(kind, item))
    except FormatError as error:
        raise error.in_file(f"{path}{place}") from None
    return records


def find(folder: Path, name: str = "*.json") -> Iterator[Path]:
    """At any depth. A folder that is missing holds nothing; one that is barred is an error."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            cause = f"Could not list {error.filename}: {error.strerror}."
            raise StoreError(cause, "Check its permissions.")

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders.sort()
        yield from (Path(parent, file) for file in sorted(files) if fnmatchcase(file, name))


def scan(kind: type[R], paths: Iterable[Path]) -> Scan[R]:
    found = Scan[R]()
    for path in paths:
        try:
            found.valid[path] = parse(kind, read_json(path))
        except FormatError as error:
            found.invalid.append(Invalid(str(path), str(error), error.field))
    found.invalid.sort()
    return found


def write_json(path: Path, data: Any, *, lines: bool = False) -> None:
    """The file is whole or absent."""
    make_folder(path.parent)
    texts = map(json.dumps, data) if lines else [json.dumps(data, indent=2)]
    with atomic_write(path) as file:
        file.writelines(f"{text}\n".encode() for text in texts)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Could not make the folder {folder}: {error.strerror}."
        raise StoreError(cause, "Check its permissions, or choose another.") from None


def _loaded(text: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {lines_before + error.lineno}, column {error.colno}"
        raise FormatError(None, f"It is not valid JSON: {error.msg} ({where}).") from None
    except (ValueError, RecursionError):
        raise FormatError(None, "It is nested too deeply, or a number is too long.") from None
