"""Episodes and facts as an operator looks at them. It queues no review."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes.fading import Strength
from memdeck_core.episodes.model import Episode, Fact
from memdeck_core.episodes.ranking import Searchable
from memdeck_core.episodes.ratings import Rated, ratings
from memdeck_core.episodes.retrieval import (
    holding,
    newest_first,
    ranked_episodes,
    with_retrievability,
)
from memdeck_core.episodes.retrieval_log import awaiting_review
from memdeck_core.episodes.rows import matching, rows_where, rows_with_ids
from memdeck_core.errors import NotFoundError
from memdeck_core.search.query import embed_query
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import resolve_id
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.spec import Row, TableSpec


@dataclass(frozen=True)
class EpisodeStory:
    episode: Episode
    history: tuple[Strength, ...]
    ratings: list[Rated]
    queries: list[str]
    """That retrieved it, and wait for a review."""
    facts: list[Fact]


@dataclass(frozen=True)
class FactStory:
    fact: Fact
    sources: list[Episode]
    """Those that still exist."""
    replaced: list[Fact]
    replaced_by: list[Fact]
    ratings: list[Rated]


def list_episodes(deck: Deck, query: str = "", **wanted: str | None) -> pa.Table:
    """Best or else newest first, with `retrievability`, `label` and `waiting` retrievals."""
    if query.strip():
        rows = ranked_episodes(deck, embed_query(deck, query), **wanted)
    else:
        rows = with_retrievability(deck, newest_first(rows_where(deck, EPISODES, **wanted)))
    asked = pc.value_counts(awaiting_review(deck)["subject"])
    waiting = asked.field("counts").take(pc.index_in(rows["id"], asked.field("values")))
    return _with_labels(deck, rows).append_column("waiting", pc.fill_null(waiting, 0))


def list_facts(
    deck: Deck,
    query: str = "",
    *,
    ended: bool = False,
    as_of: int | None = None,
    **wanted: str | None,
) -> pa.Table:
    """Best or else newest first, with `label`. `ended` adds those that no longer hold."""
    facts = Searchable(deck, FACTS, **wanted)
    rows = facts.rows if ended and as_of is None else holding(facts.rows, as_of)
    if query.strip():
        return _with_labels(deck, facts.rank(rows, embed_query(deck, query)))
    return _with_labels(deck, rows.sort_by([("validAt", "descending"), ("text", "ascending")]))


def search_both(deck: Deck, text: str, scope: str | None, limit: int) -> list[Row]:
    """The best episodes and facts that hold, each with its `id`, `scope`, `kind` and `text`."""
    facts = Searchable(deck, FACTS, scope=scope)
    if not text or not (facts.rows.num_rows or rows_where(deck, EPISODES, scope=scope).num_rows):
        return []
    query = embed_query(deck, text)
    ranked = {
        "fact": facts.rank(holding(facts.rows), query),
        "episode": ranked_episodes(deck, query, scope=scope),
    }
    found = [
        {**row, "kind": kind}
        for kind, rows in ranked.items()
        for row in rows.select(["id", "scope", "text", "score"])[:limit].to_pylist()
    ]
    return sorted(found, key=lambda row: -row["score"])[:limit]


def resolve(deck: Deck, references: Iterable[str]) -> dict[TableSpec, list[Row]]:
    """The episodes and the facts with these ids or unambiguous prefixes."""
    tables = {spec: deck.store.snapshot(spec).read() for spec in (EPISODES, FACTS)}
    every = pa.concat_tables(rows.select(["id"]) for rows in tables.values())["id"]
    try:
        ids = {resolve_id(reference, every, "episode or fact") for reference in references}
    except NotFoundError as error:
        remedy = "`memdeck episodes list` and `memdeck facts list --all` show the ids."
        raise NotFoundError(error.cause, remedy) from None
    return {spec: rows.filter(is_in(rows["id"], ids)).to_pylist() for spec, rows in tables.items()}


def story_of(deck: Deck, reference: str) -> EpisodeStory | FactStory:
    found, rated = resolve(deck, [reference]), ratings(deck)
    row = (found[EPISODES] or found[FACTS])[0]
    facts = list(
        map(Fact.of, rows_where(deck, FACTS, conversation=row["conversation"]).to_pylist())
    )
    if found[EPISODES]:
        waiting = matching(awaiting_review(deck, row["conversation"]), subject=row["id"])
        return EpisodeStory(
            rated.episode(row),
            rated.history(row),
            rated.of(row["id"]),
            list(dict.fromkeys(waiting["query"].drop_null().to_pylist())),
            [fact for fact in facts if row["id"] in fact.sources],
        )
    sources = rows_with_ids(deck, EPISODES, row["sources"]).sort_by("endAt")
    return FactStory(
        Fact.of(row),
        list(map(rated.episode, sources.to_pylist())),
        [fact for fact in facts if fact.id in row["replaces"]],
        [fact for fact in facts if row["id"] in fact.replaces],
        rated.of(row["id"]),
    )


def _with_labels(deck: Deck, rows: pa.Table) -> pa.Table:
    rated = ratings(deck)
    labels = [
        next((each.label for each in reversed(rated.of(id_)) if each.label), "")
        for id_ in rows["id"].to_pylist()
    ]
    return rows.append_column("label", pa.array(labels, pa.string()))
