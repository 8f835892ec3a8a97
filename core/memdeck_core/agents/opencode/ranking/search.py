"""Answering "what would the agent get?" for the store as it is now."""

from dataclasses import dataclass

from memdeck_core.adapter.ranking import AgentHit, AgentQuery, AgentResults
from memdeck_core.agents.opencode.ranking.corpus import ROWS_IN_REACH
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.models.embedder import same_model
from memdeck_core.search.engine import search
from memdeck_core.search.explain import OUT_OF_REACH, Explanation
from memdeck_core.search.query import Query
from memdeck_core.search.results import INDEXES, Found, Mode
from memdeck_core.search.space import Space
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.memories import ACTIVE, Memories, Memory
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class PluginFound(AgentResults):
    """The plugin's results, with the whole ranking from which they were cut."""

    ranking: PluginRanking

    def explain(self, memory: Memory) -> Explanation[AgentHit]:
        return explain_as_plugin(self, memory)


def search_as_plugin(
    deck: Deck, query: Query, scope: str, limit: int, own: Found | None = None
) -> PluginFound:
    """`own` is memdeck's search for the same query, if that is at hand."""
    own = own or search(deck, query, scope, limit=1, stages=Stages())
    corpus = own.ranking.corpus
    settings, notices = plugin_settings(deck.settings), []
    if query.vector is not None and own.mode is Mode.LEXICAL and not _is_plugins(deck, query):
        query, notices = Query(query.text), list(own.notices)
    elif query.notice:
        notices.append(query.notice)
    feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
    asked = AgentQuery(query.text, query.vector, scope, deck.now())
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
    mode = Mode.LEXICAL if query.vector is None else Mode.HYBRID
    return PluginFound(query.text, mode, hits, ids, relevant, tuple(notices), ranking)


def _is_plugins(deck: Deck, query: Query) -> bool:
    """Whether the plugin would make this same vector, and compare it with whatever is stored."""
    settings = deck.settings
    return settings.agent_configured and same_model(
        query.model, plugin_settings(settings).embedding.model
    )


def _faults(memories: Memories, ranking: PluginRanking, query: Query) -> list[str]:
    remedy = "Run `memdeck reembed`."
    if ranking.corpus.ids and not len(ranking.places):
        return [f"The plugin finds nothing: no vector is as wide as {query.model}'s. {remedy}"]
    rows = memories.rows.take(ranking.corpus.rows["row"])
    if others := Space(memories, rows, query.model).geometry.left_out:
        cause = f"{counted(others, 'row')} with no whole vector from {query.model}"
        return [f"The plugin's scores mean little for {cause}. {remedy}"]
    return []


def explain_as_plugin(found: PluginFound, memory: Memory) -> Explanation[AgentHit]:
    ranking = found.ranking
    if (ranked := ranking.find(memory.id)) is None:
        return Explanation(_why_unranked(found, memory))
    rank, hit = ranked
    least = ranking.settings.retrieval.min_score
    if rank <= len(found.hits):
        reason = f"Returned at rank {rank}."
    elif hit.score < least:
        reason = f"Not returned: its score is under minScore ({least:g})."
    else:
        reason = f"Not returned: it ranks {rank:,}, and the cut is at {len(found.hits)}."
    prompt = "Injected." if memory.id in found.injected else "Not injected."
    return Explanation(f"{reason} {prompt}", rank, hit)


def _why_unranked(found: PluginFound, memory: Memory) -> str:
    corpus = found.ranking.corpus
    if memory.scope not in corpus.scopes:
        return OUT_OF_REACH
    if memory.status != ACTIVE:
        return f"Not returned: it is {memory.status}."
    if not memory.row["visible"]:
        return "Not returned: a null in its status or metadata hides it from the plugin."
    if memory.id in corpus.ids:
        return "Not returned: its vector is missing, or not as wide as the query's."
    return f"Not returned: the plugin searches only the newest {ROWS_IN_REACH:,} rows of a scope."
