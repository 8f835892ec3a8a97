"""Every pair of memories whose vectors are at least so close."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.memories import Memories

Places = NDArray[np.int64]

_TILE = 1024
_ROUNDING = 1e-6
"""How far under a threshold single precision can put a pair that is really on it."""
_ROWS_WORTH_A_BOUND = 4096


class Pairs(NamedTuple):
    """Three arrays of one length. `first` and `second` are places, and `first < second`."""

    first: Places
    second: Places
    cosine: Matrix


def close_pairs(
    memories: Memories, rows: pa.Table, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """The pairs among `rows` at or above the cosine, in batches of bounded size.

    Only vectors of one model are compared, and none that was cut, is missing or is zero.
    Copies pair with each other, so pass one row of each text if there may be many.
    """
    if rows.num_rows < 2:
        return
    for places in comparable_sets(memories, rows):
        vectors = memories.vectors_of(rows.select(["row"]).take(places))
        for first, second, cosine in pairs_above(vectors, threshold, progress):
            yield Pairs(places[first], places[second], cosine)


def comparable_sets(memories: Memories, rows: pa.Table) -> list[Places]:
    """For each embedding model, the places in `rows` of its sound vectors."""
    vectors = memories.vectors_of(rows)
    lengths = np.einsum("ij,ij->i", vectors, vectors)
    claimed = rows["vectorDim"].to_numpy()
    sound = np.isfinite(lengths) & (lengths > 0) & np.isin(claimed, (0, vectors.shape[1]))
    models = rows["embeddingModel"].combine_chunks().dictionary_encode()
    names = models.dictionary.to_pylist()
    alias = np.array([[same_model(a, b) for b in names].index(True) for a in names], np.int64)
    model = alias[models.indices.to_numpy()]
    return [np.flatnonzero(sound & (model == code)) for code in np.unique(model[sound])]


def pairs_above(
    vectors: Matrix, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """As `close_pairs`, over a matrix of sound vectors. Exact: no pair is missed."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    count, floor = len(unit), threshold - _ROUNDING
    bounds = _bounding_vectors(unit) if count >= _ROWS_WORTH_A_BOUND else None
    for top in range(0, count, _TILE):
        progress("Comparing memories", top, count)
        for left in range(top, count, _TILE):
            down = np.arange(top, min(top + _TILE, count))
            across = np.arange(left, min(left + _TILE, count))
            if bounds is not None:
                ceiling = bounds[top : top + _TILE] @ bounds[left : left + _TILE].T
                down = down[ceiling.max(axis=1) >= floor - 1e-4]
                if not down.size:
                    continue
                across = across[ceiling.max(axis=0) >= floor - 1e-4]
            cosines = unit[down] @ unit[across].T
            i, j = np.nonzero(cosines >= floor)
            if (upper := down[i] < across[j]).any():
                i, j = i[upper], j[upper]
                yield Pairs(down[i], across[j], np.minimum(cosines[i, j], 1))


def _bounding_vectors(unit: Matrix) -> Matrix:
    """Short vectors whose dot product is never under the cosine of the rows they stand for.

    Each holds a row's main components and the length of the rest. By Cauchy and Schwarz the
    rests add at most the product of their lengths, so most pairs are ruled out cheaply.
    """
    size = min(max(unit.shape[1] // 4, 1), 192)
    sample = unit[:: len(unit) // 2048].astype(np.float64)
    axes = sample[:size].T
    for _ in range(3):
        axes, _ = np.linalg.qr(sample.T @ (sample @ axes))
    main = unit @ axes.astype(np.float32)
    rest = np.sqrt(np.maximum(1 + 1e-5 - np.einsum("ij,ij->i", main, main), 0))
    return np.column_stack([main, rest]).astype(np.float32)
