"""Replaying recent turns under other plugin settings.

With no labels, a turn's stored answer is taken to be the memory closest to its query in
meaning, if any is close. A trial counts the turns in which that memory is injected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.doctor.overrides import Overrides, overridden, snippet
from memdeck_core.errors import ModelError, NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import recent_turns
from memdeck_core.recalls.recall import Call
from memdeck_core.recalls.replayer import Replayer
from memdeck_core.recalls.stamps import known_stamps
from memdeck_core.search.plugin_injection import injected
from memdeck_core.search.plugin_ranking import PluginRanking

MOST_TURNS = 100
_STANDS_OUT = 3.0
"""In standard deviations above the turn's other cosines, since each model has its own scale."""
_CLOSE = 0.5


@dataclass(frozen=True)
class Replayed:
    turn: Call
    answer: str | None
    """The id of its stored answer, if it seems to have had one."""
    injected: dict[str, str]
    """Each text by id, in the prompt's order."""

    @property
    def is_answered(self) -> bool:
        return self.answer in self.injected


@dataclass(frozen=True)
class Trial:
    overrides: Overrides
    turns: list[Replayed]

    @property
    def answered(self) -> int:
        return sum(turn.is_answered for turn in self.turns)

    @property
    def answerable(self) -> int:
        return sum(turn.answer is not None for turn in self.turns)

    def to_json(self) -> dict[str, Any]:
        return {
            "overrides": dict(self.overrides),
            "snippet": snippet(self.overrides),
            "answered": self.answered,
            "answerable": self.answerable,
            "turns": [
                {"event_id": t.turn.event_id, "answer": t.answer, "injected_ids": list(t.injected)}
                for t in self.turns
            ],
        }


def run_trials(
    deck: Deck,
    candidates: Sequence[Overrides],
    scope: str | None = None,
    progress: Progress = no_progress,
) -> list[Trial]:
    """The present settings' trial, then each candidate's, on the memories of each turn's time."""
    turns = list(
        islice((turn for turn in recent_turns(deck, scope) if turn.can_replay), MOST_TURNS)
    )
    if not turns:
        raise NotFoundError(
            "There is no recent turn with a known query to replay.",
            "The queries are in OpenCode's conversations: name their folder with --opencode-data.",
        )
    replayer = Replayer(deck, known_stamps(deck, progress))
    replayer.embed((turn.query or "" for turn in turns), progress)
    if replayer.problem:
        raise ModelError("Turns cannot be replayed without the embedder.", replayer.problem)
    trials = [Trial(overrides, []) for overrides in ({}, *candidates)]
    settings = [overridden(deck.settings.plugin, trial.overrides) for trial in trials]
    by_meaning = overridden(settings[0], {"retrieval.mode": "vector"})
    for done, turn in enumerate(turns):
        progress("Replaying turns", done, len(turns))
        view = replayer.rewound(turn)
        answer = _stored_answer(replayer.rank(turn, view, by_meaning))
        for trial, each in zip(trials, settings, strict=True):
            hits = injected(replayer.rank(turn, view, each))
            trial.turns.append(Replayed(turn, answer, {hit.id: hit.text for hit in hits}))
    return trials


def _stored_answer(ranking: PluginRanking) -> str | None:
    if not ranking.cosines.size:
        return None
    best = int(np.argmax(ranking.cosines))
    cosine, others = ranking.cosines[best], np.delete(ranking.cosines, best)
    usual = others.mean() + _STANDS_OUT * others.std() if others.size else 0.0
    return ranking.corpus.ids[ranking.places[best]] if cosine >= max(_CLOSE, usual) else None
