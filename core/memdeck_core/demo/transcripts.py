"""Writing conversations in the form of OpenCode's database."""

import sqlite3
from itertools import count
from typing import Any

from memdeck_core.demo.script import Session
from memdeck_core.text.jsontext import compact

_SCHEMA = """
    CREATE TABLE project (id TEXT PRIMARY KEY, worktree TEXT);
    CREATE TABLE session (
        id TEXT PRIMARY KEY, project_id TEXT, parent_id TEXT, directory TEXT, title TEXT,
        time_created INTEGER
    );
    CREATE TABLE message (
        id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT
    );
    CREATE TABLE part (
        id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_created INTEGER,
        time_updated INTEGER, data TEXT
    );
"""

Part = dict[str, Any]


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def tool_part(tool: str, arguments: dict[str, str], output: str, start: int, end: int) -> Part:
    state = {"status": "completed", "input": arguments, "output": output}
    return {"type": "tool", "tool": tool, "state": {**state, "time": {"start": start, "end": end}}}


class Transcripts:
    """Messages go to the session that was begun last."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._numbers = count(1)
        self._session = self._question = ""
        connection.executescript(_SCHEMA)

    def begin(self, session: Session, at: int) -> str:
        self._session = self._new_id("ses")
        self._insert("project", session.project, session.directory)
        self._insert(
            "session", self._session, session.project, None, session.directory, session.title, at
        )
        return self._session

    def ask(self, text: str, at: int) -> None:
        self._question = self._message({"role": "user"}, [text_part(text)], at, at)

    def answer(self, parts: list[Part], start: int, end: int) -> None:
        """One call to the model."""
        finish = "stop" if parts[-1]["type"] == "text" else "tool-calls"
        data = {"role": "assistant", "parentID": self._question, "finish": finish}
        self._message(data, parts, start, end)

    def _message(self, data: dict[str, Any], parts: list[Part], start: int, end: int) -> str:
        id_ = self._new_id("msg")
        data = {**data, "agent": "build", "time": {"created": start, "completed": end}}
        self._insert("message", id_, self._session, start, end, compact(data))
        for part in parts:
            self._insert("part", self._new_id("prt"), id_, self._session, start, end, compact(part))
        return id_

    def _new_id(self, prefix: str) -> str:
        return f"{prefix}_demo{next(self._numbers):06}"

    def _insert(self, table: str, *values: object) -> None:
        places = ", ".join("?" * len(values))
        self._connection.execute(f"INSERT OR IGNORE INTO {table} VALUES ({places})", values)
