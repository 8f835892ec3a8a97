"""Why the plugin's ranking left a memory out, in an operator's words."""

from collections.abc import Sequence

from memdeck_core.adapter.ranking import AgentHit
from memdeck_core.adapter.reasons import why_behind
from memdeck_core.agents.opencode.ranking.injection import task_type, weighed
from memdeck_core.agents.opencode.ranking.scores import ROWS_SEARCHED_PER_SCOPE, PluginRanking


def why_left_out(
    ranking: PluginRanking, memory_id: str, given_ids: Sequence[str], *, is_search: bool
) -> str:
    """Return a clause that says why a memory is not among those given.

    It is compared with the weakest of them, which is the one that it had to beat.
    """
    ranked = ranking.find(memory_id)
    if ranked is None:
        if memory_id in ranking.corpus.ids:
            return "it has no usable vector"
        return f"it is not among the newest {ROWS_SEARCHED_PER_SCOPE:,} of a searched scope"
    _, hit = ranked
    rivals = [found[1] for found in map(ranking.find, given_ids) if found]
    if not rivals:
        return "its score is under the least that the plugin takes"
    reason = _why_behind_all(hit, rivals)
    if reason is None and not is_search:  # An automatic recall goes on to weigh by category.
        task = task_type(ranking.query.text)
        reason = _why_behind_all(weighed(hit, task), [weighed(rival, task) for rival in rivals])
    return reason or "something differed then: a replay gives it"


def _why_behind_all(hit: AgentHit, rivals: Sequence[AgentHit]) -> str | None:
    weakest = min(rivals, key=lambda rival: rival.score)
    if hit.score > weakest.score:
        return None
    return why_behind(hit.factors, weakest.factors, multiplied=True)
