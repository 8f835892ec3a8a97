"""Ranking episodes or facts by words and by meaning, fused by their ranks."""

import threading

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.deck import Deck
from memdeck_core.episodes.rows import matching
from memdeck_core.episodes.vectors import cosines
from memdeck_core.search.query import Query
from memdeck_core.search.word_index import Scores, WordIndex
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.spec import VECTOR, TableSpec
from memdeck_core.text.words import query_terms

_RANK_OFFSET = 30
_DEPTH = 100
BEST_SCORE = 2 / (_RANK_OFFSET + 1)
"""That of a row which is first by both."""

_PLACE = "place"


class Searchable:
    """One version of a table. Narrow `rows` down, and then `rank` what is left."""

    def __init__(self, deck: Deck, spec: TableSpec, **wanted: str | None) -> None:
        self._indexes = deck.shared(_Indexes)
        self._snapshot = deck.store.snapshot(spec)
        rows = self._snapshot.read()
        self.rows = matching(rows.append_column(_PLACE, [np.arange(rows.num_rows)]), **wanted)

    def rank(self, rows: pa.Table, query: Query, depth: int = _DEPTH) -> pa.Table:
        """The best rows, best first, with a column `score`."""
        fused, depth = np.zeros(rows.num_rows), max(depth, _DEPTH)
        if rows.num_rows:
            places = np.asarray(rows[_PLACE])
            words = self._indexes.of(self._snapshot).match(query_terms(query.text), set()).bm25
            _add_ranks(fused, np.where(words[places] > 0, words[places], np.nan), depth)
            embedded = self._snapshot.read([VECTOR, "embeddingModel"]).take(places)
            _add_ranks(fused, cosines(embedded, query), depth)
        best = np.argsort(-fused, kind="stable")[: min(depth, int((fused > 0).sum()))]
        return rows.take(best).append_column("score", [fused[best]])


def _add_ranks(fused: Scores, scores: NDArray[np.floating], depth: int) -> None:
    """Rows that tie share a rank, so that the order in which they were stored decides nothing."""
    scored = np.flatnonzero(~np.isnan(scores))
    ranks = np.searchsorted(np.sort(-scores[scored]), -scores[scored]) + 1
    fused[scored] += np.where(ranks <= depth, 1 / (_RANK_OFFSET + ranks), 0)


class _Indexes:
    """The latest word index of each table, from which the next takes what it can."""

    def __init__(self, deck: Deck) -> None:
        self._latest: dict[TableSpec, tuple[Snapshot, WordIndex]] = {}
        self._lock = threading.Lock()

    def of(self, snapshot: Snapshot) -> WordIndex:
        with self._lock:
            indexed, index = self._latest.get(snapshot.spec, (None, None))
            if index is None or indexed is not snapshot:
                index = WordIndex(_all_text(snapshot), index)
                self._latest[snapshot.spec] = snapshot, index
            return index


def _all_text(snapshot: Snapshot) -> pa.ChunkedArray:
    columns = snapshot.read(snapshot.spec.text).columns
    parts = (pc.binary_join(c, "\n") if pa.types.is_list(c.type) else c for c in columns)
    return pc.binary_join_element_wise(*parts, "\n", null_handling="replace")
