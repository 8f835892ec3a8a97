"""Scoring every row of a corpus against one query."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from memdeck_core.clock import DAY
from memdeck_core.models.embedder import MINILM, same_model
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.geometry import Geometry
from memdeck_core.search.postings import K1, Scores, WordMatch
from memdeck_core.search.space import Space
from memdeck_core.search.terms import identifiers, query_terms, unspaced_share
from memdeck_core.search.votes import Votes
from memdeck_core.search.weights import Weights
from memdeck_core.store.arrow import is_in

_AGE_THAT_HALVES_RECENCY = 30 * DAY
_CROWDING = (0.15, 0.45)
_WORDS_WHEN_UNSPACED = 0.7
MEANING_OF_ALL_THE_WORDS = 0.6
"""The similarity assumed for a row with no vector, if it holds the whole query."""
_MOST_BACKGROUND, _FEWEST_FOR_A_BACKGROUND = 0.08, 8
_EVIDENCE_OF_WORDS, _EVIDENCE_OF_IDENTIFIERS = 0.1, 0.15


@dataclass(frozen=True)
class Scored:
    """Arrays that line up with the corpus's rows."""

    factors: dict[str, Scores]
    """A score is their sum."""
    cosines: Scores
    """NaN where none was taken."""
    coverage: Scores
    matched: Mask
    """The rows that either channel has anything to say about."""
    relevant: Mask

    @cached_property
    def scores(self) -> Scores:
        return sum(self.factors.values(), np.zeros(len(self.cosines)))


@dataclass(frozen=True)
class Meaning:
    """What vectors say of each row; NaN for rows that have none to compare."""

    space: Space
    cosines: Scores
    similarity: Scores


def score(
    corpus: Corpus, text: str, meaning: Meaning | None, nudges: dict[str, Scores], weights: Weights
) -> Scored:
    terms, codes = query_terms(text), identifiers(text)
    words = corpus.match(terms, codes)
    unspaced = unspaced_share(terms)
    cosines = meaning.cosines if meaning else np.full(len(corpus), np.nan)
    compared = ~np.isnan(cosines)
    relevant = np.where(
        compared,
        words.coverage >= weights.relevant_words,
        (words.coverage >= weights.relevant_words_alone) | (words.identifiers >= 0.5),
    )
    of_words = word_weight(meaning.space.geometry, words.known, unspaced, weights) if meaning else 1
    factors = {"words": of_words * words.bm25}
    ceiling = of_words * (K1 + 1) + weights.recency + weights.importance + weights.feedback
    if codes:
        factors["identifier"] = weights.identifier * words.identifiers
        ceiling += weights.identifier
    if meaning:
        similarity = meaning.similarity.clip(max=1)
        if same_model(meaning.space.model, MINILM):  # To it, most of these characters are one.
            similarity = similarity * (1 - 0.7 * unspaced)
        guessed = MEANING_OF_ALL_THE_WORDS * words.coverage
        factors = {"meaning": weights.meaning * np.where(compared, similarity, guessed), **factors}
        match = sum(factors.values(), np.zeros(len(corpus)))
        factors["neighbours"] = corpus.neighbours(meaning.space.model).lent(match, weights)
        ceiling += weights.meaning
        usual = similarity[corpus.typical & ~np.isnan(similarity)]
        relevant |= _evidence(similarity, usual, words, unspaced) >= weights.relevant_meaning
    scaled = {name: part / (ceiling or 1) for name, part in {**factors, **nudges}.items()}
    return Scored(scaled, cosines, words.coverage, compared | (words.bm25 > 0), relevant)


def tie_breakers(
    rows: pa.Table, votes: Mapping[str, Votes], now: int, weights: Weights
) -> dict[str, Scores]:
    age = np.maximum(0, now - rows["timestamp"].to_numpy())
    leaning = np.zeros(rows.num_rows)
    if votes:
        voted = np.flatnonzero(np.asarray(is_in(rows["id"], votes), np.bool_))
        leaning[voted] = [_leaning(votes[id_]) for id_ in rows["id"].take(voted).to_pylist()]
    return {
        "recency": weights.recency / (1 + age / _AGE_THAT_HALVES_RECENCY),
        "importance": weights.importance * rows["importance"].to_numpy().clip(0, 1),
        "feedback": weights.feedback * leaning,
    }


def word_weight(geometry: Geometry, known: float, unspaced: float, weights: Weights) -> float:
    """Words count most where vectors are crowded; elsewhere, less for a query in other words."""
    crowded = float(np.clip(geometry.crowding, *_CROWDING)) / _CROWDING[1]
    usual: float = crowded**2 * known ** (1 - crowded)
    # A pair of characters that spans two words is in no memory, which says nothing of the query.
    return weights.words * max(usual, _WORDS_WHEN_UNSPACED * unspaced)


def _evidence(similarity: Scores, usual: Scores, words: WordMatch, unspaced: float) -> Scores:
    """How far a row stands out. A vague query is somewhat like everything, which is taken off."""
    background = 0.0
    if len(usual) >= _FEWEST_FOR_A_BACKGROUND:
        background = min(max(_lower_quartile(usual), 0), _MOST_BACKGROUND)
    of_words = (_EVIDENCE_OF_WORDS * words.known + 0.4 * unspaced) * words.coverage
    of_identifiers = _EVIDENCE_OF_IDENTIFIERS * words.identifiers
    return (similarity - background) / (1 - background) + of_words + of_identifiers


def _lower_quartile(values: Scores) -> float:
    """As `np.percentile`, which takes several times as long."""
    below, beyond = divmod((len(values) - 1) / 4, 1)
    parted = np.partition(values, int(below))
    low, high = parted[int(below)], parted[int(below) + 1 :].min()
    return float(low + beyond * (high - low))


def _leaning(votes: Votes) -> float:
    """From -1 to 1. One vote goes halfway."""
    against = votes.unhelpful + 2 * votes.wrong
    return (votes.helpful - against) / (votes.helpful + against + 1)
