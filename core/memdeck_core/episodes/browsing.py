"""Episodes and facts as an operator lists, inspects and changes them. Looking queues no review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes.decay import GivenRating, Strength, current_ratings
from memdeck_core.episodes.model import Episode, Fact
from memdeck_core.episodes.retrieval import (
    SearchableTable,
    awaiting_review,
    newest_first,
    ranked_episodes,
    valid_facts,
    with_retrievability,
)
from memdeck_core.episodes.tables import matching, resolve_references, rows_where, rows_with_ids
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Remove, Step, Update
from memdeck_core.search.query import embed_query
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class EpisodeDetails:
    """An episode with all that is known about it."""

    episode: Episode
    history: tuple[Strength, ...]
    ratings: list[GivenRating]
    queries: list[str]
    """The queries that retrieved it, and that wait for a review."""
    facts: list[Fact]
    """The facts that were learned from it."""


@dataclass(frozen=True)
class FactDetails:
    """A fact with all that is known about it."""

    fact: Fact
    sources: list[Episode]
    """The episodes that state it, as far as they still exist."""
    replaced: list[Fact]
    replaced_by: list[Fact]
    ratings: list[GivenRating]


# Lists


def list_episodes(deck: Deck, query: str = "", **filters: str | None) -> pa.Table:
    """Return the episodes, best first for a query and otherwise newest first.

    Each has its `retrievability`, its `label`, and in `waiting` its unreviewed retrievals.
    """
    if query.strip():
        rows = ranked_episodes(deck, embed_query(deck, query), **filters)
    else:
        rows = with_retrievability(deck, newest_first(rows_where(deck, EPISODES, **filters)))
    counts = pc.value_counts(awaiting_review(deck)["subject"])
    waiting = counts.field("counts").take(pc.index_in(rows["id"], counts.field("values")))
    return _with_labels(deck, rows).append_column("waiting", pc.fill_null(waiting, 0))


def list_facts(
    deck: Deck,
    query: str = "",
    *,
    ended: bool = False,
    as_of: int | None = None,
    **filters: str | None,
) -> pa.Table:
    """Return the facts with their `label`, best first for a query and otherwise newest first.

    With `ended`, the facts that no longer hold are included.
    """
    facts = SearchableTable(deck, FACTS, **filters)
    rows = facts.rows if ended and as_of is None else valid_facts(facts.rows, as_of)
    if query.strip():
        rows = facts.rank(rows, embed_query(deck, query))
    else:
        rows = rows.sort_by([("validAt", "descending"), ("text", "ascending")])
    return _with_labels(deck, rows)


def search_conversations(deck: Deck, text: str, scope: str | None, limit: int) -> list[Row]:
    """Return the best episodes and valid facts, each with `id`, `scope`, `kind` and `text`."""
    facts = SearchableTable(deck, FACTS, scope=scope)
    if not text or not (facts.rows.num_rows or rows_where(deck, EPISODES, scope=scope).num_rows):
        return []  # This spares a call to the embedder.
    query = embed_query(deck, text)
    ranked = {
        "fact": facts.rank(valid_facts(facts.rows), query),
        "episode": ranked_episodes(deck, query, scope=scope),
    }
    results = []
    for kind, rows in ranked.items():
        best = rows.select(["id", "scope", "text", "score"])[:limit]
        results += [{**row, "kind": kind} for row in best.to_pylist()]
    return sorted(results, key=lambda row: -row["score"])[:limit]


def _with_labels(deck: Deck, rows: pa.Table) -> pa.Table:
    """Return the rows with a column for the latest label that an operator gave to each."""
    ratings = current_ratings(deck)
    latest = []
    for id_ in rows["id"].to_pylist():
        labels = [given.label for given in ratings.of(id_) if given.label]
        latest.append(labels[-1] if labels else "")
    return rows.append_column("label", pa.array(latest, pa.string()))


# Details


def details_of(deck: Deck, reference: str) -> EpisodeDetails | FactDetails:
    """Return the details of the episode or fact that has this id or prefix."""
    resolved = resolve_references(deck, [reference])
    if resolved[EPISODES]:
        return _episode_details(deck, resolved[EPISODES][0])
    return _fact_details(deck, Fact.from_row(resolved[FACTS][0]))


def details_json(details: EpisodeDetails | FactDetails) -> dict[str, Any]:
    """Return the details as `episodes show --json` and `facts show --json` print them."""
    ratings = [vars(given) for given in details.ratings]
    if isinstance(details, EpisodeDetails):
        return {
            **details.episode.to_json(),
            "ratings": ratings,
            "facts": [fact.id for fact in details.facts],
            "queries": details.queries,
        }
    return {
        **details.fact.to_json(),
        "ratings": ratings,
        "replaced_by": [fact.id for fact in details.replaced_by],
    }


def _episode_details(deck: Deck, row: Row) -> EpisodeDetails:
    ratings = current_ratings(deck)
    episode = ratings.episode(row)
    waiting = matching(awaiting_review(deck, episode.conversation), subject=episode.id)
    facts = _all_facts(deck, episode.conversation)
    return EpisodeDetails(
        episode=episode,
        history=ratings.history(row),
        ratings=ratings.of(episode.id),
        queries=list(dict.fromkeys(waiting["query"].drop_null().to_pylist())),
        facts=[fact for fact in facts if episode.id in fact.sources],
    )


def _fact_details(deck: Deck, fact: Fact) -> FactDetails:
    ratings = current_ratings(deck)
    sources = rows_with_ids(deck, EPISODES, fact.sources).sort_by("endAt")
    others = _all_facts(deck, fact.conversation)
    return FactDetails(
        fact=fact,
        sources=[ratings.episode(row) for row in sources.to_pylist()],
        replaced=[other for other in others if other.id in fact.replaces],
        replaced_by=[other for other in others if fact.id in other.replaces],
        ratings=ratings.of(fact.id),
    )


def _all_facts(deck: Deck, conversation: str) -> list[Fact]:
    rows = rows_where(deck, FACTS, conversation=conversation)
    return [Fact.from_row(row) for row in rows.to_pylist()]


# Changes


def plan_delete_episodes(deck: Deck, references: Sequence[str]) -> Plan:
    """Plan to delete the episodes and facts that have these ids or prefixes."""
    resolved = resolve_references(deck, references)
    changes = []
    steps: list[Step] = []
    amounts = []
    for spec, noun in ((EPISODES, "episode"), (FACTS, "fact")):
        rows = resolved[spec]
        if rows:
            changes += [Change(row["id"], "delete", row["text"]) for row in rows]
            steps.append(Remove(spec, [row["id"] for row in rows]))
            amounts.append(counted(len(rows), noun))
    notes = ["The journal keeps the text for undo. `memdeck erase` removes every copy."]
    if resolved[EPISODES]:
        notes.insert(0, "The facts that were learned from an episode stay.")
    command_group = "episodes" if resolved[EPISODES] else "facts"
    return Plan(
        kind="delete",
        title=f"Delete {' and '.join(amounts)}",
        changes=changes,
        operation=RowChanges(steps),
        notes=notes,
        command=shell_command(command_group, "delete", *(change.id for change in changes)),
    )


def plan_validity(deck: Deck, references: Sequence[str], *, holds: bool) -> Plan:
    """Plan to say that facts hold again, or hold no longer. Either way they stay as history."""
    resolved = resolve_references(deck, references)
    verb = "reinstate" if holds else "invalidate"
    if resolved[EPISODES]:
        raise BadInputError(
            f"Only a fact can be {verb}d.", "An episode can be labelled or deleted."
        )
    changes = []
    values = {}
    for fact in resolved[FACTS]:
        holds_now = fact["invalidAt"] is None
        if holds_now != holds:
            changes.append(Change(fact["id"], verb, fact["text"]))
            values[fact["id"]] = {"invalidAt": None if holds else max(deck.now(), fact["validAt"])}
    return Plan(
        kind=verb,
        title=f"{verb.capitalize()} {counted(len(changes), 'fact')}",
        changes=changes,
        operation=RowChanges([Update(FACTS, values)] if values else []),
        notes=["A fact that replaced it stays as it is."] if holds and changes else [],
        command=shell_command("facts", verb, *values),
    )
