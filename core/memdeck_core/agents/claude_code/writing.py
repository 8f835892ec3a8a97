"""Writing rows back to Claude Code's files, and keeping each index in step with them.

Files are written first, then removed, and the indexes come last. So a crash can leave a memory
twice or a dead line, which the findings show, but can never lose a memory.
"""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from memdeck_core.agents.claude_code.folders import INDEX
from memdeck_core.agents.claude_code.home import ClaudeHome
from memdeck_core.agents.claude_code.index import (
    is_pointer,
    is_remainder_of,
    link_to,
    links_in,
    pointer_line,
    without_links,
)
from memdeck_core.agents.claude_code.memory_files import (
    BYTE_ORDER_MARK,
    encode_as_before,
    name_for,
    new_head,
    summary_of,
)
from memdeck_core.agents.claude_code.rows import (
    NANOSECONDS_IN_A_MILLISECOND,
    OWNER_ONLY,
    FileDetails,
    FileIds,
    FolderContent,
    file_of,
    natural_id,
    positions_of,
    with_exported_cells,
)
from memdeck_core.config.settings import Settings
from memdeck_core.store.kept_files import earlier_indexes_folder
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact, parse_object

_AT_THE_END = 2**31


@dataclass
class _IndexChange:
    """What one commit does to one index."""

    removed: set[int] = field(default_factory=set)
    unlinked: set[str] = field(default_factory=set)
    """The files to which no line may link any more."""
    added: list[tuple[int, str]] = field(default_factory=list)
    """Each new line, after the position that it should have."""


class FileWriter:
    """This makes one commit."""

    def __init__(self, home: ClaudeHome, settings: Settings, stored: Mapping[str, Row]) -> None:
        """`stored` has the present rows by id."""
        self._home = home
        self._settings = settings
        self._stored = stored
        self._contents: dict[str, FolderContent] = {}
        self._changes: dict[str, _IndexChange] = defaultdict(_IndexChange)
        self._claimed: set[tuple[str, str]] = set()

    def commit(self, rows: Sequence[Row], deleted: Sequence[str]) -> None:
        """Store the rows and remove the ids. A scope with no place is refused before any write."""
        placed = [(row, self.settle(row)) for row in map(with_exported_cells, rows)]
        leaving = [self._stored[id_] for id_ in deleted if id_ in self._stored]
        for row, details in placed:
            old = self._stored.get(row["id"])
            if old and (old["scope"], FileDetails.of(old).name) != (row["scope"], details.name):
                leaving.append(old)
            self._replace_lines(row, details)
        for row in leaving:
            self._remove_lines(row)

        for row, details in placed:
            if details.name != INDEX:
                self._write_memory(row, details)
        new_ids = {natural_id(row["scope"], details.name): row["id"] for row, details in placed}
        FileIds(self._settings).give(new_ids)
        for row in leaving:
            name = FileDetails.of(row).name
            if name != INDEX:
                (self._content(row["scope"]).folder.path / name).unlink(missing_ok=True)
        for scope, change in self._changes.items():
            self._write_index(self._content(scope), change)

    def settle(self, row: Row) -> FileDetails:
        """Return a row's details, with a file that no other memory has. A new row is given all."""
        details = FileDetails.of(row)
        if details.name and self._claim(row, details.name):
            return details
        text = row["text"] or ""
        is_file = details.name not in ("", INDEX)
        stem = details.name.removesuffix(".md") if is_file else name_for(text)
        name = next(name for name in _numbered(stem) if self._claim(row, name))
        if is_file:
            lines = [_retargeted(line, details.name, name) for line in details.index_lines]
            return FileDetails(name, details.head, tuple(lines))
        title = stem.replace("-", " ").capitalize()
        head = new_head(name.removesuffix(".md"), text, row["category"])
        return FileDetails(name, head, (pointer_line(name, title, summary_of(text)),))

    def _claim(self, row: Row, name: str) -> bool:
        content = self._content(row["scope"])
        old = self._stored.get(row["id"])
        is_own = old and (old["scope"], FileDetails.of(old).name) == (row["scope"], name)
        is_taken = (
            content.index.notes if name == INDEX else os.path.lexists(content.folder.path / name)
        )
        claim = (row["scope"], name.casefold())
        is_named_as_index = name != INDEX and name.casefold() == INDEX.casefold()
        if not is_own and (is_taken or is_named_as_index or claim in self._claimed):
            return False
        self._claimed.add(claim)
        return True

    def _content(self, scope: str) -> FolderContent:
        """Return a folder as it was before this commit."""
        if scope not in self._contents:
            self._contents[scope] = FolderContent(self._home.folder_for(scope))
        return self._contents[scope]

    def _replace_lines(self, row: Row, details: FileDetails) -> None:
        index = self._content(row["scope"]).index
        if details.name == INDEX:
            lines = [f"{line}\n" for line in row["text"].split("\n")]
            present = index.notes
            with_endings = {
                index.lines[each].rstrip("\r\n") + "\n": index.lines[each] for each in present
            }
            lines = [with_endings.get(line, line) for line in lines]
        else:
            lines = list(details.index_lines)
            present = index.lines_by_name.get(details.name, [])
            for shared in (line for line in lines if not is_pointer(line)):
                remainders = [
                    each for each in index.counted if is_remainder_of(index.lines[each], shared)
                ]
                present = [*present, *remainders[:1]]
        positions = positions_of(row)[: len(lines)]
        first_free = positions[-1] + 1 if positions else min(present, default=_AT_THE_END)
        positions += range(first_free, first_free + len(lines) - len(positions))
        change = self._changes[row["scope"]]
        change.removed.update(present)
        for added in zip(positions, lines, strict=True):
            if added not in change.added:  # A line that links to two memories is in both rows.
                change.added.append(added)

    def _remove_lines(self, row: Row) -> None:
        name = FileDetails.of(row).name
        index = self._content(row["scope"]).index
        change = self._changes[row["scope"]]
        if name == INDEX:
            change.removed.update(index.notes)
        else:
            change.unlinked.add(name)

    def _write_memory(self, row: Row, details: FileDetails) -> None:
        file, mode = file_of(row, details)
        milliseconds = int(row["timestamp"] or 0)
        _write_file(
            self._content(row["scope"]).folder.path / details.name,
            file.to_bytes(),
            mode,
            milliseconds * NANOSECONDS_IN_A_MILLISECOND + (row["nanoseconds"] or 0),
        )

    def _write_index(self, content: FolderContent, change: _IndexChange) -> None:
        old_lines = list(content.index.lines)
        lines = _changed_lines(content, change)
        if lines == old_lines:
            return
        path = content.index_path
        earlier = _EarlierIndexes(self._settings, path)
        lines, modified = earlier.restore(lines, old_lines)
        earlier.remember(old_lines)
        if not lines and modified == _EarlierIndexes.ABSENT:
            path.unlink(missing_ok=True)
            return
        text, encoding = content.index_file
        mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else OWNER_ONLY
        _write_file(path, encode_as_before(mark + "".join(lines), encoding), mode, modified)


def _changed_lines(content: FolderContent, change: _IndexChange) -> list[str]:
    """Return the lines of an index after a change. New ones end as its first line does."""
    index = content.index
    linking = {each for name in change.unlinked for each in index.lines_by_name.get(name, [])}
    lines = []
    for position, line in enumerate(index.lines):
        if position in linking:
            line = without_links(line, change.unlinked, str(content.folder.path))
        if line and position not in change.removed:
            lines.append(line)
    newline = "\r\n" if index.lines and index.lines[0].endswith("\r\n") else "\n"
    for position, line in sorted(change.added, key=lambda added: added[0]):
        is_foreign = line.endswith("\n") and not line.endswith(newline) and line not in index.lines
        lines.insert(max(position, 0), line[:-1] + newline if is_foreign else line)
    return [line if line.endswith("\n") else line + newline for line in lines[:-1]] + lines[-1:]


class _EarlierIndexes:
    """The order and the time that an index had before each of memdeck's changes, without its text.

    A change gives an index a new time, by which a running session knows to read it again. When an
    undo brings the same lines back, this lets it bring back the very same file.
    """

    ABSENT = -1

    def __init__(self, settings: Settings, index_path: Path) -> None:
        self._folder = earlier_indexes_folder(settings)
        self._index_path = index_path

    def remember(self, lines: list[str]) -> None:
        """Record the index as it is now, with these lines."""
        exists = self._index_path.exists()
        rank = {line: number for number, line in enumerate(_sorted_bare(lines))}
        record = {
            "order": [rank[line.rstrip("\r\n")] for line in lines],
            "endings": [line[len(line.rstrip("\r\n")) :] for line in lines],
            "modified": self._index_path.stat().st_mtime_ns if exists else self.ABSENT,
        }
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._record_path(lines)) as file:
            file.write(compact(record).encode())

    def restore(self, lines: list[str], present: list[str]) -> tuple[list[str], int | None]:
        """Return the lines and the time of the earlier index that had these lines, if one did."""
        bare = _sorted_bare(lines)
        with suppress(OSError, LookupError, TypeError, ValueError):
            record = parse_object(self._record_path(lines).read_text("utf-8")) or {}
            places = zip(record["order"], record["endings"], strict=True)
            earlier = [bare[rank] + ending for rank, ending in places]
            is_reordering = bare == _sorted_bare(present)
            if _sorted_bare(earlier) == bare and (earlier == lines or not is_reordering):
                return earlier, int(record["modified"])
        return lines, None

    def _record_path(self, lines: list[str]) -> Path:
        content = os.fsencode(self._index_path) + compact(_sorted_bare(lines)).encode()
        return self._folder / f"{hashlib.sha256(content).hexdigest()[:32]}.json"


def _sorted_bare(lines: list[str]) -> list[str]:
    return sorted(line.rstrip("\r\n") for line in lines)


def _write_file(path: Path, data: bytes, mode: int, modified: int | None) -> None:
    """Replace a file in one step, unless it is like that already. A time of None is the present."""

    def finish(draft: Path) -> None:
        draft.chmod(mode)
        if modified is not None:
            os.utime(draft, ns=(modified, modified))

    with suppress(FileNotFoundError):
        status = path.stat()
        has_same_status = (stat.S_IMODE(status.st_mode), status.st_mtime_ns) == (mode, modified)
        if has_same_status and path.read_bytes() == data:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, verify=finish) as file:
        file.write(data)


def _numbered(stem: str) -> Iterator[str]:
    yield f"{stem}.md"
    yield from (f"{stem}-{number}.md" for number in count(2))


def _retargeted(line: str, old_name: str, new_name: str) -> str:
    """Return a pointer like `line` to a file that has had to take another name."""
    for link in reversed(links_in(line)):
        if link.name == old_name:
            new_link = link_to(new_name, link.title or new_name)
            line = line[: link.start] + new_link + line[link.end :]
    return line
