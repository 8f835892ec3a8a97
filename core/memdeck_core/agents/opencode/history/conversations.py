"""Reading OpenCode's conversations, from its SQLite databases or its older JSON files.

Reading never writes and never raises. What cannot be read is reported in `problems`.
"""

import sqlite3
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from memdeck_core.adapter.transcripts import (
    Json,
    Session,
    ToolCall,
    Transcript,
    TranscriptMessage,
    TranscriptSource,
)
from memdeck_core.agents.opencode.files import opencode_data
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.text.jsontext import as_object, as_text, as_time, parse_object

_PLUGIN_TOOL_PREFIX = "memory_"
_CACHED_TRANSCRIPTS = 10_000

_NAME_THE_FOLDER = "Name OpenCode's data folder with --opencode-data."
_TRY_AGAIN = "Try again when the program that holds it has let go."
_READ_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError)
"""Decoding fails on SQLite's own error message, when that quotes a damaged name."""

_SESSIONS_SQL = """
    SELECT session.id, session.directory, project.worktree, session.parent_id, session.time_created
    FROM session LEFT JOIN project ON project.id = session.project_id
"""
_MESSAGES_SQL = "SELECT id, time_created, CAST(data AS TEXT) FROM message WHERE session_id = ?"
_REVISION_SQL = "SELECT count(*), max(time_updated) FROM message WHERE session_id = ?"
# The output of other tools is most of a session's bytes, so it stays in the database.
_PARTS_SQL = f"""
    SELECT message_id, CAST(data AS TEXT) AS json FROM part
    WHERE session_id = ? AND CASE WHEN json_valid(json) THEN
        json_extract(json, '$.type') IN ('text', 'compaction')
        OR json_extract(json, '$.tool') GLOB '{_PLUGIN_TOOL_PREFIX}*'
    END
    ORDER BY id
"""
_VFS_WITHOUT_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"
_CANNOT_MAKE_SIDE_FILES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


# The two ways in which OpenCode stores conversations


@dataclass(frozen=True)
class Database:
    """An SQLite database, opened read-only. Its tables of accounts are never queried.

    Each read has a connection of its own, so that none holds up OpenCode's checkpoints.
    """

    path: Path

    def fingerprint(self) -> object:
        """Return a value that changes whenever OpenCode writes."""
        stats = (path.stat() for path in (self.path, self._write_ahead_log) if path.exists())
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats if stat.st_size]

    def sessions(self) -> list[Session]:
        """Return every session."""
        return [
            Session(
                id=as_text(session_id),
                directory=as_text(directory),
                worktree=as_text(worktree),
                is_child=bool(parent),
                created=as_time(created),
            )
            for session_id, directory, worktree, parent, created in self._query(_SESSIONS_SQL)
        ]

    def revision(self, session_id: str) -> object:
        """Return a value that changes when a message of the session is added, ended or removed."""
        return self._query(_REVISION_SQL, session_id)

    def messages(self, session_id: str) -> list[TranscriptMessage]:
        """Return a session's messages, in any order."""
        parts = defaultdict(list)
        for message_id, data in self._query(_PARTS_SQL, session_id):
            parts[message_id].append(parse_object(data) or {})
        return [
            _read_message(as_text(message_id), created, parse_object(data) or {}, parts[message_id])
            for message_id, created, data in self._query(_MESSAGES_SQL, session_id)
        ]

    @property
    def _write_ahead_log(self) -> Path:
        return self.path.with_name(self.path.name + "-wal")

    def _query(self, sql: str, *values: str) -> list[Any]:
        try:
            return self._run(sql, values)
        except sqlite3.OperationalError as error:
            if _primary_code(error) not in _CANNOT_MAKE_SIDE_FILES:
                raise
        if not self._write_ahead_log.exists():
            return self._run(sql, values, "&immutable=1")
        # A read-only disk has no room for the log's shared index. With no locks to share, SQLite
        # keeps that index in memory; `immutable` would miss what is still in the log.
        options = f"&vfs={_VFS_WITHOUT_LOCKS}"
        return self._run(sql, values, options, pragma="PRAGMA locking_mode = EXCLUSIVE")

    def _run(
        self, sql: str, values: tuple[str, ...], options: str = "", pragma: str = ""
    ) -> list[Any]:
        uri = f"{self.path.as_uri()}?mode=ro{options}"
        with closing(sqlite3.connect(uri, uri=True, timeout=2)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute(pragma)
            return connection.execute(sql, values).fetchall()


@dataclass(frozen=True)
class StorageFiles:
    """The folder of JSON files in which OpenCode kept conversations before version 1.2.

    A file's name is its id, so no id that was read from a file is ever used as a path.
    """

    path: Path

    def fingerprint(self) -> object:
        """Return a value that changes when a session is added or written to."""
        folders = [*self.path.glob("session/*"), *self.path.glob("message/*")]
        return [(folder.name, folder.stat().st_mtime_ns) for folder in folders]

    def sessions(self) -> list[Session]:
        """Return every session."""
        projects = {file.stem: data for file, data in _json_files(self.path / "project")}
        return [
            Session(
                id=as_text(file.stem),
                directory=as_text(data.get("directory")),
                worktree=as_text(projects.get(file.parent.name, {}).get("worktree")),
                is_child=bool(data.get("parentID")),
                created=as_time(as_object(data.get("time")).get("created")),
            )
            for file, data in _json_files(self.path / "session", "*/*.json")
        ]

    def revision(self, session_id: str) -> object:
        """Return a value that changes when a message of the session is added, ended or removed."""
        files = sorted((self.path / "message" / session_id).glob("*.json"))
        return [(file.name, file.stat().st_mtime_ns) for file in files]

    def messages(self, session_id: str) -> list[TranscriptMessage]:
        """Return a session's messages, in any order."""
        messages = []
        for file, data in _json_files(self.path / "message" / session_id):
            parts = [part for _, part in _json_files(self.path / "part" / file.stem)]
            messages.append(_read_message(as_text(file.stem), None, data, parts))
        return messages


_Storage = Database | StorageFiles


def _primary_code(error: Exception) -> int:
    """Return an SQLite error's result code without its extension, and 0 for any other error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _json_files(folder: Path, pattern: str = "*.json") -> Iterator[tuple[Path, Json]]:
    """Yield the files that hold a JSON object, by name. One that is cut off costs only itself."""
    for file in sorted(folder.glob(pattern)):
        try:
            data = parse_object(file.read_text("utf-8-sig", errors="replace"))
        except OSError:
            continue
        if data:
            yield file, data


def _read_message(
    message_id: str, created: object, data: Json, parts: Sequence[Json]
) -> TranscriptMessage:
    """Build a message from its JSON. A field that is absent or of the wrong type reads as empty."""
    times = as_object(data.get("time"))
    texts = [as_text(part.get("text")) for part in parts if part.get("type") == "text"]
    tools = [part for part in parts if as_text(part.get("tool")).startswith(_PLUGIN_TOOL_PREFIX)]
    has_compaction_part = any(part.get("type") == "compaction" for part in parts)
    return TranscriptMessage(
        id=message_id,
        role=as_text(data.get("role")),
        created=as_time(times.get("created")) or as_time(created),
        completed=as_time(times.get("completed")),
        parent=as_text(data.get("parentID")),
        text="\n".join(texts).strip(),
        is_compaction=data.get("summary") is True or has_compaction_part,
        tools=tuple(_read_tool_call(part) for part in tools),
    )


def _read_tool_call(part: Json) -> ToolCall:
    state = as_object(part.get("state"))
    times = as_object(state.get("time"))
    return ToolCall(
        name=as_text(part["tool"]),
        arguments=as_object(state.get("input")),
        output=as_text(state.get("output")),
        started=as_time(times.get("start")),
        ended=as_time(times.get("end")),
    )


# All of the conversations together


def current_conversations(deck: Deck) -> "Conversations":
    """Return the conversations as they are now: the same object, until OpenCode writes."""
    return deck.shared(_ConversationCache).current()


class Conversations(TranscriptSource):
    """The sessions in all of OpenCode's storage at one moment."""

    def __init__(
        self, storages: list[_Storage], problems: list[str], cache: "_ConversationCache"
    ) -> None:
        """List the sessions. One that is in several `storages` is read from the first."""
        self.locations = [storage.path for storage in storages]
        self.problems: list[str] = list(problems)
        self.was_locked = False
        self._cache = cache
        self._storage_of: dict[str, _Storage] = {}
        self._transcripts: dict[str, Transcript] = {}
        sessions = {}
        for storage in reversed(storages):
            with self._reporting_failure(storage):
                for session in storage.sessions():
                    sessions[session.id] = session
                    self._storage_of[session.id] = storage
        self.sessions: Mapping[str, Session] = sessions

    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, or None if it is deleted, elsewhere or unreadable."""
        session = self.sessions.get(session_id)
        if session and session_id not in self._transcripts:
            storage = self._storage_of[session_id]
            with self._reporting_failure(storage):
                self._transcripts[session_id] = self._cache.transcript(storage, session)
        return self._transcripts.get(session_id)

    @contextmanager
    def _reporting_failure(self, storage: _Storage) -> Iterator[None]:
        try:
            yield
        except _READ_ERRORS as error:
            remedy = _NAME_THE_FOLDER
            if _primary_code(error) == sqlite3.SQLITE_BUSY:
                self.was_locked = True
                remedy = _TRY_AGAIN
            cause = f"Could not read OpenCode's conversations in {storage.path}: {error}."
            problem = f"{cause} {remedy}"
            if problem not in self.problems:
                self.problems.append(problem)


class _ConversationCache:
    """What a deck has read so far. OpenCode writes to one session of many, so most of it lasts."""

    def __init__(self, deck: Deck) -> None:
        self._settings = deck.settings
        self._lock = threading.Lock()
        self._fingerprint: object = None
        self._conversations: Conversations | None = None
        self._transcripts = LRUCache[tuple[_Storage, Session], tuple[object, Transcript]](
            _CACHED_TRANSCRIPTS
        )

    def current(self) -> Conversations:
        """Return the conversations, listing them again if they have changed or were locked."""
        with self._lock:
            try:
                storages, problems = _find_storages(self._settings)
                fingerprint = (problems, [(each, each.fingerprint()) for each in storages])
            except OSError as error:
                cause = f"Could not read {error.filename}: {error.strerror}."
                return Conversations([], [f"{cause} {_NAME_THE_FOLDER}"], self)
            has_changed = fingerprint != self._fingerprint
            if self._conversations is None or has_changed or self._conversations.was_locked:
                self._conversations = Conversations(storages, problems, self)
                self._fingerprint = fingerprint
            return self._conversations

    def transcript(self, storage: _Storage, session: Session) -> Transcript:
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


def _find_storages(settings: Settings) -> tuple[list[_Storage], list[str]]:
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
    storages: list[_Storage] = [Database(path) for path in dict.fromkeys(paths) if path.is_file()]
    if (folder / "storage" / "session").is_dir():
        storages.append(StorageFiles(folder / "storage"))
    if not (storages or problems):
        problems.append(f"OpenCode's conversations are not in {folder}. {_NAME_THE_FOLDER}")
    return storages, problems


def _named_database(settings: Settings, folder: Path) -> Path | None:
    """Return the file in OPENCODE_DB, unless --opencode-data names a folder that it is not in."""
    name = settings.places.environ.get("OPENCODE_DB", "").strip()
    if name in ("", ":memory:"):
        return None
    path = folder / name
    is_usual_folder = folder == opencode_data(settings.places)
    return path if is_usual_folder or path.is_relative_to(folder) else None
