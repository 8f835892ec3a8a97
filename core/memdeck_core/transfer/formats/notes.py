"""Reading Markdown notes: one file, or every note in a folder. Each note is one memory.

Front matter is read line by line and not as YAML, which people and models often get wrong.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from memdeck_core.errors import BadInputError
from memdeck_core.journal.new_rows import MAX_TEXT_CHARS
from memdeck_core.text.display import one_line
from memdeck_core.transfer.formats.markdown import is_export
from memdeck_core.transfer.source import (
    MAX_FILE_BYTES,
    FileRecord,
    ImportSource,
    RefusedRow,
    UnusableError,
    over_limit,
)
from memdeck_core.transfer.values import read_fraction, read_time

EXTENSIONS = (".md", ".markdown")

_MAX_NOTE_BYTES = 4 * MAX_TEXT_CHARS
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*+\n((?:[^\n]*+\n){0,200}?)(?:---|\.\.\.)[ \t]*+(?:\n|\Z)")
_FIELD = re.compile(r"\s*+(\w[\w -]{0,60}):(?:\s++(.*))?")
_INDEX_NAME = "memory.md"
_INDEX_LINE = re.compile(r"\s*+[-*+] \[[^\]]*+\]\(([^)]++)\)")
_TIME_FIELDS = ("timestamp", "ts", "created", "created_at", "createdat", "date", "modified")


def read(source: ImportSource) -> Iterator[FileRecord | RefusedRow]:
    """Yield a record for each note. In a folder, a note that cannot be read is refused alone."""
    if not source.path.is_dir():
        source.record_names[1] = source.name
        yield FileRecord(1, _fields_of(source, _content_of(source), source.path.name))
        return
    total_bytes = 0
    for number, path in enumerate(_notes_in(source.path), 1):
        name = path.relative_to(source.path).as_posix().encode(errors="replace").decode()
        source.record_names[number] = one_line(name, 200)
        note = replace(source, path=path)
        total_bytes += path.stat().st_size
        if total_bytes > MAX_FILE_BYTES:
            raise over_limit(source.name, "2 GB of notes")
        try:
            content = _content_of(note)
        except (BadInputError, OSError) as error:
            yield RefusedRow(number, str(error).rstrip("."))
            continue
        if path.name.lower() == _INDEX_NAME:
            content = _without_index_lines(content, path.parent)
            if not content:
                source.note(
                    f"{one_line(name)} is only an index of the other notes, and is left out."
                )
                continue
        yield FileRecord(number, _fields_of(note, content, name))


def _notes_in(folder: Path) -> Iterator[Path]:
    """Yield the notes at any depth, but not those of tools, as in `.git` or `node_modules`."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        paths = (Path(parent, name) for name in sorted(files) if name[0] != ".")
        yield from (path for path in paths if path.suffix.lower() in EXTENSIONS and path.is_file())


def _content_of(note: ImportSource) -> str:
    note.check(_MAX_NOTE_BYTES, "Split it into several notes.")
    if is_export(note.path):
        raise BadInputError(
            f"{note.name} is a Markdown export, which is for reading and cannot be imported.",
            "Export to JSON Lines, JSON, CSV or Parquet.",
        )
    return "".join(note.lines()).replace("\r\n", "\n").replace("\r", "\n")


def _without_index_lines(content: str, folder: Path) -> str:
    """Drop the lines that only point to other notes. Return "" if just headings are left."""
    notes = {path.relative_to(folder).as_posix() for path in _notes_in(folder)}
    lines = []
    for line in content.split("\n"):
        link = _INDEX_LINE.match(line)
        if not (link and link[1].removeprefix("./") in notes):
            lines.append(line)
    has_facts = any(line.strip() and not line.startswith("#") for line in lines)
    return "\n".join(lines) if has_facts else ""


def _fields_of(note: ImportSource, content: str, name: str) -> dict[str, Any]:
    match = _FRONT_MATTER.match(content)
    front_matter = _read_front_matter(match[1]) if match else {}
    if match and (front_matter or not match[1].strip()):  # Otherwise the dashes are rules.
        content = content[match.end() :]
    values = {key.lower(): value for key, value in front_matter.items()}
    times = (_if_readable(read_time, values.get(field)) for field in _TIME_FIELDS)
    file = name.encode(errors="replace").decode()
    return {
        "text": content.strip() or values.get("description", ""),
        "scope": values.get("scope"),
        "category": values.get("category"),
        "importance": _if_readable(read_fraction, values.get("importance")),
        "timestamp": next(filter(None, times), note.path.stat().st_mtime_ns // 1_000_000),
        "metadata": {"file": file, **({"frontMatter": front_matter} if front_matter else {})},
    }


def _read_front_matter(block: str) -> dict[str, str]:
    """Return the fields, at whatever depth. A list or a folded value becomes one line of text."""
    fields: dict[str, str] = {}
    key = None
    for line in block.split("\n"):
        field = _FIELD.fullmatch(line.rstrip())
        if field:
            key = field[1].strip()
            fields[key] = field[2] or ""
        elif key:
            fields[key] += f" {line.strip()}"
    unquoted = {key: value.lstrip(">|- ").strip().strip("'\"") for key, value in fields.items()}
    return {key: value for key, value in unquoted.items() if value}


def _if_readable(reader: Callable[[str, object], object], value: str | None) -> str | None:
    """Return the value if the reader takes it. A note may use the same name for something else."""
    with suppress(UnusableError):
        reader("", value)
        return value
    return None
