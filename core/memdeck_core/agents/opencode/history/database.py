"""OpenCode's SQLite database, opened read-only. Its tables of accounts are never queried."""

import sqlite3
import sys
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.adapter.transcripts import Message, Session, as_text, as_time
from memdeck_core.agents.opencode.history.messages import PLUGIN_TOOL_PREFIX, read_message
from memdeck_core.text.jsontext import parse_object

_SESSIONS = """
    SELECT session.id, session.directory, project.worktree, session.parent_id, session.time_created
    FROM session LEFT JOIN project ON project.id = session.project_id
"""
_MESSAGES = "SELECT id, time_created, CAST(data AS TEXT) FROM message WHERE session_id = ?"
_REVISION = "SELECT count(*), max(time_updated) FROM message WHERE session_id = ?"
# The output of other tools is most of a session's bytes, so it stays in the database.
_PARTS = f"""
    SELECT message_id, CAST(data AS TEXT) AS json FROM part
    WHERE session_id = ? AND CASE WHEN json_valid(json) THEN
        json_extract(json, '$.type') IN ('text', 'compaction')
        OR json_extract(json, '$.tool') GLOB '{PLUGIN_TOOL_PREFIX}*'
    END
    ORDER BY id
"""
_NO_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"
_CANNOT_MAKE_SIDE_FILES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


@dataclass(frozen=True)
class Database:
    """Each read has a connection of its own, so none holds up OpenCode's checkpoints."""

    path: Path

    def fingerprint(self) -> object:
        """A value that changes whenever OpenCode writes."""
        files = (path.stat() for path in (self.path, self._log) if path.exists())
        return [(file.st_mtime_ns, file.st_size) for file in files if file.st_size]

    def sessions(self) -> list[Session]:
        return [
            Session(
                as_text(id_), as_text(directory), as_text(worktree), bool(parent), as_time(created)
            )
            for id_, directory, worktree, parent, created in self._query(_SESSIONS)
        ]

    def revision(self, session_id: str) -> object:
        """A value that changes when a message of the session is added, ended or removed."""
        return self._query(_REVISION, session_id)

    def messages(self, session_id: str) -> list[Message]:
        parts = defaultdict(list)
        for message_id, data in self._query(_PARTS, session_id):
            parts[message_id].append(parse_object(data) or {})
        return [
            read_message(as_text(id_), created, parse_object(data) or {}, parts[id_])
            for id_, created, data in self._query(_MESSAGES, session_id)
        ]

    @property
    def _log(self) -> Path:
        return self.path.with_name(self.path.name + "-wal")

    def _query(self, sql: str, *values: str) -> list[Any]:
        try:
            return self._run("", sql, values)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _CANNOT_MAKE_SIDE_FILES:
                raise
        # A read-only disk has no room for the log's shared index. With no locks to share, SQLite
        # keeps that index in memory; `immutable` would miss what is still in the log.
        if self._log.exists():
            return self._run(f"&vfs={_NO_LOCKS}", sql, values, "PRAGMA locking_mode = EXCLUSIVE")
        return self._run("&immutable=1", sql, values)

    def _run(self, options: str, sql: str, values: tuple[str, ...], first: str = "") -> list[Any]:
        uri = f"{self.path.as_uri()}?mode=ro{options}"
        with closing(sqlite3.connect(uri, uri=True, timeout=2)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute(first)
            return connection.execute(sql, values).fetchall()
