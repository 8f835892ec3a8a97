"""The plugin's ranking as the rest of memdeck sees it: searching, explaining and other settings."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from memdeck_core.adapter.ranking import (
    AgentHit,
    AgentQuery,
    AgentRanking,
    AgentResults,
    Overrides,
    ReplayedTurn,
    Trial,
    settings_snippet,
)
from memdeck_core.adapter.recalls import Call
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX, sidecar_paths
from memdeck_core.agents.opencode.history.rebuild import Replayer
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.reasons import why_left_out
from memdeck_core.agents.opencode.ranking.scores import (
    ROWS_SEARCHED_PER_SCOPE,
    PluginRanking,
    rank_as_plugin,
)
from memdeck_core.agents.opencode.settings import (
    PluginInjection,
    PluginRetrieval,
    PluginSettings,
    plugin_settings,
)
from memdeck_core.config.options import Option, options_of
from memdeck_core.config.sections import Stages
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.search.engine import search_memories
from memdeck_core.search.query import Query
from memdeck_core.search.results import INDEXES, OUT_OF_SCOPE, Explanation, Mode, SearchResults
from memdeck_core.search.scoring import feedback_events
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.store.memories import ACTIVE, Memories, Memory
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted

T = TypeVar("T", PluginSettings, PluginRetrieval, PluginInjection)

_TOP_LEVEL_KEYS = ("includeGlobalScope", "globalDiscountFactor")
_KEYS_THAT_ONLY_SHORTEN_TEXT = ("injection.summarization", "injection.summaryTargetChars")

_TUNING_GRID: Sequence[Sequence[Overrides]] = (
    [
        {"retrieval.recencyBoost": False},
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 72},
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 720},
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 8760},
    ],
    [
        {"retrieval.vectorWeight": tenths / 10, "retrieval.bm25Weight": (10 - tenths) / 10}
        for tenths in (1, 3, 5, 7, 9)
    ],
    [{"retrieval.rrfK": k} for k in (5, 20, 60)],
    [{"retrieval.importanceWeight": weight} for weight in (0, 0.1, 0.4)],
    [{"retrieval.feedbackWeight": weight} for weight in (0, 0.3, 0.6)],
    [{"globalDiscountFactor": factor} for factor in (0.7, 0.9, 1)],
    [{"retrieval.minScore": score} for score in (0.05, 0.2)],
)

_MIN_ANSWER_COSINE = 0.5
_MIN_ANSWER_DEVIATIONS = 3.0
"""How far above the turn's other cosines an answer must be, since each model has its own scale."""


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
            injection = f"Not injected. The reason: {why}."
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
    ) -> list[AgentHit]:
        """Return what `memory_search` would find, leaving out memories newer than `until`."""
        ranking = self._score(query, memories, overrides)
        return ranking.top(limit) if until is None else ranking.top_until(limit, until)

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
        options = {}
        for _, option in (*options_of(PluginRetrieval), *options_of(PluginInjection)):
            if option.key not in _KEYS_THAT_ONLY_SHORTEN_TEXT:
                options[option.key] = option
        for _, option in options_of(PluginSettings):
            if option.key in _TOP_LEVEL_KEYS:
                options[option.key] = option
        return options

    def replay(
        self, turns: Sequence[Call], candidates: Sequence[Overrides], progress: Progress
    ) -> list[Trial]:
        """Ask past turns again under each candidate, with the memories of each turn's time."""
        replayer = Replayer(self._deck, known_stamps(self._deck, progress))
        replayer.embed((turn.query or "" for turn in turns), progress)
        if replayer.problem:
            raise ModelError("Turns cannot be replayed without the embedder.", replayer.problem)
        trials = [Trial(overrides, []) for overrides in candidates]
        trial_settings = [overridden(self._settings, overrides) for overrides in candidates]
        by_meaning = overridden(self._settings, {"retrieval.mode": "vector"})
        for done, turn in enumerate(turns):
            progress("Replaying turns", done, len(turns))
            view = replayer.rewound(turn)
            answer = _stored_answer(replayer.rank(turn, view, by_meaning))
            for trial, settings in zip(trials, trial_settings, strict=True):
                hits = injected(replayer.rank(turn, view, settings))
                trial.turns.append(ReplayedTurn(turn, answer, {hit.id: hit.text for hit in hits}))
        return trials

    def how_to_adopt(self, overrides: Overrides) -> str:
        """Return the instructions for putting these settings into effect."""
        return how_to_adopt(self._deck.settings, overrides)

    def tuning_grid(self) -> Sequence[Sequence[Overrides]]:
        """Return the groups of settings that tuning tries."""
        return _TUNING_GRID

    def _score(self, query: AgentQuery, memories: Memories, overrides: Overrides) -> PluginRanking:
        feedback = self._deck.store.snapshot(EVENTS).derive(feedback_events)
        return rank_as_plugin(memories, feedback, query, overridden(self._settings, overrides))

    def _embeds_with(self, model: str) -> bool:
        """Tell whether the plugin uses this model, whose vectors it compares with any stored."""
        is_configured = self._deck.settings.agent_configured
        return is_configured and same_model(model, self._settings.embedding.model)


def overridden(settings: PluginSettings, overrides: Overrides) -> PluginSettings:
    """Return the plugin's settings with some of them changed."""
    return dataclasses.replace(
        _override_section(settings, overrides),
        retrieval=_override_section(settings.retrieval, overrides),
        injection=_override_section(settings.injection, overrides),
    )


def how_to_adopt(settings: Settings, overrides: Overrides) -> str:
    """Say where to put the overrides: in the strongest settings file, so that none hides them."""
    files = [path for path in sidecar_paths(settings.places) if path.is_file()]
    path = files[-1] if files else settings.places.home / ".config/opencode" / f"{PLUGIN_NAME}.json"
    lines = [f"Merge this into {path}, then restart OpenCode:", settings_snippet(overrides)]
    for setting in settings.agent_effective:
        if setting.key in overrides and setting.origin.startswith(PREFIX):
            lines.append(f"Unset {setting.origin} too: it beats every file.")
    return "\n".join(lines)


def _override_section(section: T, overrides: Overrides) -> T:
    changes = {
        name: overrides[option.key]
        for name, option in options_of(section)
        if option.key in overrides
    }
    return dataclasses.replace(section, **changes)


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


def _stored_answer(ranking: PluginRanking) -> str | None:
    """Return the id of the closest memory, if it stands out enough to pass for the answer."""
    if not ranking.cosines.size:
        return None
    best = int(np.argmax(ranking.cosines))
    others = np.delete(ranking.cosines, best)
    outstanding = others.mean() + _MIN_ANSWER_DEVIATIONS * others.std() if others.size else 0.0
    if ranking.cosines[best] < max(_MIN_ANSWER_COSINE, outstanding):
        return None
    return ranking.corpus.ids[int(ranking.candidates[best])]
