"""The pairs of memories whose vectors are at least so close."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.tiles import COMPARING, Pairs, pairs_above, pairs_between
from memdeck_core.store.arrow import Matrix, RowIndices, lengths_of, normalize
from memdeck_core.store.indexes import Indexes, UnreadableIndexError
from memdeck_core.store.memories import Memories
from memdeck_core.store.vectors import have_a_direction

__all__ = [
    "Block",
    "Pairs",
    "approximation",
    "blocks",
    "close_pairs",
    "comparable_sets",
    "pairs_above",
    "pairs_between",
]

INDEXED_FROM = 100_000
"""Rows to be compared with each other. Fewer are always compared exactly."""

_CELLS_OF_A_ROW = 4
_MOST_IN_A_SIDE = 32_768

Block = tuple[RowIndices, RowIndices | None]
"""Places to hold against other places, or with None against each other. Both are in order."""


def close_pairs(
    memories: Memories, rows: pa.Table, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """The pairs among `rows` at or above the cosine, with `first < second`, in bounded batches.

    Only vectors of one model are compared, and none that was cut, is missing or is zero.
    Copies pair with each other, so pass one row of each text if there may be many.
    Where `approximation` says so, a pair may be missed, or come twice.
    """
    if rows.num_rows < 2:
        return
    held = memories.snapshot.vectors.load(rows["row"].to_numpy())
    for places in comparable_sets(memories, rows):
        work = list(blocks(memories, rows, places, progress))
        within = progress if len(work) == 1 else no_progress
        for done, (one, other) in enumerate(work):
            progress(COMPARING, done, len(work))
            if other is None:
                found, other = pairs_above(held.take(one), threshold, within), one
            else:
                found = pairs_between(held.take(one), held.take(other), threshold)
            for pairs in found:
                ends = one[pairs.first], other[pairs.second]
                yield Pairs(np.minimum(*ends), np.maximum(*ends), pairs.cosine)


def approximation(memories: Memories, rows: pa.Table) -> str | None:
    """What to tell the operator if close pairs among `rows` are sought through the index."""
    if _centres(memories, rows.num_rows) is None:
        return None
    return (
        f"From {INDEXED_FROM:,} memories up, close pairs are sought through the vector index. "
        "That is approximate, and may miss a few."
    )


def comparable_sets(
    memories: Memories, rows: pa.Table, sound: NDArray[np.bool_] | None = None
) -> list[RowIndices]:
    """For each embedding model, the places in `rows` of its whole, sound vectors.

    Told which of them are `sound`, it reads no vector.
    """
    stored = memories.snapshot.vectors
    if sound is None:
        sound = have_a_direction(stored.load(rows["row"].to_numpy()).lengths)
    whole = sound & np.isin(rows["vectorDim"].to_numpy(), (0, stored.width))
    models = rows["embeddingModel"].combine_chunks().dictionary_encode()
    names = models.dictionary.to_pylist()
    alias = np.array([[same_model(a, b) for b in names].index(True) for a in names], np.intp)
    model = alias[models.indices.to_numpy()]
    return [np.flatnonzero(whole & (model == code)) for code in np.unique(model[whole])]


def blocks(
    memories: Memories, rows: pa.Table, places: RowIndices, progress: Progress = no_progress
) -> Iterator[Block]:
    """The comparisons to make within one of `comparable_sets`. Each stands on its own."""
    if (centres := _centres(memories, len(places))) is None:
        yield from _within(places)
        return
    cells = _nearest_cells(memories, rows["row"].to_numpy()[places], centres, progress)
    members = _grouped(places, cells[:, :1], len(centres))
    for own, visitors in zip(members, _grouped(places, cells[:, 1:], len(centres)), strict=True):
        yield from _within(own)
        yield from product(_sides(own), _sides(visitors))


def _centres(memories: Memories, rows: int) -> Matrix | None:
    """With too few cells, as in an index that the table has outgrown, they would save nothing."""
    if rows < INDEXED_FROM or not (indexes := memories.snapshot.derive(Indexes)).usable:
        return None
    try:
        return indexes.centres if len(indexes.centres) > _CELLS_OF_A_ROW else None
    except UnreadableIndexError:
        return None


def _nearest_cells(
    memories: Memories, stored: RowIndices, centres: Matrix, progress: Progress
) -> RowIndices:
    """For each row its own cell, then those that it visits: a close pair can straddle a border."""
    cells, order = np.empty((len(stored), _CELLS_OF_A_ROW), np.intp), np.argsort(stored)
    handicaps = (lengths_of(centres) ** 2 / 2).astype(np.float32)
    for span, vectors in memories.snapshot.vectors.read_in_batches(stored[order]):
        progress("Sorting memories into the index's cells", span.start, len(stored))
        nearness = normalize(vectors) @ centres.T
        nearness -= handicaps
        for rank in range(_CELLS_OF_A_ROW):
            cells[order[span], rank] = best = nearness.argmax(axis=1)
            nearness[np.arange(len(best)), best] = -np.inf
    return cells


def _grouped(places: RowIndices, cells: RowIndices, count: int) -> list[RowIndices]:
    """For each cell, the places that name it in their row of `cells`."""
    named = cells.ravel()
    ends = np.bincount(named, minlength=count).cumsum()
    return np.split(places[np.argsort(named, kind="stable") // cells.shape[1]], ends[:-1])


def _within(places: RowIndices) -> Iterator[Block]:
    sides = _sides(places)
    yield from ((side, None) for side in sides)
    yield from combinations(sides, 2)


def _sides(places: RowIndices) -> list[RowIndices]:
    return [places[at : at + _MOST_IN_A_SIDE] for at in range(0, len(places), _MOST_IN_A_SIDE)]
