"""The few rows of a large reach that a search scores, with the statistics of all of them."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.indexed import Excerpt, Holders, IndexedReach
from memdeck_core.search.neighbours import Neighbours, Sessions
from memdeck_core.search.postings import Places, Population, Scores, WordIndex, WordMatch
from memdeck_core.search.space import Space
from memdeck_core.store.arrow import is_in
from memdeck_core.store.vectors import LoadedVectors


class Shortlist(Corpus):
    """A row scores here as it would among all. The reach's sample is always part of it."""

    def __init__(
        self,
        reach: IndexedReach,
        parts: Sequence[Excerpt],
        holders: Mapping[str, Holders],
        earlier: WordIndex | None = None,
    ) -> None:
        self.reach = reach
        self._parts = parts
        self._holders = holders
        every = [reach.sample, *parts]
        self.places: Places
        """Of its rows in the reach, in order."""
        self.places, first = np.unique(np.concatenate([e.places for e in every]), return_index=True)
        rows = pa.concat_tables(part.rows for part in every).take(first)
        super().__init__(reach.memories, reach.scopes, rows, earlier or reach.sample_words)
        self._held = LoadedVectors.of(np.concatenate([part.vectors for part in every])[first])

    def widened(self, places: Places) -> "Shortlist":
        """With those rows of the reach as well."""
        if not len(new := np.setdiff1d(places, self.places)):
            return self
        parts = [*self._parts, self.reach.read(new)]
        return Shortlist(self.reach, parts, self._holders, self.last_words)

    def with_ids(self, ids: Collection[str]) -> "Shortlist":
        return self.widened(np.flatnonzero(is_in(self.reach.rows["id"], ids))) if ids else self

    def narrowed(self, masks: dict[str, Mask]) -> dict[str, Mask]:
        """Masks over the reach, for these rows."""
        return {name: mask[self.places] for name, mask in masks.items()}

    def match(self, terms: list[str], identifiers: set[str]) -> WordMatch:
        holding = {term: self._rows_holding(term) for term in terms}
        population = Population(len(self.reach), self.reach.sample_words.usual_length, holding)
        return self.words().match(terms, identifiers, population)

    @cached_property
    def sessions(self) -> Sessions:
        return self.reach.sessions.among(self.places)

    def neighbours(self, model: str) -> Neighbours:
        return Neighbours(self.sessions, self.reach.neighbours(model).trust)

    @cached_property
    def typical(self) -> Mask:
        return np.isin(self.places, self.reach.sample.places)

    @cached_property
    def stands_for(self) -> Scores:
        unlisted = len(self.reach) - len(self)
        return 1 + self.typical * (unlisted / np.count_nonzero(self.typical))

    def _space(self, model: str) -> Space:
        return Space(self.memories, self.rows, model, self._held, self.reach.geometry(model))

    def _rows_holding(self, term: str) -> int:
        """The index's count, put right for the rows whose texts are at hand."""
        here = self.words().holding(term)
        if (holders := self._holders.get(term)) is None:
            return round(float(self.stands_for[here].sum()))
        counted_here = int(np.isin(holders.places, self.places, kind="table").sum())
        return holders.count - counted_here + len(here)
