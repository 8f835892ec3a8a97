"""The plugin's ranking, as the rest of memdeck sees it."""

from collections.abc import Mapping, Sequence

from memdeck_core.adapter.ranking import (
    AgentHit,
    AgentQuery,
    AgentRanking,
    AgentResults,
    Overrides,
    Trial,
)
from memdeck_core.adapter.recalls import Call
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.overrides import overridden, ranking_options
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.ranking.search import search_as_plugin
from memdeck_core.agents.opencode.ranking.trials import how_to_adopt, replay_turns
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.options import Option
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.search.query import Query
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import EVENTS


class PluginSearch(AgentRanking):
    """Ranks as the plugin does, under the settings that the plugin has on this machine."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._settings = plugin_settings(deck.settings)
        self.mode = self._settings.retrieval.mode
        self.importance_weight = self._settings.retrieval.importance_weight
        self.half_life_hours = self._settings.retrieval.recency_half_life_hours

    def search(self, query: Query, scope: str, limit: int) -> AgentResults:
        return search_as_plugin(self._deck, query, scope, limit)

    def rank(
        self,
        query: AgentQuery,
        memories: Memories,
        limit: int,
        overrides: Overrides,
        until: int | None = None,
    ) -> list[AgentHit]:
        ranking = self._score(query, memories, overrides)
        return ranking.top(limit) if until is None else ranking.top_until(limit, until)

    def inject(self, query: AgentQuery, memories: Memories) -> list[AgentHit]:
        return injected(self._score(query, memories, {}))

    def describe_global(self) -> str:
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
        return ranking_options()

    def replay(
        self, turns: Sequence[Call], candidates: Sequence[Overrides], progress: Progress
    ) -> list[Trial]:
        return replay_turns(self._deck, turns, candidates, progress)

    def how_to_adopt(self, overrides: Overrides) -> str:
        return how_to_adopt(self._deck.settings, overrides)

    def _score(self, query: AgentQuery, memories: Memories, overrides: Overrides) -> PluginRanking:
        feedback = self._deck.store.snapshot(EVENTS).derive(feedback_events)
        return rank_as_plugin(memories, feedback, query, overridden(self._settings, overrides))
