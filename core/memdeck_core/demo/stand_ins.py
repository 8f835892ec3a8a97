"""Stand-ins for OpenCode and its plugin, which write what the real ones would."""

import random
import sqlite3
import uuid
from itertools import count
from typing import Any

import pyarrow as pa

from memdeck_core.adapter.ranking import AgentHit, AgentQuery
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.store.arrow import as_table
from memdeck_core.store.events import (
    AUTOMATIC_RECALL,
    CAPTURE,
    FEEDBACK,
    MANUAL_SEARCH,
    RECALL,
    new_event,
)
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact

_CAPTURED = "auto-capture"
_REMEMBERED = "explicit-remember"
_IMPORTANCE_OF_CAPTURES = {"decision": 0.9, "fact": 0.75}
_SEARCH_LIMIT = 5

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

MessagePart = dict[str, Any]


def text_part(text: str) -> MessagePart:
    """Return the part of a message that holds its text."""
    return {"type": "text", "text": text}


def tool_part(
    tool: str, arguments: dict[str, str], output: str, start: int, end: int
) -> MessagePart:
    """Return the part of a message that records a finished call of a tool."""
    times = {"start": start, "end": end}
    state = {"status": "completed", "input": arguments, "output": output, "time": times}
    return {"type": "tool", "tool": tool, "state": state}


class StandInOpenCode:
    """Writes conversations to a new database. Messages go to the session that was begun last."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._numbers = count(1)
        self._session_id = ""
        self._question_id = ""
        connection.executescript(_SCHEMA)

    def begin(self, project: str, directory: str, title: str, at: int) -> str:
        """Begin a session, and return its id."""
        self._session_id = self._new_id("ses")
        self._insert("project", project, directory)
        self._insert("session", self._session_id, project, None, directory, title, at)
        return self._session_id

    def ask(self, text: str, at: int) -> None:
        """Add a user's message."""
        self._question_id = self._add_message({"role": "user"}, [text_part(text)], at, at)

    def answer(self, parts: list[MessagePart], start: int, end: int) -> None:
        """Add one model call's answer to the last user's message."""
        finish = "stop" if parts[-1]["type"] == "text" else "tool-calls"
        data = {"role": "assistant", "parentID": self._question_id, "finish": finish}
        self._add_message(data, parts, start, end)

    def _add_message(
        self, data: dict[str, Any], parts: list[MessagePart], start: int, end: int
    ) -> str:
        message_id = self._new_id("msg")
        data = {**data, "agent": "build", "time": {"created": start, "completed": end}}
        self._insert("message", message_id, self._session_id, start, end, compact(data))
        for part in parts:
            part_id = self._new_id("prt")
            self._insert("part", part_id, message_id, self._session_id, start, end, compact(part))
        return message_id

    def _new_id(self, prefix: str) -> str:
        return f"{prefix}_demo{next(self._numbers):06}"

    def _insert(self, table: str, *values: object) -> None:
        placeholders = ", ".join("?" * len(values))
        self._connection.execute(f"INSERT OR IGNORE INTO {table} VALUES ({placeholders})", values)


class StandInPlugin:
    """Recalls, captures and logs as the plugin does, in `scope` and `session`, at `time`.

    Each recall is a real commit, since audits read their evidence from superseded files. New rows
    wait for the next recall and events for `finish`, which keeps the build short.
    """

    def __init__(self, deck: Deck) -> None:
        self.scope = ""
        self.session = ""
        self.time = 0
        self._deck = deck
        self._embedder = BuiltinEmbedder()
        self._random = random.Random(0)
        self._ids_by_text: dict[str, str] = {}
        self._used_scopes: set[str] = set()
        self._new_rows: list[Row] = []
        self._events: list[Row] = []
        deck.store.create(self._embedder.width)

    def wait(self, seconds: float) -> int:
        """Let about that long pass, and return the new time."""
        self.time += int(seconds * self._random.uniform(800, 1200))
        return self.time

    def recall(self, query: str) -> None:
        """Make the automatic recall for a user's message."""
        hits = injected(self._rank(query))
        self._log_recall(AUTOMATIC_RECALL, hits, injected=bool(hits))

    def search(self, query: str) -> str:
        """Run the tool `memory_search`, and return its output."""
        hits = self._rank(query).top(_SEARCH_LIMIT)
        self._log_recall(MANUAL_SEARCH, hits, injected=False)
        return "\n".join(f"{rank}. [{hit.id}] {hit.text}" for rank, hit in enumerate(hits, 1))

    def remember(self, text: str, category: str, scope: str) -> None:
        """Run the tool `memory_remember`."""
        self._store(text, category, scope, _REMEMBERED, importance=0.7)

    def capture(self, reply: str, category: str, *, embedder_down: bool) -> None:
        """Store a reply under `category`. Without one, log why the reply was skipped."""
        self._log(CAPTURE, _CAPTURED, outcome="considered", text=reply)
        if category:
            importance = _IMPORTANCE_OF_CAPTURES.get(category, 0.65)
            self._store(reply, category, self.scope, _CAPTURED, importance)
            return
        if embedder_down:
            reasons = ["embedding-unavailable", "empty-embedding"]
        elif len(reply) < self._deck.settings.agent.min_capture_chars:
            reasons = ["below-min-chars"]
        else:
            reasons = ["no-positive-signal"]
        for reason in reasons:
            self._log(CAPTURE, _CAPTURED, outcome="skipped", skipReason=reason, text=reply)

    def feedback(self, kind: str, about: str = "", **fields: Any) -> None:
        """Log feedback, on the memory whose text begins with `about` if that is given."""
        if about:
            text = next(text for text in self._ids_by_text if text.startswith(about))
            fields["memoryId"] = self._ids_by_text[text]
        self._log(FEEDBACK, f"memory_feedback_{kind}", feedbackType=kind, **fields)

    def finish(self) -> None:
        """Commit the remaining rows, and all the events."""
        self._commit_new_rows()
        self._deck.store.table(EVENTS).append(self._events)

    def _rank(self, query: str) -> PluginRanking:
        self._commit_new_rows()
        votes = as_table(EVENTS, [event for event in self._events if event["type"] == FEEDBACK])
        asked = AgentQuery(query, self._embedder.embed([query])[0], self.scope, self.time)
        return rank_as_plugin(
            self._deck.memories(), votes, asked, plugin_settings(self._deck.settings)
        )

    def _log_recall(self, source: str, hits: list[AgentHit], *, injected: bool) -> None:
        self._log(RECALL, source, source=source, resultCount=len(hits), injected=injected)
        stamps = {hit.id: self.wait(0.1) for hit in hits}

        def stamped(old: pa.Table) -> pa.Table:
            rows = [
                {**row, "lastRecalled": stamps[row["id"]], "recallCount": row["recallCount"] + 1}
                for row in old.to_pylist()
            ]
            rows.sort(key=lambda row: row["lastRecalled"])
            return pa.Table.from_pylist(rows, old.schema)

        self._deck.store.table(MEMORIES).rewrite(stamps, stamped)

    def _store(self, text: str, category: str, scope: str, source: str, importance: float) -> None:
        memory_id = self._new_id()
        self._ids_by_text[text] = memory_id
        metadata: dict[str, object] = {"source": source, "sessionID": self.session}
        if source == _CAPTURED:  # The plugin flags any capture into a scope that is not empty.
            metadata["isPotentialDuplicate"] = scope in self._used_scopes
        self._used_scopes.add(scope)
        self._new_rows.append(
            {
                "id": memory_id,
                "text": text,
                "vector": self._embedder.embed([text])[0],
                "category": category,
                "scope": scope,
                "importance": importance,
                "timestamp": self.wait(0.2),
                "embeddingModel": self._embedder.model,
                "vectorDim": self._embedder.width,
                "metadataJson": compact(metadata),
                "sourceSessionId": self.session,
                "citationSource": source,
                "citationStatus": "pending",
            }
        )
        self._log(CAPTURE, source, outcome="stored", scope=scope, memoryId=memory_id, text=text)

    def _log(self, kind: str, origin: str, **fields: Any) -> None:
        event = new_event(kind, self.scope, self.wait(0.05), {"source": origin})
        self._events.append({**event, "id": self._new_id(), "sessionID": self.session, **fields})

    def _commit_new_rows(self) -> None:
        self._deck.store.table(MEMORIES).append(self._new_rows)
        self._new_rows = []

    def _new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))
