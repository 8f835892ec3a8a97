"""Putting one question to the production search, under a given setup."""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.doctor.overrides import overridden
from memdeck_core.evals.setups import Setup
from memdeck_core.scopes.catalog import current_scope
from memdeck_core.search.engine import Options, search
from memdeck_core.search.plugin_ranking import PluginQuery, rank_as_plugin
from memdeck_core.search.query import Query
from memdeck_core.search.results import Found, Mode
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.tables.common import EVENTS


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
    settings = overridden(deck.settings.plugin, setup.plugin or {})
    memories = options.get("memories") or deck.memories()
    feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
    asked = PluginQuery(query.text, query.vector, scope, deck.now())
    ranking = rank_as_plugin(memories, feedback, asked, settings)
    rows, kept = ranking.corpus.rows, ranking.scores >= settings.retrieval.min_score
    if "filters" in options and (until := options["filters"].until) is not None:
        kept &= rows["timestamp"].to_numpy()[ranking.places] <= until
    order = np.argsort(-ranking.scores[kept], kind="stable")[: options["limit"]]
    best = rows.select(["id", "text"]).take(ranking.places[kept][order]).to_pylist()
    failures = (query.notice,) if query.vector is None and deck.embedder() else ()
    scored = zip(best, ranking.scores[kept][order].tolist(), strict=True)
    return Answer([Returned(r["id"], r["text"], True, score) for r, score in scored], failures)
