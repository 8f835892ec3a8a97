"""Scoring every row of a corpus against one query.

A score is a sum of named factors: meaning, words, identifiers, what a row borrows from its
neighbours, and three small tie-breakers. docs/guides/search.md says how they combine.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.models.embedder import MINILM, same_model
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.relevance import Likeness, Thresholds, relevant_rows
from memdeck_core.search.vector_space import Geometry, VectorSpace
from memdeck_core.search.word_index import K1, Scores
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.text.words import identifiers, query_terms, unspaced_share

SIMILARITY_OF_FULL_COVERAGE = 0.6
"""The similarity assumed for a row with no vector, if it contains the whole query."""

_AGE_THAT_HALVES_RECENCY = 30 * DAY
_MIN_CROWDING = 0.15
_MAX_CROWDING = 0.45
_UNSPACED_WORD_WEIGHT = 0.7
_UNSPACED_MINILM_DISCOUNT = 0.7
"""MiniLM reads most characters of the unspaced scripts as one and the same."""

_VOTE_COLUMNS = ["memoryId", "feedbackType", "helpful"]
_ID_PREFIX_LENGTHS = range(8, 36)
_VOTE_COUNTS_CACHED = 16


@dataclass(frozen=True)
class Weights:
    """These numbers shape memdeck's ranking."""

    meaning: float = 1.0
    words: float = 1.6
    """This is scaled down where memories differ a lot, and where the query's words are in none."""
    identifier: float = 0.3
    from_previous: float = 0.65
    """The share of the gap to the memory before it, in its session, that a memory makes up."""
    from_nearby: float = 0.5
    """The same share for the memory after it, and for the one two before."""

    # These three are the most that each factor can add, so they only ever settle near ties.
    recency: float = 0.008
    importance: float = 0.008
    feedback: float = 0.012

    hyde: float = 0.25
    reranker: float = 0.92
    rerank_depth: int = 20

    relevant_meaning: float = 0.26
    """The evidence that makes a memory relevant in a usual scope. See `relevance`."""
    relevant_words: float = 0.75
    """The share of the query's words that makes a memory relevant, whatever its vector says."""
    relevant_words_alone: float = 0.45
    """The same share for a memory whose vector cannot be compared."""


@dataclass(frozen=True)
class RowScores:
    """This is the outcome of scoring. Its arrays line up with the corpus's rows."""

    factors: dict[str, Scores]
    cosines: Scores
    """This is NaN where no vector was compared."""
    coverage: Scores
    matched: Mask
    """The rows whose vector was compared, or that share a word with the query."""
    relevant: Mask

    @cached_property
    def scores(self) -> Scores:
        """Return each row's score, which is the sum of its factors."""
        return sum(self.factors.values(), np.zeros(len(self.cosines)))


@dataclass(frozen=True)
class VectorMatch:
    """This says how close each row's vector is to the query's. It is NaN for a row with none."""

    space: VectorSpace
    cosines: Scores
    similarity: Scores


@dataclass(frozen=True)
class Votes:
    """This counts the feedback on one memory."""

    helpful: int = 0
    unhelpful: int = 0
    wrong: int = 0

    def __add__(self, other: "Votes") -> "Votes":
        return Votes(
            self.helpful + other.helpful, self.unhelpful + other.unhelpful, self.wrong + other.wrong
        )


class VoteCounter:
    """This caches the vote counts that every search needs. Derive it from the events' snapshot."""

    def __init__(self, events: Snapshot) -> None:
        feedback = events.derive(feedback_events)
        self._latest = pc.max(feedback["timestamp"]).as_py() or 0
        self._count = lru_cache(_VOTE_COUNTS_CACHED)(partial(count_votes, feedback))

    def votes_on(self, corpus: Corpus, now: float) -> Mapping[str, Votes]:
        """Return the votes cast up to `now` in the corpus's scopes, by memory id."""
        votes = self._count(corpus.scopes, 0, min(now, self._latest))
        return _with_full_ids(votes, corpus.rows["id"])


def score(
    corpus: Corpus,
    text: str,
    vectors: VectorMatch | None,
    extra_factors: dict[str, Scores],
    weights: Weights,
) -> RowScores:
    """Score every row against a query, by words alone if `vectors` is None.

    The factors are divided by the highest sum that they could reach, so scores stay under 1.
    """
    terms = query_terms(text)
    query_identifiers = identifiers(text)
    words = corpus.match(terms, query_identifiers)
    unspaced = unspaced_share(terms)
    cosines = vectors.cosines if vectors else np.full(len(corpus), np.nan)
    is_compared = ~np.isnan(cosines)
    likeness = None

    weight_of_words = 1.0
    if vectors:
        weight_of_words = word_weight(vectors.space.geometry, words.known, unspaced, weights)
    factors = {"words": weight_of_words * words.bm25}
    ceiling = weight_of_words * (K1 + 1) + weights.recency + weights.importance + weights.feedback
    if query_identifiers:
        factors["identifier"] = weights.identifier * words.identifiers
        ceiling += weights.identifier
    if vectors:
        model = vectors.space.model
        similarity = vectors.similarity.clip(max=1)
        if same_model(model, MINILM):
            similarity = similarity * (1 - _UNSPACED_MINILM_DISCOUNT * unspaced)
        assumed = SIMILARITY_OF_FULL_COVERAGE * words.coverage
        meaning = weights.meaning * np.where(is_compared, similarity, assumed)
        factors = {"meaning": meaning, **factors}
        own_scores = sum(factors.values(), np.zeros(len(corpus)))
        factors["neighbours"] = _borrow_from_neighbours(corpus, model, own_scores, weights)
        ceiling += weights.meaning
        likeness = Likeness(similarity, vectors.space.geometry)

    factors.update(extra_factors)
    scaled = {name: values / (ceiling or 1) for name, values in factors.items()}
    matched = is_compared | (words.bm25 > 0)
    thresholds = Thresholds(
        weights.relevant_meaning, weights.relevant_words, weights.relevant_words_alone
    )
    relevant = relevant_rows(text, words, unspaced, likeness, thresholds)
    return RowScores(scaled, cosines, words.coverage, matched, relevant)


def tie_breakers(
    rows: pa.Table, votes: Mapping[str, Votes], now: int, weights: Weights
) -> dict[str, Scores]:
    """Return the factors that do not depend on the query: recency, importance and feedback."""
    age = np.maximum(0, now - rows["timestamp"].to_numpy())
    approval = np.zeros(rows.num_rows)
    if votes:
        voted = np.flatnonzero(np.asarray(is_in(rows["id"], votes), np.bool_))
        approval[voted] = [_approval(votes[id_]) for id_ in rows["id"].take(voted).to_pylist()]
    return {
        "recency": weights.recency / (1 + age / _AGE_THAT_HALVES_RECENCY),
        "importance": weights.importance * rows["importance"].to_numpy().clip(0, 1),
        "feedback": weights.feedback * approval,
    }


def word_weight(geometry: Geometry, known: float, unspaced: float, weights: Weights) -> float:
    """Return how much words count beside meaning.

    They count most where the vectors are crowded. Elsewhere they count less if only a small
    share of the query is `known`, since the query is then put in other words than the memories.
    """
    crowding = float(np.clip(geometry.crowding, _MIN_CROWDING, _MAX_CROWDING)) / _MAX_CROWDING
    share: float = crowding**2 * known ** (1 - crowding)
    # A pair of characters that spans two words is in no memory, which says nothing of the query.
    return weights.words * max(share, _UNSPACED_WORD_WEIGHT * unspaced)


def feedback_events(events: Snapshot) -> pa.Table:
    """Return the feedback in the events table. Call it as `snapshot.derive(feedback_events)`."""
    rows = events.read(["type", "scope", "timestamp", *_VOTE_COLUMNS])
    return rows.filter(pc.equal(rows["type"], FEEDBACK))


def count_votes(
    events: pa.Table, scopes: Collection[str] | None, since: float, until: float
) -> dict[str, Votes]:
    """Count the feedback among the events by `memoryId` as it was logged, which may be a prefix."""
    if not events.num_rows:
        return {}
    times = events["timestamp"]
    in_period = pc.and_(pc.greater_equal(times, float(since)), pc.less_equal(times, float(until)))
    wanted = pc.and_(pc.equal(events["type"], FEEDBACK), in_period)
    if scopes is not None:
        wanted = pc.and_(wanted, is_in(events["scope"], scopes))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in events.select(_VOTE_COLUMNS).filter(wanted).to_pylist():
        if row["feedbackType"] == "wrong":
            counts[row["memoryId"]]["wrong"] += 1
        elif row["feedbackType"] == "useful" and row["helpful"] in (0, 1):
            counts[row["memoryId"]]["helpful" if row["helpful"] else "unhelpful"] += 1
    return {memory_id: Votes(**count) for memory_id, count in counts.items() if memory_id}


def _borrow_from_neighbours(
    corpus: Corpus, model: str, own_scores: Scores, weights: Weights
) -> Scores:
    """Give each row a part of the gap to its best neighbour, so that it never overtakes that."""
    borrowed = np.zeros(len(own_scores))
    trust = corpus.neighbour_trust(model)
    if not trust:
        return borrowed
    earlier, later = corpus.sessions.adjacent
    for lenders, borrowers, share in (
        (earlier, later, weights.from_previous),
        (later, earlier, weights.from_nearby),
        (*corpus.sessions.one_between, weights.from_nearby),
    ):
        offered = share * (own_scores[lenders] - own_scores[borrowers])
        borrowed[borrowers] = np.maximum(borrowed[borrowers], offered)
    return borrowed * trust


def _approval(votes: Votes) -> float:
    """Return the balance of the votes, from -1 to 1. One vote goes halfway."""
    against = votes.unhelpful + 2 * votes.wrong
    return (votes.helpful - against) / (votes.helpful + against + 1)


def _with_full_ids(votes: dict[str, Votes], ids: pa.ChunkedArray) -> dict[str, Votes]:
    """Credit the votes for an unambiguous prefix to its memory. An id is logged as it was typed."""
    prefixes = [typed for typed in votes if len(typed) in _ID_PREFIX_LENGTHS]
    if not prefixes:
        return votes
    head_length = _ID_PREFIX_LENGTHS.start
    heads = pc.utf8_slice_codeunits(ids, 0, head_length)
    voted_heads = (prefix[:head_length] for prefix in prefixes)
    ids_by_head = defaultdict(list)
    for id_ in ids.filter(is_in(heads, voted_heads)).to_pylist():
        ids_by_head[id_[:head_length]].append(id_)
    combined = dict(votes)
    for prefix in prefixes:
        matches = [id_ for id_ in ids_by_head[prefix[:head_length]] if id_.startswith(prefix)]
        if len(matches) == 1 and matches[0] != prefix:
            combined[matches[0]] = combined.get(matches[0], Votes()) + votes[prefix]
    return combined
