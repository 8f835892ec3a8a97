"""Reading all of OpenCode's conversations, wherever and by whichever version they were stored.

Reading never writes and never raises. What cannot be read is reported in `problems`.
"""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cachetools import LRUCache

from memdeck_core.adapter.transcripts import AgentSession, Transcript, TranscriptSource
from memdeck_core.agents.opencode.files import opencode_data
from memdeck_core.agents.opencode.session_storage import (
    Database,
    Storage,
    StorageFiles,
    Version2Tables,
    primary_code,
)
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.text.display import one_line

_CACHED_TRANSCRIPTS = 10_000

_NAME_THE_FOLDER = "Name OpenCode's data folder with --opencode-data."
_TRY_AGAIN = "Try again when the program that holds it has let go."
_UPGRADE = "If a newer OpenCode wrote them, upgrade memdeck."
_READ_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError)
"""Decoding fails on SQLite's own error message, when that quotes a damaged name."""

_Location = Database | StorageFiles


def current_conversations(deck: Deck) -> "Conversations":
    """Return the conversations as they are now: the same object, until OpenCode writes."""
    return deck.shared(_ConversationCache).current()


class Conversations(TranscriptSource):
    """The sessions in all of OpenCode's storage at one moment."""

    def __init__(
        self, locations: list[_Location], problems: list[str], cache: "_ConversationCache"
    ) -> None:
        """List the sessions. One that is in several `locations` is read from the first."""
        self.locations = [location.path for location in locations]
        self.problems: list[str] = list(problems)
        self.was_locked = False
        self._cache = cache
        self._sessions: dict[str, AgentSession] = {}
        self._home_of: dict[str, tuple[Path, Storage]] = {}
        self._transcripts: dict[str, Transcript] = {}
        self.sessions: Mapping[str, AgentSession] = self._sessions
        for location in locations:
            with self._reporting_failure(location.path):
                self._add_location(location)

    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, or None if it is deleted, elsewhere or unreadable."""
        session = self.sessions.get(session_id)
        if session and session_id not in self._transcripts:
            path, storage = self._home_of[session_id]
            with self._reporting_failure(path):
                self._transcripts[session_id] = self._cache.transcript(storage, session)
        return self._transcripts.get(session_id)

    def _add_location(self, location: _Location) -> None:
        path = location.path
        layout = location.layout()
        if layout.unknown_tables:
            tables = one_line(", ".join(layout.unknown_tables), 80)
            self._report(path, f"memdeck does not know the tables {tables}", _UPGRADE)
        elif not layout.storages:
            cause = "it has no table of sessions that memdeck knows"
            self._report(path, cause, f"{_NAME_THE_FOLDER} {_UPGRADE}")
        for storage in layout.storages:
            with self._reporting_failure(path):
                for session in storage.sessions():
                    self._sessions.setdefault(session.id, session)
                    self._home_of.setdefault(session.id, (path, storage))
                if isinstance(storage, Version2Tables) and not storage.has_known_form():
                    self._report(path, "memdeck does not know the form of the messages", _UPGRADE)

    @contextmanager
    def _reporting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except _READ_ERRORS as error:
            remedy = _NAME_THE_FOLDER
            if primary_code(error) == sqlite3.SQLITE_BUSY:
                self.was_locked = True
                remedy = _TRY_AGAIN
            elif primary_code(error) == sqlite3.SQLITE_ERROR:  # A table or a column is missing.
                remedy = _UPGRADE
            self._report(path, str(error), remedy)

    def _report(self, path: Path, cause: str, remedy: str) -> None:
        problem = f"Could not read OpenCode's conversations in {path}: {cause}. {remedy}"
        if problem not in self.problems:
            self.problems.append(problem)


class _ConversationCache:
    """What a deck has read so far. OpenCode writes to one session of many, so most of it lasts."""

    def __init__(self, deck: Deck) -> None:
        self._settings = deck.settings
        self._lock = threading.Lock()
        self._fingerprint: object = None
        self._conversations: Conversations | None = None
        self._transcripts = LRUCache[tuple[Storage, AgentSession], tuple[object, Transcript]](
            _CACHED_TRANSCRIPTS
        )

    def current(self) -> Conversations:
        """Return the conversations, listing them again if they have changed or were locked."""
        with self._lock:
            try:
                locations, problems = _find_locations(self._settings)
                fingerprint = (problems, [(each, each.fingerprint()) for each in locations])
            except OSError as error:
                cause = f"Could not read {error.filename}: {error.strerror}."
                return Conversations([], [f"{cause} {_NAME_THE_FOLDER}"], self)
            has_changed = fingerprint != self._fingerprint
            if self._conversations is None or has_changed or self._conversations.was_locked:
                self._conversations = Conversations(locations, problems, self)
                self._fingerprint = fingerprint
            return self._conversations

    def transcript(self, storage: Storage, session: AgentSession) -> Transcript:
        """Return a session's messages, reading them again only if they may have changed."""
        revision = storage.revision(session.id)
        with self._lock:
            cached_revision, cached = self._transcripts.get((storage, session), (None, None))
        if cached and cached_revision == revision and cached.is_at_rest:
            return cached
        transcript = Transcript(session, storage.messages(session.id))
        with self._lock:
            self._transcripts[storage, session] = (revision, transcript)
        return transcript


def _find_locations(settings: Settings) -> tuple[list[_Location], list[str]]:
    """Return the databases and folders that hold conversations, strongest first, and any problems.

    Each of OpenCode's release channels has its own database. All are read, since a store outlives
    a change of channel.
    """
    folder = settings.conversations or opencode_data(settings.places)
    if folder.is_file():
        return [Database(folder)], []
    problems = []
    paths = [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]
    named = _named_database(settings, folder)
    if named:
        paths.insert(0, named)
        if not named.is_file():
            problems.append(f"OPENCODE_DB names {named}, which is not a file. Correct or unset it.")
    locations: list[_Location] = [Database(path) for path in dict.fromkeys(paths) if path.is_file()]
    if (folder / "storage" / "session").is_dir():
        locations.append(StorageFiles(folder / "storage"))
    if not (locations or problems):
        problems.append(f"OpenCode's conversations are not in {folder}. {_NAME_THE_FOLDER}")
    return locations, problems


def _named_database(settings: Settings, folder: Path) -> Path | None:
    """Return the file in OPENCODE_DB, unless --opencode-data names a folder that it is not in."""
    name = settings.places.environ.get("OPENCODE_DB", "").strip()
    if name in ("", ":memory:"):
        return None
    path = folder / name
    is_usual_folder = folder == opencode_data(settings.places)
    return path if is_usual_folder or path.is_relative_to(folder) else None
