"""Replaying recent turns under other plugin settings.

With no labels, a turn's stored answer is taken to be the memory closest to its query in
meaning, if any is close. A trial counts the turns in which that memory is injected.
"""

from collections.abc import Sequence
from itertools import islice

from memdeck_core.adapter.ranking import Overrides, Trial
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.search.as_agent import agent_ranking

MOST_TURNS = 100


def run_trials(
    deck: Deck,
    candidates: Sequence[Overrides],
    scope: str | None = None,
    progress: Progress = no_progress,
) -> list[Trial]:
    """The present settings' trial, then each candidate's, on the memories of each turn's time."""
    ranking = agent_ranking(deck)
    turns = list(
        islice((turn for turn in recent_turns(deck, scope) if turn.can_replay), MOST_TURNS)
    )
    if not turns:
        raise NotFoundError(
            "There is no recent turn with a known query to replay.",
            "The queries are in OpenCode's conversations: name their folder with --opencode-data.",
        )
    return ranking.replay(turns, [{}, *candidates], progress)
