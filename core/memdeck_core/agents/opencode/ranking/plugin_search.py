"""The plugin's ranking as the rest of memdeck sees it: searching, explaining and other settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from memdeck_core.adapter.ranking import (
    AgentHit,
    AgentQuery,
    AgentRanking,
    AgentResults,
    Overrides,
    Replays,
    Suggestion,
)
from memdeck_core.adapter.recalls import Call, Evidence
from memdeck_core.agents.opencode.history.rewind import RewoundMemories, in_order_of_writing
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.overrides import (
    RANKING_OPTIONS,
    SUGGESTIONS,
    TUNING_GRID,
    overridden,
    ranking_values,
)
from memdeck_core.agents.opencode.ranking.reasons import why_left_out
from memdeck_core.agents.opencode.ranking.replays import TurnReplays
from memdeck_core.agents.opencode.ranking.scores import (
    ROWS_SEARCHED_PER_SCOPE,
    PluginRanking,
    rank_as_plugin,
)
from memdeck_core.agents.opencode.settings import (
    plugin_settings,
)
from memdeck_core.config.options import Option
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.recalls.saved import saved_recalls
from memdeck_core.recalls.timeline import load_timeline
from memdeck_core.search.engine import search_memories
from memdeck_core.search.query import Query
from memdeck_core.search.results import INDEXES, OUT_OF_SCOPE, Explanation, Mode, SearchResults
from memdeck_core.search.scoring import feedback_events
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.store.memories import ACTIVE, Memories, Memory
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class PluginResults(AgentResults):
    """These are the plugin's results, with the whole ranking from which they were cut."""

    ranking: PluginRanking

    def explain(self, memory: Memory) -> Explanation[AgentHit]:
        """Say why the memory was, or was not, returned and injected."""
        ranked = self.ranking.find(memory.id)
        if ranked is None:
            return Explanation(self._why_not_ranked(memory))
        rank, hit = ranked
        min_score = self.ranking.settings.retrieval.min_score
        if rank <= len(self.hits):
            reason = f"Returned at rank {rank}."
        elif hit.score < min_score:
            reason = f"Not returned: its score is under minScore ({min_score:g})."
        else:
            reason = f"Not returned: it ranks {rank:,}, and the cut is at {len(self.hits)}."
        injection = "Injected."
        if memory.id not in self.injected:
            why = why_left_out(self.ranking, memory.id, self.injected, is_search=False)
            injection = f"Not injected, because {why}."
        return Explanation(f"{reason} {injection}", rank, hit)

    def _why_not_ranked(self, memory: Memory) -> str:
        corpus = self.ranking.corpus
        if memory.scope not in corpus.scopes:
            return OUT_OF_SCOPE
        if memory.status != ACTIVE:
            return f"Not returned: it is {memory.status}."
        if not memory.row["visible"]:
            return "Not returned: a null in its status or metadata hides it from the plugin."
        if memory.id in corpus.ids:
            return "Not returned: its vector is missing, or not as wide as the query's."
        newest = f"the newest {ROWS_SEARCHED_PER_SCOPE:,} rows"
        return f"Not returned: the plugin searches only {newest} of a scope."


class PluginSearch(AgentRanking):
    """This ranks as the plugin does, under the settings that the plugin has on this machine."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._settings = plugin_settings(deck.settings)
        self.mode = self._settings.retrieval.mode
        self.importance_weight = self._settings.retrieval.importance_weight
        self.half_life_hours = self._settings.retrieval.recency_half_life_hours

    @property
    def is_in_use(self) -> bool:
        """Whether the plugin is not replaced, and is set up here or made the last recall."""
        if self._deck.agent.is_replaced():
            return False
        if self._deck.settings.agent_configured:
            return True
        last_ids = load_timeline(self._deck).select()["id"][-1:].to_pylist()
        saved = saved_recalls(self._deck).rows(last_ids).values()
        return bool(last_ids) and all(row["evidence"] != Evidence.LOGGED for row in saved)

    def search(self, query: Query, scope: str, limit: int) -> PluginResults:
        """Search the store as it is now. memdeck's own search says which hits are relevant."""
        deck = self._deck
        own = search_memories(deck, query, scope, limit=1, stages=Stages())
        memories = own.ranking.corpus.memories
        notices: list[str] = []
        is_vector_unusable = query.vector is not None and own.mode is Mode.LEXICAL
        if is_vector_unusable and not self._embeds_with(query.model):
            query = Query(query.text)
            notices += own.notices
        elif query.notice:
            notices.append(query.notice)

        ranking = self._score(AgentQuery(query.text, query.vector, scope, deck.now()), memories, {})
        if query.vector is not None:
            notices += _vector_notices(memories, ranking, query.model)
        hits = ranking.top(limit)
        hit_ids = [hit.id for hit in hits]
        if INDEXES in own.stages:  # The shortlist may have lacked the plugin's hits.
            own = search_memories(deck, query, scope, limit=1, stages=Stages(), including=hit_ids)
        return PluginResults(
            query=query.text,
            mode=Mode.LEXICAL if query.vector is None else Mode.HYBRID,
            hits=hits,
            injected=[hit.id for hit in injected(ranking)],
            relevant=frozenset(id_ for id_ in hit_ids if _is_relevant(own, id_)),
            notices=tuple(notices),
            ranking=ranking,
        )

    def rank(
        self,
        query: AgentQuery,
        memories: Memories,
        limit: int,
        overrides: Overrides,
        until: int | None = None,
    ) -> tuple[list[AgentHit], list[AgentHit]]:
        """Return what a recall would inject, and what `memory_search` would find."""
        if until is not None:
            memories = self._stored_by(memories, until)
        ranking = self._score(query, memories, overrides)
        return injected(ranking), ranking.top(limit)

    def inject(self, query: AgentQuery, memories: Memories) -> list[AgentHit]:
        """Return what an automatic recall would put into the prompt, in the prompt's order."""
        return injected(self._score(query, memories, {}))

    def describe_global(self) -> str:
        """Return a sentence that says how a global memory fares in this ranking."""
        discount = self._settings.global_discount_factor
        if not self._settings.include_global_scope:
            return "includeGlobalScope is off, so the plugin never recalls a global memory."
        if discount >= 1:
            return "Every project can recall a global memory."
        return (
            f"The plugin multiplies a global memory's score by {discount:g}, "
            "so it seldom gets past a project's own memories."
        )

    def options(self) -> Mapping[str, Option]:
        """Return the settings that decide what is injected, by their keys."""
        return RANKING_OPTIONS

    def replay(
        self,
        turns: Sequence[Call],
        candidates: Sequence[Overrides],
        progress: Progress,
        *,
        may_embed: bool,
        every_turn: bool,
    ) -> Replays:
        """Ask past turns again under each candidate, with the memories of each turn's time."""
        replays = TurnReplays(self._deck, progress, may_embed=may_embed)
        return replays.run(turns, candidates, every_turn=every_turn)

    def suggestions(self) -> list[Suggestion]:
        """Return the suggestions of which every value differs from the present one."""
        present = ranking_values(self._settings)
        return [each for each in SUGGESTIONS if present.items().isdisjoint(each.overrides.items())]

    def tuning_grid(self) -> Sequence[Sequence[Overrides]]:
        """Return the groups of settings that tuning tries."""
        return TUNING_GRID

    def _stored_by(self, memories: Memories, moment: int) -> Memories:
        """Return the memories that were stored by then, in the order that breaks ties as then."""
        rows = memories.rows.filter(pc.less_equal(memories.rows["timestamp"], moment))
        in_order = in_order_of_writing(rows, moment, known_stamps(self._deck))
        return RewoundMemories(in_order, memories.vectors_of)

    def _score(self, query: AgentQuery, memories: Memories, overrides: Overrides) -> PluginRanking:
        feedback = self._deck.store.snapshot(EVENTS).derive(feedback_events)
        return rank_as_plugin(memories, feedback, query, overridden(self._settings, overrides))

    def _embeds_with(self, model: str) -> bool:
        """Tell whether the plugin uses this model, whose vectors it compares with any stored."""
        is_configured = self._deck.settings.agent_configured
        return is_configured and same_model(model, self._settings.embedding.model)


def _is_relevant(results: SearchResults, memory_id: str) -> bool:
    index = results.ranking.corpus.index_of(memory_id)
    return index is not None and bool(results.ranking.scored.relevant[index])


def _vector_notices(memories: Memories, ranking: PluginRanking, model: str) -> list[str]:
    """Warn if stored vectors of other models spoil the plugin's results."""
    remedy = "Run `memdeck reembed`."
    if ranking.corpus.ids and not len(ranking.candidates):
        return [f"The plugin finds nothing: no vector is as wide as {model}'s. {remedy}"]
    rows = memories.rows.take(ranking.corpus.rows["row"])
    unusable_count = VectorSpace(memories, rows, model).geometry.left_out
    if not unusable_count:
        return []
    cause = f"{counted(unusable_count, 'row')} with no whole vector from {model}"
    return [f"The plugin's scores mean little for {cause}. {remedy}"]
