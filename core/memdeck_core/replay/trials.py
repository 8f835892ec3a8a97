"""Replaying recent turns under other settings of the agent, and describing what would change.

A trial counts the turns in which the right memory is among those that the agent would be given.
Turns that memdeck ranked are left out, since memdeck also picks the right memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from memdeck_core.adapter.ranking import Overrides, ReplayedRecall, settings_snippet, settings_words
from memdeck_core.adapter.recalls import Call, Evidence
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.recalls.saved import saved_recalls
from memdeck_core.replay.answers import AnswerKey
from memdeck_core.search.comparison import agent_ranking
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.secrets import masked_start

_MAX_TURNS = 300
_MAX_TURNS_READ = 1000
_EXCERPT_CHARS = 64


@dataclass(frozen=True)
class ReplayedTurn:
    """One past turn, asked again under a trial's settings."""

    turn: Call
    right_ids: tuple[str, ...]
    """The memories of which any one answers the turn. With none, the turn is not judged."""
    injected: tuple[str, ...]

    @property
    def is_answered(self) -> bool:
        """Whether a right memory is among the injected ones."""
        return not set(self.right_ids).isdisjoint(self.injected)


@dataclass(frozen=True)
class Trial:
    """What some past turns would have been given under one choice of settings."""

    overrides: Overrides
    turns: list[ReplayedTurn]

    @property
    def answered(self) -> int:
        """The number of turns that are given the right memory."""
        return sum(1 for turn in self.turns if turn.is_answered)

    @property
    def answerable(self) -> int:
        """The number of turns that have a right memory."""
        return sum(1 for turn in self.turns if turn.right_ids)

    def to_json(self) -> dict[str, Any]:
        """Return the trial as `try-settings --json` prints it."""
        return {
            "overrides": dict(self.overrides),
            "snippet": settings_snippet(self.overrides),
            "answered": self.answered,
            "answerable": self.answerable,
            "turns": [
                {
                    "event_id": replayed.turn.event_id,
                    "answer": next(iter(replayed.right_ids), None),
                    "injected_ids": list(replayed.injected),
                }
                for replayed in self.turns
            ],
        }


def run_trials(
    deck: Deck,
    candidates: Sequence[Overrides],
    scope: str | None = None,
    progress: Progress = no_progress,
) -> list[Trial]:
    """Return a trial of the present settings, and then one of each candidate."""
    ranking = agent_ranking(deck)
    turns = turns_to_replay(deck, scope, None)
    if not turns:
        raise no_turns_error(deck)
    tried = [{}, *candidates]
    replays = ranking.replay(turns, tried, progress, may_embed=True, every_turn=True)
    if replays.problem:
        raise ModelError("Turns cannot be replayed without the embedder.", replays.problem)
    return make_trials(replays.recalls, tried, AnswerKey(deck, progress))


def turns_to_replay(deck: Deck, scope: str | None, since: int | None) -> list[Call]:
    """Return the latest turns whose question is known and that the agent itself ranked."""
    recent = islice(recent_turns(deck, scope, since), _MAX_TURNS_READ)
    saved = saved_recalls(deck)

    def was_ranked_by_agent(turn: Call) -> bool:
        rows = saved.rows([turn.event_id]).values()
        return all(row["evidence"] != Evidence.LOGGED for row in rows)

    turns = (turn for turn in recent if turn.can_replay and was_ranked_by_agent(turn))
    return list(islice(turns, _MAX_TURNS))


def no_turns_error(deck: Deck) -> NotFoundError:
    """Return the error which says that `turns_to_replay` found none."""
    return NotFoundError(
        f"There is no recent turn with a known question that {deck.agent.component} ranked.",
        f"The questions are in {deck.agent.title}'s conversations: name their folder with "
        "--opencode-data.",
    )


def make_trials(
    recalls: Sequence[ReplayedRecall], tried: Sequence[Overrides], answers: AnswerKey
) -> list[Trial]:
    """Return a trial of each of the settings, over the turns that were replayed under it."""
    trials = [Trial(overrides, []) for overrides in tried]
    for recall in recalls:
        right_ids = answers.right_ids(recall)
        for trial, given in zip(trials, recall.given, strict=True):
            if given is not None:
                trial.turns.append(ReplayedTurn(recall.turn, right_ids, given))
    return trials


def score_lines(trials: Sequence[Trial]) -> Iterator[str]:
    """Yield a heading, and then each trial's score with the settings that it changed."""
    yield f"Right memory given, in the {counted(trials[0].answerable, 'turn')} that had one:"
    for trial in trials:
        changed = ", ".join(settings_words(trial.overrides)) or "the present settings"
        yield f"  {trial.answered:>3} of {trial.answerable}  {changed}"


def difference_lines(deck: Deck, present: Trial, other: Trial) -> Iterator[str]:
    """Describe the turns that would be given other memories, improved turns first."""
    pairs = zip(present.turns, other.turns, strict=True)
    changed = [(old, new) for old, new in pairs if set(old.injected) != set(new.injected)]
    changed.sort(key=lambda pair: pair[0].is_answered - pair[1].is_answered)
    if changed:
        yield "What the agent would be given (+ gained, - dropped, * the right memory):"
    for old, new in changed:
        yield f"  {new.turn.event_id[:8]} {_excerpt(new.turn.query or '')}"
        for memory_id in dict.fromkeys(new.injected + old.injected):
            star = "*" if memory_id in new.right_ids else " "
            yield f"    {_change_sign(memory_id, old, new)}{star} {_text_of(deck, memory_id)}"


def passed_over_lines(deck: Deck, present: Trial, best: Trial) -> Iterator[str]:
    """Describe each turn whose right memory is passed over, and what is given in its place."""
    pairs = zip(present.turns, best.turns, strict=True)
    missed = [(old, new) for old, new in pairs if old.right_ids and not old.is_answered]
    missed.sort(key=lambda pair: not pair[1].is_answered)
    for old, new in missed:
        given = _text_of(deck, old.injected[0]) if old.injected else "nothing"
        yield ""
        yield f"Asked: {_excerpt(old.turn.query or '')}"
        yield f"  Passed over: {_text_of(deck, old.right_ids[0])}"
        yield f"  Given first: {given}"
        if best is not present and not new.is_answered:
            yield "  The fix does not help here."


def _change_sign(memory_id: str, old: ReplayedTurn, new: ReplayedTurn) -> str:
    if memory_id not in old.injected:
        return "+"
    return " " if memory_id in new.injected else "-"


def _text_of(deck: Deck, memory_id: str) -> str:
    memory = deck.memories().get(memory_id)
    return _excerpt(memory.text) if memory else "(a memory that has since been deleted)"


def _excerpt(text: str) -> str:
    return one_line(masked_start(text, 4 * _EXCERPT_CHARS), _EXCERPT_CHARS)
