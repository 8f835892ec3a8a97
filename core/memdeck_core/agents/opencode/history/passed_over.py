"""Why the plugin left a memory out of a past recall, by a replay of its ranking."""

from collections.abc import Sequence

from memdeck_core.adapter.recalls import Recall
from memdeck_core.agents.opencode.history.rebuild import Replayer
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.ranking.reasons import why_left_out
from memdeck_core.deck import Deck
from memdeck_core.progress import no_progress


def explain_passing_over(deck: Deck, recall: Recall, ids: Sequence[str]) -> dict[str, str]:
    """Return the reason for each memory, or for none if the recall cannot be replayed."""
    if not recall.can_replay:
        return {}
    replayer = Replayer(deck, known_stamps(deck))
    replayer.embed([recall.query or ""], no_progress)
    if replayer.problem:
        return {}
    ranking = replayer.rank_as_then(recall)
    reasons = {}
    for memory_id in ids:
        reason = why_left_out(ranking, memory_id, recall.injected_ids, is_search=recall.is_manual)
        ranked = ranking.find(memory_id)
        reasons[memory_id] = f"{reason} (rank {ranked[0]:,})" if ranked else reason
    return reasons
