"""Comparing the memories within each of some scopes, on any engine."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.actions.likeness import Likeness
from memdeck_core.actions.thinning import Thinning
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.progress import Progress
from memdeck_core.search.pairs import blocks
from memdeck_core.search.tiles import COMPARING, Pairs, pairs_above, pairs_between
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import Memories
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.vectors import have_a_direction

_VECTORS_IN_A_PART = 32_768


@dataclass(frozen=True)
class _Block:
    sides: list[Part]
    """One to compare within itself, or two to compare with each other."""
    survivors: list[RowIndices]
    """For each side's rows, the places of the memories that they will be merged into."""

    def __len__(self) -> int:
        return sum(map(len, self.sides))


class Comparer:
    """It holds no vector itself: each task reads those that it compares."""

    def __init__(self, deck: Deck, memories: Memories, engine: Engine, progress: Progress) -> None:
        self._store = deck.store
        self._memories = memories
        self._engine = engine
        self._progress = progress

    def likenesses(self, scopes: Sequence[pa.Table]) -> list[Likeness]:
        """One for the rows of each scope."""
        if not scopes:
            return []
        stored = [rows["row"].to_numpy() for rows in scopes]
        parts = self._pinned().split(np.concatenate(stored), _VECTORS_IN_A_PART)
        is_sound = np.zeros(self._memories.rows.num_rows, bool)
        results = self._engine.map(_sound, parts, "Reading vectors", self._progress)
        for part, found in zip(parts, results, strict=True):
            is_sound[part.rows] = found
        return [
            Likeness(self._memories, rows, is_sound[places], self._progress)
            for rows, places in zip(scopes, stored, strict=True)
        ]

    def close(
        self, likenesses: Sequence[Likeness], threshold: float, thin: Thinning
    ) -> Iterator[Pairs]:
        """For each, the pairs of survivors that are close, or whose copies are."""
        pinned = self._pinned()
        work = [list(self._blocks(pinned, likeness)) for likeness in likenesses]
        every = [block for each in work for block in each]
        results = self._engine.map(
            partial(_close, threshold, thin), every, COMPARING, self._progress
        )
        for each in work:
            yield thin(own := islice(results, len(each)))
            deque(own, 0)  # The rule may have had enough before the next scope's turn.

    def _pinned(self) -> PinnedSnapshot:
        return PinnedSnapshot(self._store, self._memories.snapshot, self._memories.rows)

    def _blocks(self, pinned: PinnedSnapshot, likeness: Likeness) -> Iterator[_Block]:
        stored = likeness.rows["row"].to_numpy()
        for places in (places for places in likeness.distinct() if len(places) > 1):
            for block in blocks(self._memories, likeness.rows, places, self._progress):
                sides = [side for side in block if side is not None]
                parts = [Part(pinned, stored[side]) for side in sides]
                yield _Block(parts, [likeness.survivor[side] for side in sides])


def _sound(part: Part, progress: Progress) -> NDArray[np.bool_]:
    return have_a_direction(part.lengths())


def _close(threshold: float, thin: Thinning, block: _Block, progress: Progress) -> Pairs:
    def of_survivors(pairs: Pairs) -> Pairs:
        one, other = block.survivors[0][pairs.first], block.survivors[-1][pairs.second]
        apart = one != other
        one, other = one[apart], other[apart]
        return Pairs(np.minimum(one, other), np.maximum(one, other), pairs.cosine[apart])

    if len(sides := block.sides) == 1:
        found = pairs_above(sides[0].vectors(), threshold, progress)
    else:
        found = pairs_between(sides[0].vectors(), sides[1].vectors(), threshold, progress)
    return thin(map(of_survivors, found))
