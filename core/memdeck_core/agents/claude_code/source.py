"""Claude Code's Markdown files as a source of memories."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

import pyarrow as pa

from memdeck_core.adapter.copies import AgentCopy
from memdeck_core.adapter.source import MemorySnapshot, MemorySource
from memdeck_core.agents.claude_code.folders import INDEX, FileState, holds_memories, state_of
from memdeck_core.agents.claude_code.home import ClaudeHome, MemoryFolder
from memdeck_core.agents.claude_code.index import hook_of, is_pointer
from memdeck_core.agents.claude_code.memory_files import field, summary_of, with_field
from memdeck_core.agents.claude_code.rows import (
    SCHEMA,
    FileDetails,
    FileIds,
    FolderContent,
    as_read_back,
    positions_of,
)
from memdeck_core.agents.claude_code.scrubbing import find_copies
from memdeck_core.agents.claude_code.writing import FileWriter
from memdeck_core.deck import Deck
from memdeck_core.errors import NoStoreError
from memdeck_core.store.kept_files import file_ids_path
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets
from memdeck_core.text.injection import without_hidden
from memdeck_core.text.jsontext import compact
from memdeck_core.text.words import words

_SHORTEST_OTHER_WORDING = 24
"""A shorter line or description, in bytes, could stand in a transcript for another reason."""
_TELLING_WORD = re.compile(r".{4,}|.*\d.*|[^\x00-\x7f]+")


class MarkdownSource(MemorySource):
    """The memories in every folder of a store. `MemorySource` describes each method."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._read: dict[MemoryFolder, tuple[object, list[Row]]] = {}
        """The rows of each folder, with the state of the files that they came from."""

    @property
    def _home(self) -> ClaudeHome:
        return self._deck.shared(ClaudeHome)

    def check(self) -> None:
        location = self._home.location
        if not (holds_memories(location) or self.files()):
            raise NoStoreError(
                f"Claude Code keeps no memories in {location}.",
                f"Name its folder, or one with a {INDEX}, with --store.",
            )

    def revision(self) -> str:
        return repr([(folder.scope, self._state_of(folder)) for folder in self._home.folders()])

    def snapshot(self) -> MemorySnapshot:
        return MemorySnapshot(pa.Table.from_pylist(self._rows(), SCHEMA))

    def commit(self, rows: pa.Table, deleted: Sequence[str]) -> None:
        self._writer().commit(rows.to_pylist(), deleted)

    def revise(self, old_rows: Sequence[Row], new_rows: Sequence[Row]) -> list[Row]:
        """Keep a memory's description, index lines and age in step with its text and its scope."""
        writer = self._writer()
        revised = []
        for old, new in zip(old_rows, new_rows, strict=True):
            changed = {name for name in SCHEMA.names if new[name] != old[name]}
            values: Row = {}
            if "text" in changed and changed.isdisjoint(("timestamp", "indexPositions")):
                values |= self._reworded(old, new)
            if "scope" in changed and "indexPositions" not in changed:
                details = writer.settle(new | values)
                values |= {"metadataJson": details.to_json(), "indexPositions": "[]"}
            revised.append(new | values)
        return revised

    def other_wordings(self, row: Row) -> Iterator[str]:
        """Yield the lines of a memory, which transcripts hold one by one, and its summaries."""
        details = FileDetails.of(row)
        pointers = [line for line in details.index_lines if is_pointer(line)]
        summaries = [field(details.head, "description"), *pointers, *map(hook_of, pointers)]
        for wording in (*summaries, *(row["text"] or "").splitlines()):
            if len(wording.strip().encode()) >= _SHORTEST_OTHER_WORDING:
                yield wording.strip()

    def files(self) -> list[Path]:
        return [
            path for folder in self._home.folders() for path in folder.files() if path.is_file()
        ]

    def copies(self) -> Sequence[AgentCopy]:
        return find_copies(self._home)

    def _state_of(self, folder: MemoryFolder) -> list[tuple[str, FileState]]:
        paths = (*folder.files(), file_ids_path(self._deck.settings))
        return [(str(path), state_of(path)) for path in paths]

    def _rows(self) -> list[Row]:
        """Return all rows, and read again only the folders in which something has changed."""
        read = {}
        for folder in self._home.folders():
            state = self._state_of(folder)
            known_state, rows = self._read.get(folder, (None, []))
            if state != known_state:
                rows = FolderContent(folder).rows(FileIds(self._deck.settings))
            read[folder] = (state, rows)
        self._read = dict(read)
        return [row for _, rows in read.values() for row in rows]

    def _writer(self) -> FileWriter:
        self._read = {}  # The file system's clock may be too coarse to show a recent change.
        stored = {row["id"]: row for row in self._rows()}
        self._read = {}
        return FileWriter(self._home, self._deck.settings, stored)

    def _reworded(self, old: Row, new: Row) -> Row:
        """Return what changes with a memory's text. Only new words make a memory look new."""
        details = FileDetails.of(new)
        if details.name == INDEX:
            return {"indexPositions": compact(_positions_after_edit(old, new["text"]))}
        values: Row = {}
        if new["metadataJson"] == old["metadataJson"]:
            values["metadataJson"] = _in_step(details, old["text"], new["text"]).to_json()
        values |= as_read_back(new | values)
        visible_text = without_hidden(old["text"])
        if new["text"] != visible_text and not _is_redaction(old["text"], new["text"]):
            values |= {"timestamp": self._deck.now(), "nanoseconds": 0}
        return values


def _is_redaction(old_text: str, new_text: str) -> bool:
    pieces = new_text.split(secrets.REDACTED)
    return len(pieces) > 1 and all(piece in old_text for piece in pieces)


def _in_step(details: FileDetails, old_text: str, new_text: str) -> FileDetails:
    """Replace a description or a hook that repeats something which the memory no longer says."""
    lost_words = set(words(old_text.casefold())) - set(words(new_text.casefold()))
    lost_words = set(filter(_TELLING_WORD.fullmatch, lost_words))

    def is_outdated(summary: str) -> bool:
        excerpt = summary.rstrip("….")
        was_quoted = excerpt in old_text and excerpt not in new_text
        return was_quoted or not lost_words.isdisjoint(words(summary.casefold()))

    head = details.head
    if is_outdated(field(head, "description")):
        head = with_field(head, "description", summary_of(new_text))
    lines = []
    for line in details.index_lines:
        hook = hook_of(line) if is_pointer(line) else ""
        start, _, ending = line.rpartition(hook) if hook else (line, "", "")
        lines.append(start + summary_of(new_text) + ending if is_outdated(hook) else line)
    return dataclasses.replace(details, head=head, index_lines=tuple(lines))


def _positions_after_edit(old: Row, new_text: str) -> list[int]:
    """Return where the edited notes go in the index, so that they stay among the same pointers."""
    old_positions = positions_of(old)
    matcher = SequenceMatcher(None, old["text"].split("\n"), new_text.split("\n"), autojunk=False)
    positions: list[int] = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for offset in range(new_end - new_start):
            beside = max(min(old_start + offset, old_end - 1), 0)
            pointers_before = old_positions[beside] - beside
            positions.append(pointers_before + len(positions))
    return positions
