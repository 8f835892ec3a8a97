"""Answering "what would the agent get?" for the store as it is now."""

from dataclasses import dataclass
from typing import Any

from memdeck_core.config.sections.search import Stages
from memdeck_core.deck import Deck
from memdeck_core.models.embedder import same_model
from memdeck_core.search.engine import search
from memdeck_core.search.plugin_injection import injected
from memdeck_core.search.plugin_ranking import PluginHit, PluginQuery, PluginRanking, rank_as_plugin
from memdeck_core.search.query import Query
from memdeck_core.search.results import INDEXES, Found, Mode
from memdeck_core.search.space import Space
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class PluginFound:
    ranking: PluginRanking
    hits: list[PluginHit]
    """As `memory_search` gives them."""
    injected: list[str]
    """The ids that an automatic recall would put into the prompt."""
    relevant: frozenset[str]
    """Those of the hits that memdeck finds relevant. The plugin has no such test."""
    notices: tuple[str, ...]

    @property
    def mode(self) -> Mode:
        return Mode.LEXICAL if self.ranking.query.vector is None else Mode.HYBRID

    def to_json(self) -> dict[str, Any]:
        results = [
            {
                "id": hit.id,
                "text": hit.text,
                "score": hit.score,
                "relevant": hit.id in self.relevant,
                "injected": hit.id in self.injected,
                "vector_score": hit.cosine,
                "bm25_score": hit.word_score,
                "factors": hit.factors,
            }
            for hit in self.hits
        ]
        return {
            "query": self.ranking.query.text,
            "mode": self.mode,
            "results": results,
            "injected_ids": self.injected,
            "notices": list(self.notices),
        }


def search_as_plugin(
    deck: Deck, query: Query, scope: str, limit: int, own: Found | None = None
) -> PluginFound:
    """`own` is memdeck's search for the same query, if that is at hand."""
    own = own or search(deck, query, scope, limit=1, stages=Stages())
    corpus = own.ranking.corpus
    settings, notices = deck.settings.plugin, []
    if query.vector is not None and own.mode is Mode.LEXICAL and not _is_plugins(deck, query):
        query, notices = Query(query.text), list(own.notices)
    elif query.notice:
        notices.append(query.notice)
    feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
    asked = PluginQuery(query.text, query.vector, scope, deck.now())
    ranking = rank_as_plugin(corpus.memories, feedback, asked, settings)
    if query.vector is not None:
        notices += _faults(corpus.memories, ranking, query)
    hits = ranking.top(limit)
    if INDEXES in own.stages:  # Its shortlist need not hold the plugin's hits.
        theirs = [hit.id for hit in hits]
        own = search(deck, query, scope, limit=1, stages=Stages(), including=theirs)
    places = {hit.id: own.ranking.corpus.place_of(hit.id) for hit in hits}
    verdicts = own.ranking.scored.relevant
    relevant = frozenset(id_ for id_, at in places.items() if at is not None and verdicts[at])
    ids = [hit.id for hit in injected(ranking)]
    return PluginFound(ranking, hits, ids, relevant, tuple(notices))


def _is_plugins(deck: Deck, query: Query) -> bool:
    """Whether the plugin would make this same vector, and compare it with whatever is stored."""
    settings = deck.settings
    return settings.plugin_configured and same_model(query.model, settings.plugin.embedding.model)


def _faults(memories: Memories, ranking: PluginRanking, query: Query) -> list[str]:
    remedy = "Run `memdeck reembed`."
    if ranking.corpus.ids and not len(ranking.places):
        return [f"The plugin finds nothing: no vector is as wide as {query.model}'s. {remedy}"]
    rows = memories.rows.take(ranking.corpus.rows["row"])
    if others := Space(memories, rows, query.model).geometry.left_out:
        cause = f"{counted(others, 'row')} with no whole vector from {query.model}"
        return [f"The plugin's scores mean little for {cause}. {remedy}"]
    return []
