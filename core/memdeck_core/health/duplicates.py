"""Duplicates by cosine, since the plugin flags nearly every capture as one."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.health.effectiveness import duplicate_marks
from memdeck_core.health.metrics import Figure
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.pairs import close_pairs
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories

MOST_COMPARED = 5000
"""The newest memories. The work grows with the square, and this figure is read at every commit."""


@dataclass(frozen=True)
class Duplicates(Figure):
    """`count` is of the memories that repeat a newer one of their scope, or come close to it."""

    threshold: float
    flagged: int
    """By the plugin."""

    def as_json(self) -> dict[str, object]:
        return {**super().as_json(), "threshold": self.threshold, "flagged": self.flagged}


def duplicates(deck: Deck, scope: str | None, progress: Progress = no_progress) -> Duplicates:
    memories, scopes = deck.memories(), None if scope is None else (scope,)
    threshold = deck.settings.agent.dedup.consolidate_threshold
    rows = memories.table
    wanted = pc.equal(rows["status"], ACTIVE)
    places = np.flatnonzero(pc.and_(wanted, is_in(rows["scope"], scopes)) if scopes else wanted)
    newest_first = np.argsort(-rows["timestamp"].to_numpy()[places], kind="stable")
    rows = rows.take(places[newest_first[:MOST_COMPARED]])
    count = sum(
        _repeats(memories, rows.filter(is_in(rows["scope"], [each])), threshold, progress)
        for each in pc.unique(rows["scope"]).to_pylist()
    )
    flagged = duplicate_marks(deck, scopes)["flaggedCount"]
    return Duplicates(
        "duplicates.byCosine", "Near-duplicates", count, rows.num_rows, threshold, flagged
    )


def _repeats(memories: Memories, rows: pa.Table, threshold: float, progress: Progress) -> int:
    codes = rows["text"].combine_chunks().dictionary_encode().indices.to_numpy()
    distinct = rows.take(np.unique(codes, return_index=True)[1])
    repeats = np.zeros(distinct.num_rows, bool)
    for pairs in close_pairs(memories, distinct, threshold, progress):
        repeats[pairs.second] = True
    return int(rows.num_rows - distinct.num_rows + repeats.sum())
