"""OpenCode's conversations, wherever they are. Reading them never writes and never fails."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from memdeck_core.adapter.transcripts import Session, Transcript, TranscriptSource
from memdeck_core.agents.opencode.files import opencode_data
from memdeck_core.agents.opencode.history.database import Database
from memdeck_core.agents.opencode.history.storage_files import StorageFiles
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck

Source = Database | StorageFiles

_REMEDY = "Name OpenCode's data folder with --opencode-data."
_WAIT = "Try again when the program that holds it has let go."
_UNREADABLE = (sqlite3.Error, OSError, UnicodeDecodeError)
"""The last is for SQLite's own message, which can quote a damaged name."""


def current_conversations(deck: Deck) -> "Conversations":
    """As they are now: the same object as last time, unless OpenCode has written since."""
    return deck.shared(_Latest).get()


class Conversations(TranscriptSource):
    def __init__(self, sources: list[Source], problems: list[str], read: "_Transcripts") -> None:
        self.locations = [source.path for source in sources]
        self.problems: list[str] = problems
        self.was_locked = False
        self._read = read
        self._source_of: dict[str, Source] = {}
        self._current: dict[str, Transcript] = {}
        sessions = {}
        for source in reversed(sources):
            with self._noting_failure(source):
                for session in source.sessions():
                    sessions[session.id] = session
                    self._source_of[session.id] = source
        self.sessions: Mapping[str, Session] = sessions

    def transcript(self, session_id: str) -> Transcript | None:
        """None for a session that was deleted, held on another machine, or cannot be read."""
        if session_id in self.sessions and session_id not in self._current:
            with self._noting_failure(source := self._source_of[session_id]):
                self._current[session_id] = self._read.get(source, self.sessions[session_id])
        return self._current.get(session_id)

    @contextmanager
    def _noting_failure(self, source: Source) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            cause = f"Could not read OpenCode's conversations in {source.path}: {error}."
            is_held = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            self.was_locked |= is_held
            if (problem := f"{cause} {_WAIT if is_held else _REMEDY}") not in self.problems:
                self.problems.append(problem)


class _Transcripts:
    """Kept from one look to the next, since OpenCode writes to one session of many."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Source, Session], tuple[object, Transcript]] = {}

    def get(self, source: Source, session: Session) -> Transcript:
        revision, kept = source.revision(session.id), self._kept.get((source, session))
        if kept and kept[0] == revision and kept[1].is_at_rest:
            return kept[1]
        transcript = Transcript(session, source.messages(session.id))
        self._kept[source, session] = revision, transcript
        return transcript


class _Latest:
    def __init__(self, deck: Deck) -> None:
        self._settings = deck.settings
        self._last: tuple[object, Conversations] | None = None
        self._transcripts = _Transcripts()
        self._lock = threading.Lock()

    def get(self) -> Conversations:
        with self._lock:
            sources: list[Source]
            try:
                sources, problems = _find_sources(self._settings)
                state = [problems, *((source, source.fingerprint()) for source in sources)]
            except OSError as error:
                cause = f"Could not read {error.filename}: {error.strerror}."
                return Conversations([], [f"{cause} {_REMEDY}"], self._transcripts)
            if self._last is None or self._last[0] != state or self._last[1].was_locked:
                self._last = state, Conversations(sources, list(problems), self._transcripts)
            return self._last[1]


def _find_sources(settings: Settings) -> tuple[list[Source], list[str]]:
    """Strongest first. All are read, since a store outlives a change of release channel."""
    folder = _data_folder(settings)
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
    path = _data_folder(settings) / named
    is_usual_folder = _data_folder(settings) == opencode_data(settings.places)
    return path if is_usual_folder or path.is_relative_to(_data_folder(settings)) else None


def _data_folder(settings: Settings) -> Path:
    return settings.conversations or opencode_data(settings.places)
