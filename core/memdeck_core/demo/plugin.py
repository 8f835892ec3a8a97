"""A stand-in for the plugin: it recalls, captures and logs as the real one does."""

import random
import uuid
from typing import Any

import pyarrow as pa

from memdeck_core.adapter.ranking import AgentHit, AgentQuery
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.agent import GLOBAL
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

_CAPTURED, _REMEMBERED = "auto-capture", "explicit-remember"
_IMPORTANCE_OF_CAPTURES = {"decision": 0.9, "fact": 0.75}
_SEARCH_LIMIT = 5


class StandInPlugin:
    """Each recall is a real commit, since audits read their evidence from superseded files.

    New rows wait for the next recall and events for `finish`, which keeps the build short.
    """

    def __init__(self, deck: Deck) -> None:
        self.scope = self.session = ""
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
        """Let about that long pass, and give the time."""
        self.time += int(seconds * self._random.uniform(800, 1200))
        return self.time

    def recall(self, query: str) -> None:
        hits = injected(self._rank(query))
        self._log_recall(AUTOMATIC_RECALL, hits, injected=bool(hits))

    def search(self, query: str) -> str:
        hits = self._rank(query).top(_SEARCH_LIMIT)
        self._log_recall(MANUAL_SEARCH, hits, injected=False)
        return "\n".join(f"{n}. [{hit.id}] {hit.text}" for n, hit in enumerate(hits, 1))

    def remember(self, text: str, category: str, *, everywhere: bool) -> None:
        self._store(text, category, GLOBAL if everywhere else self.scope, _REMEMBERED, 0.7)

    def capture(self, reply: str, category: str, *, embedder_down: bool) -> None:
        self._log(CAPTURE, _CAPTURED, outcome="considered", text=reply)
        if category:
            importance = _IMPORTANCE_OF_CAPTURES.get(category, 0.65)
            self._store(reply, category, self.scope, _CAPTURED, importance)
            return
        short = len(reply) < plugin_settings(self._deck.settings).min_capture_chars
        reasons = ["below-min-chars" if short else "no-positive-signal"]
        for reason in ["embedding-unavailable", "empty-embedding"] if embedder_down else reasons:
            self._log(CAPTURE, _CAPTURED, outcome="skipped", skipReason=reason, text=reply)

    def feedback(self, kind: str, about: str = "", **fields: Any) -> None:
        if about:
            known = self._ids_by_text.items()
            fields["memoryId"] = next(id_ for text, id_ in known if text.startswith(about))
        self._log(FEEDBACK, f"memory_feedback_{kind}", feedbackType=kind, **fields)

    def finish(self) -> None:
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
            return pa.Table.from_pylist(sorted(rows, key=lambda r: r["lastRecalled"]), old.schema)

        self._deck.store.table(MEMORIES).rewrite(stamps, stamped)

    def _store(self, text: str, category: str, scope: str, source: str, importance: float) -> None:
        id_ = self._ids_by_text[text] = self._new_id()
        metadata: dict[str, object] = {"source": source, "sessionID": self.session}
        if source == _CAPTURED:  # The plugin flags any capture into a scope that is not empty.
            metadata["isPotentialDuplicate"] = scope in self._used_scopes
        self._used_scopes.add(scope)
        self._new_rows.append(
            {
                "id": id_,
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
        self._log(CAPTURE, source, outcome="stored", scope=scope, memoryId=id_, text=text)

    def _log(self, kind: str, origin: str, **fields: Any) -> None:
        event = new_event(kind, self.scope, self.wait(0.05), {"source": origin})
        self._events.append({**event, "id": self._new_id(), "sessionID": self.session, **fields})

    def _commit_new_rows(self) -> None:
        self._deck.store.table(MEMORIES).append(self._new_rows)
        self._new_rows = []

    def _new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))
