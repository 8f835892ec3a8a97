"""Finding episodes and facts. Nothing here writes."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Episode, Fact
from memdeck_core.episodes.ranking import Searchable
from memdeck_core.episodes.ratings import STRENGTH_COLUMNS, ratings
from memdeck_core.episodes.rows import rows_where
from memdeck_core.search.query import Query
from memdeck_core.store.tables.episodes import EPISODES, FACTS

T = TypeVar("T", Episode, Fact)


@dataclass(frozen=True)
class Scored(Generic[T]):
    item: T
    score: float

    def to_json(self) -> dict[str, Any]:
        return {**self.item.to_json(), "score": self.score}


def find_episodes(
    deck: Deck, query: Query, limit: int, **wanted: str | None
) -> list[Scored[Episode]]:
    rated = ratings(deck)
    rows = ranked_episodes(deck, query, **wanted)[:limit].to_pylist()
    return [Scored(rated.episode(row), row["score"]) for row in rows]


def ranked_episodes(deck: Deck, query: Query, **wanted: str | None) -> pa.Table:
    """Best first, by fused score times retrievability."""
    episodes = Searchable(deck, EPISODES, **wanted)
    rows = with_retrievability(deck, episodes.rank(episodes.rows, query))
    faded = pc.multiply(rows["score"], rows["retrievability"])
    return (
        rows.drop_columns("score").append_column("score", faded).sort_by([("score", "descending")])
    )


def with_retrievability(deck: Deck, episodes: pa.Table) -> pa.Table:
    rated, now = ratings(deck), deck.now()
    rows = episodes.select(STRENGTH_COLUMNS).to_pylist()
    values = [rated.history(row)[-1].retrievability(now) for row in rows]
    return episodes.append_column("retrievability", pa.array(values, pa.float64()))


def find_facts(
    deck: Deck, query: Query, limit: int, as_of: int | None = None, **wanted: str | None
) -> list[Scored[Fact]]:
    """Among those that hold now, or that held at `as_of`."""
    facts = Searchable(deck, FACTS, **wanted)
    rows = facts.rank(holding(facts.rows, as_of), query, limit)[:limit].to_pylist()
    return [Scored(Fact.of(row), row["score"]) for row in rows]


def holding(facts: pa.Table, as_of: int | None = None) -> pa.Table:
    still = pc.is_null(facts["invalidAt"])
    if as_of is None:
        return facts.filter(still)
    not_ended = pc.or_kleene(still, pc.greater(facts["invalidAt"], as_of))
    return facts.filter(pc.and_(pc.less_equal(facts["validAt"], as_of), not_ended))


def recent_episodes(
    deck: Deck, conversation: str, limit: int, days: int | None = None
) -> list[Episode]:
    """Newest first, by when they were said: a backfill does not make old ones recent."""
    rows = rows_where(deck, EPISODES, conversation=conversation)
    if days is not None:
        rows = rows.filter(pc.greater_equal(rows["endAt"], max(0, deck.now() - days * DAY)))
    return list(map(ratings(deck).episode, newest_first(rows)[:limit].to_pylist()))


def newest_first(episodes: pa.Table) -> pa.Table:
    return episodes.sort_by([("endAt", "descending"), ("sequence", "descending")])
