"""Finding the pairs of memories whose vectors have at least a given cosine.

The work is cut into blocks, each of which stands on its own and can run on another machine.
Within a block, `pairs_above` and `pairs_between` are exact. In a very large store the blocks
follow the cells of the vector index, and then a pair can be missed.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.filters import Mask
from memdeck_core.store.arrow import Matrix, RowIndices, lengths_of, normalize
from memdeck_core.store.indexes import Indexes, UnreadableIndexError
from memdeck_core.store.memories import Memories
from memdeck_core.store.vectors import have_a_direction

COMPARING = "Comparing memories"
"""The name of this work in progress reports."""
INDEXED_FROM = 100_000
"""Fewer rows than this are always compared exactly."""

_CELLS_PER_ROW = 4
_MAX_BLOCK_SIDE = 32_768
_TILE_SIDE = 1024
_ROUNDING = 1e-6
"""How far under a threshold single precision can put a pair that is really on it."""
_BOUND_ROUNDING = 1e-4
_MIN_ROWS_FOR_BOUNDS = 4096
_AXIS_COUNTS = (15, 31, 47, 63, 95, 127, 159, 191, 255)
_GATHERING_COST = 0.1
"""What picking a tile's rows out of the matrix costs, as a share of multiplying them."""

PairBlock = tuple[RowIndices, RowIndices | None]
"""Rows to compare with other rows, or with None among themselves. Both are in ascending order."""


class Pairs(NamedTuple):
    """These three arrays of one length give each pair's two rows and its cosine."""

    first: RowIndices
    second: RowIndices
    cosine: Matrix


def close_pairs(
    memories: Memories, rows: pa.Table, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """Yield the pairs among `rows` at or above the cosine, with `first < second`, in batches.

    Only vectors of one model are compared, and none that was cut, is missing or is zero.
    Copies pair with each other, so pass one row of each text if there may be many.
    Where `approximation_notice` says so, a pair may be missed, or come twice.
    """
    if rows.num_rows < 2:
        return
    vectors = memories.snapshot.vectors.load(rows["row"].to_numpy())
    for indices in comparable_sets(memories, rows):
        blocks = list(pair_blocks(memories, rows, indices, progress))
        block_progress = progress if len(blocks) == 1 else no_progress
        for done, (left, right) in enumerate(blocks):
            progress(COMPARING, done, len(blocks))
            if right is None:
                right = left
                batches = pairs_above(vectors.take(left), threshold, block_progress)
            else:
                batches = pairs_between(vectors.take(left), vectors.take(right), threshold)
            for batch in batches:
                first = left[batch.first]
                second = right[batch.second]
                yield Pairs(np.minimum(first, second), np.maximum(first, second), batch.cosine)


def approximation_notice(memories: Memories, rows: pa.Table) -> str | None:
    """Return what to tell the operator if pairs among `rows` are sought through the index."""
    if _cell_centres(memories, rows.num_rows) is None:
        return None
    return (
        f"From {INDEXED_FROM:,} memories up, close pairs are sought through the vector index. "
        "That is approximate, and may miss a few."
    )


def comparable_sets(
    memories: Memories, rows: pa.Table, sound: Mask | None = None
) -> list[RowIndices]:
    """Return, for each embedding model, the indices in `rows` of its whole, sound vectors.

    A vector is sound if it is neither missing nor zero. Given `sound`, no vector is read.
    """
    stored = memories.snapshot.vectors
    if sound is None:
        sound = have_a_direction(stored.load(rows["row"].to_numpy()).lengths)
    usable = sound & np.isin(rows["vectorDim"].to_numpy(), (0, stored.width))
    models = _model_codes(rows)
    return [np.flatnonzero(usable & (models == code)) for code in np.unique(models[usable])]


def pair_blocks(
    memories: Memories, rows: pa.Table, indices: RowIndices, progress: Progress = no_progress
) -> Iterator[PairBlock]:
    """Yield the blocks to compare within one of `comparable_sets`."""
    centres = _cell_centres(memories, len(indices))
    if centres is None:
        yield from _blocks_within(indices)
        return
    cells = _nearest_cells(memories, rows["row"].to_numpy()[indices], centres, progress)
    members_by_cell = _group_by_cell(indices, cells[:, :1], len(centres))
    visitors_by_cell = _group_by_cell(indices, cells[:, 1:], len(centres))
    for members, visitors in zip(members_by_cell, visitors_by_cell, strict=True):
        yield from _blocks_within(members)
        yield from product(_block_sides(members), _block_sides(visitors))


def pairs_above(
    vectors: Matrix, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """Yield every close pair among sound vectors, with `first < second`, in bounded batches."""
    return _compare_tiles(vectors, None, threshold, progress)


def pairs_between(
    left: Matrix, right: Matrix, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """Yield every close pair that has `first` in `left` and `second` in `right`."""
    return _compare_tiles(left, right, threshold, progress)


def _model_codes(rows: pa.Table) -> RowIndices:
    """Return a number for each row's embedding model, which the spellings of one model share."""
    encoded = rows["embeddingModel"].combine_chunks().dictionary_encode()
    names = encoded.dictionary.to_pylist()
    codes = []
    for name in names:
        codes.append(next(code for code, other in enumerate(names) if same_model(name, other)))
    return np.array(codes, np.intp)[np.asarray(encoded.indices, np.intp)]


def _cell_centres(memories: Memories, row_count: int) -> Matrix | None:
    """Return the centres of the vector index's cells, or None if the index is not to be used.

    Too few cells, as in an index that the table has outgrown, would save nothing.
    """
    if row_count < INDEXED_FROM:
        return None
    indexes = memories.snapshot.derive(Indexes)
    if not indexes.usable:
        return None
    try:
        return indexes.centres if len(indexes.centres) > _CELLS_PER_ROW else None
    except UnreadableIndexError:
        return None


def _nearest_cells(
    memories: Memories, table_indices: RowIndices, centres: Matrix, progress: Progress
) -> RowIndices:
    """Return each row's own cell and then the next nearest, as a pair can straddle a border."""
    cells = np.empty((len(table_indices), _CELLS_PER_ROW), np.intp)
    order = np.argsort(table_indices)
    # Taking these off the dot products orders the centres by their distance.
    half_squared_lengths = (lengths_of(centres) ** 2 / 2).astype(np.float32)
    for span, vectors in memories.snapshot.vectors.read_in_batches(table_indices[order]):
        progress("Sorting memories into the index's cells", span.start, len(table_indices))
        nearness = normalize(vectors) @ centres.T
        nearness -= half_squared_lengths
        for rank in range(_CELLS_PER_ROW):
            nearest = nearness.argmax(axis=1)
            cells[order[span], rank] = nearest
            nearness[np.arange(len(nearest)), nearest] = -np.inf
    return cells


def _group_by_cell(indices: RowIndices, cells: RowIndices, cell_count: int) -> list[RowIndices]:
    """Return, for each cell, the indices that name it in their line of `cells`."""
    flat_cells = cells.ravel()
    lines = np.argsort(flat_cells, kind="stable") // cells.shape[1]
    group_ends = np.bincount(flat_cells, minlength=cell_count).cumsum()
    return np.split(indices[lines], group_ends[:-1])


def _blocks_within(indices: RowIndices) -> Iterator[PairBlock]:
    sides = _block_sides(indices)
    for side in sides:
        yield side, None
    yield from combinations(sides, 2)


def _block_sides(indices: RowIndices) -> list[RowIndices]:
    starts = range(0, len(indices), _MAX_BLOCK_SIDE)
    return [indices[start : start + _MAX_BLOCK_SIDE] for start in starts]


def _compare_tiles(
    first: Matrix, second: Matrix | None, threshold: float, progress: Progress
) -> Iterator[Pairs]:
    """Go through the matrix of cosines a tile at a time. With no `second`, take its upper half."""
    is_symmetric = second is None
    rows = normalize(first)
    columns = rows if second is None else normalize(second)
    floor = threshold - _ROUNDING
    bounds = _bounds(rows, columns, floor)
    for top in range(0, len(rows), _TILE_SIDE):
        progress(COMPARING, top, len(rows))
        for left in range(top if is_symmetric else 0, len(columns), _TILE_SIDE):
            down = np.arange(top, min(top + _TILE_SIDE, len(rows)))
            across = np.arange(left, min(left + _TILE_SIDE, len(columns)))
            if bounds is not None:
                row_bounds, column_bounds = bounds
                tile_bounds = column_bounds[left : left + _TILE_SIDE]
                ceilings = row_bounds[top : top + _TILE_SIDE] @ tile_bounds.T
                if is_symmetric and left == top:
                    np.fill_diagonal(ceilings, -1)
                may_pair = np.flatnonzero(ceilings.max(axis=1) >= floor - _BOUND_ROUNDING)
                if not may_pair.size:
                    continue
                down = down[may_pair]
                across = across[ceilings[may_pair].max(axis=0) >= floor - _BOUND_ROUNDING]
            cosines = rows[down] @ columns[across].T
            i, j = np.divmod(np.flatnonzero(cosines >= floor), len(across))
            if is_symmetric:
                is_upper = down[i] < across[j]
                i = i[is_upper]
                j = j[is_upper]
            if i.size:
                yield Pairs(down[i], across[j], np.minimum(cosines[i, j], 1))


def _bounds(rows: Matrix, columns: Matrix, floor: float) -> tuple[Matrix, Matrix] | None:
    """Return the bounding vectors of both sides, or None if comparing outright is cheaper."""
    if min(len(rows), len(columns)) < _MIN_ROWS_FOR_BOUNDS:
        return None
    axes = _cheapest_axes(rows, columns, floor)
    if axes is None:
        return None
    row_bounds = _bounding_vectors(rows, axes)
    column_bounds = row_bounds if columns is rows else _bounding_vectors(columns, axes)
    return row_bounds, column_bounds


def _cheapest_axes(rows: Matrix, columns: Matrix, floor: float) -> Matrix | None:
    """Return as many main axes as do best on a sample tile, if any beat comparing outright.

    Each axis makes the bound dearer, and leaves fewer rows to be compared in full.
    """
    width = rows.shape[1]
    # The axes are fitted to even rows and tried on odd ones, or too few would seem to do.
    axes = _main_axes(rows[::2], min(width // 2, _AXIS_COUNTS[-1]))
    step = 4 * max(min(len(rows), len(columns)) // (4 * _TILE_SIDE), 1)
    sample_rows = rows[1::step][:_TILE_SIDE]
    sample_columns = columns[3::step][:_TILE_SIDE]
    best_axes = None
    lowest_cost = float(width)
    for count in _AXIS_COUNTS:
        if count > axes.shape[1] or count >= lowest_cost:
            break
        tried = np.ascontiguousarray(axes[:, :count])
        row_bounds = _bounding_vectors(sample_rows, tried)
        may_pair = row_bounds @ _bounding_vectors(sample_columns, tried).T >= floor
        row_share = may_pair.any(axis=1).mean()
        column_share = may_pair.any(axis=0).mean()
        gathering = _GATHERING_COST * (row_share + column_share)
        cost = count + width * (row_share * column_share + gathering)
        if cost < lowest_cost:
            best_axes = tried
            lowest_cost = cost
    return best_axes


def _main_axes(unit_vectors: Matrix, count: int) -> Matrix:
    """Return orthogonal axes, roughly in order of how much of the vectors lies along each."""
    sample = unit_vectors[:: max(len(unit_vectors) // 2048, 1)]
    axes = sample[:count].T
    for _ in range(2):
        axes, _ = np.linalg.qr((sample.T @ (sample @ axes)).astype(np.float64))
        axes = axes.astype(np.float32)
    return axes


def _bounding_vectors(unit_vectors: Matrix, axes: Matrix) -> Matrix:
    """Return short vectors whose dot product is never under the cosine of the full ones.

    Each holds a vector's main components and the length of the rest. By Cauchy and Schwarz the
    rests add at most the product of their lengths, so most pairs are ruled out cheaply.
    """
    main = unit_vectors @ axes
    rest = np.sqrt(np.maximum(1 + 1e-5 - np.einsum("ij,ij->i", main, main), 0))
    return np.column_stack([main, rest]).astype(np.float32)
