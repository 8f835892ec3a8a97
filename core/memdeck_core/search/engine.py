"""The one search that the dashboard, the command line, the servers and evaluations all use.

A search picks the set of memories that it covers, and scores them in a first pass. Three
optional stages can then improve the order, each with the help of a model:

- `rewrite` also searches for a chat model's wording of the query.
- `hyde` favours memories that resemble the answers which a chat model imagines.
- `rerank` has a cross-encoder read the best rows.
"""

import dataclasses
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict, Unpack

import numpy as np
from cachetools import LRUCache

from memdeck_core.config.sections import Indexing, Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.models.local import choose_reranker
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.corpus import Corpus, Scopes, SearchSet
from memdeck_core.search.expansions import Expansions, expansions_for, ids_with_closest_questions
from memdeck_core.search.filters import Filters, Mask
from memdeck_core.search.indexed import IndexedSet, shortlist_best, shortlist_newest
from memdeck_core.search.query import Query, can_search_by_meaning, embed_for_memories, fit_query
from memdeck_core.search.ranker import Ranker, applied_ranker
from memdeck_core.search.results import INDEXES, Mode, Ranking, SearchResults
from memdeck_core.search.scoring import (
    RowScores,
    VectorMatch,
    VoteCounter,
    Weights,
    score,
    tie_breakers,
)
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.search.word_index import Scores, WordIndex
from memdeck_core.store.indexes import Indexes, UnreadableIndexError
from memdeck_core.store.memories import Memories, with_texts, without_texts
from memdeck_core.store.tables.common import EVENTS

DEFAULT_LIMIT = 10

_SEARCH_SETS_CACHED = 16
_USEFUL_LOGITS = (-8.0, 12.0)
"""The useful range of an MS MARCO cross-encoder. Below it, the first order is the better guide."""
_RELEVANT_LOGIT = 2.0


class SearchOptions(TypedDict, total=False):
    """These are the keyword arguments of `search`."""

    limit: int
    filters: Filters
    stages: Stages
    """The default is in the settings."""
    ranker: Ranker
    """The default is the ranker that was applied to the store, if any."""
    weights: Weights
    """The default is the ranker's weights."""
    memories: Memories
    """A fixed version of the table to search. The default is the latest."""
    including: Collection[str]
    """The ids to score even if the indexes of a large store do not name them."""
    progress: Progress


class SearchSetCache:
    """This keeps the sets that were searched last. Get it with `deck.shared(SearchSetCache)`.

    Each set holds its own copy of the rows, so only those of one version of the table are kept.
    The others leave behind their word index, on which the next version's index builds.
    """

    def __init__(self, deck: Deck) -> None:
        self._indexed_from = deck.settings.own(Indexing).from_rows
        self._memories: Memories | None = None
        self._sets = LRUCache[tuple[Scopes, bool], SearchSet](_SEARCH_SETS_CACHED)
        self._earlier_words = LRUCache[tuple[Scopes, bool], WordIndex | None](_SEARCH_SETS_CACHED)
        self._lock = threading.Lock()

    def get(self, memories: Memories, scopes: Scopes, hidden: bool) -> SearchSet:
        """Return a `Corpus`, or an `IndexedSet` if the rows are too many and have indexes."""
        key = (scopes, hidden)
        with self._lock:
            if memories is not self._memories:
                for old_key in list(self._sets):
                    self._retire(old_key)
                self._memories = memories
            cached = self._sets.get(key)
            if isinstance(cached, IndexedSet) and not cached.indexes.usable:
                self._retire(key)
            if key not in self._sets:
                earlier = self._earlier_words.pop(key, None)
                self._sets[key] = self._build(memories, scopes, hidden, earlier)
            return self._sets[key]

    def _retire(self, key: tuple[Scopes, bool]) -> None:
        self._earlier_words[key] = self._sets.pop(key).last_words

    def _build(
        self, memories: Memories, scopes: Scopes, hidden: bool, earlier: WordIndex | None
    ) -> SearchSet:
        snapshot = memories.snapshot
        if snapshot.count() < self._indexed_from:
            return Corpus(memories, scopes, memories.within(scopes, hidden=hidden), earlier)
        rows = snapshot.derive(without_texts).within(scopes, hidden=hidden)
        if rows.num_rows >= self._indexed_from and snapshot.derive(Indexes).usable:
            return IndexedSet(memories, scopes, rows, earlier)
        return Corpus(memories, scopes, with_texts(snapshot, rows), earlier)


def search_memories(
    deck: Deck, query: str | Query, scope: str | None, **options: Unpack[SearchOptions]
) -> SearchResults:
    """Return the best memories that a scope can see, or with no scope those of the whole store.

    Searching writes nothing, and a model that fails costs only its own stage. A blank query lists
    the newest memories.
    """
    return list(stream_search(deck, query, scope, **options))[-1]


def stream_search(
    deck: Deck, query: str | Query, scope: str | None, **options: Unpack[SearchOptions]
) -> Iterator[SearchResults]:
    """Yield the first pass's results at once, and then, if a stage is on, the final results."""
    limit = options.get("limit", DEFAULT_LIMIT)
    if limit < 1:
        raise BadInputError(f"The limit is {limit}.", "Ask for 1 result or more.")
    filters = options.get("filters", Filters())
    memories = options.get("memories") or deck.memories()
    scopes = _scopes_to_search(deck, scope, filters)
    cache = deck.shared(SearchSetCache)
    try:
        search_set = cache.get(memories, scopes, filters.wants_hidden)
        yield from _Search(deck, search_set, options).run(query)
    except UnreadableIndexError as error:
        # The indexes now count as unusable, so the cache gives a `Corpus`.
        search_set = cache.get(memories, scopes, filters.wants_hidden)
        for results in _Search(deck, search_set, options).run(query):
            notices = (*results.notices, f"Searched without the indexes. {error}")
            yield dataclasses.replace(results, notices=notices)


def _scopes_to_search(deck: Deck, scope: str | None, filters: Filters) -> Scopes:
    if scope is None:
        return None
    return deck.settings.agent.readable_scopes(scope) if filters.with_global else (scope,)


@dataclasses.dataclass(frozen=True)
class _Scorer:
    """This scores one corpus against the query, or against other wordings of it."""

    corpus: Corpus
    filters: dict[str, Mask]
    space: VectorSpace | None
    expansions: Expansions | None
    tie_breakers: dict[str, Scores]
    weights: Weights
    ranker: Ranker

    def rank(self, query: Query) -> Ranking:
        """Return the first pass's ranking for a query."""
        vectors = None
        if self.space and query.vector is not None:
            cosines = self.space.cosines(query.vector)
            best_cosines = cosines
            if self.expansions:
                best_cosines = self.expansions.best_cosines(query.vector, cosines)
            vectors = VectorMatch(self.space, cosines, self.space.geometry.similarity(best_cosines))
        scored = score(self.corpus, query.text, vectors, self.tie_breakers, self.weights)
        scored = self.ranker.rescore(self.corpus, query.text, self.space, scored)
        return Ranking(self.corpus, scored, self.filters)

    def add_rewording(self, ranking: Ranking, rewording: Query) -> Ranking:
        """Search for another wording too, and give each memory the better of its two scores."""
        first = ranking.scored
        second = self.rank(rewording).scored
        combined = dataclasses.replace(
            first,
            factors={**first.factors, "rewrite": np.maximum(0, second.scores - first.scores)},
            matched=first.matched | second.matched,
            relevant=first.relevant | second.relevant,
        )
        return dataclasses.replace(ranking, scored=combined)

    def add_imagined_answers(self, ranking: Ranking, answers: Sequence[Query]) -> Ranking:
        """Blend in how like each memory is to the closest of the imagined answers."""
        assert self.space is not None
        cosines = [self.space.cosines(each.vector) for each in answers if each.vector is not None]
        similarity = np.nan_to_num(self.space.geometry.similarity(np.max(cosines, axis=0)))
        blended = _blend(ranking.scored, "hyde", similarity, self.weights.hyde)
        return dataclasses.replace(ranking, scored=blended)


class _Search:
    """This runs one search over one set, and notes the stages that it completes or skips."""

    def __init__(self, deck: Deck, search_set: SearchSet, options: SearchOptions) -> None:
        self._deck = deck
        self._set = search_set
        self._limit = options.get("limit", DEFAULT_LIMIT)
        self._stages = options.get("stages") or deck.settings.own(Stages)
        self._ranker = options.get("ranker") or applied_ranker(deck)
        self._weights = options.get("weights", self._ranker.weights)
        self._including = options.get("including", ())
        self._progress = options.get("progress", no_progress)
        self._filters = options.get("filters", Filters()).masks(deck, search_set.rows)
        self._completed_stages: list[str] = []
        self._notices: list[str] = []

    def run(self, query: str | Query) -> Iterator[SearchResults]:
        """Yield the first pass's results, and then, if a stage is on, the final results."""
        text = query if isinstance(query, str) else query.text
        if not text.strip() or not len(self._set):
            has_vectors = can_search_by_meaning(self._deck) and self._deck.embedder()
            yield self._results(text, Mode.HYBRID if has_vectors else Mode.LEXICAL, self._newest())
            return

        if isinstance(query, str):
            query = embed_for_memories(self._deck, text, self._progress, self._set)
        query, self._notices = fit_query(self._deck, query, self._set)
        scorer = self._scorer_for([query])
        ranking = scorer.rank(query)
        mode = Mode.HYBRID if scorer.space else Mode.LEXICAL
        if isinstance(self._set, IndexedSet):
            self._completed_stages.append(INDEXES)
        if scorer.expansions:
            self._completed_stages.append("expansions")
        yield self._results(text, mode, ranking)

        if self._stages.rewrite or self._stages.hyde or self._stages.rerank:
            yield self._results(text, mode, self._run_stages(query, scorer, ranking))

    def _run_stages(self, query: Query, scorer: _Scorer, ranking: Ranking) -> Ranking:
        rewordings: list[Query] = []
        imagined_answers: list[Query] = []
        if self._stages.rewrite:
            with self._stage("rewrite"):
                rewordings = _ask_chat(self._deck, "rewrite", query)
        if self._stages.hyde:
            with self._stage("hyde"):
                imagined_answers = _ask_chat(self._deck, "hyde", query)
        if (rewordings or imagined_answers) and isinstance(self._set, IndexedSet):
            # Other words lead to other candidates, so the shortlist is drawn up again.
            scorer = self._scorer_for([query, *rewordings, *imagined_answers])
            ranking = scorer.rank(query)
        for rewording in rewordings:
            ranking = scorer.add_rewording(ranking, rewording)
        if imagined_answers:
            ranking = scorer.add_imagined_answers(ranking, imagined_answers)
        if self._stages.rerank:
            with self._stage("rerank"):
                ranking = self._rerank(query, ranking)
        return ranking

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        """Note that a stage is complete, or that it was skipped because its model failed."""
        try:
            yield
        except ModelError as error:
            self._notices.append(f"Skipped the {name} stage. {error}")
        else:
            self._completed_stages.append(name)

    def _scorer_for(self, queries: list[Query]) -> _Scorer:
        """Prepare to score the first of the queries, over rows that would serve the others too."""
        query = queries[0]
        corpus, filters = self._rows_to_score(queries)
        corpus.words(self._progress)  # Build the index now, so that it shows progress.
        space = None if query.vector is None else corpus.space(query.model)
        expansions = None
        if space and self._stages.expansions:
            expansions = expansions_for(self._deck, corpus, space)
        now = self._deck.now()
        votes = self._deck.store.snapshot(EVENTS).derive(VoteCounter).votes_on(corpus, now)
        factors = tie_breakers(corpus.rows, votes, now, self._weights)
        return _Scorer(corpus, filters, space, expansions, factors, self._weights, self._ranker)

    def _rows_to_score(self, queries: list[Query]) -> tuple[Corpus, dict[str, Mask]]:
        """Return the whole set, or the shortlist of a large one, with the filters' masks."""
        if isinstance(self._set, Corpus):
            return self._set, self._filters
        assert isinstance(self._set, IndexedSet)
        self._progress("Asking the indexes", 0, 0)
        query = queries[0]
        wanted = self._passes_all_filters()
        extra_ids = list(self._including)
        if self._stages.expansions and query.vector is not None:
            ids = self._set.rows["id"]
            extra_ids += ids_with_closest_questions(
                self._deck, query.vector, query.model, ids, wanted
            )
        limit = self._limit
        if self._stages.rerank:
            limit = max(limit, self._weights.rerank_depth)
        shortlist = shortlist_best(self._set, queries, wanted, limit, self._weights)
        shortlist = shortlist.with_ids(extra_ids)
        return shortlist, shortlist.narrow(self._filters)

    def _newest(self) -> Ranking:
        """Return a ranking in which all rows tie, so that the newest come first."""
        corpus = self._set
        filters = self._filters
        if isinstance(corpus, IndexedSet):
            corpus = shortlist_newest(corpus, self._passes_all_filters(), self._limit)
            filters = corpus.narrow(filters)
        assert isinstance(corpus, Corpus)
        unscored = RowScores(
            factors={},
            cosines=np.full(len(corpus), np.nan),
            coverage=np.zeros(len(corpus)),
            matched=np.ones(len(corpus), np.bool_),
            relevant=np.zeros(len(corpus), np.bool_),
        )
        return Ranking(corpus, unscored, filters)

    def _rerank(self, query: Query, ranking: Ranking) -> Ranking:
        """Have a cross-encoder read the best of the rows that pass the filters."""
        best = ranking.best(self._weights.rerank_depth)
        texts = ranking.corpus.rows["text"].take(best).to_pylist()
        logits = choose_reranker(self._deck.settings).score(query.text, texts, self._progress)
        opinion = np.zeros(len(ranking.corpus))
        opinion[best] = np.interp(logits, _USEFUL_LOGITS, (0, 1))
        relevant = ranking.scored.relevant.copy()
        relevant[best] |= logits > _RELEVANT_LOGIT
        blended = _blend(ranking.scored, "reranker", opinion, self._weights.reranker)
        return dataclasses.replace(ranking, scored=dataclasses.replace(blended, relevant=relevant))

    def _passes_all_filters(self) -> Mask:
        passes = np.ones(len(self._set), np.bool_)
        for mask in self._filters.values():
            passes &= mask
        return passes

    def _results(self, text: str, mode: Mode, ranking: Ranking) -> SearchResults:
        hits = ranking.hits(ranking.best(self._limit))
        stages = tuple(self._completed_stages)
        return SearchResults(text, mode, hits, tuple(self._notices), stages, ranking)


def _ask_chat(deck: Deck, stage: str, query: Query) -> list[Query]:
    """Return what a chat model gives the stage `rewrite` or `hyde` to search for."""
    from memdeck_core.models.chat import require_chat  # Most searches need no chat client.
    from memdeck_core.search.prompts import imagine_answers, rewrite

    if stage == "hyde" and query.vector is None:
        raise ModelError("It needs vectors.")
    chat = require_chat(deck.settings)
    texts = imagine_answers(chat, query.text) if stage == "hyde" else [rewrite(chat, query.text)]
    if query.vector is None:
        return [Query(text) for text in texts]
    embedder = deck.embedder()
    if embedder is None or embedder.model != query.model:
        raise ModelError(f"The embedder for {query.model} is not at hand.")
    vectors = embedder.embed(texts, hurry=True)
    return [Query(text, vector, query.model) for text, vector in zip(texts, vectors, strict=True)]


def _blend(scored: RowScores, name: str, opinion: Scores, weight: float) -> RowScores:
    """Give a stage's opinion the share `weight` of each score, as a factor called `name`."""
    factors = {factor: (1 - weight) * values for factor, values in scored.factors.items()}
    factors[name] = weight * opinion
    return dataclasses.replace(scored, factors=factors)
