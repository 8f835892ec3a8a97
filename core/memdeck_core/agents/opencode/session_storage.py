"""The places in which OpenCode has kept conversations: JSON files, and two sets of SQL tables.

One database can hold both sets. OpenCode 2 copies the sessions of OpenCode 1 when it first
starts, and leaves the old tables behind, where OpenCode 1 may go on writing.
"""

import re
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.adapter.transcripts import AgentSession, Json, TranscriptMessage
from memdeck_core.agents.opencode.message_formats import (
    PLUGIN_TOOL_PREFIX,
    has_known_version2_form,
    read_version1_message,
    read_version2_messages,
)
from memdeck_core.text.jsontext import as_object, as_text, as_time, parse_object

_VFS_WITHOUT_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"
_CANNOT_MAKE_SIDE_FILES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)

_KNOWN_TABLES = ("session", "message", "part", "session_v2", "session_message", "session_part")
_NAME_OF_A_GENERATION = re.compile(r"(session_?)?(session|message|part)s?(_?v?\d+)?")
_COLUMNS_OF_A_SESSION = {"directory", "title"}

_COLUMNS_SQL = """
    SELECT tables.name, columns.name
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND tables.rootpage
"""
_SESSIONS_SQL = """
    SELECT session.id, session.directory, project.worktree, session.parent_id, session.time_created
    FROM {table} AS session LEFT JOIN project ON project.id = session.project_id
"""
_UPGRADE_TIME_SQL = """
    SELECT time_updated FROM kv WHERE key = 'migration.v1-v2' AND value LIKE '%"completed"%'
"""
_WRITTEN_SINCE_UPGRADE_SQL = """
    WHERE coalesce(
        (SELECT max(time_created) FROM message WHERE session_id = session.id), session.time_created
    ) > max(
        (SELECT coalesce(max(time_created), 0) FROM session_message WHERE session_id = session.id),
        ?
    )
"""

_V1_MESSAGES_SQL = "SELECT id, time_created, CAST(data AS TEXT) FROM message WHERE session_id = ?"
_V1_REVISION_SQL = "SELECT count(*), max(time_updated) FROM message WHERE session_id = ?"
# The output of other tools is most of a session's bytes, so it stays in the database.
_V1_PARTS_SQL = f"""
    SELECT message_id, CAST(data AS TEXT) AS json FROM part
    WHERE session_id = ? AND CASE WHEN json_valid(json) THEN
        json_extract(json, '$.type') IN ('text', 'compaction')
        OR json_extract(json, '$.tool') GLOB '{PLUGIN_TOOL_PREFIX}*'
    END
    ORDER BY id
"""

# A fork begins with copies of its origin's messages, which would count twice. A copy is older
# than the fork, and its id ends in its position.
_V2_MESSAGES_SQL = """
    SELECT message.id, type, message.time_created, CAST(data AS TEXT)
    FROM session_message AS message JOIN session_v2 AS session ON session.id = session_id
    WHERE session_id = ?
        AND NOT (message.time_created <= session.time_created AND message.id GLOB '*_' || seq)
    ORDER BY seq
"""
_V2_NEWEST_SQL = """
    SELECT type, CAST(data AS TEXT) FROM session_message
    ORDER BY time_created DESC, session_id, seq LIMIT 20
"""
_V2_REVISION_SQL = """
    SELECT count(*), max(seq), max(time_created) FROM session_message WHERE session_id = ?
"""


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

    def layout(self) -> "Layout":
        """Return what the database holds, going by its tables' names and columns."""
        columns = defaultdict(set)
        for table, column in self.query(_COLUMNS_SQL):
            columns[table].add(column)
        storages: list[Storage] = []
        if "session_v2" in columns:
            if "session" in columns:
                upgrades = self.query(_UPGRADE_TIME_SQL) if "kv" in columns else []
                storages.append(Version1Tables(self, as_time(upgrades[0][0]) if upgrades else 0))
            storages.append(Version2Tables(self))
        elif "session" in columns:
            storages.append(Version1Tables(self))
        unknown = [table for table in columns if _is_unknown_generation(table, columns[table])]
        return Layout(storages, sorted(filter(self._has_rows, unknown)))

    def query(self, sql: str, *values: object) -> list[Any]:
        """Return the rows that the statement selects."""
        try:
            return self._run(sql, values)
        except sqlite3.OperationalError as error:
            if primary_code(error) not in _CANNOT_MAKE_SIDE_FILES:
                raise
        if not self._write_ahead_log.exists():
            return self._run(sql, values, "&immutable=1")
        # A read-only disk has no room for the log's shared index. With no locks to share, SQLite
        # keeps that index in memory; `immutable` would miss what is still in the log.
        options = f"&vfs={_VFS_WITHOUT_LOCKS}"
        return self._run(sql, values, options, pragma="PRAGMA locking_mode = EXCLUSIVE")

    @property
    def _write_ahead_log(self) -> Path:
        return self.path.with_name(self.path.name + "-wal")

    def _has_rows(self, table: str) -> bool:
        escaped = table.replace('"', '""')
        return bool(self.query(f'SELECT 1 FROM "{escaped}" LIMIT 1'))

    def _run(
        self, sql: str, values: tuple[object, ...], options: str = "", pragma: str = ""
    ) -> list[Any]:
        uri = f"{self.path.as_uri()}?mode=ro{options}"
        with closing(sqlite3.connect(uri, uri=True, timeout=2)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute(pragma)
            return connection.execute(sql, values).fetchall()


@dataclass(frozen=True)
class Version1Tables:
    """The tables `session`, `message` and `part` of OpenCode 1."""

    database: Database
    upgraded_at: int | None = None
    """When OpenCode 2 copied them. This is 0 if it has not finished, and None if it never ran."""

    def sessions(self) -> list[AgentSession]:
        """Return the sessions, other than those that OpenCode 2 has taken over or since deleted."""
        sql = _SESSIONS_SQL.format(table="session")
        if self.upgraded_at is None:
            return _as_sessions(self.database.query(sql))
        return _as_sessions(self.database.query(sql + _WRITTEN_SINCE_UPGRADE_SQL, self.upgraded_at))

    def revision(self, session_id: str) -> object:
        """Return a value that changes when a message of the session is added, ended or removed."""
        return self.database.query(_V1_REVISION_SQL, session_id)

    def messages(self, session_id: str) -> list[TranscriptMessage]:
        """Return a session's messages, in any order."""
        parts = defaultdict(list)
        for message_id, data in self.database.query(_V1_PARTS_SQL, session_id):
            parts[message_id].append(parse_object(data) or {})
        return [
            read_version1_message(as_text(id_), created, parse_object(data) or {}, parts[id_])
            for id_, created, data in self.database.query(_V1_MESSAGES_SQL, session_id)
        ]


@dataclass(frozen=True)
class Version2Tables:
    """The tables `session_v2` and `session_message` of OpenCode 2."""

    database: Database

    def sessions(self) -> list[AgentSession]:
        """Return every session."""
        return _as_sessions(self.database.query(_SESSIONS_SQL.format(table="session_v2")))

    def revision(self, session_id: str) -> object:
        """Return a value that changes when a message of the session is added or removed."""
        return self.database.query(_V2_REVISION_SQL, session_id)

    def messages(self, session_id: str) -> list[TranscriptMessage]:
        """Return a session's messages."""
        return read_version2_messages(self.database.query(_V2_MESSAGES_SQL, session_id))

    def has_known_form(self) -> bool:
        """Return whether the newest messages can be read, so that a change of form is noticed."""
        return has_known_version2_form(self.database.query(_V2_NEWEST_SQL))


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

    def layout(self) -> "Layout":
        """Return what the folder holds, which is only ever one thing."""
        return Layout([self], [])

    def sessions(self) -> list[AgentSession]:
        """Return every session."""
        projects = {file.stem: data for file, data in _json_files(self.path / "project")}
        return [
            AgentSession(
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
            messages.append(read_version1_message(as_text(file.stem), None, data, parts))
        return messages


Storage = Version1Tables | Version2Tables | StorageFiles


@dataclass(frozen=True)
class Layout:
    """What one database or folder holds."""

    storages: list[Storage]
    """The parts that can be read. A session that is in several is best read from the first."""
    unknown_tables: list[str]
    """The tables that seem to hold conversations in some other form."""


def primary_code(error: Exception) -> int:
    """Return an SQLite error's result code without its extension, and 0 for any other error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_unknown_generation(table: str, columns: set[str]) -> bool:
    """Return whether a new table seems to hold conversations. OpenCode adds many that do not."""
    if table in _KNOWN_TABLES:
        return False
    return bool(_NAME_OF_A_GENERATION.fullmatch(table)) or columns >= _COLUMNS_OF_A_SESSION


def _as_sessions(rows: Sequence[Any]) -> list[AgentSession]:
    return [
        AgentSession(
            id=as_text(session_id),
            directory=as_text(directory),
            worktree=as_text(worktree),
            is_child=bool(parent),
            created=as_time(created),
        )
        for session_id, directory, worktree, parent, created in rows
    ]


def _json_files(folder: Path, pattern: str = "*.json") -> Iterator[tuple[Path, Json]]:
    """Yield the files that hold a JSON object, by name. One that is cut off costs only itself."""
    for file in sorted(folder.glob(pattern)):
        try:
            data = parse_object(file.read_text("utf-8-sig", errors="replace"))
        except OSError:
            continue
        if data:
            yield file, data
