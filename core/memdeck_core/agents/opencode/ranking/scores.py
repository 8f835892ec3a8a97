"""The plugin's ranking, faults included, as a pure function of one version of the table.

The plugin ranks the rows once by cosine and once by BM25, fuses the two ranks, and multiplies the
result by factors for recency, importance, scope and feedback.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from memdeck_core.adapter.ranking import AgentHit, AgentQuery
from memdeck_core.agents.opencode.settings import PluginRetrieval, PluginSettings
from memdeck_core.clock import DAY, HOUR
from memdeck_core.config.agent import GLOBAL
from memdeck_core.search.filters import Mask
from memdeck_core.search.scoring import Votes, count_votes
from memdeck_core.search.word_index import Scores
from memdeck_core.store.arrow import Matrix, RowIndices
from memdeck_core.store.memories import Memories
from memdeck_core.store.snapshot import Snapshot

ROWS_SEARCHED_PER_SCOPE = 1000
"""The plugin searches only the newest rows of a scope."""

_COLUMNS = ["id", "text", "scope", "category", "importance", "timestamp", "row"]
_TOKEN = re.compile(r"[\w-]+")
_LAST_SINGLE_UTF16_UNIT = "\uffff"
_K1 = 1.2
_B = 0.75
_ASSUMED_LENGTH = 120
_FEEDBACK_WINDOW = 30 * DAY

Ranks = NDArray[np.intp]


class _PluginVectors(NamedTuple):
    """These are a corpus's vectors, with 0 in place of each missing value."""

    matrix: Matrix
    lengths: Scores
    is_present: Mask


class PluginCorpus:
    """This has the visible rows of each scope in turn. An id with two rows is in it twice."""

    def __init__(self, memories: Memories, scopes: tuple[str, ...]) -> None:
        self._memories = memories
        self.scopes = scopes
        self.rows = pa.concat_tables(_searched_rows(memories.rows, scope) for scope in scopes)
        self.ids: list[str] = self.rows["id"].to_pylist()

    @classmethod
    def of(cls, memories: Memories, scopes: tuple[str, ...]) -> "PluginCorpus":
        """Return the corpus of these scopes, which is built once for each version of the table."""
        cache = memories.snapshot.derive(_cache_by_scopes)
        if scopes not in cache:
            cache[scopes] = cls(memories, scopes)
        return cache[scopes]

    def rows_with_width(self, width: int) -> RowIndices:
        """Return the rows whose stored vector is this wide, whatever model made it."""
        vectors = self._vectors
        return np.flatnonzero(vectors.is_present & (vectors.matrix.shape[1] == width))

    def cosines(self, vector: ArrayLike) -> Scores:
        """Return the vector's cosine with each row, or 0 where either has no length."""
        query = np.asarray(vector, np.float64)
        # Unlike a matrix product, this gives equal rows equal scores, and so the plugin's ties.
        dots = np.einsum("ij,j->i", self._vectors.matrix, query)
        scale = self._vectors.lengths * np.linalg.norm(query)
        cosines: Scores = np.divide(dots, scale, out=np.zeros_like(dots), where=scale > 0)
        return cosines

    def word_scores(self, tokens: list[str]) -> Scores:
        """Return each row's BM25, squeezed below 1. A token that the query repeats counts again."""
        distinct_tokens = set(tokens)
        postings: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for index, (counts, length) in enumerate(self._token_counts):
            for token in counts.keys() & distinct_tokens:
                postings[token].append((index, counts[token], length))
        sums = np.zeros(len(self.ids))
        for token in tokens:
            if token not in postings:
                continue
            indices, frequencies, lengths = np.array(postings[token]).T
            rarity = math.log(1 + (len(sums) - len(indices) + 0.5) / (len(indices) + 0.5))
            damping = _K1 * (1 - _B + _B * lengths / _ASSUMED_LENGTH)
            sums[indices] += rarity * (frequencies * (_K1 + 1) / (frequencies + damping))
        return 1 - np.exp(-sums)

    @cached_property
    def _token_counts(self) -> list[tuple[Counter[str], int]]:
        return [_count_tokens(text) for text in self.rows["text"].to_pylist()]

    @cached_property
    def _vectors(self) -> _PluginVectors:
        matrix = self._memories.vectors_of(self.rows)
        is_finite = np.isfinite(matrix)
        matrix[~is_finite] = 0
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
        return _PluginVectors(matrix, lengths, np.asarray(is_finite.any(axis=1)))


@dataclass(frozen=True)
class PluginRanking:
    """This has every candidate with its score. The arrays line up with `candidates`."""

    query: AgentQuery
    settings: PluginSettings
    corpus: PluginCorpus
    candidates: RowIndices
    """The rows of the corpus that were scored."""
    cosines: Scores
    word_scores: Scores
    vector_ranks: Ranks | None
    word_ranks: Ranks | None
    factors: dict[str, Scores]
    scores: Scores

    def top(self, limit: int, floor: float = 0.0) -> list[AgentHit]:
        """Return what `memory_search` returns. An id with two rows can be in it twice."""
        floor = max(floor, self.settings.retrieval.min_score)
        return [self._hit(int(i)) for i in self._order()[:limit] if self.scores[i] >= floor]

    def find(self, memory_id: str) -> tuple[int, AgentHit] | None:
        """Return a candidate's rank, from 1, and its hit, however low it scores."""
        for rank, position in enumerate(self._order(), 1):
            if self.corpus.ids[self.candidates[position]] == memory_id:
                return rank, self._hit(int(position))
        return None

    def _order(self) -> RowIndices:
        return np.argsort(-self.scores, kind="stable")

    def _hit(self, position: int) -> AgentHit:
        rows = self.corpus.rows
        index = int(self.candidates[position])
        return AgentHit(
            id=self.corpus.ids[index],
            text=rows["text"][index].as_py(),
            category=rows["category"][index].as_py(),
            row=rows["row"][index].as_py(),
            score=float(self.scores[position]),
            cosine=float(self.cosines[position]),
            word_score=float(self.word_scores[position]),
            vector_rank=None if self.vector_ranks is None else int(self.vector_ranks[position]),
            word_rank=None if self.word_ranks is None else int(self.word_ranks[position]),
            factors={name: float(values[position]) for name, values in self.factors.items()},
        )


def rank_as_plugin(
    memories: Memories, events: pa.Table, query: AgentQuery, settings: PluginSettings
) -> PluginRanking:
    """Score the memories as the plugin does. Of `events`, only feedback up to the query counts."""
    # When it works in the global scope, the plugin loads that scope twice.
    scopes = (query.scope, GLOBAL) if settings.include_global_scope else (query.scope,)
    corpus = PluginCorpus.of(memories, scopes)
    tokens = plugin_tokens(query.text)
    width = 0 if query.vector is None else np.size(query.vector)
    candidates = corpus.rows_with_width(width) if width else np.arange(len(corpus.ids))
    ids = [corpus.ids[index] for index in candidates]
    vector_weight, word_weight = _channel_weights(settings.retrieval, bool(width), bool(tokens))

    cosines, word_scores, fused = np.zeros((3, len(ids)))
    vector_ranks = None
    word_ranks = None
    rrf_k = settings.retrieval.rrf_k
    if vector_weight and ids and query.vector is not None:
        cosines = corpus.cosines(query.vector)[candidates]
        vector_ranks = _ranks(cosines, ids)
        fused += vector_weight / (rrf_k + vector_ranks)
    if word_weight:
        # This copies a fault: once a row with no vector has dropped out, each later candidate
        # is scored by the tokens of an earlier row.
        word_scores = corpus.word_scores(tokens)[: len(ids)]
        word_ranks = _ranks(word_scores, ids)
        fused += word_weight / (rrf_k + word_ranks)

    votes = count_votes(events, scopes, query.now - _FEEDBACK_WINDOW, query.now)
    factors = {"fusion": fused * (rrf_k + 1)}
    for name, values in _boosts(corpus, votes, query.now, settings).items():
        factors[name] = values[candidates]
    return PluginRanking(
        query=query,
        settings=settings,
        corpus=corpus,
        candidates=candidates,
        cosines=cosines,
        word_scores=word_scores,
        vector_ranks=vector_ranks,
        word_ranks=word_ranks,
        factors=factors,
        scores=np.multiply.reduce(list(factors.values())),
    )


def plugin_tokens(text: str) -> list[str]:
    """Split a text as the plugin does, which is why this does not use `text.words`.

    A token of one character is dropped, unless JavaScript counts that character as two.
    """
    tokens = _TOKEN.findall(text.lower())
    return [token for token in tokens if len(token) > 1 or token > _LAST_SINGLE_UTF16_UNIT]


@lru_cache(maxsize=8 * ROWS_SEARCHED_PER_SCOPE)
def _count_tokens(text: str) -> tuple[Counter[str], int]:
    """Return each token's count and the total. A replay meets the same texts in every version."""
    tokens = plugin_tokens(text)
    return Counter(tokens), len(tokens)


def _cache_by_scopes(snapshot: Snapshot) -> dict[tuple[str, ...], PluginCorpus]:
    """Return an empty cache, which lasts as long as the snapshot."""
    return {}


def _searched_rows(rows: pa.Table, scope: str) -> pa.Table:
    is_searched = pc.and_(rows["visible"], pc.equal(rows["scope"], scope))
    rows = rows.select(_COLUMNS).filter(is_searched)
    if rows.num_rows <= ROWS_SEARCHED_PER_SCOPE:
        return rows
    newest_first = np.argsort(-rows["timestamp"].to_numpy(), kind="stable")
    return rows.take(newest_first[:ROWS_SEARCHED_PER_SCOPE])


def _channel_weights(
    retrieval: PluginRetrieval, has_vector: bool, has_words: bool
) -> tuple[float, float]:
    """Return the shares of the vector's rank and of the words' rank in the fusion."""
    if not has_vector:
        return 0.0, 1.0 if has_words else 0.0
    if retrieval.mode == "vector":
        return 1.0, 0.0
    vector_weight, word_weight = retrieval.weights
    if not has_words:
        word_weight = 0.0
    total = vector_weight + word_weight
    return (vector_weight / total, word_weight / total) if total else (0.0, 0.0)


def _ranks(scores: Scores, ids: list[str]) -> Ranks:
    """Rank from 1. The plugin keeps ranks by id, so the rows of one id all get their worst."""
    order = np.argsort(-scores, kind="stable").tolist()
    rank_by_id = {ids[position]: rank for rank, position in enumerate(order, 1)}
    return np.array([rank_by_id[id_] for id_ in ids], np.intp)


def _boosts(
    corpus: PluginCorpus, votes: dict[str, Votes], now: int, settings: PluginSettings
) -> dict[str, Scores]:
    """Return the factors that do not depend on the query, for every row of the corpus."""
    retrieval = settings.retrieval
    rows = corpus.rows
    hours = np.maximum(0, now - rows["timestamp"].to_numpy()) / HOUR
    decay = 0.5 ** (hours / retrieval.recency_half_life_hours)
    is_global = rows["scope"].to_numpy() == GLOBAL
    approval = np.array([_approval(votes[id_]) if id_ in votes else 0.0 for id_ in corpus.ids])
    return {
        "recency": 0.5 + 0.5 * decay if retrieval.recency_boost else np.ones(len(hours)),
        "importance": 1 + retrieval.importance_weight * rows["importance"].to_numpy().clip(0, 1),
        "scope": np.where(is_global, settings.global_discount_factor, 1.0),
        "feedback": 1 + retrieval.feedback_weight * approval,
    }


def _approval(votes: Votes) -> float:
    vote_count = votes.helpful + votes.unhelpful
    helpful_share = votes.helpful / vote_count if vote_count else 0.5
    return 2 * helpful_share - 1 - min(0.3, 0.1 * votes.wrong)
