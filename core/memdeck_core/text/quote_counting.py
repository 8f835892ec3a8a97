"""Counting the texts of one column that quote any of another's, at the speed of a scan."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.text.quotes import CLIP_MARK, Quotes

_FEW_TEXTS = 100
_BLOCK_BYTES = 32
_SPAN_BYTES = 2 * _BLOCK_BYTES - 1
"""A quotation of this many bytes covers a whole block, wherever it begins."""
_HASH_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93], np.uint64
)
_SIEVE_BITS = 22


def count_quoting(holders: pa.ChunkedArray, texts: pa.ChunkedArray) -> int:
    """Count the `holders` that are one of `texts`, or quote one as `Quotes` sees it."""
    holders = _as_one_array(holders)
    texts = pc.utf8_trim_whitespace(_as_one_array(texts))
    lengths = pc.binary_length(texts)
    if pc.min(lengths).as_py() == 0:
        texts = texts.filter(pc.greater(lengths, 0))

    equal_count = 0
    if len(texts) > _FEW_TEXTS:  # Building a matcher for them all would take longer than the rest.
        unequal = holders.filter(pc.invert(pc.is_in(holders, texts)))
        equal_count = len(holders) - len(unequal)
        holders, texts = _worth_matching(unequal, texts)
    if len(holders) == 0 or len(texts) == 0:
        return equal_count

    data, offsets = _bytes_and_offsets(holders)
    is_quoting = np.zeros(len(holders), bool)
    spans = list(Quotes(texts.to_pylist()).spans_in(data.data))
    if spans:
        starts, ends = np.array(spans).T
        rows = np.asarray(offsets.searchsorted(starts, "right")) - 1
        ends_in_its_row = ends <= offsets[rows + 1]
        is_quoting[rows[ends_in_its_row]] = True
    short_texts = texts.filter(pc.less(pc.binary_length(texts), _SPAN_BYTES))
    if len(short_texts):
        is_quoting |= np.asarray(pc.is_in(pc.utf8_trim_whitespace(holders), short_texts))
    return equal_count + int(np.count_nonzero(is_quoting))


def _as_one_array(column: pa.ChunkedArray) -> pa.Array:
    column = column.drop_null().cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _bytes_and_offsets(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return all the texts' bytes end to end, and where each text begins, without copying them."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def _worth_matching(holders: pa.Array, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Drop the holders and texts that cannot take part in a quotation.

    The holders' bytes are cut into blocks. A long text can be quoted only if one of those blocks
    lies within its first bytes. Short texts all stay, and then so do all the holders.
    """
    text_bytes, text_offsets = _bytes_and_offsets(texts)
    keep_text = np.diff(text_offsets) < _SPAN_BYTES + len(CLIP_MARK)
    long_rows = np.flatnonzero(~keep_text)
    if len(holders) == 0 or len(long_rows) == 0:
        return holders, texts

    spans = np.lib.stride_tricks.sliding_window_view(text_bytes, _SPAN_BYTES)
    heads = spans[text_offsets[long_rows]]
    windows = [heads[:, start : start + _BLOCK_BYTES] for start in range(_BLOCK_BYTES)]
    window_hashes = np.concatenate([_hashes(window) for window in windows])

    holder_bytes, holder_offsets = _bytes_and_offsets(holders)
    whole_blocks_end = len(holder_bytes) - len(holder_bytes) % _BLOCK_BYTES
    block_hashes = _hashes(holder_bytes[:whole_blocks_end].reshape(-1, _BLOCK_BYTES))

    shared_windows, shared_blocks = _indices_of_shared(window_hashes, block_hashes)
    if not keep_text.any():
        holder_rows = holder_offsets.searchsorted(shared_blocks * _BLOCK_BYTES, "right") - 1
        holders = holders.take(np.unique(holder_rows))
    keep_text[long_rows[shared_windows % len(long_rows)]] = True
    return holders, texts.filter(keep_text)


def _hashes(blocks: NDArray[np.uint8]) -> NDArray[np.int64]:
    hashes: NDArray[np.uint64] = np.ascontiguousarray(blocks).view(np.uint64) @ _HASH_MULTIPLIERS
    return hashes.view(np.int64)


def _indices_of_shared(
    first: NDArray[np.int64], second: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each side's indices of the hashes that both hold, and of a few more.

    The sides sift each other by a few bits at a time, which is far faster than a set.
    """
    first_indices = np.arange(len(first))
    second_indices = np.arange(len(second))
    for shift in (42, 21, 0):
        survivors = _sift(first, second, shift)
        first = first[survivors]
        first_indices = first_indices[survivors]
        survivors = _sift(second, first, shift)
        second = second[survivors]
        second_indices = second_indices[survivors]
    return first_indices, second_indices


def _sift(hashes: NDArray[np.int64], others: NDArray[np.int64], shift: int) -> NDArray[np.intp]:
    """Return the indices of the hashes whose bits from `shift` upwards occur among `others`."""
    mask = (1 << _SIEVE_BITS) - 1
    seen = np.zeros(mask + 1, bool)
    seen[(others >> shift) & mask] = True
    return np.flatnonzero(seen[(hashes >> shift) & mask])
