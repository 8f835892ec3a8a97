"""Every pair of vectors that are at least so close. Pure functions, and exact: none is missed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix, normalize

COMPARING = "Comparing memories"

_TILE = 1024
_ROUNDING = 1e-6
"""How far under a threshold single precision can put a pair that is really on it."""
_BOUND_ROUNDING = 1e-4
_ROWS_WORTH_A_BOUND = 4096
_AXES_TRIED = (15, 31, 47, 63, 95, 127, 159, 191, 255)
_GATHERING = 0.1
"""What picking a tile's rows out of the matrix costs, as a share of multiplying them."""


class Pairs(NamedTuple):
    """Three arrays of one length. `first` and `second` are places."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    cosine: Matrix


def pairs_above(
    vectors: Matrix, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """Among sound vectors, in batches of bounded size, with `first < second`."""
    return _pairs(vectors, None, threshold, progress)


def pairs_between(
    one: Matrix, other: Matrix, threshold: float, progress: Progress = no_progress
) -> Iterator[Pairs]:
    """As `pairs_above`, with `first` a place in `one` and `second` a place in `other`."""
    return _pairs(one, other, threshold, progress)


def _pairs(
    one: Matrix, other: Matrix | None, threshold: float, progress: Progress
) -> Iterator[Pairs]:
    rows = normalize(one)
    columns = rows if other is None else normalize(other)
    floor, bounds = threshold - _ROUNDING, None
    is_large = min(len(rows), len(columns)) >= _ROWS_WORTH_A_BOUND
    if is_large and (axes := _cheapest_axes(rows, columns, floor)) is not None:
        bound = _bounding_vectors(rows, axes)
        bounds = bound, bound if other is None else _bounding_vectors(columns, axes)
    for top in range(0, len(rows), _TILE):
        progress(COMPARING, top, len(rows))
        for left in range(top if other is None else 0, len(columns), _TILE):
            down = np.arange(top, min(top + _TILE, len(rows)))
            across = np.arange(left, min(left + _TILE, len(columns)))
            if bounds is not None:
                ceiling = bounds[0][top : top + _TILE] @ bounds[1][left : left + _TILE].T
                if other is None and left == top:
                    np.fill_diagonal(ceiling, -1)
                may_pair = np.flatnonzero(ceiling.max(axis=1) >= floor - _BOUND_ROUNDING)
                if not may_pair.size:
                    continue
                down = down[may_pair]
                across = across[ceiling[may_pair].max(axis=0) >= floor - _BOUND_ROUNDING]
            cosines = rows[down] @ columns[across].T
            i, j = np.divmod(np.flatnonzero(cosines >= floor), len(across))
            if other is None:
                upper = down[i] < across[j]
                i, j = i[upper], j[upper]
            if i.size:
                yield Pairs(down[i], across[j], np.minimum(cosines[i, j], 1))


def _cheapest_axes(rows: Matrix, columns: Matrix, floor: float) -> Matrix | None:
    """As many of the main axes as do best on a sample tile, if any beat comparing outright.

    Each axis makes the bound dearer, and leaves fewer rows to be compared in full.
    """
    width = rows.shape[1]
    # Fitted to even rows and tried on odd ones, or too few axes would seem to do.
    axes = _main_axes(rows[::2], min(width // 2, _AXES_TRIED[-1]))
    step = 4 * max(min(len(rows), len(columns)) // (4 * _TILE), 1)
    one, other = rows[1::step][:_TILE], columns[3::step][:_TILE]
    best, least = None, float(width)
    for count in _AXES_TRIED:
        if count > axes.shape[1] or count >= least:
            break
        tried = np.ascontiguousarray(axes[:, :count])
        left = _bounding_vectors(one, tried) @ _bounding_vectors(other, tried).T >= floor
        shares = left.any(axis=1).mean(), left.any(axis=0).mean()
        if (cost := count + width * (shares[0] * shares[1] + _GATHERING * sum(shares))) < least:
            best, least = tried, cost
    return best


def _main_axes(unit: Matrix, count: int) -> Matrix:
    """At right angles to each other, and roughly in order of how much of the rows they hold."""
    sample = unit[:: max(len(unit) // 2048, 1)]
    axes = sample[:count].T
    for _ in range(2):
        axes, _ = np.linalg.qr((sample.T @ (sample @ axes)).astype(np.float64))
        axes = axes.astype(np.float32)
    return axes


def _bounding_vectors(unit: Matrix, axes: Matrix) -> Matrix:
    """Short vectors whose dot product is never under the cosine of the rows they stand for.

    Each holds a row's main components and the length of the rest. By Cauchy and Schwarz the
    rests add at most the product of their lengths, so most pairs are ruled out cheaply.
    """
    main = unit @ axes
    rest = np.sqrt(np.maximum(1 + 1e-5 - np.einsum("ij,ij->i", main, main), 0))
    return np.column_stack([main, rest]).astype(np.float32)
