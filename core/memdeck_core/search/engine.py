"""The one search that the dashboard, the command line, servers and evaluations all use."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from typing import TypedDict, Unpack

import numpy as np

from memdeck_core.config.sections.search import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.corpus import Corpora, Corpus, Scopes
from memdeck_core.search.expansions import expansions_for
from memdeck_core.search.filters import Filters
from memdeck_core.search.query import Query, embed_query, space_for
from memdeck_core.search.ranker import Ranker, applied_ranker
from memdeck_core.search.results import Found, Mode, Ranking
from memdeck_core.search.scoring import Scored, tie_breakers
from memdeck_core.search.stages import Searcher
from memdeck_core.search.votes import count_votes, feedback_events, under_full_ids
from memdeck_core.search.weights import Weights
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.plugin import EVENTS

DEFAULT_LIMIT = 10


class Options(TypedDict, total=False):
    limit: int
    filters: Filters
    stages: Stages
    """Default: as in the settings."""
    ranker: Ranker
    """Default: the one that was applied to the store, if any."""
    weights: Weights
    """Default: the ranker's."""
    memories: Memories
    """A fixed version of the table to search. Default: the latest."""
    progress: Progress


def search(deck: Deck, query: str | Query, scope: str | None, **options: Unpack[Options]) -> Found:
    """The best memories in a scope's reach, or with no scope in the whole store.

    It writes nothing, and a model that fails costs only its own stage. A blank query lists the
    newest.
    """
    return deque(stream_search(deck, query, scope, **options), maxlen=1)[0]


def stream_search(
    deck: Deck, query: str | Query, scope: str | None, **options: Unpack[Options]
) -> Iterator[Found]:
    """The first results at once; then, if there are optional stages, the final ones."""
    limit, filters = options.get("limit", DEFAULT_LIMIT), options.get("filters", Filters())
    if limit < 1:
        raise BadInputError(f"The limit is {limit}.", "Ask for 1 result or more.")
    memories = options.get("memories") or deck.memories()
    corpus = deck.shared(Corpora).get(memories, _reach(deck, scope, filters), filters.wants_hidden)
    passing = filters.masks(deck, corpus.rows)
    text = query if isinstance(query, str) else query.text
    if not (text.strip() and len(corpus)):
        ranking = Ranking(corpus, _unscored(len(corpus)), passing)
        mode = Mode.HYBRID if deck.embedder() else Mode.LEXICAL
        yield Found(text, mode, ranking.hits(ranking.best(limit)), (), (), ranking)
        return

    stages = options.get("stages") or deck.settings.own(Stages)
    searcher, notices = _searcher(deck, query, corpus, stages, options)
    ranking = Ranking(corpus, searcher.first_pass(), passing)
    mode = Mode.HYBRID if searcher.space else Mode.LEXICAL
    done = ["expansions"] if searcher.expansions else []

    def found() -> Found:
        hits = ranking.hits(ranking.best(limit))
        return Found(text, mode, hits, tuple(notices), tuple(done), ranking)

    yield found()
    if later := [name for name in ("rewrite", "hyde", "rerank") if getattr(stages, name)]:
        for name in later:
            try:
                ranking = dataclasses.replace(ranking, scored=getattr(searcher, name)(ranking))
                done.append(name)
            except ModelError as error:
                notices.append(f"Skipped the {name} stage. {error}")
        yield found()


def _reach(deck: Deck, scope: str | None, filters: Filters) -> Scopes:
    if scope is None:
        return None
    return deck.settings.plugin.reach(scope) if filters.with_global else (scope,)


def _searcher(
    deck: Deck, query: str | Query, corpus: Corpus, stages: Stages, options: Options
) -> tuple[Searcher, list[str]]:
    ranker = options.get("ranker") or applied_ranker(deck)
    weights, progress = options.get("weights", ranker.weights), options.get("progress", no_progress)
    if isinstance(query, str):
        query = embed_query(deck, query, progress, corpus)
    space, notices = space_for(query, corpus)
    expansions = expansions_for(deck, corpus, space) if space and stages.expansions else None
    now, feedback = deck.now(), deck.store.snapshot(EVENTS).derive(feedback_events)
    votes = under_full_ids(count_votes(feedback, corpus.scopes, 0, now), corpus.rows["id"])
    nudges = tie_breakers(corpus.rows, votes, now, weights)
    searcher = Searcher(deck, query, corpus, space, expansions, nudges, weights, ranker, progress)
    return searcher, notices


def _unscored(rows: int) -> Scored:
    everything = np.ones(rows, np.bool_)
    return Scored({}, np.full(rows, np.nan), np.zeros(rows), everything, ~everything)
