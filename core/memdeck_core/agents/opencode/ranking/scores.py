"""The plugin's ranking, faults included, as a pure function of one version of the table."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.adapter.ranking import AgentHit, AgentQuery
from memdeck_core.agents.opencode.ranking.corpus import PluginCorpus, plugin_tokens
from memdeck_core.agents.opencode.settings import PluginSettings, Retrieval
from memdeck_core.clock import DAY, HOUR
from memdeck_core.search.postings import Scores
from memdeck_core.search.votes import Votes, count_votes
from memdeck_core.store.memories import Memories

_FEEDBACK_WINDOW = 30 * DAY


@dataclass(frozen=True)
class PluginRanking:
    """Every candidate with its score. The arrays line up with `places`."""

    query: AgentQuery
    settings: PluginSettings
    corpus: PluginCorpus
    places: NDArray[np.intp]
    """Of the candidates, in the corpus."""
    cosines: Scores
    word_scores: Scores
    vector_ranks: NDArray[np.intp] | None
    word_ranks: NDArray[np.intp] | None
    factors: dict[str, Scores]
    scores: Scores

    def top(self, limit: int, floor: float = 0.0) -> list[AgentHit]:
        """What `memory_search` returns. An id with two rows can be in it twice."""
        floor = max(floor, self.settings.retrieval.min_score)
        return [self._hit(int(i)) for i in self._order()[:limit] if self.scores[i] >= floor]

    def top_until(self, limit: int, until: int) -> list[AgentHit]:
        """Return what `top` would, were the memories newer than `until` passed over."""
        order = self._order()
        timestamps = self.corpus.rows["timestamp"].to_numpy()[self.places]
        is_wanted = (timestamps <= until) & (self.scores >= self.settings.retrieval.min_score)
        return [self._hit(int(i)) for i in order[is_wanted[order]][:limit]]

    def find(self, memory_id: str) -> tuple[int, AgentHit] | None:
        """A candidate's rank, from 1, and its score, however low."""
        for rank, candidate in enumerate(self._order(), 1):
            if self.corpus.ids[self.places[candidate]] == memory_id:
                return rank, self._hit(int(candidate))
        return None

    def _order(self) -> NDArray[np.intp]:
        return np.argsort(-self.scores, kind="stable")

    def _hit(self, i: int) -> AgentHit:
        rows, place = self.corpus.rows, int(self.places[i])
        return AgentHit(
            **{name: rows[name][place].as_py() for name in ("id", "text", "category", "row")},
            score=float(self.scores[i]),
            cosine=float(self.cosines[i]),
            word_score=float(self.word_scores[i]),
            vector_rank=None if self.vector_ranks is None else int(self.vector_ranks[i]),
            word_rank=None if self.word_ranks is None else int(self.word_ranks[i]),
            factors={name: float(values[i]) for name, values in self.factors.items()},
        )


def rank_as_plugin(
    memories: Memories, events: pa.Table, query: AgentQuery, settings: PluginSettings
) -> PluginRanking:
    """`events` may hold any events; only feedback logged up to `query.now` counts."""
    # Working in the global scope, the plugin loads that scope twice.
    scopes = (query.scope, "global") if settings.include_global_scope else (query.scope,)
    corpus = PluginCorpus.of(memories, scopes)
    tokens = plugin_tokens(query.text)
    width = 0 if query.vector is None else np.size(query.vector)
    places = corpus.with_vectors(width) if width else np.arange(len(corpus.ids))
    ids = [corpus.ids[place] for place in places]
    vector_weight, word_weight = _channel_weights(settings.retrieval, bool(width), bool(tokens))

    cosines = word_scores = fused = np.zeros(len(ids))
    vector_ranks = word_ranks = None
    k = settings.retrieval.rrf_k
    if vector_weight and ids and query.vector is not None:
        cosines = corpus.cosines(query.vector)[places]
        vector_ranks = _ranks(cosines, ids)
        fused = fused + vector_weight / (k + vector_ranks)
    if word_weight:
        # Once a row with no vector has dropped out, each gets the tokens of an earlier row.
        word_scores = corpus.word_scores(tokens)[: len(ids)]
        word_ranks = _ranks(word_scores, ids)
        fused = fused + word_weight / (k + word_ranks)

    votes = count_votes(events, scopes, query.now - _FEEDBACK_WINDOW, query.now)
    factors = {
        "fusion": fused * (k + 1),
        **{name: all_[places] for name, all_ in _boosts(corpus, votes, query, settings).items()},
    }
    scores = np.multiply.reduce(list(factors.values()))
    channels = (cosines, word_scores, vector_ranks, word_ranks)
    return PluginRanking(query, settings, corpus, places, *channels, factors, scores)


def _channel_weights(
    retrieval: Retrieval, has_vector: bool, has_words: bool
) -> tuple[float, float]:
    vector, words = (1.0, 0.0) if retrieval.mode == "vector" else retrieval.weights
    if not has_vector:
        vector, words = 0.0, 1.0
    words *= has_words
    total = vector + words
    return (vector / total, words / total) if total else (0.0, 0.0)


def _ranks(scores: Scores, ids: list[str]) -> NDArray[np.intp]:
    """Ranks are kept by id, so the rows of one id all get the worst of theirs."""
    order = np.argsort(-scores, kind="stable").tolist()
    by_id = {ids[place]: rank for rank, place in enumerate(order, 1)}
    return np.array([by_id[id_] for id_ in ids], np.intp)


def _boosts(
    corpus: PluginCorpus, votes: dict[str, Votes], query: AgentQuery, settings: PluginSettings
) -> dict[str, Scores]:
    retrieval, rows = settings.retrieval, corpus.rows
    hours = np.maximum(0, query.now - rows["timestamp"].to_numpy()) / HOUR
    decay = 0.5 ** (hours / retrieval.recency_half_life_hours)
    is_global = rows["scope"].to_numpy() == "global"
    leaning = np.array([_leaning(votes[id_]) if id_ in votes else 0.0 for id_ in corpus.ids])
    return {
        "recency": 0.5 + 0.5 * decay if retrieval.recency_boost else np.ones(len(hours)),
        "importance": 1 + retrieval.importance_weight * rows["importance"].to_numpy().clip(0, 1),
        "scope": np.where(is_global, settings.global_discount_factor, 1.0),
        "feedback": 1 + retrieval.feedback_weight * leaning,
    }


def _leaning(votes: Votes) -> float:
    cast = votes.helpful + votes.unhelpful
    share = votes.helpful / cast if cast else 0.5
    return 2 * share - 1 - min(0.3, 0.1 * votes.wrong)
