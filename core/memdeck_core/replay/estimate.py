"""Estimating how often the agent is given the right memory, and which setting would do better.

The estimate rests on memdeck's own opinion of the right memory. So it can predict a gain, but
only labels can prove one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.adapter.checks import Harm, HealthLevel, Todo
from memdeck_core.adapter.ranking import Overrides, ReplayedRecall, Suggestion
from memdeck_core.deck import Deck
from memdeck_core.models.remote import leaves_the_machine
from memdeck_core.progress import Progress, no_progress
from memdeck_core.replay.answers import AnswerKey
from memdeck_core.replay.trials import (
    Trial,
    make_trials,
    passed_over_lines,
    score_lines,
    turns_to_replay,
)
from memdeck_core.text.display import counted

# Each changed setting must gain this many turns and this share, so that chance earns no advice.
_MIN_TURNS_GAINED = 2
_MIN_SHARE_GAINED = 0.15


@dataclass(frozen=True)
class ReplayedOutcome:
    """Whether a judged turn was given the right memory, under the settings of its own time."""

    timestamp: int
    was_given: bool


@dataclass(frozen=True)
class RankingEstimate:
    """What replaying the recent turns suggests."""

    turns: int
    """The turns that were looked at, whether or not they could be judged."""
    waiting: int
    """The turns that have not been replayed, for want of the embedder."""
    is_remote: bool
    """Whether the embedder was left unasked because it is on another machine."""
    problem: str | None
    """Why the waiting turns could not be embedded."""
    outcomes: Sequence[ReplayedOutcome]
    trials: Sequence[Trial]
    """The present settings come first."""
    best: Trial
    """This is the present settings' trial, unless another does clearly better."""
    suggestion: Suggestion | None
    evidence: tuple[str, ...]

    @property
    def judged(self) -> int:
        """The number of turns for which the store held a right memory."""
        return self.trials[0].answerable

    @property
    def right(self) -> int:
        """The number of judged turns that are given it under the present settings."""
        return self.trials[0].answered

    @property
    def best_right(self) -> int:
        """The number of judged turns that would be given it under the best settings."""
        return self.best.answered

    @property
    def best_settings(self) -> Overrides:
        """The settings to change, of which there may be none."""
        return self.best.overrides

    @property
    def summary(self) -> str:
        """A sentence with the figure and what it rests on."""
        return (
            f"With the present settings the right memory is given in {self.right} of "
            f"{counted(self.judged, 'turn')} (an estimate: {self.judged} of {self.turns} recent "
            "turns had an answer in the store)."
        )

    @property
    def todo(self) -> Todo | None:
        """The change of settings that would clearly do better, if there is one."""
        suggestion = self.suggestion
        if suggestion is None:
            return None
        return Todo(
            f"{suggestion.cause}. {self.summary} The fix would make that {self.best_right}.",
            f"{suggestion.title}: `memdeck fix ranking`.",
            HealthLevel.WATCH,
            kind="ranking",
            headline=suggestion.cause,
            harm=Harm.MISSED,
            evidence=self.evidence,
            fix=lambda deck, _: deck.agent.plan_settings(suggestion.overrides, suggestion.title),
            fix_title=suggestion.title,
        )


def estimate_ranking(
    deck: Deck,
    scope: str | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
    *,
    may_send: bool = False,
) -> RankingEstimate | None:
    """Replay the recent turns, or return None if memdeck has no copy of the agent's ranking.

    Unless `may_send` is set, no text goes to an embedder that may be on another machine, and only
    the results of earlier replays count.
    """
    ranking = deck.agent.ranking
    if ranking is None:
        return None
    turns = turns_to_replay(deck, scope, since)
    suggestions = ranking.suggestions() if ranking.is_in_use else []
    tried = [{}, *(suggestion.overrides for suggestion in suggestions)]
    is_remote = not may_send and leaves_the_machine(deck.embedder())
    replays = ranking.replay(turns, tried, progress, may_embed=not is_remote, every_turn=False)

    answers = AnswerKey(deck, progress)
    judged = [recall for recall in replays.recalls if answers.right_ids(recall)]
    replayed = [recall for recall in judged if recall.given[0] is not None]
    present, *others = make_trials(replayed, tried, answers)
    trials = [present, *(trial for trial in others if len(trial.turns) == len(replayed))]
    best = _clearly_best(trials)
    return RankingEstimate(
        turns=len(turns),
        waiting=len(turns) - len(replays.recalls) + len(judged) - len(replayed),
        is_remote=is_remote,
        problem=replays.problem,
        outcomes=_outcomes(judged, answers),
        trials=trials,
        best=best,
        suggestion=next((each for each in suggestions if each.overrides == best.overrides), None),
        evidence=(*score_lines(trials), *passed_over_lines(deck, present, best)),
    )


def _clearly_best(trials: Sequence[Trial]) -> Trial:
    needed_gain = max(_MIN_TURNS_GAINED, _MIN_SHARE_GAINED * trials[0].answerable)
    return max(trials, key=lambda trial: trial.answered - needed_gain * len(trial.overrides))


def _outcomes(judged: Sequence[ReplayedRecall], answers: AnswerKey) -> list[ReplayedOutcome]:
    outcomes = []
    for recall in judged:
        if recall.given_then is not None:
            was_given = not set(answers.right_ids(recall)).isdisjoint(recall.given_then)
            outcomes.append(ReplayedOutcome(recall.turn.timestamp, was_given))
    return outcomes
