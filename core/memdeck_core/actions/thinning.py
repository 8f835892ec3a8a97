"""Keeping some of the close pairs, which grow as the square of a run of near copies.

Each rule takes batches in which a pair may come twice, and gives one batch in which it does not.
It thins the pairs of each block where they are found, and then what is left of all the blocks.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from memdeck_core.search.tiles import Pairs
from memdeck_core.store.arrow import RowIndices

Thinning = Callable[[Iterable[Pairs]], Pairs]

_NONE = Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))
_ROWS_BETWEEN_SORTS = 100_000


def first_pairs(most: int, batches: Iterable[Pairs]) -> Pairs:
    """It stops reading once it has `most`."""
    held, unsorted = [_NONE], 0
    for batch in batches:
        held.append(batch)
        if (unsorted := unsorted + len(batch.first)) >= most:
            held, unsorted = [_distinct(held)], 0
            if len(held[0].first) >= most:
                break
    return _some(_distinct(held), slice(most))


def first_partners(most: int, batches: Iterable[Pairs]) -> Pairs:
    """For each `second`, the `most` pairs with the lowest `first`."""
    held, unsorted, full = [_NONE], 0, _NONE
    for batch in batches:
        if len(full.first):  # Most pairs of a long run can be turned away without a sort.
            limits = np.full(max(batch.second.max(initial=0), full.second[-1]) + 1, np.inf)
            limits[full.second] = full.first
            batch = _some(batch, batch.first <= limits[batch.second])
        held.append(batch)
        if (unsorted := unsorted + len(batch.first)) >= _ROWS_BETWEEN_SORTS:
            pairs, ranks = _ranked(held)
            held, unsorted = [_some(pairs, ranks < most)], 0
            full = _some(pairs, ranks == most - 1)
    pairs, ranks = _ranked(held)
    return _some(pairs, ranks < most)


def _ranked(batches: list[Pairs]) -> tuple[Pairs, RowIndices]:
    pairs = _distinct(batches)
    return pairs, np.arange(len(pairs.second)) - pairs.second.searchsorted(pairs.second)


def _distinct(batches: list[Pairs]) -> Pairs:
    """In order of `second` and then `first`, each with the highest cosine that it came with."""
    first, second, cosine = (np.concatenate(column) for column in zip(*batches, strict=True))
    keys = second.astype(np.int64) << 32 | first
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    highest = np.maximum.reduceat(cosine[order], starts)
    return Pairs(first[order[starts]], second[order[starts]], highest)


def _some(pairs: Pairs, which: NDArray[np.bool_] | slice) -> Pairs:
    return Pairs(pairs.first[which], pairs.second[which], pairs.cosine[which])
