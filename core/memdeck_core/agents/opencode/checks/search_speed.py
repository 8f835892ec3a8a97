"""How long a recall's search takes, stage by stage."""

from time import perf_counter

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.agents.opencode.ranking.scores import rank_as_plugin
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.doctor.probe import try_embedding
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.memories import Memories
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES

LIMIT_MS = 500
_TRIES = 3
"""The first pays for loading a model, and any one can be held up by something else."""
_QUERY = "how do we run the tests and deploy this project"
_REMEDIES = {
    "read": "Reading is the slow stage, as it is with many small files: run `memdeck compact`.",
    "embed": "Embedding is the slow stage: keep the model loaded, or use a smaller or nearer one.",
    "rank": "Ranking is the slow stage: consolidate the scope, and delete what is junk.",
}


def _run(deck: Deck, progress: Progress) -> Result:
    largest = max(list_scopes(deck), key=lambda info: info.active, default=None)
    if largest is None or not largest.active:
        return Result(Status.UNCHECKED, "There is nothing to search.")
    best: dict[str, float] = {}
    for done in range(_TRIES):
        progress("Timing a search", done, _TRIES)
        best = {s: min(ms, best.get(s, ms)) for s, ms in _time(deck, largest.scope).items()}
        if sum(best.values()) <= LIMIT_MS:
            break
    stages = ", ".join(f"{stage} {ms:,.0f} ms" for stage, ms in best.items())
    detail = f"A search of {largest.name} took {sum(best.values()):,.0f} ms: {stages}."
    if "embed" not in best:
        detail += " Embedding was not timed."
    faults = []
    if sum(best.values()) > LIMIT_MS:
        remedy = f"{_REMEDIES[max(best, key=best.__getitem__)]} An index would not help."
        faults.append((f"{detail} That is slower than {LIMIT_MS} ms.", remedy))
    return Result.of(faults, detail, data={"milliseconds": best})


def _time(deck: Deck, scope: str) -> dict[str, float]:
    """With nothing cached: each recall rewrites rows, after which the plugin reads them again."""
    marks = [perf_counter()]
    store = Store(deck.settings.store, read_only=True, user=deck.store.user)
    memories = Memories(store.snapshot(MEMORIES))
    memories.vectors_of(memories.within([scope]))
    feedback = feedback_events(store.snapshot(EVENTS))
    marks.append(perf_counter())
    vector = try_embedding(deck, _QUERY)
    marks.append(perf_counter())
    query = AgentQuery(_QUERY, vector, scope, deck.now())
    rank_as_plugin(memories, feedback, query, plugin_settings(deck.settings)).top(8)
    marks.append(perf_counter())
    spent = {stage: (marks[i + 1] - marks[i]) * 1000 for i, stage in enumerate(_REMEDIES)}
    return {stage: ms for stage, ms in spent.items() if stage != "embed" or vector is not None}


SEARCH_SPEED = Check("search-speed", "Search speed", 70, _run)
