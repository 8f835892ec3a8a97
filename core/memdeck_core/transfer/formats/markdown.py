"""Markdown, for people to read: a section for each scope, with the oldest memory first."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from memdeck_core.clock import format_utc
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.output import first_bytes
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line, printable

_COLUMNS = ["id", "text", "scope", "scopeName", "category", "status", "timestamp"]
_OPENING = re.compile(rb"# Memories\n\n[\d,]+ memor(y|ies)\. Times are in UTC\.\n")
_BACKTICKS = re.compile("`+")


def write(memories: pa.Table, file: BinaryIO) -> None:
    """Write the memories under headings, with each text in a code block."""
    file.writelines(f"{block}\n\n".encode() for block in _blocks(memories))


def is_export(path: Path) -> bool:
    """Return whether the file begins with an export's heading and count."""
    return _OPENING.match(first_bytes(path, 100)) is not None


def _blocks(memories: pa.Table) -> Iterator[str]:
    yield "# Memories"
    yield f"{counted(memories.num_rows, 'memory')}. Times are in UTC."
    batches = memories.select(_COLUMNS).sort_by("scope").to_batches(2048)
    rows = (row for batch in batches for row in batch.to_pylist())
    for (scope, name), group in groupby(rows, key=lambda row: (row["scope"], row["scopeName"])):
        yield f"## {_code(name)}" if name == scope else f"## {_code(name)} ({_code(scope)})"
        for row in group:
            yield from _memory_blocks(row)


def _memory_blocks(row: Row) -> Iterator[str]:
    status = "" if row["status"] == ACTIVE else f", **{row['status']}**"
    yield f"### {_code(row['id'])}"
    yield f"{_code(row['category'])}, {format_utc(row['timestamp'])}{status}"
    # Inside a fence, no stored HTML, image or heading is rendered.
    text = printable(row["text"].replace("\r\n", "\n"))
    fence = _backticks_around(text).ljust(3, "`")
    yield f"{fence}text\n{text}\n{fence}"


def _code(text: str) -> str:
    """Return a text as inline code."""
    line = one_line(text)
    backticks = _backticks_around(line)
    padding = " " if "`" in line or not line else ""
    return f"{backticks}{padding}{line}{padding}{backticks}"


def _backticks_around(text: str) -> str:
    """Return a run of backticks that is longer than any in the text."""
    longest = max(map(len, _BACKTICKS.findall(text)), default=0)
    return "`" * (longest + 1)
