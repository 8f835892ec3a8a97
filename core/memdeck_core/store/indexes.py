"""Searching the vector index and the text index of the memories with LanceDB.

`upkeep.index_memories` builds them. Importing LanceDB takes about two seconds, so only the
functions that use it import it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Matrix, Places
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.location import Location
from memdeck_core.store.scan import fragment_ids
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import VECTOR

if TYPE_CHECKING:
    import lancedb
    from lancedb.query import LanceQueryBuilder

_TEXT = "text"
_MOST_ROWS_IN_A_FILTER = 20_000
"""A filter that lists more rows than this is slower than asking for extra results."""


class UnreadableIndexError(StoreError):
    """An index could not be read. The rows may be whole, so a caller can do without it."""


class IndexMatches(NamedTuple):
    """The rows that an index found, and a score for each. A higher score is a better match."""

    places: Places
    scores: NDArray[np.float64]


class Indexes:
    """The indexes of one version of the memories. Get them with `snapshot.derive(Indexes)`.

    Rows are named by their places, which are their positions in `Snapshot.read`. Results hold
    only `covered` rows, so the caller has to search the newer rows itself.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._failed = False

    @property
    def usable(self) -> bool:
        """Tell whether the table has both indexes of `reindex`, and they can be read."""
        if self._failed or self._snapshot.damage:
            return False
        return bool(self._indexed_fragments)

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """Tell for each row whether it is in both indexes."""
        fragments = fragment_ids(self._snapshot.addresses)
        return np.isin(fragments, list(self._indexed_fragments))

    @cached_property
    def centres(self) -> Matrix:
        """Return the centre of each cell of the vector index. Only pylance can read these."""
        with self._reading():
            centres = self._dataset.centroids(index_name=VECTOR)
        return np.asarray(centres.flatten(), np.float32).reshape(len(centres), -1)

    def nearest(
        self, vector: Matrix, count: int, among: Places, rows_to_compare: int
    ) -> IndexMatches:
        """Return the `count` rows of `among` that are closest to a vector, with rough cosines.

        The search looks into as many cells as hold about `rows_to_compare` of those rows.
        """
        among = among[self.covered[among]]
        cell_count = len(self.centres)
        share_to_compare = min(1, rows_to_compare / max(len(among), 1))

        def new_query() -> "LanceQueryBuilder":
            from lancedb.query import LanceVectorQueryBuilder

            query = LanceVectorQueryBuilder(self._table, vector, VECTOR, fast_search=True)
            query = query.distance_type("cosine")
            query = query.nprobes(math.ceil(cell_count * share_to_compare))
            return query.select(["_distance"])

        return self._best_among(new_query, count, among)

    def with_all_words(self, words: str) -> IndexMatches:
        """Return every row that holds all these words or their stems, with its BM25 score."""
        with self._reading():
            query = self._text_query(words, require_all=True)
            found = query.limit(len(self.covered)).with_row_id(True).to_arrow()
        matches = self._matches_in(found)
        is_covered = self.covered[matches.places]
        return IndexMatches(matches.places[is_covered], matches.scores[is_covered])

    def with_any_word(self, words: str, count: int, among: Places) -> IndexMatches:
        """Return the `count` rows of `among` that match any of these words best, by BM25."""
        new_query = partial(self._text_query, words, require_all=False)
        return self._best_among(new_query, count, among[self.covered[among]])

    def containing(self, pieces: Sequence[str]) -> list[Places]:
        """Return, for each piece of non-ASCII text, the rows that contain it.

        The text index cannot split scripts that have no spaces, so this scans the texts.
        """
        found: list[list[Places]] = [[np.empty(0, np.intp)] for _ in pieces]
        for places, texts in self._scan_texts(_is_not_ascii):
            for piece, batches in zip(pieces, found, strict=True):
                has_piece = np.asarray(pc.match_substring(texts, piece), np.bool_)
                batches.append(places[has_piece])
        return [np.concatenate(batches) for batches in found]

    def words_matching(self, pattern: str) -> tuple[Places, pa.ChunkedArray]:
        """Return the row of each word in which a regular expression is found, and those words.

        The text index cannot split names such as `loadWidget`, so this scans the texts.
        """
        has_pattern = partial(pc.match_substring_regex, pattern=pattern)
        found_places = [np.empty(0, np.intp)]
        found_words = []
        for places, texts in self._scan_texts(has_pattern):
            words_by_text = pc.utf8_split_whitespace(texts)
            words = pc.list_flatten(words_by_text)
            is_match = has_pattern(words)
            text_numbers = pc.list_parent_indices(words_by_text).filter(is_match)
            found_places.append(places[np.asarray(text_numbers)])
            found_words.append(words.filter(is_match).cast(pa.string()))
        return np.concatenate(found_places), pa.chunked_array(found_words, pa.string())

    def _text_query(self, words: str, *, require_all: bool) -> "LanceQueryBuilder":
        from lancedb.query import FullTextOperator, MatchQuery

        operator = FullTextOperator.AND if require_all else FullTextOperator.OR
        # mypy does not see the defaults of the other fields.
        match = MatchQuery(words, _TEXT, operator=operator)  # type: ignore[call-arg]
        return self._table.search(match, query_type="fts", fast_search=True).select(["_score"])

    def _best_among(
        self, new_query: Callable[[], "LanceQueryBuilder"], count: int, among: Places
    ) -> IndexMatches:
        """Return the best `count` results of a query that are among the given rows.

        A few rows are listed in a filter. For many rows, the query runs on the whole table,
        with a limit that grows until enough of the results are wanted ones.
        """
        if not len(among):
            return IndexMatches(among, np.empty(0))
        is_wanted = np.zeros(len(self.covered), np.bool_)
        is_wanted[among] = True
        row_filter = None
        if len(among) <= _MOST_ROWS_IN_A_FILTER:
            row_ids = ",".join(map(str, self._row_ids[among].tolist()))
            row_filter = f"_rowid IN ({row_ids})"
            limit = count
        else:
            limit = math.ceil(1.5 * count * len(is_wanted) / len(among))
        while True:
            with self._reading():
                query = new_query().limit(limit).with_row_id(True)
                if row_filter:
                    query = query.where(row_filter, prefilter=True)
                found = query.to_arrow()
            matches = self._matches_in(found)
            wanted = np.flatnonzero(is_wanted[matches.places])
            if len(wanted) >= count or found.num_rows < limit:
                break
            limit *= 4
        best_first = np.argsort(-matches.scores[wanted], kind="stable")
        best = wanted[best_first[:count]]
        return IndexMatches(matches.places[best], matches.scores[best])

    def _matches_in(self, found: pa.Table) -> IndexMatches:
        """Turn the row ids of LanceDB's results into places, and its distances into cosines."""
        found = found.sort_by("_rowid")
        row_ids = found["_rowid"].to_numpy()
        if "_distance" in found.column_names:
            scores = 1 - np.asarray(found["_distance"], np.float64)
        else:
            scores = np.asarray(found["_score"], np.float64)
        positions = np.searchsorted(self._row_ids, row_ids, sorter=self._places_by_row_id)
        places = self._places_by_row_id.take(positions, mode="clip")
        is_known = self._row_ids[places] == row_ids  # A restore may have replaced the table.
        return IndexMatches(places[is_known], scores[is_known])

    def _scan_texts(
        self, is_wanted: Callable[[pa.Array], pa.Array]
    ) -> Iterator[tuple[Places, pa.Array]]:
        """Yield, in batches, the places and texts of the covered rows whose text passes a test."""
        start = 0
        with self._reading():
            for batch in self._dataset.to_batches(columns=[_TEXT], scan_in_order=True):
                offsets = np.asarray(pc.indices_nonzero(is_wanted(batch[_TEXT])), np.intp)
                offsets = offsets[self.covered[start + offsets]]
                yield start + offsets, batch[_TEXT].take(offsets)
                start += batch.num_rows

    @property
    def _dataset(self) -> lance.LanceDataset:
        assert self._snapshot.dataset is not None
        return self._snapshot.dataset

    @cached_property
    def _table(self) -> "lancedb.table.Table":
        """Open the snapshot's version of the table with LanceDB."""
        store_uri, _, folder_name = self._dataset.uri.rpartition("/")
        table_name = folder_name.removesuffix(".lance")
        return Location(store_uri).open_with_lancedb(table_name, self._snapshot.version)

    @cached_property
    def _row_ids(self) -> NDArray[np.uint64]:
        """Return Lance's id of each row: its address, unless another tool made the ids stable."""
        with self._reading():
            if not self._dataset.has_stable_row_ids:
                return self._snapshot.addresses
            return np.asarray(self._dataset.to_table(columns=[], with_row_id=True)["_rowid"])

    @cached_property
    def _places_by_row_id(self) -> Places:
        return np.argsort(self._row_ids, kind="stable")

    @cached_property
    def _indexed_fragments(self) -> set[int]:
        """Return the ids of the fragments that are in both indexes.

        This asks pylance, so that the doctor and the planners need not import LanceDB. The
        plugin's own indexes do not count: they measure another distance, and come and go.
        """
        if not self._snapshot.exists:
            return set()
        try:
            indexes = {index.name: index for index in self._dataset.describe_indices()}
        except LANCE_ERRORS:
            return set()
        vector_index = indexes.get(VECTOR)
        text_index = indexes.get(_TEXT)
        if text_index is None or text_index.index_type != "Inverted":
            return set()
        if vector_index is None or vector_index.index_type != "IVF_SQ":
            return set()
        if vector_index.details.get("metric_type") != "COSINE":
            return set()
        with_vectors = {id_ for segment in vector_index.segments for id_ in segment.fragment_ids}
        with_texts = {id_ for segment in text_index.segments for id_ in segment.fragment_ids}
        return with_vectors & with_texts

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn a failure of Lance into `UnreadableIndexError`, and mark the indexes unusable."""
        try:
            yield
        except LANCE_ERRORS as error:
            self._failed = True
            raise UnreadableIndexError(
                f"An index could not be read: {describe(error)}.", "Run `memdeck reindex`."
            ) from error


def _is_not_ascii(texts: pa.Array) -> pa.Array:
    return pc.invert(pc.string_is_ascii(texts))
