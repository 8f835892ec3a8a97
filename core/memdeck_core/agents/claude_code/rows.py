"""Claude Code's files as rows of memories.

A row holds all that is needed to write its file and its index lines again as they were. Whatever
is text goes in `metadataJson`, where findings and erasure look: the file's name, its front matter
and its lines in the index.
"""

import dataclasses
import hashlib
import json
import stat
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from memdeck_core.agents.claude_code.folders import INDEX
from memdeck_core.agents.claude_code.home import MemoryFolder
from memdeck_core.agents.claude_code.index import Index, split_lines
from memdeck_core.agents.claude_code.memory_files import (
    BYTE_ORDER_MARK,
    MemoryFile,
    decode_losslessly,
    field,
)
from memdeck_core.config.settings import Settings
from memdeck_core.store.kept_files import file_ids_path
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import as_text, as_time, compact, parse_object

SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "text", "scope", "category", "metadataJson"), pa.string()),
        "timestamp": pa.float64(),
        "sourceSessionId": pa.string(),
        "path": pa.string(),
        "nanoseconds": pa.int64(),  # What the file's time has beyond `timestamp`.
        "formatJson": pa.string(),  # The file's encoding, line breaks, ending and mode.
        "indexPositions": pa.string(),  # Where its lines stand in the index, as a JSON list.
    }
)
NANOSECONDS_IN_A_MILLISECOND = 1_000_000
OWNER_ONLY = 0o600

_SPELLING_KEYS = ("tail", "encoding", "newline")


@dataclass(frozen=True)
class FileDetails:
    """What a row's `metadataJson` says. A row that came from elsewhere has none of it."""

    name: str = ""
    """The file, relative to its folder. It is `INDEX` for the notes in the index."""
    head: str = ""
    index_lines: tuple[str, ...] = ()

    @classmethod
    def of(cls, row: Row) -> Self:
        """Read the details, and ignore any that are not safe: a row may come from any file."""
        metadata = parse_object(row["metadataJson"]) or {}
        name = as_text(metadata.get("file"))
        lines = metadata.get("indexLines")
        if not _is_memory_name(name) or not isinstance(lines, list):
            return cls()
        return cls(name, as_text(metadata.get("frontMatter")), tuple(map(as_text, lines)))

    def to_json(self) -> str:
        """Return the value of `metadataJson`."""
        return compact(
            {"file": self.name, "frontMatter": self.head, "indexLines": self.index_lines}
        )


def positions_of(row: Row) -> list[int]:
    """Return where a row's lines stood in the index, as far as the row says."""
    try:
        return [int(position) for position in json.loads(row.get("indexPositions") or "[]")]
    except (ValueError, TypeError, OverflowError, RecursionError):
        return []


def with_exported_cells(row: Row) -> Row:
    """Return a row with the cells of its own that an import has put into its metadata."""
    metadata = parse_object(row["metadataJson"]) or {}
    cells = {name: as_text(metadata.get(name)) for name in ("formatJson", "indexPositions")}
    nanoseconds = as_time(metadata.get("nanoseconds")) % NANOSECONDS_IN_A_MILLISECOND
    return (
        row
        if row["formatJson"] or not cells["formatJson"]
        else row | cells | {"nanoseconds": nanoseconds}
    )


def file_of(row: Row, details: FileDetails) -> tuple[MemoryFile, int]:
    """Return the file that a row stands for, and its mode."""
    stored = parse_object(row["formatJson"]) or {}
    spelling = {key: as_text(stored[key]) for key in _SPELLING_KEYS if key in stored}
    mode = stored.get("mode")
    file = MemoryFile(details.head, row["text"] or "", **spelling)
    return file, mode & 0o777 if isinstance(mode, int) else OWNER_ONLY


def as_read_back(row: Row) -> Row:
    """Return the cells that a row will have once it is written. A text can be front matter."""
    details = FileDetails.of(row)
    written, mode = file_of(row, details)
    file = MemoryFile.parse(written.to_bytes())
    metadata = dataclasses.replace(details, head=file.head).to_json()
    return {"text": file.text, "metadataJson": metadata, "formatJson": _format_json(file, mode)}


def _format_json(file: MemoryFile, mode: int) -> str:
    return compact({key: getattr(file, key) for key in _SPELLING_KEYS} | {"mode": mode})


def natural_id(scope: str, name: str) -> str:
    """Return the id that follows from where a file is."""
    digest = hashlib.sha256(f"{scope}/{name}".encode(errors="replace")).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))


class FileIds:
    """The ids of the files that memdeck itself made or moved, since a file has no place for one.

    They are kept in memdeck's data folder. Without them, each file has its natural id again.
    """

    def __init__(self, settings: Settings) -> None:
        self.path = file_ids_path(settings)
        stored = {}
        with suppress(OSError):
            stored = parse_object(self.path.read_text("utf-8", errors="replace")) or {}
        self._given = {natural: as_text(id_) for natural, id_ in stored.items() if as_text(id_)}
        self._taken = set(self._given.values())

    def id_of(self, natural: str) -> str:
        """Return a file's id. A new file in the place of one that has moved gets another."""
        memory_id = self._given.get(natural, natural)
        while natural not in self._given and memory_id in self._taken:
            memory_id = natural_id(memory_id, "")
        return memory_id

    def id_then(self, natural: str) -> str:
        """Return the id of the memory that a past turn read at a place. It may have moved since."""
        return self._given.get(natural, natural)

    def give(self, ids: dict[str, str]) -> None:
        """Record the id for each natural id, and forget where those memories were before."""
        moved = set(ids.values())
        given = {natural: id_ for natural, id_ in self._given.items() if id_ not in moved} | ids
        given = {natural: id_ for natural, id_ in given.items() if natural != id_}
        if given != self._given:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.path) as file:
                file.write(compact(given).encode())


class FolderContent:
    """The memories of one folder as they are now. Each part is read when it is first needed."""

    def __init__(self, folder: MemoryFolder) -> None:
        self.folder = folder
        self.index_path = folder.path / INDEX

    @cached_property
    def paths(self) -> dict[str, Path]:
        """The file of each memory, by its name. The index is not among them."""
        named = {
            path.relative_to(self.folder.path).as_posix(): path for path in self.folder.files()
        }
        return {
            name: path
            for name, path in named.items()
            if name != INDEX and _is_memory_name(name) and path.is_file()
        }

    @cached_property
    def index_file(self) -> tuple[str, str]:
        """The text of the index, with any byte-order mark, and its encoding."""
        exists = self.index_path.is_file()
        return decode_losslessly(self.index_path.read_bytes() if exists else b"")

    @cached_property
    def index(self) -> Index:
        """The index, which is empty if there is none."""
        lines = split_lines(self.index_file[0].removeprefix(BYTE_ORDER_MARK))
        return Index(lines, self.paths, str(self.folder.path))

    def rows(self, ids: FileIds) -> list[Row]:
        """Return a row for each file, and one for the notes in the index if it has any."""
        rows = []
        for name, path in self.paths.items():
            with suppress(FileNotFoundError):  # Claude Code has just removed it.
                file = MemoryFile.parse(path.read_bytes())
                rows.append(self._row(ids, name, file, self.index.lines_by_name.get(name, [])))
        if self.index.notes:
            notes = MemoryFile("", self.index.text_of(self.index.notes))
            rows.append(self._row(ids, INDEX, notes, self.index.notes))
        return rows

    def _row(self, ids: FileIds, name: str, file: MemoryFile, positions: list[int]) -> Row:
        path = self.folder.path / name
        status = path.stat()
        milliseconds, nanoseconds = divmod(status.st_mtime_ns, NANOSECONDS_IN_A_MILLISECOND)
        lines = () if name == INDEX else tuple(self.index.lines[each] for each in positions)
        return {
            "id": ids.id_of(natural_id(self.folder.scope, name)),
            "text": file.text,
            "scope": self.folder.scope,
            "category": "index" if name == INDEX else field(file.head, "type") or "other",
            "metadataJson": FileDetails(name, file.head, lines).to_json(),
            "timestamp": milliseconds,
            "sourceSessionId": field(file.head, "originSessionId") or None,
            "path": as_text(str(path)),
            "nanoseconds": nanoseconds,
            "formatJson": _format_json(file, stat.S_IMODE(status.st_mode)),
            "indexPositions": compact(positions),
        }


def _is_memory_name(name: str) -> bool:
    """Return whether a name is that of a Markdown file that lies inside its folder."""
    is_inside = all(
        part and not part.startswith(".") for part in name.replace("\\", "/").split("/")
    )
    return name.endswith(".md") and is_inside and "\0" not in name and as_text(name) == name
