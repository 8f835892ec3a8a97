"""Putting one question to the production search, under a given setup."""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.deck import Deck
from memdeck_core.evals.setups import Setup
from memdeck_core.scopes.catalog import current_scope
from memdeck_core.search.as_agent import agent_ranking
from memdeck_core.search.engine import Options, search
from memdeck_core.search.query import Query
from memdeck_core.search.results import Found, Mode


class Returned(NamedTuple):
    id: str
    text: str
    relevant: bool
    """Whether it would reach the agent."""
    score: float


@dataclass(frozen=True)
class Answer:
    returned: list[Returned]
    failures: tuple[str, ...] = ()
    """Why a model that the setup calls for took no part."""


def answer(
    deck: Deck, query: Query, scope: str | None, setup: Setup, **options: Unpack[Options]
) -> Answer:
    """`options` must give the limit."""
    if setup.plugin is not None:
        return _as_plugin(deck, query, scope or deck.shared(current_scope), setup, options)
    options["ranker"], options["stages"] = setup.ranker, setup.stages
    found = search(deck, query, scope, **options)
    returned = [Returned(hit.id, hit.memory.text, hit.relevant, hit.score) for hit in found.hits]
    skipped = found.hits and not set(setup.model_stages).issubset(found.stages)
    return Answer(returned, found.notices if skipped else lost_vectors(deck, found))


def lost_vectors(deck: Deck, found: Found) -> tuple[str, ...]:
    return found.notices if found.mode is Mode.LEXICAL and deck.embedder() else ()


def _as_plugin(deck: Deck, query: Query, scope: str, setup: Setup, options: Options) -> Answer:
    memories = options.get("memories") or deck.memories()
    asked = AgentQuery(query.text, query.vector, scope, deck.now())
    until = options["filters"].until if "filters" in options else None
    hits = agent_ranking(deck).rank(asked, memories, options["limit"], setup.plugin or {}, until)
    failures = (query.notice,) if query.vector is None and deck.embedder() else ()
    return Answer([Returned(hit.id, hit.text, True, hit.score) for hit in hits], failures)
