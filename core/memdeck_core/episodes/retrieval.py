"""Finding episodes and facts, and the log of what each query got.

Rows are ranked once by words and once by meaning, and the two ranks are fused. Finding writes
nothing. Audits sample the log, and reviews work through it.
"""

import logging
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes.decay import STRENGTH_COLUMNS, current_ratings
from memdeck_core.episodes.model import Episode, Fact
from memdeck_core.episodes.tables import matching, next_sequence, rows_where, rows_with_ids
from memdeck_core.errors import StoreError
from memdeck_core.models.embedder import same_model
from memdeck_core.search.query import Query
from memdeck_core.search.word_index import WordIndex
from memdeck_core.store.arrow import Matrix, is_in, to_matrix, with_column
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.episodes import EPISODES, FACTS, RETRIEVALS
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.secrets import redact
from memdeck_core.text.words import query_terms

T = TypeVar("T", Episode, Fact)

_log = logging.getLogger(__name__)

_RANK_OFFSET = 30
_RANKS_COUNTED = 100
_ROW_INDEX = "row"

BEST_SCORE = 2 / (_RANK_OFFSET + 1)
"""This is the score of a row that comes first both by words and by meaning."""


@dataclass(frozen=True)
class ScoredItem(Generic[T]):
    """An episode or a fact that a query found."""

    item: T
    score: float

    def to_json(self) -> dict[str, Any]:
        """Return the item's JSON with the score added."""
        return {**self.item.to_json(), "score": self.score}


# Finding


def find_episodes(
    deck: Deck, query: Query, limit: int, **filters: str | None
) -> list[ScoredItem[Episode]]:
    """Return the best episodes for a query, among those whose columns match the filters."""
    ratings = current_ratings(deck)
    rows = ranked_episodes(deck, query, **filters)[:limit].to_pylist()
    return [ScoredItem(ratings.episode(row), row["score"]) for row in rows]


def find_facts(
    deck: Deck, query: Query, limit: int, as_of: int | None = None, **filters: str | None
) -> list[ScoredItem[Fact]]:
    """Return the best facts for a query, among those that hold now or that held at `as_of`."""
    facts = SearchableTable(deck, FACTS, **filters)
    rows = facts.rank(valid_facts(facts.rows, as_of), query, limit)[:limit].to_pylist()
    return [ScoredItem(Fact.from_row(row), row["score"]) for row in rows]


def recent_episodes(
    deck: Deck, conversation: str, limit: int, days: int | None = None
) -> list[Episode]:
    """Return the newest episodes by when they were said, so that a backfill adds no recent ones."""
    rows = rows_where(deck, EPISODES, conversation=conversation)
    if days is not None:
        rows = rows.filter(pc.greater_equal(rows["endAt"], max(0, deck.now() - days * DAY)))
    ratings = current_ratings(deck)
    return [ratings.episode(row) for row in newest_first(rows)[:limit].to_pylist()]


def ranked_episodes(deck: Deck, query: Query, **filters: str | None) -> pa.Table:
    """Return the episodes that match, best first. `score` is multiplied by `retrievability`."""
    episodes = SearchableTable(deck, EPISODES, **filters)
    rows = with_retrievability(deck, episodes.rank(episodes.rows, query))
    rows = with_column(rows, "score", pc.multiply(rows["score"], rows["retrievability"]))
    return rows.sort_by([("score", "descending")])


def with_retrievability(deck: Deck, episodes: pa.Table) -> pa.Table:
    """Return the episodes with a column that says how little each has faded by now."""
    ratings = current_ratings(deck)
    now = deck.now()
    rows = episodes.select(STRENGTH_COLUMNS).to_pylist()
    values = [ratings.history(row)[-1].retrievability(now) for row in rows]
    return episodes.append_column("retrievability", pa.array(values, pa.float64()))


def newest_first(episodes: pa.Table) -> pa.Table:
    """Return the episodes sorted by when they ended, the latest first."""
    return episodes.sort_by([("endAt", "descending"), ("sequence", "descending")])


def valid_facts(facts: pa.Table, as_of: int | None = None) -> pa.Table:
    """Return the facts that hold now, or that held at `as_of`."""
    never_ended = pc.is_null(facts["invalidAt"])
    if as_of is None:
        return facts.filter(never_ended)
    not_yet_ended = pc.or_kleene(never_ended, pc.greater(facts["invalidAt"], as_of))
    return facts.filter(pc.and_(pc.less_equal(facts["validAt"], as_of), not_yet_ended))


# Ranking


class SearchableTable:
    """One version of the episodes or the facts. Narrow `rows` down, and `rank` what is left."""

    def __init__(self, deck: Deck, spec: TableSpec, **filters: str | None) -> None:
        self._indexes = deck.shared(_WordIndexes)
        self._snapshot = deck.store.snapshot(spec)
        rows = self._snapshot.read()
        self.rows = matching(rows.append_column(_ROW_INDEX, [np.arange(rows.num_rows)]), **filters)

    def rank(self, rows: pa.Table, query: Query, depth: int = _RANKS_COUNTED) -> pa.Table:
        """Return the best of these rows, best first, with a column `score`."""
        depth = max(depth, _RANKS_COUNTED)
        scores = np.zeros(rows.num_rows)
        if rows.num_rows:
            indices = np.asarray(rows[_ROW_INDEX])
            word_index = self._indexes.of(self._snapshot)
            bm25 = word_index.match(query_terms(query.text), set()).bm25[indices]
            scores += _reciprocal_ranks(np.where(bm25 > 0, bm25, np.nan), depth)
            embeddings = self._snapshot.read([VECTOR, "embeddingModel"]).take(indices)
            scores += _reciprocal_ranks(_cosines(embeddings, query), depth)
        count = min(depth, int(np.count_nonzero(scores)))
        best = np.argsort(-scores, kind="stable")[:count]
        return rows.take(best).append_column("score", [scores[best]])


class _WordIndexes:
    """The latest word index of each table, from which the next version's takes what it can."""

    def __init__(self, deck: Deck) -> None:
        self._latest: dict[TableSpec, tuple[Snapshot, WordIndex]] = {}
        self._lock = threading.Lock()

    def of(self, snapshot: Snapshot) -> WordIndex:
        with self._lock:
            indexed, index = self._latest.get(snapshot.spec, (None, None))
            if index is None or indexed is not snapshot:
                index = WordIndex(_searchable_text(snapshot), index)
                self._latest[snapshot.spec] = (snapshot, index)
            return index


def _searchable_text(snapshot: Snapshot) -> pa.ChunkedArray:
    """Return each row's text columns joined into one string."""
    columns = [
        pc.binary_join(column, "\n") if pa.types.is_list(column.type) else column
        for column in snapshot.read(snapshot.spec.text).columns
    ]
    return pc.binary_join_element_wise(*columns, "\n", null_handling="replace")


def _cosines(rows: pa.Table, query: Query) -> Matrix:
    """Return the query's cosine with each row, or NaN if it lacks a vector of the query's model."""
    cosines = np.full(rows.num_rows, np.nan, np.float32)
    if query.vector is None:
        return cosines
    models = pc.unique(rows["embeddingModel"]).drop_null().to_pylist()
    same_models = [model for model in models if same_model(model, query.model)]
    widths = pc.fill_null(pc.list_value_length(rows[VECTOR]), 0)
    usable = pc.and_(
        is_in(rows["embeddingModel"], same_models), pc.equal(widths, len(query.vector))
    )
    mask = np.asarray(usable, bool)
    if mask.any():
        cosines[mask] = to_matrix(rows[VECTOR].filter(mask)) @ query.vector
    return cosines


def _reciprocal_ranks(scores: NDArray[np.floating], depth: int) -> NDArray[np.float64]:
    """Return what each row's rank adds to its fused score. A NaN adds nothing.

    Rows that tie share a rank, so that the order in which they were stored decides nothing.
    """
    scored = np.flatnonzero(~np.isnan(scores))
    ranks = np.searchsorted(np.sort(-scores[scored]), -scores[scored]) + 1
    shares = np.zeros(len(scores))
    shares[scored] = np.where(ranks <= depth, 1 / (_RANK_OFFSET + ranks), 0)
    return shares


# The log


def log_retrieval(
    deck: Deck, query: str, episodes: Sequence[str] = (), facts: Sequence[str] = ()
) -> None:
    """Log the ids that a query got, best first. A store that cannot be written logs nothing."""
    if deck.store.read_only or not (episodes or facts):
        return
    try:
        with deck.store.writing():  # Thus nothing is logged in a scope that was just erased.
            deck.store.table(RETRIEVALS).append(_log_rows(deck, redact(query), episodes, facts))
    except StoreError as error:
        _log.warning("A retrieval was not logged: %s", error)


def awaiting_review(deck: Deck, conversation: str | None = None) -> pa.Table:
    """Return a row for each retrieval and each of its episodes that waits for a review.

    The oldest come first. `id` is the retrieval's, and `subject` is the episode's. Episodes that
    no longer exist are left out.
    """
    rows = rows_where(deck, RETRIEVALS, conversation=conversation)
    rows = rows.filter(pc.greater(pc.list_value_length(rows["waiting"]), 0)).sort_by("sequence")
    waiting = rows["waiting"].combine_chunks()
    rows = rows.select(["id", "conversation", "scope", "query", "sequence"])
    pairs = rows.take(pc.list_parent_indices(waiting)).append_column("subject", waiting.flatten())
    existing = deck.store.snapshot(EPISODES).read(["id"])["id"].combine_chunks()
    return pairs.filter(pc.is_in(pairs["subject"], existing))


def _log_rows(deck: Deck, query: str, episodes: Sequence[str], facts: Sequence[str]) -> list[Row]:
    """Return the log's row for a query, or one for each scope if its results span several."""
    location_of = {}
    for spec, ids in ((EPISODES, episodes), (FACTS, facts)):
        for row in rows_with_ids(deck, spec, ids, ["id", "conversation", "scope"]).to_pylist():
            location_of[row["id"]] = (row["conversation"], row["scope"])
    rows = []
    for location in dict.fromkeys(location_of.values()):
        conversation, scope = location
        episode_ids = [id_ for id_ in episodes if location_of.get(id_) == location]
        entry = {
            "id": str(uuid.uuid4()),
            "conversation": conversation,
            "scope": scope,
            "query": query,
            "episodes": episode_ids,
            "facts": [id_ for id_ in facts if location_of.get(id_) == location],
            "waiting": episode_ids,
            "timestamp": deck.now(),
            "sequence": next_sequence(),
        }
        rows.append(entry)
    return rows
