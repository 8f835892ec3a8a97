"""Searching through the indexes, when too many memories are in reach to hold them in memory.

"Late" rows are those written since the indexes were built. They are held in memory, and take
part in every answer. A row has two positions: its place in the reach, which the rest of search
uses, and its place in the table, which the indexes use.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from memdeck_core.search.filters import Mask
from memdeck_core.search.geometry import Geometry, spread
from memdeck_core.search.postings import Places, Scores, WordIndex
from memdeck_core.search.reach import Reach, Scopes
from memdeck_core.search.space import Space, claimed_by
from memdeck_core.search.terms import HAS_A_HUMP, is_unspaced
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.indexes import Indexes, IndexMatches
from memdeck_core.store.memories import Memories, with_texts

ROWS_COMPARED = 400_000
"""The vector index looks into the nearest cells that hold about so many of the wanted rows."""

_SAMPLE = 1024
"""The number of rows that are read to learn what is usual in the reach."""
_COMMON = 0.25
"""A term that this share of the sample holds says too little to be worth looking up."""


@dataclass(frozen=True)
class Holders:
    """The rows of the reach that hold one term, as far as the text index knows."""

    count: int
    """How many rows hold the term. LanceDB splits texts its own way, so this is an estimate."""
    places: Places
    """Which rows hold the term. This is empty for a common term."""
    strength: Scores
    """How well each row matches: about 1 if it has the usual length and holds the term once."""


@dataclass(frozen=True)
class Excerpt:
    """Some rows of the reach, with their texts and vectors."""

    places: Places
    rows: pa.Table
    vectors: Matrix


class IndexedReach(Reach):
    """A reach whose `rows` have no texts. It asks the indexes which rows are worth reading."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        super().__init__(memories, scopes, rows, earlier)
        self.indexes = memories.snapshot.derive(Indexes)
        self._table_places: Places = rows["row"].to_numpy()
        self._reach_places = np.full(len(self.indexes.covered), -1)
        """The place in the reach of each row of the table, or -1 if it is out of reach."""
        self._reach_places[self._table_places] = np.arange(len(self))
        self._late = np.flatnonzero(~self.indexes.covered[self._table_places])
        self._geometries: dict[str, Geometry] = {}
        self._late_spaces: dict[str, Space] = {}

    def geometry(self, model: str) -> Geometry:
        """Describe a model's vectors. A missing or zero vector is noticed only once it is read."""
        if model not in self._geometries:
            usable = claimed_by(self.memories, self.rows, model)
            vectors = self.memories.snapshot.vectors
            table_places = self._table_places
            self._geometries[model] = Geometry(
                model, usable, vectors.width, lambda places: vectors.read(table_places[places])
            )
        return self._geometries[model]

    def read(self, places: Places) -> Excerpt:
        """Read the texts and vectors of some rows."""
        snapshot = self.memories.snapshot
        rows = with_texts(snapshot, self.rows.take(places))
        return Excerpt(places, rows, snapshot.vectors.read(self._table_places[places]))

    @cached_property
    def sample(self) -> Excerpt:
        """Read rows at even steps, to stand for the whole reach."""
        return self.read(spread(np.arange(len(self)), _SAMPLE))

    @cached_property
    def sample_words(self) -> WordIndex:
        """Index the words of the sample."""
        return WordIndex(self.sample.rows["text"])

    def nearest(self, vector: Matrix, model: str, wanted: Mask, count: int) -> Scores:
        """Return rough cosines of at least the `count` closest wanted rows, and NaN for others."""
        wanted = wanted & self.geometry(model).usable
        cosines = np.full(len(self), np.nan)
        has_direction = 0 < np.abs(vector).max() < np.inf
        if has_direction:
            found = self.indexes.nearest(vector, count, self._table_places[wanted], ROWS_COMPARED)
            cosines[self._reach_places[found.rows]] = found.scores
        if model not in self._late_spaces:
            self._late_spaces[model] = Space(self.memories, self.rows.take(self._late), model)
        late_cosines = self._late_spaces[model].cosines(vector)
        cosines[self._late] = np.where(wanted[self._late], late_cosines, np.nan)
        return cosines

    def holders(self, spellings: Mapping[str, str], *, in_names: bool) -> dict[str, Holders]:
        """Return the rows that hold each term. `spellings` maps a term to a word as it was typed.

        With `in_names`, a term is also found inside names such as `loadWidget`. That scans every
        text, once for each version of the table.
        """
        sample_counts = {term: len(self.sample_words.holding(term)) for term in spellings}
        common_from = _COMMON * len(self.sample.places)
        found: dict[str, IndexMatches] = {}
        unspaced_terms = []
        for term, word in spellings.items():
            if sample_counts[term] >= common_from:
                continue
            if is_unspaced(term):
                unspaced_terms.append(term)
                continue
            found[term] = self.indexes.with_all_words(word)
            if in_names:
                found[term] = self._add_matches_in_names(term, found[term])
        if unspaced_terms:
            scanned = self.indexes.containing(unspaced_terms)
            for term, places in zip(unspaced_terms, scanned, strict=True):
                found[term] = IndexMatches(places, np.ones(len(places)))
        return {
            term: self._holders(term, sample_counts[term], found.get(term)) for term in spellings
        }

    def best_matches(self, spellings: Mapping[str, str], wanted: Mask, count: int) -> Places:
        """Return the wanted rows that match the terms best: `count` indexed and `count` late."""
        words = " ".join(spellings.values())
        indexed = self.indexes.with_any_word(words, count, self._table_places[wanted])
        late_scores = self._late_words.match(list(spellings), set()).bm25 * wanted[self._late]
        late_count = min(count, np.count_nonzero(late_scores))
        best_late = np.argsort(-late_scores)[:late_count]
        return np.concatenate([self._reach_places[indexed.rows], self._late[best_late]])

    def _holders(self, term: str, sample_count: int, found: IndexMatches | None) -> Holders:
        """Combine what the index found for a term with the late rows and the sample's count."""
        scale = len(self) / len(self.sample.places)
        estimated_count = round(sample_count * scale)
        if found is None:
            return Holders(estimated_count, np.empty(0, np.intp), np.empty(0))
        places = self._reach_places[found.rows]
        scores = found.scores[places >= 0]
        places = places[places >= 0]
        late = self._late[self._late_words.holding(term)]
        count = len(places) + len(late)
        # Far fewer rows than the sample predicts mean that LanceDB splits this term differently.
        fewest_expected = (sample_count - 3 * np.sqrt(sample_count)) * scale
        if count < fewest_expected:
            count = estimated_count
        # LanceDB's BM25 depends on a text's length far more than ours, so halve its effect.
        strength = (1 + scores / np.median(scores)) / 2 if len(scores) else scores
        return Holders(
            count, np.concatenate([places, late]), np.concatenate([strength, np.ones(len(late))])
        )

    def _add_matches_in_names(self, term: str, found: IndexMatches) -> IndexMatches:
        """Add the rows that hold a term only inside a name, and give them the usual score."""
        name_places, names = self._names
        added = np.setdiff1d(name_places[names.holding(term)], found.rows)
        usual_score = np.median(found.scores) if len(found.scores) else 1.0
        return IndexMatches(
            np.concatenate([found.rows, added]),
            np.concatenate([found.scores, np.full(len(added), usual_score)]),
        )

    @cached_property
    def _names(self) -> tuple[Places, WordIndex]:
        """Return the table place of each `camelCase` name, and an index of the names' parts."""
        places, names = self.indexes.words_matching(HAS_A_HUMP)
        return places, WordIndex(names)

    @cached_property
    def _late_words(self) -> WordIndex:
        """Index the words of the late rows, reusing the index of the previous version."""
        late = with_texts(self.memories.snapshot, self.rows.select(["row"]).take(self._late))
        self.last_words = WordIndex(late["text"], self.last_words)
        return self.last_words
