"""Counting the texts of one column that quote any of another's, at the speed of a scan."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.text.quotes import CLIPPED, Quotes

_FEW = 100
_BLOCK = 32
_SPAN = 2 * _BLOCK - 1
"""A quotation of this many bytes covers a whole block, wherever it begins."""
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93], np.uint64
)
_SIEVE = 1 << 22


def count_quoting(holders: pa.ChunkedArray, texts: pa.ChunkedArray) -> int:
    """How many of `holders` are one of `texts`, or quote one as `Quotes` sees it."""
    holders, texts = _whole(holders), pc.utf8_trim_whitespace(_whole(texts))
    if pc.min(lengths := pc.binary_length(texts)).as_py() == 0:
        texts = texts.filter(pc.greater(lengths, 0))
    equal = 0
    if len(texts) > _FEW:  # Building a matcher for them all would take longer than the rest.
        others = holders.filter(pc.invert(pc.is_in(holders, texts)))
        equal = len(holders) - len(others)
        holders, texts = _worth_matching(others, texts)
    if not (len(holders) and len(texts)):
        return equal
    data, offsets = _buffers(holders)
    holds = np.zeros(len(holders), bool)
    if spans := list(Quotes(texts.to_pylist()).spans_in(data.data)):
        starts, ends = np.array(spans).T
        places = np.asarray(offsets.searchsorted(starts, "right")) - 1
        holds[places[ends <= offsets[places + 1]]] = True
    if len(short := texts.filter(pc.less(pc.binary_length(texts), _SPAN))):
        holds |= np.asarray(pc.is_in(pc.utf8_trim_whitespace(holders), short))
    return equal + int(holds.sum())


def _whole(column: pa.ChunkedArray) -> pa.Array:
    column = column.drop_null().cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _buffers(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """All the bytes end to end, and where each text begins."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def _worth_matching(holders: pa.Array, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The holders' bytes are cut into blocks. A long text is quoted only where one is in it."""
    data, offsets = _buffers(texts)
    wanted = np.diff(offsets) < _SPAN + len(CLIPPED)
    if not len(holders) or not (long := np.flatnonzero(~wanted)).size:
        return holders, texts
    heads = np.lib.stride_tricks.sliding_window_view(data, _SPAN)[offsets[long]]
    windows = np.concatenate([_hashed(heads[:, at : at + _BLOCK]) for at in range(_BLOCK)])
    held, starts = _buffers(holders)
    blocks = _hashed(held[: len(held) - len(held) % _BLOCK].reshape(-1, _BLOCK))
    in_texts, in_holders = _common(windows, blocks)
    if not wanted.any():
        holders = holders.take(np.unique(starts.searchsorted(in_holders * _BLOCK, "right") - 1))
    wanted[long[in_texts % len(long)]] = True
    return holders, texts.filter(wanted)


def _hashed(blocks: NDArray[np.uint8]) -> NDArray[np.int64]:
    hashes: NDArray[np.uint64] = np.ascontiguousarray(blocks).view(np.uint64) @ _MIXERS
    return hashes.view(np.int64)


def _common(one: NDArray[np.int64], other: NDArray[np.int64]) -> tuple[NDArray[np.intp], ...]:
    """The places on each side of the hashes that both hold, and of a few more.

    The sides sift each other by a few bits at a time, which is far faster than a set.
    """
    sides, places = [one, other], [np.arange(len(one)), np.arange(len(other))]
    for turn, shift in enumerate((42, 42, 21, 21, 0, 0)):
        this, that = turn % 2, 1 - turn % 2
        seen = np.zeros(_SIEVE, bool)
        seen[(sides[that] >> shift) & (_SIEVE - 1)] = True
        kept = np.flatnonzero(seen[(sides[this] >> shift) & (_SIEVE - 1)])
        sides[this], places[this] = sides[this][kept], places[this][kept]
    return tuple(places)
