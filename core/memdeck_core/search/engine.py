"""The one search that the dashboard, the command line, servers and evaluations all use."""

import dataclasses
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TypedDict, Unpack

import numpy as np

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.candidates import newest, shortlist
from memdeck_core.search.corpus import Corpora, Corpus
from memdeck_core.search.expansions import best_expanded, expansions_for
from memdeck_core.search.filters import Filters, Mask
from memdeck_core.search.indexed import IndexedReach
from memdeck_core.search.query import Query, embed_query, fitted
from memdeck_core.search.ranker import Ranker, applied_ranker
from memdeck_core.search.reach import Reach, Scopes
from memdeck_core.search.results import INDEXES, Found, Mode, Ranking
from memdeck_core.search.scoring import Scored, tie_breakers
from memdeck_core.search.stages import Searcher, ask_chat
from memdeck_core.search.votes import VotesSoFar, under_full_ids
from memdeck_core.search.weights import Weights
from memdeck_core.store.indexes import UnreadableIndexError
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import EVENTS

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
    including: Collection[str]
    """Ids to score even if the indexes of a large store do not name them."""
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
    scopes, corpora = _scopes(deck, scope, filters), deck.shared(Corpora)
    try:
        yield from _stream(
            deck, query, corpora.get(memories, scopes, filters.wants_hidden), options
        )
    except UnreadableIndexError as error:
        exact = corpora.get(memories, scopes, filters.wants_hidden)
        for found in _stream(deck, query, exact, options):
            notices = (*found.notices, f"Searched without the indexes. {error}")
            yield dataclasses.replace(found, notices=notices)


def _stream(deck: Deck, query: str | Query, reach: Reach, options: Options) -> Iterator[Found]:
    limit, progress = options.get("limit", DEFAULT_LIMIT), options.get("progress", no_progress)
    text = query if isinstance(query, str) else query.text
    passing = options.get("filters", Filters()).masks(deck, reach.rows)
    if not (text.strip() and len(reach)):
        ranking = _newest(reach, passing, limit)
        mode = Mode.HYBRID if deck.embedder() else Mode.LEXICAL
        yield Found(text, mode, ranking.hits(ranking.best(limit)), (), (), ranking)
        return

    stages = options.get("stages") or deck.settings.own(Stages)
    embedded = embed_query(deck, text, progress, reach) if isinstance(query, str) else query
    query, notices = fitted(embedded, reach)
    searcher, ranking = _first_pass(deck, [query], reach, passing, stages, options)
    mode = Mode.HYBRID if searcher.space else Mode.LEXICAL
    done = [INDEXES] if isinstance(reach, IndexedReach) else []
    done += ["expansions"] if searcher.expansions else []

    def found() -> Found:
        hits = ranking.hits(ranking.best(limit))
        return Found(text, mode, hits, tuple(notices), tuple(done), ranking)

    @contextmanager
    def skippable(stage: str) -> Iterator[None]:
        try:
            yield
            done.append(stage)
        except ModelError as error:
            notices.append(f"Skipped the {stage} stage. {error}")

    yield found()
    asked: dict[str, list[Query]] = {}
    for stage in ("rewrite", "hyde"):
        if getattr(stages, stage):
            with skippable(stage):
                asked[stage] = ask_chat(deck, stage, query)
    if asked and isinstance(reach, IndexedReach):  # Other words lead to other candidates.
        queries = [query, *chain.from_iterable(asked.values())]
        searcher, ranking = _first_pass(deck, queries, reach, passing, stages, options)
    for stage, queries in asked.items():
        ranking = dataclasses.replace(ranking, scored=getattr(searcher, stage)(ranking, queries))
    if stages.rerank:
        with skippable("rerank"):
            ranking = dataclasses.replace(ranking, scored=searcher.rerank(ranking))
    if stages.rewrite or stages.hyde or stages.rerank:
        yield found()


def _scopes(deck: Deck, scope: str | None, filters: Filters) -> Scopes:
    if scope is None:
        return None
    return deck.settings.agent.reach(scope) if filters.with_global else (scope,)


def _first_pass(
    deck: Deck,
    queries: list[Query],
    reach: Reach,
    passing: dict[str, Mask],
    stages: Stages,
    options: Options,
) -> tuple[Searcher, Ranking]:
    """For the first of the queries, over rows that would serve the others too."""
    query, ranker = queries[0], options.get("ranker") or applied_ranker(deck)
    weights, progress = options.get("weights", ranker.weights), options.get("progress", no_progress)
    corpus = reach
    if isinstance(reach, IndexedReach):
        progress("Asking the indexes", 0, 0)
        wanted, ids = _wanted(reach, passing), [*options.get("including", ())]
        if stages.expansions and query.vector is not None:
            ids += best_expanded(deck, query.vector, query.model, reach.rows["id"], wanted)
        limit = max(options.get("limit", DEFAULT_LIMIT), weights.rerank_depth * stages.rerank)
        corpus = shortlist(reach, queries, wanted, limit, weights).with_ids(ids)
        passing = corpus.narrowed(passing)
    assert isinstance(corpus, Corpus)
    corpus.words(progress)
    space = None if query.vector is None else corpus.space(query.model)
    expansions = expansions_for(deck, corpus, space) if space and stages.expansions else None
    now, feedback = deck.now(), deck.store.snapshot(EVENTS).derive(VotesSoFar)
    votes = under_full_ids(feedback.of(corpus.scopes, now), corpus.rows["id"])
    nudges = tie_breakers(corpus.rows, votes, now, weights)
    searcher = Searcher(deck, query, corpus, space, expansions, nudges, weights, ranker, progress)
    return searcher, Ranking(corpus, searcher.first_pass(), passing)


def _newest(reach: Reach, passing: dict[str, Mask], limit: int) -> Ranking:
    corpus = reach
    if isinstance(reach, IndexedReach):
        corpus = newest(reach, _wanted(reach, passing), limit)
        passing = corpus.narrowed(passing)
    assert isinstance(corpus, Corpus)
    rows = len(corpus)
    everything = np.ones(rows, np.bool_)
    unscored = Scored({}, np.full(rows, np.nan), np.zeros(rows), everything, ~everything)
    return Ranking(corpus, unscored, passing)


def _wanted(reach: Reach, passing: dict[str, Mask]) -> Mask:
    wanted: Mask = np.logical_and.reduce([np.ones(len(reach), np.bool_), *passing.values()])
    return wanted
