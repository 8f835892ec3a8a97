"""OpenCode's conversations, wherever they are. Reading them never writes and never fails."""

import sqlite3
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.replay.opencode_db import Database
from memdeck_core.replay.opencode_files import StorageFiles
from memdeck_core.replay.transcript import Session, Transcript

T = TypeVar("T")
Source = Database | StorageFiles

_REMEDY = "Name OpenCode's data folder with --opencode-data."


def conversations(deck: Deck) -> "Conversations":
    """As they are now: the same object as last time, unless OpenCode has written since."""
    return deck.shared(_Latest).get()


class Conversations:
    def __init__(self, sources: list[Source], problems: list[str]) -> None:
        self.sources = sources
        self.problems = problems
        """Each names what is missing or unreadable, and the remedy. Later reads may add to it."""
        self._source_of: dict[str, Source] = {}
        self._transcripts: dict[str, Transcript] = {}
        sessions = {}
        for source in reversed(sources):
            for session in self._read(source, source.sessions):
                sessions[session.id] = session
                self._source_of[session.id] = source
        self.sessions: Mapping[str, Session] = sessions

    def transcript(self, session_id: str) -> Transcript | None:
        """None for a session that was deleted, or that was held on another machine."""
        if session_id in self.sessions and session_id not in self._transcripts:
            source = self._source_of[session_id]
            messages = self._read(source, lambda: source.messages(session_id))
            self._transcripts[session_id] = Transcript(self.sessions[session_id], messages)
        return self._transcripts.get(session_id)

    def _read(self, source: Source, read: Callable[[], list[T]]) -> list[T]:
        try:
            return read()
        except (sqlite3.Error, OSError) as error:
            problem = (
                f"Could not read OpenCode's conversations in {source.path}: {error}. {_REMEDY}"
            )
            if problem not in self.problems:
                self.problems.append(problem)
            return []


class _Latest:
    def __init__(self, deck: Deck) -> None:
        self._settings = deck.settings
        self._last: tuple[object, Conversations] | None = None
        self._lock = threading.Lock()

    def get(self) -> Conversations:
        with self._lock:
            sources: list[Source]
            try:
                sources, problems = _find_sources(self._settings)
                state = [problems, *((source, source.fingerprint()) for source in sources)]
            except OSError as error:
                cause = f"Could not read {error.filename}: {error.strerror}."
                return Conversations([], [f"{cause} {_REMEDY}"])
            if self._last is None or self._last[0] != state:
                self._last = state, Conversations(sources, list(problems))
            return self._last[1]


def _find_sources(settings: Settings) -> tuple[list[Source], list[str]]:
    """Strongest first. All are read, since a store outlives a change of release channel."""
    folder = settings.opencode_data
    if folder.is_file():
        return [Database(folder)], []
    paths, problems = [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))], []
    if named := _named_database(settings):
        paths.insert(0, named)
        if not named.is_file():
            problems.append(f"OPENCODE_DB names {named}, which is not a file. Correct or unset it.")
    sources: list[Source] = [Database(path) for path in dict.fromkeys(paths) if path.is_file()]
    if (folder / "storage" / "session").is_dir():
        sources.append(StorageFiles(folder / "storage"))
    if not (sources or problems):
        problems.append(f"OpenCode's conversations are not in {folder}. {_REMEDY}")
    return sources, problems


def _named_database(settings: Settings) -> Path | None:
    """The file in OPENCODE_DB, unless --opencode-data has named a folder that it is not in."""
    named = settings.places.environ.get("OPENCODE_DB", "").strip()
    if named in ("", ":memory:"):
        return None
    path = settings.opencode_data / named
    is_usual_folder = settings.opencode_data == settings.places.opencode_data
    return path if is_usual_folder or path.is_relative_to(settings.opencode_data) else None
