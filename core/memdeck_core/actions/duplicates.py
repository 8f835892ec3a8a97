"""Finding the memories of a scope that provably say the same, and the pairs that are merely close.

Consolidation builds on both, and the findings on the first. The vectors are compared by an engine,
which may run in other processes.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.progress import Progress
from memdeck_core.search.similar_pairs import (
    COMPARING,
    Pairs,
    comparable_sets,
    pair_blocks,
    pairs_above,
    pairs_between,
)
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import Memories
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.vectors import have_a_direction
from memdeck_core.text.sameness import same_groups

PairLimit = Callable[[Iterable[Pairs]], Pairs]
"""A limit keeps some of the close pairs, which grow as the square of a run of near copies.

It takes batches in which a pair may come twice, and returns one batch in which it does not. It is
applied to each block's pairs where they are found, and then to what is left of all the blocks.
"""

_NO_PAIRS = Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))
_VECTORS_IN_A_PART = 32_768


class ExactDuplicates:
    """The active memories of one scope, grouped by what they provably say.

    Indices count in `rows`, which are in order of fitness to survive a merge. The newer survives,
    as in the agent's own merges, unless the agent cannot see it or use its vector.
    """

    def __init__(
        self, memories: Memories, rows: pa.Table, has_vector: NDArray[np.bool_], progress: Progress
    ) -> None:
        order = _survival_order(memories, rows, has_vector)
        self.rows = rows.take(order)
        self.ids: list[str] = self.rows["id"].to_pylist()
        self.texts: list[str] = self.rows["text"].to_pylist()
        self._comparable_sets = comparable_sets(memories, self.rows, has_vector[order])
        # Arrow numbers the distinct texts in the order in which they first come.
        encoded_texts = self.rows["text"].combine_chunks().dictionary_encode()
        self._text_numbers = encoded_texts.indices.to_numpy()
        self.survivors = self._find_survivors(progress)
        """For each row, the index of the first row that provably says the same."""

    @property
    def uncompared_count(self) -> int:
        """The number of rows outside the largest set of vectors that can be compared."""
        return len(self.ids) - max(map(len, self._comparable_sets), default=0)

    def merges(self) -> dict[str, str]:
        """Return, for each copy's id, the id to merge it into. A survivor's copies are adjacent."""
        copies = np.flatnonzero(self.survivors != np.arange(len(self.ids)))
        copies = copies[self.survivors[copies].argsort(kind="stable")]
        return {self.ids[copy]: self.ids[self.survivors[copy]] for copy in copies.tolist()}

    def after_merging(self, pairs: Collection[frozenset[str]]) -> set[frozenset[str]]:
        """Return these pairs of ids as they will read once the copies are merged."""
        merges = self.merges()
        return {frozenset(merges.get(id_, id_) for id_ in pair) for pair in pairs}

    def distinct_sets(self) -> Iterator[RowIndices]:
        """Yield each set of rows whose vectors can be compared, with one row for each text."""
        for indices in self._comparable_sets:
            _, first_of_each_text = np.unique(self._text_numbers[indices], return_index=True)
            yield indices[np.sort(first_of_each_text)]

    def by_age(self, one: RowIndices, other: RowIndices) -> tuple[list[int], list[int]]:
        """Return the older of each pair, and the newer. In a tie, `one` counts as the newer."""
        times = self.rows["timestamp"].to_numpy()
        is_older = times[one] < times[other]
        older = np.where(is_older, one, other)
        newer = np.where(is_older, other, one)
        return older.tolist(), newer.tolist()

    def _find_survivors(self, progress: Progress) -> RowIndices:
        """Group the distinct texts only, so that copies to the letter are never read."""
        _, survivor_of_text = np.unique(self._text_numbers, return_index=True)
        distinct_texts = [self.texts[index] for index in survivor_of_text.tolist()]
        for group in same_groups(distinct_texts, progress):
            survivor_of_text[group] = survivor_of_text[group[0]]
        survivors: RowIndices = survivor_of_text[self._text_numbers]
        return survivors


def _survival_order(
    memories: Memories, rows: pa.Table, has_vector: NDArray[np.bool_]
) -> RowIndices:
    """Order the rows: the visible first, then those with a usable vector, then the newest."""
    is_unusable = np.ones(rows.num_rows, bool)
    for indices in comparable_sets(memories, rows, has_vector):
        is_unusable[indices] = False
    is_invisible = pc.invert(rows["visible"]).to_numpy()
    # The last key sorts first.
    keys = (-rows["row"].to_numpy(), -rows["timestamp"].to_numpy(), is_unusable, is_invisible)
    order: RowIndices = np.lexsort(keys)
    return order


@dataclass(frozen=True)
class _ComparisonBlock:
    """The vectors that one task of the engine compares."""

    sides: list[Part]
    """One part to compare within itself, or two to compare with each other."""
    survivors: list[RowIndices]
    """For each side's rows, the indices of the memories that they will be merged into."""

    def __len__(self) -> int:
        return sum(map(len, self.sides))


class DuplicateFinder:
    """This compares the memories within scopes. It holds no vectors: each task reads its own."""

    def __init__(self, deck: Deck, memories: Memories, engine: Engine, progress: Progress) -> None:
        self._store = deck.store
        self._memories = memories
        self._engine = engine
        self._progress = progress

    def exact_duplicates(self, scopes: Sequence[pa.Table]) -> list[ExactDuplicates]:
        """Return the exact duplicates among the rows of each scope."""
        if not scopes:
            return []
        stored_indices = [rows["row"].to_numpy() for rows in scopes]
        parts = self._pin().split(np.concatenate(stored_indices), _VECTORS_IN_A_PART)
        results = self._engine.map(_check_vectors, parts, "Reading vectors", self._progress)
        has_vector = np.zeros(self._memories.rows.num_rows, bool)
        for part, result in zip(parts, results, strict=True):
            has_vector[part.rows] = result
        return [
            ExactDuplicates(self._memories, rows, has_vector[indices], self._progress)
            for rows, indices in zip(scopes, stored_indices, strict=True)
        ]

    def close_pairs(
        self, scopes: Sequence[ExactDuplicates], threshold: float, limit: PairLimit
    ) -> Iterator[Pairs]:
        """Yield, for each scope, the pairs of survivors that are close, or whose copies are."""
        pinned = self._pin()
        blocks_by_scope = [list(self._blocks(pinned, duplicates)) for duplicates in scopes]
        all_blocks = [block for scope_blocks in blocks_by_scope for block in scope_blocks]
        task = partial(_compare_block, threshold, limit)
        results = self._engine.map(task, all_blocks, COMPARING, self._progress)
        for scope_blocks in blocks_by_scope:
            scope_results = islice(results, len(scope_blocks))
            yield limit(scope_results)
            for _ in scope_results:
                pass  # The limit may stop early, and the next scope must not get the rest.

    def _pin(self) -> PinnedSnapshot:
        return PinnedSnapshot(self._store, self._memories.snapshot, self._memories.rows)

    def _blocks(
        self, pinned: PinnedSnapshot, duplicates: ExactDuplicates
    ) -> Iterator[_ComparisonBlock]:
        stored_indices = duplicates.rows["row"].to_numpy()
        for indices in duplicates.distinct_sets():
            if len(indices) < 2:
                continue
            for block in pair_blocks(self._memories, duplicates.rows, indices, self._progress):
                sides = [side for side in block if side is not None]
                parts = [Part(pinned, stored_indices[side]) for side in sides]
                yield _ComparisonBlock(parts, [duplicates.survivors[side] for side in sides])


def _check_vectors(part: Part, progress: Progress) -> NDArray[np.bool_]:
    return have_a_direction(part.lengths())


def _compare_block(
    threshold: float, limit: PairLimit, block: _ComparisonBlock, progress: Progress
) -> Pairs:
    vectors = [side.vectors() for side in block.sides]
    if len(vectors) == 1:
        batches = pairs_above(vectors[0], threshold, progress)
    else:
        batches = pairs_between(vectors[0], vectors[1], threshold, progress)
    return limit(_between_survivors(block, batch) for batch in batches)


def _between_survivors(block: _ComparisonBlock, pairs: Pairs) -> Pairs:
    """Return the pairs with each end replaced by its survivor, unless both have the same."""
    one = block.survivors[0][pairs.first]
    other = block.survivors[-1][pairs.second]
    ordered = Pairs(np.minimum(one, other), np.maximum(one, other), pairs.cosine)
    return _take(ordered, one != other)


# Limits on the number of pairs


def first_pairs(limit: int, batches: Iterable[Pairs]) -> Pairs:
    """Return up to `limit` distinct pairs, and stop reading once there are enough."""
    collected = [_NO_PAIRS]
    new_count = 0
    for batch in batches:
        collected.append(batch)
        new_count += len(batch.first)
        if new_count < limit:
            continue  # Deduplicating sorts, so wait for more pairs.
        distinct = _deduplicate(collected)
        if len(distinct.first) >= limit:
            return _take(distinct, slice(limit))
        collected = [distinct]
        new_count = 0
    return _take(_deduplicate(collected), slice(limit))


def _deduplicate(batches: list[Pairs]) -> Pairs:
    """Return each pair once with its highest cosine, in order of `second` and then `first`."""
    first = np.concatenate([batch.first for batch in batches])
    second = np.concatenate([batch.second for batch in batches])
    cosine = np.concatenate([batch.cosine for batch in batches])
    keys = (second.astype(np.int64) << 32) | first
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    highest = np.maximum.reduceat(cosine[order], starts)
    return Pairs(first[order[starts]], second[order[starts]], highest)


def _take(pairs: Pairs, which: NDArray[np.bool_] | slice) -> Pairs:
    return Pairs(pairs.first[which], pairs.second[which], pairs.cosine[which])
