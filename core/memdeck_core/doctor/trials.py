"""Replaying recent turns under other settings of the agent, and describing what would change.

Without labels, a turn's stored answer is taken to be the memory closest to its query in meaning,
if any is close. A trial counts the turns in which that memory is injected.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from memdeck_core.adapter.ranking import Overrides, ReplayedTurn, Trial
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.search.comparison import agent_ranking
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import masked_start

_MAX_TURNS = 100
_EXCERPT_CHARS = 64


def run_trials(
    deck: Deck,
    candidates: Sequence[Overrides],
    scope: str | None = None,
    progress: Progress = no_progress,
) -> list[Trial]:
    """Return a trial of the present settings, and then one of each candidate.

    Each turn is replayed on the memories of its own time.
    """
    ranking = agent_ranking(deck)
    replayable = (turn for turn in recent_turns(deck, scope) if turn.can_replay)
    turns = list(islice(replayable, _MAX_TURNS))
    if not turns:
        raise NotFoundError(
            "There is no recent turn with a known query to replay.",
            f"The queries are in {deck.agent.title}'s conversations: name their folder with "
            "--opencode-data.",
        )
    return ranking.replay(turns, [{}, *candidates], progress)


def score_lines(trials: Sequence[Trial]) -> Iterator[str]:
    """Yield a line for each trial, with its score and the settings that it changed."""
    for trial in trials:
        changed = ", ".join(f"{key}={str(value).lower()}" for key, value in trial.overrides.items())
        yield f"  {trial.answered:>3} of {trial.answerable}  {changed or 'the present settings'}"


def difference_lines(present: Trial, other: Trial, limit: int | None = None) -> Iterator[str]:
    """Describe up to `limit` turns that would be given other memories, improved turns first."""
    pairs = zip(present.turns, other.turns, strict=True)
    changed = [(old, new) for old, new in pairs if old.injected.keys() != new.injected.keys()]
    changed.sort(key=lambda pair: _gain(*pair), reverse=True)
    for old, new in changed[:limit]:
        yield f"  {new.turn.event_id[:8]} {_excerpt(new.turn.query or '')}"
        for memory_id, text in (new.injected | old.injected).items():
            star = "*" if memory_id == new.answer else " "
            yield f"    {_change_sign(memory_id, old, new)}{star} {_excerpt(text)}"


def _gain(old: ReplayedTurn, new: ReplayedTurn) -> int:
    """Return 1 if the turn gains its answer, -1 if it loses it, and otherwise 0."""
    if old.is_answered == new.is_answered:
        return 0
    return 1 if new.is_answered else -1


def _change_sign(memory_id: str, old: ReplayedTurn, new: ReplayedTurn) -> str:
    if memory_id not in old.injected:
        return "+"
    return " " if memory_id in new.injected else "-"


def _excerpt(text: str) -> str:
    return one_line(masked_start(text, 4 * _EXCERPT_CHARS), _EXCERPT_CHARS)
