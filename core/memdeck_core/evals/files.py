"""An eval store is a folder of JSON records. This module lays it out, reads it and writes it."""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.evals.formats import FormatError, R, parse
from memdeck_core.store.kept_files import eval_folder, state_root, used_folder_record
from memdeck_core.store.location import require_local
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.spec import DEFAULT_USER
from memdeck_core.text.decoding import decode

_MAX_FILE_MEGABYTES = 256
_NOT_UTF8 = "It is not UTF-8 text. Save it as UTF-8."


@dataclass(frozen=True)
class EvalStore:
    """This names the folders that hold packs, runs, shadow records and tunings."""

    root: Path

    @classmethod
    def of(cls, deck: Deck, chosen: Path | None = None) -> "EvalStore":
        """Return the store in the chosen folder, by default the one in the settings."""
        return cls(folder_for(deck, chosen, eval_folder(deck.settings)))

    @property
    def benchmarks(self) -> Path:
        """Return the folder that has a subfolder for each pack."""
        return self.root / "benchmarks"

    @property
    def runs(self) -> Path:
        """Return the folder of the runs' summaries."""
        return self.root / "runs"

    @property
    def shadow(self) -> Path:
        """Return the folder of the shadow records."""
        return self.root / "shadow"

    @property
    def tunings(self) -> Path:
        """Return the folder that has a subfolder for each tuning."""
        return self.root / "tunings"

    def record_use(self, deck: Deck) -> None:
        """Record memdeck's own parts of this store for erasure. Call it before writing."""
        for folder in (self.benchmarks, self.runs, self.shadow, self.tunings):
            record_folder(deck, folder)


@dataclass(frozen=True, order=True)
class InvalidFile:
    """This is a file that could not be read as a record, with the field at fault if one is."""

    path: str
    error: str
    field: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the fault as a status report lists it."""
        return {"path": self.path, "error": self.error, "field": self.field}


@dataclass(frozen=True)
class RecordScan(Generic[R]):
    """These are the records that some files hold, and the files that hold none."""

    valid: dict[Path, R] = field(default_factory=dict)
    invalid: list[InvalidFile] = field(default_factory=list)

    @property
    def total(self) -> int:
        """Return the number of files."""
        return len(self.valid) + len(self.invalid)


def folder_for(deck: Deck, chosen: Path | None, configured: Path) -> Path:
    """Return the chosen folder, or else the configured one, in which other users have their own."""
    folder = require_local(chosen or configured).absolute()
    user = deck.store.user
    if chosen or user == DEFAULT_USER:
        return folder
    return folder / "users" / hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]


def record_folder(deck: Deck, folder: Path) -> None:
    """Note a folder in the data folder, so that erasure finds it whatever the settings then say."""
    folder = folder.resolve()
    record = used_folder_record(deck.settings, folder)
    if folder.is_relative_to(state_root(deck.settings).resolve()) or record.exists():
        return
    make_folder(record.parent)
    with atomic_write(record) as file:
        file.write(os.fsencode(folder))


def find_files(folder: Path, pattern: str = "*.json") -> Iterator[Path]:
    """Yield the matching files at any depth, in order of their names.

    A missing folder holds nothing, but one that may not be read raises `StoreError`.
    """

    def raise_unless_missing(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            cause = f"Could not list {error.filename}: {error.strerror}."
            raise StoreError(cause, "Check its permissions.")

    for parent, subfolders, names in os.walk(folder, onerror=raise_unless_missing):
        subfolders.sort()
        for name in sorted(names):
            if fnmatchcase(name, pattern):
                yield Path(parent, name)


def scan_records(kind: type[R], paths: Iterable[Path]) -> RecordScan[R]:
    """Read a record from each file, and list the files that are invalid instead of raising."""
    scan = RecordScan[R]()
    for path in paths:
        try:
            scan.valid[path] = parse(kind, read_json(path))
        except FormatError as error:
            scan.invalid.append(InvalidFile(str(path), str(error), error.field))
    scan.invalid.sort()
    return scan


def read_record(kind: type[R], path: Path) -> R:
    """Read one record, or raise an error that names the file."""
    try:
        return parse(kind, read_json(path))
    except FormatError as error:
        raise error.in_file(path) from None


def read_records(kind: type[R], path: Path, *, lines: bool) -> list[R]:
    """Read JSON Lines or a JSON array, or raise an error that names the file and the record."""
    try:
        items = read_json(path, lines=lines)
        if not isinstance(items, list):
            raise FormatError(None, "The root must be an array.")
    except FormatError as error:
        raise error.in_file(path) from None
    records = []
    for number, item in enumerate(items, 1):
        try:
            records.append(parse(kind, item))
        except FormatError as error:
            raise error.in_file(f"{path}, record {number}") from None
    return records


def read_json(path: Path, *, lines: bool = False) -> Any:
    """Return the file's document, or with `lines` a list of each line's. Raise `FormatError`."""
    text = _read_text(path)
    if not lines:
        return _parse_json(text, lines_before=0)
    numbered_lines = enumerate(io.StringIO(text, newline=None))
    return [_parse_json(line.rstrip(), index) for index, line in numbered_lines if line.strip()]


def write_json(path: Path, data: Any, *, lines: bool = False) -> None:
    """Write a document, or with `lines` one line for each item. The file is whole or absent."""
    make_folder(path.parent)
    documents = map(json.dumps, data) if lines else [json.dumps(data, indent=2)]
    with atomic_write(path) as file:
        file.writelines(f"{document}\n".encode() for document in documents)


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, or raise `StoreError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Could not make the folder {folder}: {error.strerror}."
        raise StoreError(cause, "Check its permissions, or choose another.") from None


def _read_text(path: Path) -> str:
    """Read a file, refusing a guessed encoding: erasure must be able to rewrite what is kept."""
    try:
        if path.exists() and not path.is_file():
            raise FormatError(None, "It is not a file.")
        if path.stat().st_size > _MAX_FILE_MEGABYTES * 2**20:
            raise FormatError(None, f"It is over {_MAX_FILE_MEGABYTES} MB.")
        content = path.read_bytes()
    except OSError as error:
        raise FormatError(None, f"It cannot be read: {error.strerror}.") from None
    try:
        decoded = decode(content, path.name)
    except BadInputError:
        raise FormatError(None, _NOT_UTF8) from None
    if decoded.guessed or "\0" in decoded.text:
        raise FormatError(None, _NOT_UTF8)
    return decoded.text


def _parse_json(text: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        position = f"line {lines_before + error.lineno}, column {error.colno}"
        raise FormatError(None, f"It is not valid JSON: {error.msg} ({position}).") from None
    except (ValueError, RecursionError):
        raise FormatError(None, "It is nested too deeply, or a number is too long.") from None
