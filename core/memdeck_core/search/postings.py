"""An inverted index in memory, which after a commit reads only the texts that are new."""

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
from memdeck_core.search.terms import terms, words_in

Scores = NDArray[np.float64]
Places = NDArray[np.intp]

K1 = 0.9
_B = 0.15  # Memories are short, and a longer one tends to say more rather than to ramble.
_MOST_SEGMENTS = 8
_TEXTS_IN_A_STEP = 2048


class Segment:
    """The postings of some distinct texts. It never changes."""

    def __init__(self, texts: pa.Array, progress: Progress) -> None:
        self.texts = texts
        numbers: dict[str, int] = defaultdict(count().__next__)
        flat, ends = array("q"), [0]
        for done, text in enumerate(texts.to_pylist(), 1):
            if done % _TEXTS_IN_A_STEP == 0:
                progress("Indexing words", done, len(texts))
            flat.extend(map(numbers.__getitem__, terms(text)))
            ends.append(len(flat))
        self.lengths = np.diff(ends)
        self._numbers = dict(numbers)
        size = max(len(texts), 1)
        owners = np.repeat(np.arange(len(texts)), self.lengths)
        pairs, counts = np.unique(np.array(flat, np.int64) * size + owners, return_counts=True)
        self._starts = np.searchsorted(pairs, np.arange(len(numbers) + 1) * size)
        self._owners, self._counts = (pairs % size).astype(np.int32), counts.astype(np.int32)

    def postings(self, term: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The texts that hold the term, and how often each does."""
        number = self._numbers.get(term)
        span = slice(0, 0) if number is None else slice(*self._starts[number : number + 2])
        return self._owners[span], self._counts[span]


@dataclass(frozen=True)
class WordMatch:
    """How each row matches a query's terms. A term counts by its rarity."""

    bm25: Scores
    """About 1 for a row that holds every term once, and never above `K1 + 1`."""
    coverage: Scores
    """The share of the query that the row holds."""
    identifiers: Scores
    """The share of the query's identifiers that the row holds whole, less for common ones."""
    known: float
    """The share of the query that any row holds."""


@dataclass(frozen=True)
class Population:
    """The rows that the indexed ones were picked from, by which a term is rare or common."""

    rows: int
    usual_length: float
    holding: Mapping[str, int]


class WordIndex:
    def __init__(
        self,
        texts: pa.ChunkedArray,
        earlier: "WordIndex | None" = None,
        progress: Progress = no_progress,
    ) -> None:
        """Index a column, with what can be used of an index over much the same texts."""
        segments = earlier._segments if earlier else []
        if len(segments) >= _MOST_SEGMENTS:
            tail = sum(len(segment.texts) for segment in segments[1:])
            segments = segments[:1] if tail * 8 < len(segments[0].texts) else []
        slots = _slots(texts, segments)
        if len(new := pc.unique(texts.filter(pc.is_null(slots)))) or not segments:
            offset = sum(len(segment.texts) for segment in segments)
            segments = [*segments, Segment(new, progress)]
            slots = pc.coalesce(slots, pc.add(pc.index_in(texts, new), offset))
        self._segments: list[Segment] = segments
        self._slots: Places = np.asarray(slots, np.intp)
        lengths = np.concatenate([segment.lengths for segment in segments])
        self._copies = np.bincount(self._slots, minlength=len(lengths))
        self._lengths = lengths
        self.usual_length = max(float(lengths @ self._copies) / max(len(texts), 1), 1.0)
        self._damping = _damping(lengths, self.usual_length)

    def match(
        self, query_terms: list[str], identifiers: set[str], population: Population | None = None
    ) -> WordMatch:
        """By default, the indexed rows are all that there are."""
        bm25, held, exact = np.zeros((3, len(self._copies)))
        size = population.rows if population else len(self._slots)
        damping = _damping(self._lengths, population.usual_length) if population else self._damping
        whole = known = 0.0
        for term in query_terms:
            slots, counts = self._postings(term)
            rows = population.holding[term] if population else int(self._copies[slots].sum())
            worth = rarity(rows, size) * words_in(term)
            whole += worth
            known += worth if rows else 0.0
            bm25[slots] += worth * (K1 + 1) * counts / (counts + damping[slots])
            held[slots] += worth
            if rows and term in identifiers:
                exact[slots] += worth / rarity(1, size) / len(identifiers)
        whole = whole or 1.0
        at = self._slots
        return WordMatch(bm25[at] / whole, held[at] / whole, exact[at], known / whole)

    def holding(self, term: str) -> Places:
        """The rows that hold the term."""
        holds = np.zeros(len(self._copies), np.bool_)
        holds[self._postings(term)[0]] = True
        return np.flatnonzero(holds[self._slots])

    def _postings(self, term: str) -> tuple[Places, NDArray[np.int32]]:
        slots, counts, offset = [], [], 0
        for segment in self._segments:
            owners, times = segment.postings(term)
            slots.append(owners + offset)
            counts.append(times)
            offset += len(segment.texts)
        return np.concatenate(slots, dtype=np.intp), np.concatenate(counts)


def rarity(holding: int, rows: int) -> float:
    # An absent term counts as a rare one: in a small scope it would drown all the others.
    holding = max(holding, 1)
    return math.log1p((max(rows - holding, 0) + 0.5) / (holding + 0.5))


def _damping(lengths: Places, usual: float) -> Scores:
    return K1 * (1 - _B + _B * lengths / usual)


def _slots(texts: pa.ChunkedArray, segments: list[Segment]) -> pa.ChunkedArray:
    return pc.index_in(texts, pa.chunked_array([s.texts for s in segments], texts.type))
