"""An inverted index in memory, which scores texts against a query's terms by BM25.

An index is made of segments that never change. After a commit, the next index reuses the
segments of the last one, and so reads only the texts that are new.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import RowIndices
from memdeck_core.text.words import terms, words_in

Scores = NDArray[np.float64]
"""One number for each row."""

K1 = 0.9
"""BM25's limit on how much the repeats of a term add."""

_B = 0.15
"""BM25's penalty for length. Memories are short, and a longer one tends to say more."""
_MAX_SEGMENTS = 8
_TEXTS_PER_PROGRESS_STEP = 2048


@dataclass(frozen=True)
class WordMatch:
    """This says how well each row matches a query's terms. Rare terms count more."""

    bm25: Scores
    """This is about 1 for a row that has every term once, and never above `K1 + 1`."""
    coverage: Scores
    """The share of the query that each row contains."""
    identifiers: Scores
    """The share of the query's identifiers that each row has whole. Common ones count less."""
    known: float
    """The share of the query that occurs in any row."""
    term_count: int
    unknown_terms: frozenset[str]
    """The query's terms that are in no row."""


@dataclass(frozen=True)
class WholeCorpus:
    """This describes the larger set of rows from which the indexed ones were picked."""

    row_count: int
    usual_length: float
    term_counts: Mapping[str, int]
    """The number of rows that contain each term."""


class WordIndex:
    """This indexes the terms of a column of texts. Rows with the same text share one slot."""

    def __init__(
        self,
        texts: pa.ChunkedArray,
        earlier: "WordIndex | None" = None,
        progress: Progress = no_progress,
    ) -> None:
        """Index the texts, reusing what it can of an `earlier` index of much the same texts."""
        segments = _reusable_segments(earlier._segments) if earlier else []
        indexed_texts = pa.chunked_array([segment.texts for segment in segments], texts.type)
        slots = pc.index_in(texts, indexed_texts)
        new_texts = pc.unique(texts.filter(pc.is_null(slots)))
        if len(new_texts) or not segments:
            segments = [*segments, _IndexSegment(new_texts, progress)]
            new_slots = pc.add(pc.index_in(texts, new_texts), len(indexed_texts))
            slots = pc.coalesce(slots, new_slots)
        self._segments: list[_IndexSegment] = segments
        self._slots: RowIndices = np.asarray(slots, np.intp)
        self._lengths = np.concatenate([segment.lengths for segment in segments])
        self._rows_per_slot = np.bincount(self._slots, minlength=len(self._lengths))
        total_length = float(self._lengths @ self._rows_per_slot)
        self.usual_length = max(total_length / max(len(texts), 1), 1.0)
        self._damping = _damping(self._lengths, self.usual_length)

    def match(
        self, query_terms: list[str], identifiers: set[str], population: WholeCorpus | None = None
    ) -> WordMatch:
        """Score every row. A term's rarity is judged in `population`, by default in these rows."""
        row_count = population.row_count if population else len(self._slots)
        damping = _damping(self._lengths, population.usual_length) if population else self._damping
        bm25, coverage, identifier_share = np.zeros((3, len(self._lengths)))
        total_weight = 0.0
        known_weight = 0.0
        unknown_terms = set()
        for term in query_terms:
            slots, counts = self._postings(term)
            if population:
                rows_with_term = population.term_counts[term]
            else:
                rows_with_term = int(self._rows_per_slot[slots].sum())
            weight = rarity(rows_with_term, row_count) * words_in(term)
            total_weight += weight
            if not (rows_with_term or len(slots)):
                unknown_terms.add(term)
                continue
            known_weight += weight
            bm25[slots] += weight * (K1 + 1) * counts / (counts + damping[slots])
            coverage[slots] += weight
            if term in identifiers:
                identifier_share[slots] += weight / rarity(1, row_count) / len(identifiers)
        total_weight = total_weight or 1.0
        return WordMatch(
            bm25=bm25[self._slots] / total_weight,
            coverage=coverage[self._slots] / total_weight,
            identifiers=identifier_share[self._slots],
            known=known_weight / total_weight,
            term_count=len(query_terms),
            unknown_terms=frozenset(unknown_terms),
        )

    def rows_with(self, term: str) -> RowIndices:
        """Return the rows that contain the term."""
        slots, _ = self._postings(term)
        has_term = np.zeros(len(self._lengths), np.bool_)
        has_term[slots] = True
        return np.flatnonzero(has_term[self._slots])

    def _postings(self, term: str) -> tuple[RowIndices, NDArray[np.int32]]:
        """Return the slots whose text contains the term, and how often each does."""
        slots = []
        counts = []
        offset = 0
        for segment in self._segments:
            text_indices, segment_counts = segment.postings(term)
            slots.append(text_indices + offset)
            counts.append(segment_counts)
            offset += len(segment.texts)
        return np.concatenate(slots, dtype=np.intp), np.concatenate(counts)


def rarity(rows_with_term: int, row_count: int) -> float:
    """Return a term's inverse document frequency.

    A term in no row counts as a term in one row. In a small scope it would otherwise drown all
    the other terms.
    """
    rows_with_term = max(rows_with_term, 1)
    rows_without = max(row_count - rows_with_term, 0)
    return math.log1p((rows_without + 0.5) / (rows_with_term + 0.5))


class _IndexSegment:
    """A segment holds the postings of some distinct texts, and never changes."""

    def __init__(self, texts: pa.Array, progress: Progress) -> None:
        term_ids: dict[str, int] = defaultdict(count().__next__)
        occurrences = array("q")
        text_ends = [0]
        for done, text in enumerate(texts.to_pylist(), 1):
            if done % _TEXTS_PER_PROGRESS_STEP == 0:
                progress("Indexing words", done, len(texts))
            occurrences.extend(map(term_ids.__getitem__, terms(text)))
            text_ends.append(len(occurrences))
        self.texts = texts
        self.lengths = np.diff(text_ends)
        self._term_ids = dict(term_ids)

        # A term and a text are packed into one number, so that one sort groups them by term.
        stride = max(len(texts), 1)
        text_indices = np.repeat(np.arange(len(texts)), self.lengths)
        packed = np.array(occurrences, np.int64) * stride + text_indices
        pairs, counts = np.unique(packed, return_counts=True)
        self._term_starts = np.searchsorted(pairs, np.arange(len(term_ids) + 1) * stride)
        self._text_indices = (pairs % stride).astype(np.int32)
        self._counts = counts.astype(np.int32)

    def postings(self, term: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the indices of the texts that contain the term, and how often each does."""
        term_id = self._term_ids.get(term)
        if term_id is None:
            span = slice(0, 0)
        else:
            span = slice(self._term_starts[term_id], self._term_starts[term_id + 1])
        return self._text_indices[span], self._counts[span]


def _reusable_segments(segments: list[_IndexSegment]) -> list[_IndexSegment]:
    """Return the segments to build on. Of too many, only a first that dwarfs the rest stays."""
    if len(segments) < _MAX_SEGMENTS:
        return segments
    later_text_count = sum(len(segment.texts) for segment in segments[1:])
    return segments[:1] if later_text_count * 8 < len(segments[0].texts) else []


def _damping(lengths: NDArray[np.intp], usual_length: float) -> Scores:
    return K1 * (1 - _B + _B * lengths / usual_length)
