"""The rows in reach of a search, with their indexes, for one version of the table."""

import threading
from functools import cached_property

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.search.neighbours import Neighbours
from memdeck_core.search.postings import WordIndex
from memdeck_core.search.space import Space
from memdeck_core.store.memories import Memories

_REACHES_KEPT = 16

Scopes = tuple[str, ...] | None
"""None stands for all of them."""


class Corpus:
    """One row for each memory. Each index is built when a search first needs it."""

    def __init__(
        self, memories: Memories, scopes: Scopes, hidden: bool, earlier: WordIndex | None
    ) -> None:
        self.memories = memories
        self.scopes = scopes
        self.rows = memories.within(scopes, hidden=hidden)
        self.last_words = earlier
        """The word index of this version once that is built, and until then of an earlier one."""
        self._spaces: dict[str, Space] = {}
        self._neighbours: dict[Space, Neighbours] = {}

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @cached_property
    def words(self) -> WordIndex:
        self.last_words = WordIndex(self.rows["text"], self.last_words)
        return self.last_words

    def space(self, model: str) -> Space:
        if model not in self._spaces:
            self._spaces[model] = Space(self.memories, self.rows, model)
        return self._spaces[model]

    def neighbours(self, space: Space) -> Neighbours:
        if space not in self._neighbours:
            self._neighbours[space] = Neighbours(self.rows, space)
        return self._neighbours[space]

    def place_of(self, memory_id: str) -> int | None:
        place: int = pc.index(self.rows["id"], memory_id).as_py()
        return None if place < 0 else place


class Corpora:
    """The corpora that were searched last. Get it with `deck.shared(Corpora)`."""

    def __init__(self, deck: Deck) -> None:
        self._recent: dict[tuple[Scopes, bool], Corpus | WordIndex | None] = {}
        self._lock = threading.Lock()

    def get(self, memories: Memories, scopes: Scopes, hidden: bool) -> Corpus:
        with self._lock:
            # Of other versions only the words are kept: each holds its own copy of the vectors.
            for reach, kept in self._recent.items():
                if isinstance(kept, Corpus) and kept.memories is not memories:
                    self._recent[reach] = kept.last_words
            kept = self._recent.pop((scopes, hidden), None)
            corpus = kept if isinstance(kept, Corpus) else Corpus(memories, scopes, hidden, kept)
            self._recent[scopes, hidden] = corpus
            if len(self._recent) > _REACHES_KEPT:
                del self._recent[next(iter(self._recent))]
            return corpus
