"""A reach too large to hold in memory, which is asked through Lance's indexes.

Rows written since the indexes were built are held in memory, and take part in every answer.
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
from memdeck_core.store.excerpts import take_vectors, with_texts
from memdeck_core.store.indexes import Among, Indexes
from memdeck_core.store.memories import Memories
from memdeck_core.store.vectors import StoredVectors

ROWS_COMPARED = 400_000
"""The vector index looks into the nearest cells that hold about so many of the wanted rows."""

_SAMPLE = 1024
_COMMON = 0.25
"""A term that this share of the sample holds says too little to be worth looking up."""


@dataclass(frozen=True)
class Holders:
    """What the text index knows of one term."""

    count: int
    """Of rows in the reach. Lance cuts texts its own way, so it can be off."""
    places: Places
    """Empty for a common term."""
    strength: Scores
    """About 1 for a row of the usual length that holds it once."""


@dataclass(frozen=True)
class Excerpt:
    """Some rows of the reach, with their texts and vectors."""

    places: Places
    rows: pa.Table
    vectors: Matrix


class IndexedReach(Reach):
    """Its `rows` have no texts."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        super().__init__(memories, scopes, rows, earlier)
        self.indexes = memories.snapshot.derive(Indexes)
        self._stored: Places = rows["row"].to_numpy()
        self._place_of_stored = np.full(len(self.indexes.covered), -1)
        self._place_of_stored[self._stored] = np.arange(len(self))
        self._late = np.flatnonzero(~self.indexes.covered[self._stored])
        self._geometries: dict[str, Geometry] = {}
        self._late_spaces: dict[str, Space] = {}
        self._amongs: list[tuple[Mask, Among]] = []

    def geometry(self, model: str) -> Geometry:
        """A vector that is missing or zero under a model's name shows only once it is read."""
        if model not in self._geometries:
            snapshot, stored = self.memories.snapshot, self._stored
            self._geometries[model] = Geometry(
                model,
                claimed_by(self.memories, self.rows, model),
                snapshot.derive(StoredVectors).width,
                lambda places: take_vectors(snapshot, stored[places]),
            )
        return self._geometries[model]

    def read(self, places: Places) -> Excerpt:
        snapshot = self.memories.snapshot
        rows = with_texts(snapshot, self.rows.take(places))
        return Excerpt(places, rows, take_vectors(snapshot, self._stored[places]))

    @cached_property
    def sample(self) -> Excerpt:
        return self.read(spread(np.arange(len(self)), _SAMPLE))

    @cached_property
    def sample_words(self) -> WordIndex:
        return WordIndex(self.sample.rows["text"])

    def nearest(self, vector: Matrix, model: str, wanted: Mask, count: int) -> Scores:
        """Rough cosines of at least the `count` closest of the wanted rows; NaN for the rest."""
        wanted = wanted & self.geometry(model).usable
        cosines = np.full(len(self), np.nan)
        if (among := self._among(wanted)).count and 0 < np.abs(vector).max() < np.inf:
            stored, found = self.indexes.nearest(vector, count, among, ROWS_COMPARED)
            cosines[self._place_of_stored[stored]] = found
        if model not in self._late_spaces:
            self._late_spaces[model] = Space(self.memories, self.rows.take(self._late), model)
        late = self._late_spaces[model].cosines(vector)
        cosines[self._late] = np.where(wanted[self._late], late, np.nan)
        return cosines

    def holders(self, spelled: Mapping[str, str], *, in_names: bool) -> dict[str, Holders]:
        """For each term, given a word that spells it.

        `in_names` also looks inside `camelCase`, for which every text passes by once a version.
        """
        most = _COMMON * len(self.sample.places)
        sampled = {term: len(self.sample_words.holding(term)) for term in spelled}
        telling = [term for term in spelled if sampled[term] < most]
        found = {t: self.indexes.holding(spelled[t]) for t in telling if not is_unspaced(t)}
        if in_names:
            found = {term: self._with_names(term, *each) for term, each in found.items()}
        if pieces := [term for term in telling if is_unspaced(term)]:
            for piece, stored in zip(pieces, self.indexes.containing(pieces), strict=True):
                found[piece] = stored, np.ones(len(stored))
        return {term: self._holders(term, sampled[term], found.get(term)) for term in spelled}

    def best_matches(self, spelled: Mapping[str, str], wanted: Mask, count: int) -> Places:
        """The best of the wanted rows by Lance's BM25, and of the late ones by search's."""
        stored = self.indexes.best_matches(" ".join(spelled.values()), count, self._among(wanted))
        late = self._late_words.match(list(spelled), set()).bm25 * wanted[self._late]
        best = np.argsort(-late)[: min(count, np.count_nonzero(late))]
        return np.concatenate([self._place_of_stored[stored], self._late[best]])

    def _holders(self, term: str, sampled: int, found: tuple[Places, Scores] | None) -> Holders:
        rows_for_each = len(self) / len(self.sample.places)
        if found is None:
            return Holders(round(sampled * rows_for_each), np.empty(0, np.intp), np.empty(0))
        places = self._place_of_stored[found[0]]
        places, scores = places[places >= 0], found[1][places >= 0]
        late = self._late[self._late_words.holding(term)]
        count = len(places) + len(late)
        if (sampled - 3 * np.sqrt(sampled)) * rows_for_each > count:  # Lance does not see it.
            count = round(sampled * rows_for_each)
        # Lance's BM25 minds a text's length far more than search's does.
        strength = (1 + scores / np.median(scores)) / 2 if len(scores) else scores
        return Holders(count, np.r_[places, late], np.r_[strength, np.ones(len(late))])

    def _with_names(self, term: str, stored: Places, scores: Scores) -> tuple[Places, Scores]:
        owners, names = self._names
        more = np.setdiff1d(owners[names.holding(term)], stored)
        usual = np.median(scores) if len(scores) else 1.0
        return np.r_[stored, more], np.r_[scores, np.full(len(more), usual)]

    @cached_property
    def _names(self) -> tuple[Places, WordIndex]:
        owners, names = self.indexes.words_matching(HAS_A_HUMP)
        return owners, WordIndex(names)

    @cached_property
    def _late_words(self) -> WordIndex:
        late = with_texts(self.memories.snapshot, self.rows.select(["row"]).take(self._late))
        self.last_words = WordIndex(late["text"], self.last_words)
        return self.last_words

    def _among(self, wanted: Mask) -> Among:
        """The last few are kept: most searches have the same filters, or none."""
        for mask, among in self._amongs:
            if np.array_equal(mask, wanted):
                return among
        among = self.indexes.among(self._stored[wanted])
        self._amongs = [(wanted, among), *self._amongs[:3]]
        return among
