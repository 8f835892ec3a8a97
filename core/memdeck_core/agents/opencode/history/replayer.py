"""Running the plugin's ranking again for a past recall."""

import dataclasses
import sys
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.adapter.recalls import Call
from memdeck_core.agents.opencode.history.attribution import Guess
from memdeck_core.agents.opencode.history.rewind import Rewind
from memdeck_core.agents.opencode.history.stamps import Stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.settings import PluginSettings, plugin_settings
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, StoreError
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.recalls.timeline import LONGEST_DELAY
from memdeck_core.search.scoring import feedback_events
from memdeck_core.store.history import Versions
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import EVENTS, MEMORIES

_RUNNERS_UP = 20


class Replayer:
    def __init__(self, deck: Deck, stamps: Stamps) -> None:
        self._deck = deck
        self._stamps = stamps
        self._feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
        self.vectors: dict[str, NDArray[np.float32]] = {}
        """Of the queries that have been embedded."""
        self.problem: str | None = None
        """Why queries could not be embedded."""

    def embed(self, queries: Iterable[str], progress: Progress) -> None:
        """Failing to is not an error: it sets `problem`, and those queries have no vector."""
        if self.problem or not (new := sorted(set(queries) - self.vectors.keys())):
            return
        try:
            self.vectors.update(zip(new, self._embed(new, progress), strict=True))
        except ModelError as error:
            self.problem = str(error)

    def rewound(self, call: Call) -> Memories:
        return self._rewind.scene(call.searched_at, (call.scope, GLOBAL), self._stamps)

    def version(self, call: Call) -> Memories | None:
        """The table as the plugin read it, scan order and doubled rows included."""
        snapshot = self._versions.at(call.searched_at)
        if snapshot is None:
            return None
        try:
            has_rows = snapshot.vector_lengths.size > 0  # This read finds any missing files.
        except StoreError:
            return None
        return Memories(snapshot) if has_rows and not snapshot.damage else None

    def rank(
        self, call: Call, view: Memories, settings: PluginSettings, *, by_words: bool = False
    ) -> PluginRanking:
        """With `by_words`, as the plugin does while its embedder is down."""
        vector = None if by_words else self.vectors[call.query or ""]
        query = AgentQuery(call.query or "", vector, call.scope, call.timestamp)
        return rank_as_plugin(view, self._feedback, query, settings)

    def guess(self, call: Call, view: Memories, *, by_words: bool = False) -> Guess:
        # The event says how many were injected, so the whole shortlist is asked for, and then cut.
        settings = plugin_settings(self._deck.settings)
        uncut = dataclasses.replace(settings.injection, mode="budget", min_memories=sys.maxsize)
        settings = dataclasses.replace(settings, injection=uncut)
        ranking = self.rank(call, view, settings, by_words=by_words)
        shortlist = [hit.id for hit in injected(ranking)]
        behind = [hit.id for hit in ranking.top(call.count + _RUNNERS_UP)]
        ranked = list(dict.fromkeys([*shortlist, *behind]))
        return Guess(shortlist[: call.count], self._not_ruled_out(call, ranked))

    def _not_ruled_out(self, call: Call, ids: list[str]) -> list[str]:
        """Each row keeps its last stamp, so one with none since the recall was not injected."""
        times = self._stamps.times
        if not (times.size and times[0] <= call.timestamp + LONGEST_DELAY):
            return ids  # The plugin may not have written stamps yet.
        latest = self._stamps.latest(pa.chunked_array([ids], pa.string()))
        possible = [id_ for id_, at in zip(ids, latest, strict=True) if at >= call.timestamp]
        return possible if len(possible) >= call.count else ids

    def _embed(self, texts: list[str], progress: Progress) -> NDArray[np.float32]:
        embedder, model = self._deck.embedder(), self._deck.memories().model
        if embedder is None:
            raise ModelError("Embedding is turned off.", "Choose an embedder with --embedder.")
        if model and not same_model(embedder.model, model):
            raise ModelError(
                f"The store's vectors come from {model}, not from {embedder.model}.",
                "Use the store's model.",
            )
        vectors = embedder.embed(texts, progress)
        if vectors.shape[1] != (width := self._deck.memories().snapshot.vector_width):
            raise ModelError(
                f"The embedder gives {vectors.shape[1]} dimensions, and the store has {width}.",
                "Use the store's model.",
            )
        return vectors

    @cached_property
    def _rewind(self) -> Rewind:
        return Rewind(self._deck)

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self._deck.store.table(MEMORIES))
