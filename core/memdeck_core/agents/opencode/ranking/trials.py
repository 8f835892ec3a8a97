"""Replaying past turns under other settings of the plugin."""

from collections.abc import Sequence

import numpy as np

from memdeck_core.adapter.ranking import Overrides, Replayed, Trial, snippet
from memdeck_core.adapter.recalls import Call
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX, sidecar_paths
from memdeck_core.agents.opencode.history.replayer import Replayer
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.overrides import overridden
from memdeck_core.agents.opencode.ranking.scores import PluginRanking
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.progress import Progress

_STANDS_OUT = 3.0
"""In standard deviations above the turn's other cosines, since each model has its own scale."""
_CLOSE = 0.5


def replay_turns(
    deck: Deck, turns: Sequence[Call], candidates: Sequence[Overrides], progress: Progress
) -> list[Trial]:
    """Return one trial for each candidate, on the memories of each turn's time."""
    replayer = Replayer(deck, known_stamps(deck, progress))
    replayer.embed((turn.query or "" for turn in turns), progress)
    if replayer.problem:
        raise ModelError("Turns cannot be replayed without the embedder.", replayer.problem)
    trials = [Trial(overrides, []) for overrides in candidates]
    settings = [overridden(plugin_settings(deck.settings), trial.overrides) for trial in trials]
    by_meaning = overridden(plugin_settings(deck.settings), {"retrieval.mode": "vector"})
    for done, turn in enumerate(turns):
        progress("Replaying turns", done, len(turns))
        view = replayer.rewound(turn)
        answer = _stored_answer(replayer.rank(turn, view, by_meaning))
        for trial, each in zip(trials, settings, strict=True):
            hits = injected(replayer.rank(turn, view, each))
            trial.turns.append(Replayed(turn, answer, {hit.id: hit.text for hit in hits}))
    return trials


def how_to_adopt(settings: Settings, overrides: Overrides) -> str:
    """It names the strongest file there is, so that no other overrides the change."""
    files = [path for path in sidecar_paths(settings.places) if path.is_file()]
    path = files[-1] if files else settings.places.home / ".config/opencode" / f"{PLUGIN_NAME}.json"
    origins = (each.origin for each in settings.agent_effective if each.key in overrides)
    lines = [f"Merge this into {path}, then restart OpenCode:", snippet(overrides)]
    lines += (
        f"Unset {name} too: it beats every file." for name in origins if name.startswith(PREFIX)
    )
    return "\n".join(lines)


def _stored_answer(ranking: PluginRanking) -> str | None:
    if not ranking.cosines.size:
        return None
    best = int(np.argmax(ranking.cosines))
    cosine, others = ranking.cosines[best], np.delete(ranking.cosines, best)
    usual = others.mean() + _STANDS_OUT * others.std() if others.size else 0.0
    return ranking.corpus.ids[ranking.places[best]] if cosine >= max(_CLOSE, usual) else None
