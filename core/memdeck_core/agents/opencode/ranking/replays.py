"""Asking past turns again under other settings, and keeping the results as ids.

A turn is replayed on the memories of its own time, so its results hold for good. A later look
works only on new turns and new settings, and needs no embedder if there are none.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from memdeck_core.adapter.ranking import Overrides, ReplayedRecall, Replays
from memdeck_core.adapter.recalls import Call
from memdeck_core.agents.opencode.history.rebuild import (
    REPLAYS_SCHEMA,
    Replayer,
    rebuild_from_traces,
    replays_cache,
)
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.overrides import overridden, ranking_signature
from memdeck_core.agents.opencode.ranking.scores import PluginRanking
from memdeck_core.agents.opencode.settings import PluginSettings, plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress

_MIN_ANSWER_COSINE = 0.5
_MIN_ANSWER_DEVIATIONS = 3.0
"""How far above the turn's other cosines an answer must be, since each model has its own scale."""
_SAME_COSINE = 1e-4
_BY_MEANING = overridden(PluginSettings(), {"retrieval.mode": "vector"})
_MAX_KEPT_RESULTS = 20_000

Ids = tuple[str, ...]


class TurnReplays:
    """One round of replays, which reads the kept results and adds those that are lacking."""

    def __init__(self, deck: Deck, progress: Progress, *, may_embed: bool) -> None:
        self._deck = deck
        self._progress = progress
        self._may_embed = may_embed
        self._replayer = Replayer(deck, known_stamps(deck, progress), may_embed=may_embed)
        self._model = deck.memories().model
        self._closest_key = self._digest("closest")
        self._results: dict[tuple[str, str], Ids] = {
            (row["eventId"], row["key"]): tuple(row["ids"])
            for row in replays_cache(deck).read().to_pylist()
        }

    def run(
        self, turns: Sequence[Call], candidates: Sequence[Overrides], *, every_turn: bool
    ) -> Replays:
        """Replay the turns, as `AgentRanking.replay` describes."""
        present = plugin_settings(self._deck.settings)
        tried = [overridden(present, overrides) for overrides in candidates]
        tried_keys = [self._key(settings) for settings in tried]
        self._fill_in(turns, dict(zip(tried_keys, tried, strict=True)), every_turn)
        known = [turn for turn in turns if self._closest(turn) is not None]
        given_then = self._given_then([turn for turn in known if self._closest(turn)])
        recalls = [
            ReplayedRecall(
                turn=turn,
                closest=self._closest(turn) or (),
                given=[self._results.get((turn.event_id, key)) for key in tried_keys],
                given_then=given_then.get(turn.event_id),
            )
            for turn in known
        ]
        return Replays(recalls, self._replayer.problem)

    def _fill_in(
        self, turns: Sequence[Call], tried: Mapping[str, PluginSettings], every_turn: bool
    ) -> None:
        """Work out and keep the results that are lacking, if the queries can be embedded."""
        lacking = [
            turn
            for turn in turns
            if self._closest(turn) is None or self._lacking(turn, tried, every_turn)
        ]
        self._replayer.embed((turn.query or "" for turn in lacking), self._progress)
        if not lacking or self._replayer.problem:
            return
        for done, turn in enumerate(lacking):
            self._progress("Replaying turns", done, len(lacking))
            memories = self._replayer.rewound(turn)
            if self._closest(turn) is None:
                closest = _closest_ids(self._replayer.rank(turn, memories, _BY_MEANING))
                self._results[turn.event_id, self._closest_key] = closest
            for key, settings in self._lacking(turn, tried, every_turn).items():
                hits = injected(self._replayer.rank(turn, memories, settings))
                self._results[turn.event_id, key] = tuple(dict.fromkeys(hit.id for hit in hits))
        rows = [
            {"eventId": event_id, "key": key, "ids": ids}
            for (event_id, key), ids in self._results.items()
        ]
        newest = pa.Table.from_pylist(rows[-_MAX_KEPT_RESULTS:], REPLAYS_SCHEMA)
        replays_cache(self._deck).write(newest)

    def _lacking(
        self, turn: Call, tried: Mapping[str, PluginSettings], every_turn: bool
    ) -> dict[str, PluginSettings]:
        """Return the settings, by key, under which the turn still has to be replayed."""
        if not every_turn and not self._closest(turn):
            return {}
        wanted = {**tried, **self._possible_settings(turn)}
        return {
            key: each for key, each in wanted.items() if (turn.event_id, key) not in self._results
        }

    def _given_then(self, turns: Sequence[Call]) -> dict[str, Ids]:
        """Return what each turn is given under the settings of its time, by event id.

        Where those settings are in doubt, the ones that reproduce the turn's recall are taken.
        """
        doubtful_ids = [turn.event_id for turn in turns if len(self._possible_settings(turn)) > 1]
        rebuilt = {}
        if doubtful_ids:
            parts = rebuild_from_traces(
                self._deck, None, doubtful_ids, None, self._progress, may_embed=self._may_embed
            ).parts
            rebuilt = {call.event_id: set(result.ids) for call, result in parts}
        given = {}
        for turn in turns:
            results = [
                self._results.get((turn.event_id, key)) for key in self._possible_settings(turn)
            ]
            known = [ids for ids in results if ids is not None]
            fitting = [ids for ids in known if set(ids) == rebuilt.get(turn.event_id)]
            if known:
                given[turn.event_id] = (fitting or known)[0]
        return given

    def _closest(self, turn: Call) -> Ids | None:
        return self._results.get((turn.event_id, self._closest_key))

    def _possible_settings(self, turn: Call) -> dict[str, PluginSettings]:
        possible = self._replayer.past_settings.possible_at(turn.timestamp)
        return {self._key(settings): settings for settings in possible}

    def _key(self, settings: PluginSettings) -> str:
        return self._digest(ranking_signature(settings))

    def _digest(self, text: str) -> str:
        return hashlib.sha256(f"{self._model} {text}".encode()).hexdigest()[:16]


def _closest_ids(ranking: PluginRanking) -> Ids:
    """Return the closest memory and its copies, if it stands out enough to pass for the answer."""
    if not ranking.cosines.size:
        return ()
    best = ranking.cosines.max()
    is_closest = ranking.cosines >= best - _SAME_COSINE
    others = ranking.cosines[~is_closest]
    outstanding = others.mean() + _MIN_ANSWER_DEVIATIONS * others.std() if others.size else 0.0
    if best < max(_MIN_ANSWER_COSINE, outstanding):
        return ()
    rows = ranking.candidates[np.flatnonzero(is_closest)]
    return tuple(dict.fromkeys(ranking.corpus.ids[int(row)] for row in rows))
