"""The share of memories that repeat another."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.health.metrics import Figure
from memdeck_core.health.summaries import duplicate_marks
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.similar_pairs import close_pairs
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories

_MAX_COMPARED = 5000
"""Only the newest memories are compared. The work is quadratic, and is done at every commit."""


@dataclass(frozen=True)
class DuplicateRate(Figure):
    """The share of memories that repeat a newer one of their scope, or come close to it."""

    threshold: float
    """The cosine from which two memories count as duplicates."""
    flagged: int
    """The number of memories that the agent has flagged as duplicates."""

    def to_json(self) -> dict[str, object]:
        """Return the figure as `health --json` prints it."""
        return {**super().to_json(), "threshold": self.threshold, "flagged": self.flagged}


def duplicate_rate(
    deck: Deck, scope: str | None, progress: Progress = no_progress
) -> DuplicateRate:
    """Measure duplicates by cosine. The agent's flag is no guide: it may be on every capture."""
    memories = deck.memories()
    scopes = None if scope is None else (scope,)
    threshold = deck.settings.agent.dedup.consolidate_threshold
    rows = _newest_active(memories, scopes)
    count = 0
    for each in pc.unique(rows["scope"]).to_pylist():
        in_scope = rows.filter(is_in(rows["scope"], [each]))
        count += _count_repeats(memories, in_scope, threshold, progress)
    flagged = duplicate_marks(deck, scopes)["flaggedCount"]
    return DuplicateRate(
        "duplicates.byCosine",
        "Memories that repeat another",
        count,
        rows.num_rows,
        threshold,
        flagged,
    )


def _newest_active(memories: Memories, scopes: tuple[str] | None) -> pa.Table:
    """Return the memories to compare, newest first, without copying the texts of the others."""
    rows = memories.table
    is_wanted = pc.equal(rows["status"], ACTIVE)
    if scopes:
        is_wanted = pc.and_(is_wanted, is_in(rows["scope"], scopes))
    positions = np.flatnonzero(is_wanted)
    newest_first = np.argsort(-rows["timestamp"].to_numpy()[positions], kind="stable")
    return rows.take(positions[newest_first[:_MAX_COMPARED]])


def _count_repeats(memories: Memories, rows: pa.Table, threshold: float, progress: Progress) -> int:
    """Count the rows that have the text of an earlier row, or a vector close to its vector."""
    text_codes = rows["text"].combine_chunks().dictionary_encode().indices.to_numpy()
    _, first_positions = np.unique(text_codes, return_index=True)
    distinct = rows.take(first_positions)
    is_close = np.zeros(distinct.num_rows, bool)
    for pairs in close_pairs(memories, distinct, threshold, progress):
        is_close[pairs.second] = True
    return int(rows.num_rows - distinct.num_rows + np.count_nonzero(is_close))
