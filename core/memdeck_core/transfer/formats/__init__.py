"""The formats that memories are exported to and imported from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line
from memdeck_core.transfer.formats import delimited, jsonfile, markdown, notes, parquet
from memdeck_core.transfer.source import FileRecord, ImportSource, RefusedRow


@dataclass(frozen=True)
class FileFormat:
    """How to write, read and recognise one kind of file."""

    name: str
    extensions: tuple[str, ...]
    write: Callable[[pa.Table, BinaryIO], None]
    read: Callable[[ImportSource], Iterator[FileRecord | RefusedRow]]
    lossless: bool = False
    """Whether `write` takes every row and column as stored, for a round trip.

    Otherwise it takes what people read: one row an id, oldest first, with no vectors, and with
    each scope's name in the column `scopeName`.
    """
    unit: str = "line"
    """What a record's number counts."""


FORMATS = (
    FileFormat(
        "jsonl", (".jsonl", ".ndjson"), jsonfile.write_lines, jsonfile.read_lines, lossless=True
    ),
    FileFormat("json", (".json",), jsonfile.write_document, jsonfile.read_document, lossless=True),
    FileFormat("csv", (".csv",), delimited.write_csv, delimited.read),
    FileFormat("tsv", (".tsv", ".tab"), delimited.write_tsv, delimited.read),
    FileFormat(
        "parquet", (".parquet", ".pq"), parquet.write, parquet.read, lossless=True, unit="row"
    ),
    FileFormat("markdown", notes.EXTENSIONS, markdown.write, notes.read, unit="note"),
)


def format_of(path: Path, name: str | None = None) -> FileFormat:
    """Return the format of that name, or else the one that the file's extension stands for."""
    for file_format in FORMATS:
        has_its_extension = path.suffix.lower() in file_format.extensions
        if file_format.name == name or (name is None and has_its_extension):
            return file_format
    extensions = ", ".join(file_format.extensions[0] for file_format in FORMATS)
    raise BadInputError(
        f"The format of {one_line(path.name)} is unknown.",
        f"End its name with one of {extensions}, or give --format.",
    )


def is_export(path: Path) -> bool:
    """Return whether a file is laid out as memdeck writes an export, in any of the formats."""
    tests = (jsonfile.is_export, delimited.is_export, parquet.is_export, markdown.is_export)
    return any(test(path) for test in tests)
