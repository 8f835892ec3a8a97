"""The memories that one search covers, and the order in which they were written.

A `SearchSet` is the memories of some scopes in one version of the table. Usually it is a
`Corpus`, whose texts and vectors are in memory, so that every row is scored. A set that is too
large for that is an `indexed.IndexedSet`.
"""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import MINUTE
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.filters import Mask
from memdeck_core.search.vector_space import Geometry, VectorSpace
from memdeck_core.search.word_index import Scores, WordIndex, WordMatch
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import Memories

Scopes = tuple[str, ...] | None
"""The scopes to search. None stands for all of them."""

RowPairs = tuple[RowIndices, RowIndices]
"""The earlier rows of some pairs, and the later rows."""

_SESSION_IN_METADATA = r'"sessionID":\s*"(?P<id>[^"]+)"'
_PAUSE_THAT_ENDS_A_SESSION = 30 * MINUTE
"""This applies only to memories that name no session."""
_COHERENCE_RANGE = (0.1, 0.15)
"""Neighbours count as unrelated at the first value, and as one thread at the second."""


@dataclass(frozen=True)
class SessionLinks:
    """These are the pairs of rows that were written one after another in one session.

    Search needs them because an answer often lacks the words of the question before it.
    """

    row_count: int
    adjacent: RowPairs
    one_between: RowPairs

    @classmethod
    def of(cls, rows: pa.Table) -> "SessionLinks":
        """Link each row to its neighbours in time that have the same session and scope."""
        sessions = _session_ids(rows)
        threads = _value_codes(sessions) * rows.num_rows + _value_codes(rows["scope"])
        times = rows["timestamp"].to_numpy()
        order = np.lexsort((times, threads))
        has_no_session = np.asarray(pc.equal(sessions, ""), np.bool_)[order[1:]]
        is_after_pause = has_no_session & (np.diff(times[order]) > _PAUSE_THAT_ENDS_A_SESSION)
        is_linked = (np.diff(threads[order]) == 0) & ~is_after_pause
        is_linked_twice = is_linked[1:] & is_linked[:-1]
        return cls(
            rows.num_rows,
            adjacent=(order[:-1][is_linked], order[1:][is_linked]),
            one_between=(order[:-2][is_linked_twice], order[2:][is_linked_twice]),
        )

    @cached_property
    def next(self) -> RowIndices:
        """Return the row that follows each row, or -1."""
        earlier, later = self.adjacent
        return self._lookup(earlier, later)

    @cached_property
    def previous(self) -> RowIndices:
        """Return the row that precedes each row, or -1."""
        earlier, later = self.adjacent
        return self._lookup(later, earlier)

    def around(self, indices: RowIndices) -> RowIndices:
        """Return the rows that are up to two steps from any of these."""
        nearby = [*_two_steps(self.next, indices), *_two_steps(self.previous, indices)]
        return np.setdiff1d(nearby, [-1])

    def among(self, indices: RowIndices) -> "SessionLinks":
        """Return the links within a sorted subset of the rows, by positions in that subset."""

        def pairs_within(later: RowIndices) -> RowPairs:
            positions = np.flatnonzero(np.isin(later, indices, kind="sort"))
            return positions, np.searchsorted(indices, later[positions])

        one_later, two_later = _two_steps(self.next, indices)
        return SessionLinks(len(indices), pairs_within(one_later), pairs_within(two_later))

    def _lookup(self, sources: RowIndices, targets: RowIndices) -> RowIndices:
        links = np.full(self.row_count, -1)
        links[sources] = targets
        return links


class SearchSet(ABC):
    """This has one row for each memory that a search covers, and works out the rest on demand."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        self.memories = memories
        self.scopes = scopes
        self.rows = rows
        self.last_words = earlier
        """The word index of this version once that is built, and until then of an earlier one."""
        self._neighbour_trust: dict[str, float] = {}

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @abstractmethod
    def geometry(self, model: str) -> Geometry:
        """Return the statistics of this model's vectors among the rows."""

    @cached_property
    def sessions(self) -> SessionLinks:
        """Return the links between rows that were written one after another."""
        return SessionLinks.of(self.rows)

    def neighbour_trust(self, model: str) -> float:
        """Return how far neighbouring rows tend to share a subject here, from 0 to 1."""
        if model not in self._neighbour_trust:
            coherence = self.geometry(model).coherence(*self.sessions.adjacent)
            self._neighbour_trust[model] = float(np.interp(coherence, _COHERENCE_RANGE, (0, 1)))
        return self._neighbour_trust[model]

    def index_of(self, memory_id: str) -> int | None:
        """Return the memory's index in `rows`, or None if it is not there."""
        index: int = pc.index(self.rows["id"], memory_id).as_py()
        return None if index < 0 else index


class Corpus(SearchSet):
    """This is a search set whose texts and vectors are in memory."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        super().__init__(memories, scopes, rows, earlier)
        self._spaces: dict[str, VectorSpace] = {}
        self._words: WordIndex | None = None
        self._words_lock = threading.Lock()

    def words(self, progress: Progress = no_progress) -> WordIndex:
        """Return the index of the rows' words, which the first call builds."""
        with self._words_lock:
            if self._words is None:
                self._words = WordIndex(self.rows["text"], self.last_words, progress)
                self.last_words = self._words
            return self._words

    def match(self, terms: list[str], identifiers: set[str]) -> WordMatch:
        """Return how well each row matches the terms."""
        return self.words().match(terms, identifiers)

    def space(self, model: str) -> VectorSpace:
        """Return the rows' vectors, ready to be compared with this model's."""
        if model not in self._spaces:
            self._spaces[model] = self._load_space(model)
        return self._spaces[model]

    def geometry(self, model: str) -> Geometry:
        """Return the statistics of this model's vectors among the rows."""
        return self.space(model).geometry

    @cached_property
    def typical(self) -> Mask:
        """Tell which rows show what is usual in the search set. Here, all of them do."""
        return np.ones(len(self), np.bool_)

    @cached_property
    def row_weights(self) -> Scores:
        """Return how many rows of the search set each row stands for in a mean or a total."""
        return np.ones(len(self))

    def _load_space(self, model: str) -> VectorSpace:
        return VectorSpace(self.memories, self.rows, model)


def _session_ids(rows: pa.Table) -> pa.ChunkedArray:
    """Return each row's session from its column, or else from its metadata, or else ""."""
    in_column = pc.fill_null(rows["sourceSessionId"], "")
    extracted = pc.extract_regex(rows["metadataJson"], _SESSION_IN_METADATA)
    in_metadata = pc.fill_null(pc.struct_field(extracted, "id"), "")
    return pc.if_else(pc.equal(in_column, ""), in_metadata, in_column)


def _value_codes(column: pa.ChunkedArray) -> RowIndices:
    """Return a small number for each row, which rows with equal values share."""
    return np.asarray(column.combine_chunks().dictionary_encode().indices, np.intp)


def _two_steps(links: RowIndices, indices: RowIndices) -> RowPairs:
    """Return the rows one link and two links away from these, or -1 where the chain ends."""
    one_step = links[indices]
    return one_step, np.where(one_step < 0, -1, links[one_step])
