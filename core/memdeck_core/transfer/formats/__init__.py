"""The file formats, one module each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line
from memdeck_core.transfer.formats import delimited, jsondoc, jsonlines, markdown, parquet
from memdeck_core.transfer.records import Record, Refusal
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    write: Callable[[Selection, BinaryIO], None]
    read: Callable[[Source], Iterator[Record | Refusal]] | None
    unit: str = "line"
    """What a record's number counts."""


FORMATS = (
    Format("jsonl", (".jsonl", ".ndjson"), jsonlines.write, jsonlines.read),
    Format("json", (".json",), jsondoc.write, jsondoc.read),
    Format("csv", (".csv",), delimited.write_csv, delimited.read),
    Format("tsv", (".tsv", ".tab"), delimited.write_tsv, delimited.read),
    Format("parquet", (".parquet", ".pq"), parquet.write, parquet.read, unit="row"),
    Format("markdown", (".md", ".markdown"), markdown.write, None),
)


def is_export(path: Path) -> bool:
    """Tell whether a file is laid out as memdeck writes an export, in any of the formats."""
    tests = (jsondoc.is_export, delimited.is_export, parquet.is_export, markdown.is_export)
    return any(test(path) for test in tests)


def format_of(path: Path, name: str | None = None) -> Format:
    """The format of that name, or else the one that the file's extension stands for."""
    for format_ in FORMATS:
        if format_.name == name or (name is None and path.suffix.lower() in format_.extensions):
            return format_
    extensions = ", ".join(format_.extensions[0] for format_ in FORMATS)
    raise BadInputError(
        f"The format of {one_line(path.name)} is unknown.",
        f"End its name with one of {extensions}, or give --format.",
    )
