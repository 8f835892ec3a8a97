"""Markdown, for reading: a section a scope, oldest memory first."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from memdeck_core.clock import format_time
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.output import first_bytes
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line, printable
from memdeck_core.transfer.selection import Selection

_SHOWN = ["id", "text", "scope", "category", "status", "timestamp"]
_OPENING = re.compile(rb"# Memories\n\n[\d,]+ memor(y|ies)\. Times are in UTC\.\n")
_BACKTICKS = re.compile("`+")


def write(selection: Selection, file: BinaryIO) -> None:
    file.writelines(f"{block}\n\n".encode() for block in _blocks(selection))


def is_export(path: Path) -> bool:
    """Tell whether the file begins with an export's heading and count."""
    return _OPENING.match(first_bytes(path, 100)) is not None


def _blocks(selection: Selection) -> Iterator[str]:
    rows = selection.memories.select(_SHOWN).sort_by("scope")
    yield "# Memories"
    yield f"{counted(rows.num_rows, 'memory')}. Times are in UTC."
    memories = (row for batch in rows.to_batches(2048) for row in batch.to_pylist())
    for scope, group in groupby(memories, key=lambda row: row["scope"]):
        name = selection.scope_names.get(scope, scope)
        yield f"## {_code(name)}" + ("" if name == scope else f" ({_code(scope)})")
        for row in group:
            yield from _memory(row)


def _memory(row: Row) -> Iterator[str]:
    hidden = "" if row["status"] == ACTIVE else f", **{row['status']}**"
    yield f"### {_code(row['id'])}"
    yield f"{_code(row['category'])}, {format_time(row['timestamp'])}{hidden}"
    # Inside a fence, no stored HTML, image or heading is rendered.
    text = printable(row["text"].replace("\r\n", "\n"))
    fence = _longer_than_any_in(text).ljust(3, "`")
    yield f"{fence}text\n{text}\n{fence}"


def _code(text: str) -> str:
    line = one_line(text)
    mark, space = _longer_than_any_in(line), " " if "`" in line or not line else ""
    return f"{mark}{space}{line}{space}{mark}"


def _longer_than_any_in(text: str) -> str:
    return "`" * (max(map(len, _BACKTICKS.findall(text)), default=0) + 1)
