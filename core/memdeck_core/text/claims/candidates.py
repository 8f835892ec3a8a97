"""Choosing the pairs of texts that are worth comparing, in time linear in the number of texts.

Texts about one thing share its rarer words, whichever embedder the store uses. Each text is read
once, into a sketch of numbers. The pairs follow from the sketches alone, in a few passes of NumPy.
"""

import zlib
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from memdeck_core.text.claims.reading import read_claim

SKETCH_SIZE = 40

Integers = NDArray[np.int64]

_KEY_COUNT = 2**20
_BITS = 21
"""Three numbers of this many bits are packed into one, since plain sorting is the fastest."""
_MASK = 2**_BITS - 1
_KEYS_LOOKED_UP = 8
_TEXTS_PER_KEY = 24
_TEXTS_WEIGHED = 6
_PARTNERS = 3
_MIN_OVERLAP = 0.15


def sketch(text: str) -> list[int]:
    """Return `SKETCH_SIZE` keys: short hashes of a text's terms and of neighbouring terms.

    Keys are positive and distinct, and zeros fill the rest.
    """
    claim = read_claim(text)
    labels = [f"{thing} {label}" for thing, labels in claim.labels.items() for label in labels]
    versions = [what for what in claim.values if what.startswith("version")]
    rival_groups = [f"one of {group}" for group in claim.choices]
    neighbours = [" ".join(sorted(pair)) for pair in pairwise(claim.terms)]
    keys = [*_keys([*labels, *versions, *rival_groups]), *_keys(claim.terms), *_keys(neighbours)]
    distinct = list(dict.fromkeys(keys))[:SKETCH_SIZE]
    return distinct + [0] * (SKETCH_SIZE - len(distinct))


def related_pairs(sketches: NDArray[np.int32]) -> tuple[Integers, Integers]:
    """Pair each text with the few later ones most like it. Return the earlier and later indices."""
    keys = np.unique(sketches)
    number_of_key = np.zeros(_KEY_COUNT + 1, np.int32)
    number_of_key[keys] = np.arange(len(keys))
    numbered = number_of_key[sketches]
    counts = np.bincount(numbered.ravel())
    counts[keys == 0] = 0
    # The floor keeps a shared word from counting for nothing in a scope of few texts.
    rarity = np.log(max(len(sketches), 100) / counts.clip(1) + 1).astype(np.float32) * (counts > 0)

    earlier, later, weights = _pairs_sharing_a_key(numbered, counts)
    earlier, later = _best_partners(earlier, later, weights, _TEXTS_WEIGHED)

    both = np.sort(np.hstack([numbered[earlier], numbered[later]]), axis=1)
    pair_indices, columns = _true_cells(both[:, 1:] == both[:, :-1])
    shared = np.bincount(pair_indices, rarity[both[pair_indices, columns]], len(earlier))
    totals = rarity[numbered].sum(axis=1)
    overlaps = 2 * shared / (totals[earlier] + totals[later])
    is_related = overlaps >= _MIN_OVERLAP
    scores = (1000 * overlaps[is_related]).round().astype(np.int64)
    return _best_partners(earlier[is_related], later[is_related], scores, _PARTNERS)


def _keys(terms: list[str]) -> list[int]:
    """Return the keys in ascending order, so that two long texts keep the same ones."""
    return sorted(zlib.crc32(term.encode(errors="replace")) % _KEY_COUNT + 1 for term in terms)


def _pairs_sharing_a_key(
    numbered: NDArray[np.int32], counts: Integers
) -> tuple[Integers, Integers, Integers]:
    """Pair each text with the next few holders of its rarest keys, and weigh what they share."""
    is_repeated = counts[numbered] > 1
    order = np.where(is_repeated, counts[numbered] << _BITS | numbered, 2**62)
    cutoffs = np.sort(order, axis=1)[:, _KEYS_LOOKED_UP - 1]
    texts, columns = _true_cells(is_repeated)
    is_looked_up = order[texts, columns] <= cutoffs[texts]
    postings = np.sort(_packed(numbered[texts, columns], texts, is_looked_up))
    keys, texts, looked_up = _unpacked(postings)

    hits = []
    starts = np.flatnonzero(looked_up)
    weights = 10_000 // counts[keys] + 1
    keys = np.append(keys, -1)
    for distance in range(1, _TEXTS_PER_KEY + 1):
        starts = starts[keys[starts + distance] == keys[starts]]
        hits.append(_packed(texts[starts], texts[starts + distance], weights[starts]))
    sorted_hits = np.sort(np.concatenate(hits))
    firsts = np.flatnonzero(np.diff(sorted_hits >> _BITS, prepend=-1) != 0)
    earlier, later, _ = _unpacked(sorted_hits[firsts])
    return earlier, later, np.add.reduceat(sorted_hits & _MASK, firsts)


def _best_partners(
    earlier: Integers, later: Integers, scores: Integers, limit: int
) -> tuple[Integers, Integers]:
    """Keep each earlier text's best pairs. Of equals, the latest partner is the best."""
    earlier, _, later = _unpacked(np.sort(_packed(earlier, scores, later)))
    is_kept = earlier != np.append(earlier, [-1] * limit)[limit:]
    return earlier[is_kept], later[is_kept]


def _true_cells(matrix: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """Return what `np.nonzero` would, which is several times slower on a matrix."""
    return np.divmod(np.flatnonzero(matrix), matrix.shape[1])


def _packed(high: NDArray[np.integer], middle: Integers, low: NDArray[np.generic]) -> Integers:
    packed: Integers = (high.astype(np.int64) << _BITS | middle) << _BITS | low.astype(np.int64)
    return packed


def _unpacked(numbers: Integers) -> tuple[Integers, Integers, Integers]:
    return numbers >> 2 * _BITS, numbers >> _BITS & _MASK, numbers & _MASK
