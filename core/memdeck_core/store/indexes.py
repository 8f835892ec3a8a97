"""Building and searching the vector index and the text index of the memories, with LanceDB.

Importing LanceDB takes about two seconds, so only the functions that use it import it.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Matrix, RowIndices
from memdeck_core.store.location import LANCE_ERRORS, Location, describe_error
from memdeck_core.store.scan import fragment_ids
from memdeck_core.store.snapshot import LanceSnapshot, Snapshot
from memdeck_core.store.table import Table
from memdeck_core.store.tables.spec import VECTOR

if TYPE_CHECKING:
    import lancedb
    from lancedb.query import LanceQueryBuilder

# LanceDB prints warnings about its own workings while it builds an index. It reads this variable
# when it is imported, so a program that wants them sets it, or imports LanceDB first.
os.environ.setdefault("LANCEDB_LOG", "error")

_TEXT = "text"
_DEFAULT_INDEX_NAMES = ("vector_idx", "text_idx")
_ROWS_IN_A_CELL = 1024
"""The vector index groups similar vectors into cells of about this size."""
_MOST_ROWS_IN_A_FILTER = 20_000
"""A filter that lists more rows than this is slower than asking for extra results."""


class UnreadableIndexError(StoreError):
    """An index could not be read. The rows may be whole, so a caller can do without it."""


class IndexMatches(NamedTuple):
    """These are the rows that an index found, and their scores. A higher score is better."""

    rows: RowIndices
    scores: NDArray[np.float64]


def index_memories(table: Table) -> None:
    """Build both indexes of a memories table, in place of any with LanceDB's default names.

    The indexes are named after their columns. An agent that looks for them under those names,
    but builds its own under the default ones, then stops building them again at every start.
    """
    from lancedb.index import FTS, IvfSq

    def attempt() -> None:
        memories = _open_with_lancedb(table.location, table.name)
        # Older clients do not see an index that uses a newer tokenizer, such as "icu" or "code".
        # LanceDB's stop words include some that search counts, such as "between" and "not".
        text_index = FTS(base_tokenizer="simple", remove_stop_words=False)
        memories.create_index(_TEXT, config=text_index, name=_TEXT, replace=True)
        if table.snapshot().vector_width:  # Only vectors of a fixed width can be indexed.
            cell_count = 1 + memories.count_rows() // _ROWS_IN_A_CELL
            vector_index = IvfSq(distance_type="cosine", num_partitions=cell_count)
            memories.create_index(VECTOR, config=vector_index, name=VECTOR, replace=True)
        for index in table.open().describe_indices():
            if index.name in _DEFAULT_INDEX_NAMES:
                memories.drop_index(index.name)

    table.commit(attempt)


class Indexes:
    """This searches the indexes of one version. Get it with `snapshot.derive(Indexes)`.

    Ask `usable` first. Rows are named by their positions in `Snapshot.read`. Results hold only
    `covered` rows, so the caller has to search the newer rows itself.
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
        fragments = fragment_ids(self._lance.addresses)
        return np.isin(fragments, list(self._indexed_fragments))

    @cached_property
    def centres(self) -> Matrix:
        """Return the centre of each cell of the vector index. Only pylance can read these."""
        with self._reading():
            centres = self._lance.dataset.centroids(index_name=VECTOR)
        return np.asarray(centres.flatten(), np.float32).reshape(len(centres), -1)

    def nearest(
        self, vector: Matrix, count: int, among: RowIndices, rows_to_compare: int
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
            results = query.limit(len(self.covered)).with_row_id(True).to_arrow()
        matches = self._matches_in(results)
        is_covered = self.covered[matches.rows]
        return IndexMatches(matches.rows[is_covered], matches.scores[is_covered])

    def with_any_word(self, words: str, count: int, among: RowIndices) -> IndexMatches:
        """Return the `count` rows of `among` that match any of these words best, by BM25."""
        new_query = partial(self._text_query, words, require_all=False)
        return self._best_among(new_query, count, among[self.covered[among]])

    def containing(self, pieces: Sequence[str]) -> list[RowIndices]:
        """Return, for each piece of non-ASCII text, the rows that contain it.

        The text index cannot split scripts that have no spaces, so this scans the texts.
        """
        matches: list[list[RowIndices]] = [[np.empty(0, np.intp)] for _ in pieces]
        for rows, texts in self._scan_texts(_is_not_ascii):
            for piece, batches in zip(pieces, matches, strict=True):
                has_piece = np.asarray(pc.match_substring(texts, piece), np.bool_)
                batches.append(rows[has_piece])
        return [np.concatenate(batches) for batches in matches]

    def words_matching(self, pattern: str) -> tuple[RowIndices, pa.ChunkedArray]:
        """Return the row of each word in which a regular expression is found, and those words.

        The text index cannot split names such as `loadWidget`, so this scans the texts.
        """
        has_pattern = partial(pc.match_substring_regex, pattern=pattern)
        row_batches = [np.empty(0, np.intp)]
        word_batches = []
        for rows, texts in self._scan_texts(has_pattern):
            words_by_text = pc.utf8_split_whitespace(texts)
            words = pc.list_flatten(words_by_text)
            is_match = has_pattern(words)
            text_numbers = pc.list_parent_indices(words_by_text).filter(is_match)
            row_batches.append(rows[np.asarray(text_numbers)])
            word_batches.append(words.filter(is_match).cast(pa.string()))
        return np.concatenate(row_batches), pa.chunked_array(word_batches, pa.string())

    def _text_query(self, words: str, *, require_all: bool) -> "LanceQueryBuilder":
        from lancedb.query import FullTextOperator, MatchQuery

        operator = FullTextOperator.AND if require_all else FullTextOperator.OR
        # mypy does not see the defaults of the other fields.
        match = MatchQuery(words, _TEXT, operator=operator)  # type: ignore[call-arg]
        return self._table.search(match, query_type="fts", fast_search=True).select(["_score"])

    def _best_among(
        self, new_query: Callable[[], "LanceQueryBuilder"], count: int, among: RowIndices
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
                results = query.to_arrow()
            matches = self._matches_in(results)
            wanted = np.flatnonzero(is_wanted[matches.rows])
            if len(wanted) >= count or results.num_rows < limit:
                break
            limit *= 4
        best_first = np.argsort(-matches.scores[wanted], kind="stable")
        best = wanted[best_first[:count]]
        return IndexMatches(matches.rows[best], matches.scores[best])

    def _matches_in(self, results: pa.Table) -> IndexMatches:
        """Turn the row ids of LanceDB's results into positions, and its distances into cosines."""
        results = results.sort_by("_rowid")
        row_ids = results["_rowid"].to_numpy()
        if "_distance" in results.column_names:
            scores = 1 - np.asarray(results["_distance"], np.float64)
        else:
            scores = np.asarray(results["_score"], np.float64)
        positions = np.searchsorted(self._row_ids, row_ids, sorter=self._rows_by_id)
        rows = self._rows_by_id.take(positions, mode="clip")
        is_known = self._row_ids[rows] == row_ids  # A restore may have replaced the table.
        return IndexMatches(rows[is_known], scores[is_known])

    def _scan_texts(
        self, is_wanted: Callable[[pa.Array], pa.Array]
    ) -> Iterator[tuple[RowIndices, pa.Array]]:
        """Yield, in batches, the positions and texts of the covered rows that pass a test."""
        start = 0
        with self._reading():
            for batch in self._lance.dataset.to_batches(columns=[_TEXT], scan_in_order=True):
                offsets = np.asarray(pc.indices_nonzero(is_wanted(batch[_TEXT])), np.intp)
                offsets = offsets[self.covered[start + offsets]]
                yield start + offsets, batch[_TEXT].take(offsets)
                start += batch.num_rows

    @property
    def _lance(self) -> LanceSnapshot:
        """Return the snapshot, which is of a Lance table whenever the indexes are usable."""
        assert isinstance(self._snapshot, LanceSnapshot)
        return self._snapshot

    @cached_property
    def _table(self) -> "lancedb.table.Table":
        """Open the snapshot's version of the table with LanceDB."""
        store_uri, _, folder_name = self._lance.dataset.uri.rpartition("/")
        table_name = folder_name.removesuffix(".lance")
        return _open_with_lancedb(Location(store_uri), table_name, self._snapshot.version)

    @cached_property
    def _row_ids(self) -> NDArray[np.uint64]:
        """Return Lance's id of each row: its address, unless another tool made the ids stable."""
        with self._reading():
            if not self._lance.dataset.has_stable_row_ids:
                return self._lance.addresses
            return np.asarray(self._lance.dataset.to_table(columns=[], with_row_id=True)["_rowid"])

    @cached_property
    def _rows_by_id(self) -> RowIndices:
        return np.argsort(self._row_ids, kind="stable")

    @cached_property
    def _indexed_fragments(self) -> set[int]:
        """Return the ids of the fragments that are in both indexes.

        This asks pylance, so that the doctor and the planners need not import LanceDB. The
        agent's own indexes do not count: they measure another distance, and come and go.
        """
        if not isinstance(self._snapshot, LanceSnapshot):
            return set()
        try:
            indexes = {index.name: index for index in self._lance.dataset.describe_indices()}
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
                f"An index could not be read: {describe_error(error)}.", "Run `memdeck reindex`."
            ) from error


def _open_with_lancedb(
    location: Location, table: str, version: int | None = None
) -> "lancedb.table.Table":
    # `lancedb.connect` would refuse a bucket with a dot in its name, which pylance accepts.
    from lancedb.db import LanceDBConnection

    options = location.access.get("storage_options")
    database = LanceDBConnection(location.folder or location.uri, storage_options=options)
    return database.open_table(table, version=version)


def _is_not_ascii(texts: pa.Array) -> pa.Array:
    return pc.invert(pc.string_is_ascii(texts))
