"""Rows whose texts and vectors are in memory, so that a search scores every one."""

import threading
from functools import cached_property

import numpy as np
import pyarrow as pa

from memdeck_core.config.sections import Indexing
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.filters import Mask
from memdeck_core.search.geometry import Geometry
from memdeck_core.search.indexed import IndexedReach
from memdeck_core.search.postings import Scores, WordIndex, WordMatch
from memdeck_core.search.reach import Reach, Scopes
from memdeck_core.search.space import Space
from memdeck_core.store.indexes import Indexes
from memdeck_core.store.memories import Memories, with_texts, without_texts

_REACHES_KEPT = 16


class Corpus(Reach):
    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        super().__init__(memories, scopes, rows, earlier)
        self._spaces: dict[str, Space] = {}
        self._words: WordIndex | None = None
        self._indexing = threading.Lock()

    def words(self, progress: Progress = no_progress) -> WordIndex:
        with self._indexing:
            if self._words is None:
                self._words = WordIndex(self.rows["text"], self.last_words, progress)
                self.last_words = self._words
            return self._words

    def match(self, terms: list[str], identifiers: set[str]) -> WordMatch:
        return self.words().match(terms, identifiers)

    def space(self, model: str) -> Space:
        if model not in self._spaces:
            self._spaces[model] = self._space(model)
        return self._spaces[model]

    def geometry(self, model: str) -> Geometry:
        return self.space(model).geometry

    @cached_property
    def typical(self) -> Mask:
        """The rows that show what is usual in the reach."""
        return np.ones(len(self), np.bool_)

    @cached_property
    def stands_for(self) -> Scores:
        """How many rows of the reach each row counts as, in a mean or a total."""
        return np.ones(len(self))

    def _space(self, model: str) -> Space:
        return Space(self.memories, self.rows, model)


class Corpora:
    """The reaches that were searched last. Get it with `deck.shared(Corpora)`."""

    def __init__(self, deck: Deck) -> None:
        self._large = deck.settings.own(Indexing).from_rows
        self._recent: dict[tuple[Scopes, bool], Reach | WordIndex | None] = {}
        self._lock = threading.Lock()

    def get(self, memories: Memories, scopes: Scopes, hidden: bool) -> Reach:
        """A `Corpus`, or an `IndexedReach` if there are too many rows and indexes cover them."""
        with self._lock:
            # Of other versions only the words are kept: each holds its own copy of the rows.
            for key, kept in self._recent.items():
                if isinstance(kept, Reach) and not _is_current(kept, memories):
                    self._recent[key] = kept.last_words
            kept = self._recent.pop((scopes, hidden), None)
            reach = kept if isinstance(kept, Reach) else self._new(memories, scopes, hidden, kept)
            self._recent[scopes, hidden] = reach
            if len(self._recent) > _REACHES_KEPT:
                del self._recent[next(iter(self._recent))]
            return reach

    def _new(
        self, memories: Memories, scopes: Scopes, hidden: bool, earlier: WordIndex | None
    ) -> Reach:
        snapshot = memories.snapshot
        if snapshot.count() < self._large:
            return Corpus(memories, scopes, memories.within(scopes, hidden=hidden), earlier)
        rows = snapshot.derive(without_texts).within(scopes, hidden=hidden)
        if rows.num_rows >= self._large and snapshot.derive(Indexes).usable:
            return IndexedReach(memories, scopes, rows, earlier)
        return Corpus(memories, scopes, with_texts(snapshot, rows), earlier)


def _is_current(reach: Reach, memories: Memories) -> bool:
    failed = isinstance(reach, IndexedReach) and not reach.indexes.usable
    return reach.memories is memories and not failed
