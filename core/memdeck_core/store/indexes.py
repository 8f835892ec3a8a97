"""Asking Lance's vector and text indexes on the memories."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lance._dataset.scanner import serialize_row_addrs
from lance.query import FullTextOperator, MatchQuery
from numpy.typing import NDArray

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.excerpts import Places
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.scan import fragment_ids
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import VECTOR

_TEXT = "text"


class UnreadableIndexError(StoreError):
    """The rows may well be whole, so a caller can do without the index."""


@dataclass(frozen=True)
class Among:
    """The rows that a question to an index is confined to, before any cut."""

    count: int
    options: dict[str, bytes]


class Indexes:
    """Those that `reindex` built, in one version. Get it with `snapshot.derive(Indexes)`.

    Answers are places, as in `Snapshot.read`, and only ever those of `covered` rows.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._failed = False

    @property
    def usable(self) -> bool:
        """The plugin's own are not: they measure another distance, and come and go."""
        return bool(self._fragments) and not (self._failed or self._snapshot.damage)

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """For each row, whether it was there when both indexes were built."""
        return np.isin(fragment_ids(self._snapshot.addresses), list(self._fragments))

    @cached_property
    def centres(self) -> Matrix:
        """Of the vector index's cells."""
        with self._asking() as dataset:
            centres = dataset.centroids(index_name=VECTOR)
        return np.asarray(centres.flatten(), np.float32).reshape(len(centres), -1)

    def among(self, places: Places) -> Among:
        wanted = np.zeros(len(self.covered), np.bool_)
        wanted[places] = True
        wanted &= self.covered
        count = int(wanted.sum())
        name, listed = "row_addr_allowlist", wanted
        if 2 * count > len(wanted):
            name, listed = "row_addr_blocklist", ~wanted
        return Among(count, {name: serialize_row_addrs(self._row_ids[listed].tolist())})

    def nearest(
        self, vector: Matrix, count: int, among: Among, rows_to_compare: int
    ) -> tuple[Places, NDArray[np.float64]]:
        """The closest rows and their rough cosines, from cells that hold about so many rows."""
        cells = len(self.centres)
        probes = min(cells, math.ceil(cells * rows_to_compare / max(among.count, 1)))
        nearest = {"column": VECTOR, "q": vector, "k": count, "nprobes": probes}
        places, distances = self._ask("_distance", nearest=nearest, **among.options)
        return places, 1 - distances

    def holding(self, words: str) -> tuple[Places, NDArray[np.float64]]:
        """Every row that holds all these words, as Lance cuts and stems them, and its BM25."""
        query = MatchQuery(words, _TEXT, operator=FullTextOperator.AND)
        return self._ask("_score", full_text_query=query)

    def best_matches(self, words: str, count: int, among: Among) -> Places:
        """By Lance's BM25, of the rows that hold any of these words."""
        query = MatchQuery(words, _TEXT)
        return self._ask("_score", full_text_query=query, limit=count, **among.options)[0]

    def containing(self, pieces: Sequence[str]) -> list[Places]:
        """For each piece of text, the rows that contain it. The texts pass by, and none is kept.

        This is for scripts without spaces, of which the text index knows only whole runs.
        """
        found: list[list[Places]] = [[np.empty(0, np.intp)] for _ in pieces]
        for places, texts in self._texts(lambda texts: pc.invert(pc.string_is_ascii(texts))):
            for holders, piece in zip(found, pieces, strict=True):
                holders.append(places[np.asarray(pc.match_substring(texts, piece), np.bool_)])
        return list(map(np.concatenate, found))

    def words_matching(self, pattern: str) -> tuple[Places, pa.ChunkedArray]:
        """Each run between spaces in which the pattern is found, and its row. Only those are kept.

        This is for words whose parts the text index does not know.
        """
        owners, found = [np.empty(0, np.intp)], []
        matches = partial(pc.match_substring_regex, pattern=pattern)
        for places, texts in self._texts(matches):
            split = pc.utf8_split_whitespace(texts)
            kept = matches(words := pc.list_flatten(split))
            owners.append(places[np.asarray(pc.list_parent_indices(split).filter(kept))])
            found.append(words.filter(kept).cast(pa.string()))
        return np.concatenate(owners), pa.chunked_array(found, pa.string())

    def _texts(self, wanted: Callable[[pa.Array], pa.Array]) -> Iterator[tuple[Places, pa.Array]]:
        """Those of the covered rows that pass a test, a batch at a time."""
        start = 0
        with self._asking() as dataset:
            for batch in dataset.to_batches(columns=[_TEXT], scan_in_order=True):
                rows = np.asarray(pc.indices_nonzero(wanted(batch[_TEXT])), np.intp)
                rows = rows[self.covered[rows + start]]
                yield rows + start, batch[_TEXT].take(rows)
                start += batch.num_rows

    def _ask(self, measure: str, **question: Any) -> tuple[Places, NDArray[np.float64]]:
        with self._asking() as dataset:
            found = dataset.scanner(
                columns=[measure], with_row_id=True, prefilter=True, fast_search=True, **question
            ).to_table()
        ids = found["_rowid"].to_numpy()
        order = np.argsort(ids)
        places = self._by_row_id[np.searchsorted(self._row_ids_in_order, ids[order])]
        kept = self.covered[places]
        return places[kept], np.asarray(found[measure], np.float64)[order][kept]

    @cached_property
    def _row_ids(self) -> NDArray[np.uint64]:
        """Addresses, unless another tool gave the table stable row ids."""
        with self._asking() as dataset:
            if not dataset.has_stable_row_ids:
                return self._snapshot.addresses
            return np.asarray(dataset.to_table(columns=[], with_row_id=True)["_rowid"])

    @cached_property
    def _by_row_id(self) -> Places:
        return np.argsort(self._row_ids, kind="stable")

    @cached_property
    def _row_ids_in_order(self) -> NDArray[np.uint64]:
        return self._row_ids[self._by_row_id]

    @cached_property
    def _fragments(self) -> set[int]:
        if (dataset := self._snapshot.dataset) is None:
            return set()
        try:
            described = {index.name: index for index in dataset.describe_indices()}
        except LANCE_ERRORS:
            return set()
        vector, text = described.get(VECTOR), described.get(_TEXT)
        if not (vector and text and text.index_type == "Inverted"):
            return set()
        if vector.index_type != "IVF_SQ" or vector.details.get("metric_type") != "COSINE":
            return set()
        one, other = ({f for part in i.segments for f in part.fragment_ids} for i in (vector, text))
        return one & other

    @contextmanager
    def _asking(self) -> Iterator[lance.LanceDataset]:
        assert self._snapshot.dataset is not None
        try:
            yield self._snapshot.dataset
        except LANCE_ERRORS as error:
            self._failed = True
            raise UnreadableIndexError(
                f"An index could not be read: {describe(error)}.", "Run `memdeck reindex`."
            ) from error
