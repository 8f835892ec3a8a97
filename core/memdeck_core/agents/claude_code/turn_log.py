"""Which memories each turn read, worked out once from the transcripts and kept between runs.

A home can hold gigabytes of transcripts, and Claude Code only ever appends to them. So memdeck
keeps a summary of each in its cache: ids, times and offsets, and no text. A transcript is read
again from its last turn if it has grown, and from its start if it has changed in any other way.
A summary that is damaged fails its checksum, and is made anew.
"""

import hashlib
import json
import os
import re
import shutil
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memdeck_core.agents.claude_code.folders import INDEX, FileState, state_of, transcript_files
from memdeck_core.agents.claude_code.home import ClaudeHome, default_scope
from memdeck_core.agents.claude_code.records import LOAD_INDEX, READ, RecordedTurn, read_turns
from memdeck_core.agents.claude_code.rows import natural_id
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.store.kept_files import turn_summaries_folder
from memdeck_core.text.jsontext import as_text, compact

_FORMAT = 2
_STAGE = "Reading Claude Code's transcripts, in MB"
_MEGABYTE = 1_000_000
_CHECKED_BYTES = 65_536
"""A file counts as having only grown if this much before its former end is still the same."""
_USUAL_PATH = re.compile(r"/(projects/[^/]+/memory|agent-memory/[^/]+)/(.+)")


class TurnSummary(NamedTuple):
    """What is kept of one turn."""

    id: str
    time: int
    number: int
    is_answered: bool
    """Whether a person asked something and the model answered, which a compaction is not."""
    loads_index: bool
    scope: str
    """The scope of the index that it loaded or else of a memory that it read, or ""."""
    natural_ids: list[str]
    """The memories that it read, in order."""
    offsets: list[int]


class _Summary(NamedTuple):
    """The turns of one transcript, and what they were worked out from."""

    basis: str
    """The format of the summary, and a digest of where the folders of memories were."""
    state: FileState
    end_checksum: int
    turns: list[TurnSummary]


class MemoryPaths:
    """This tells which memory a path in a transcript names, also if the home has moved since."""

    def __init__(self, home: ClaudeHome) -> None:
        self._scope_by_folder = {
            f"{folder.path.as_posix()}/": folder.scope
            for folder in home.folders()
            if folder.path != home.claude_folder / "projects" / folder.path.parent.name / "memory"
        }
        self.digest = hashlib.sha256(repr(self._scope_by_folder).encode()).hexdigest()[:16]

    def locate(self, path: object) -> tuple[str, str] | None:
        """Return the scope and the name of the memory at a path, or None if it is no memory's."""
        text = as_text(path).replace("\\", "/")
        for folder, scope in self._scope_by_folder.items():
            if text.startswith(folder):
                return scope, text.removeprefix(folder)
        match = _USUAL_PATH.search(text)
        return (default_scope(Path(match[1])), match[2]) if match else None


class TurnLog:
    """The summaries of all transcripts. Get it with `deck.shared(TurnLog)`."""

    def __init__(self, deck: Deck) -> None:
        self._home = deck.shared(ClaudeHome)
        self._folder = turn_summaries_folder(deck.settings)
        self._summaries: dict[Path, _Summary] = {}
        self._lock = threading.Lock()

    def current(self, progress: Progress) -> Mapping[Path, list[TurnSummary]]:
        """Return the turns of each transcript, having read only what is new."""
        paths = MemoryPaths(self._home)
        basis = f"{_FORMAT} {paths.digest}"
        states = {path: state_of(path) for path in transcript_files(self._home.claude_folder)}
        with self._lock:
            known = {path: self._summaries.get(path) or self._load(path) for path in states}
            self._summaries = {
                path: each for path, each in known.items() if each and each.basis == basis
            }
            outdated = [path for path in states if self._state_read(path) != states[path]]
            total = sum(states[path].size for path in outdated) // _MEGABYTE
            done = 0
            for path in outdated:
                progress(_STAGE, done // _MEGABYTE, total)
                self._update(path, states[path], basis, paths)
                done += states[path].size
            if outdated:
                self._drop_summaries_of_deleted_files()
            return {path: summary.turns for path, summary in self._summaries.items()}

    def clear(self) -> None:
        """Forget every summary."""
        with self._lock:
            self._summaries = {}
            shutil.rmtree(self._folder, ignore_errors=True)

    def _state_read(self, path: Path) -> FileState | None:
        return self._summaries[path].state if path in self._summaries else None

    def _update(self, path: Path, state: FileState, basis: str, paths: MemoryPaths) -> None:
        old = self._summaries.pop(path, None)
        with suppress(OSError):  # The doctor names a transcript that cannot be read.
            turns = list(old.turns) if old and _has_only_grown(path, old, state) else []
            start = turns.pop().offsets[0] if turns else 0  # The last turn may have gone on.
            end_checksum = _end_checksum(path, state.size)
            for turn in read_turns(path, start):
                turns.append(_summarise(turn, len(turns) + 1, paths))
            self._summaries[path] = _Summary(basis, state, end_checksum, turns)
            self._save(path)

    def _cache_path(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.jsonl"

    def _load(self, path: Path) -> _Summary | None:
        with suppress(OSError, ValueError, TypeError):
            checksum, content = self._cache_path(path).read_bytes().split(b"\n")
            if int(checksum) == zlib.crc32(content):
                basis, state, end_checksum, turns = json.loads(content)
                summaries = [TurnSummary(*turn) for turn in turns]
                return _Summary(basis, FileState(*state), end_checksum, summaries)
        return None

    def _save(self, path: Path) -> None:
        """Write a summary. The checksum takes the place of an atomic write, which is slow."""
        content = compact(self._summaries[path]).encode()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._cache_path(path).write_bytes(b"%d\n%s" % (zlib.crc32(content), content))

    def _drop_summaries_of_deleted_files(self) -> None:
        wanted = set(map(self._cache_path, self._summaries))
        for path in set(self._folder.glob("*")) - wanted:
            with suppress(OSError):
                path.unlink()


def _summarise(turn: RecordedTurn, number: int, paths: MemoryPaths) -> TurnSummary:
    scopes = []
    natural_ids = []
    for tool in sorted(turn.tools, key=lambda tool: tool.name != LOAD_INDEX):
        place = paths.locate(tool.arguments.get("file_path"))
        if place and tool.name in (LOAD_INDEX, READ):
            scope, name = place
            scopes.append(scope)
            if name != INDEX:
                natural_ids.append(natural_id(scope, name))
    return TurnSummary(
        id=turn.user.id,
        time=turn.user.created,
        number=number,
        is_answered=bool(turn.steps) and not turn.user.is_compaction,
        loads_index=any(tool.name == LOAD_INDEX for tool in turn.tools),
        scope=scopes[0] if scopes else "",
        natural_ids=list(dict.fromkeys(natural_ids)),
        offsets=list(turn.offsets),
    )


def _has_only_grown(path: Path, old: _Summary, state: FileState) -> bool:
    is_longer = state.inode == old.state.inode and state.size > old.state.size
    return is_longer and _end_checksum(path, old.state.size) == old.end_checksum


def _end_checksum(path: Path, size: int) -> int:
    with path.open("rb") as file:
        start = file.seek(max(size - _CHECKED_BYTES, 0))
        return zlib.crc32(file.read(size - start))
