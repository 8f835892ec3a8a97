"""How some rows' vectors lie among themselves under one model, judged from samples."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, canonical_model
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places, Scores
from memdeck_core.store.arrow import Matrix, lengths_of
from memdeck_core.store.vectors import have_a_direction

_CENTRED_MODELS = (MINILM, BUILTIN_MODEL)
"""Known to give unrelated texts a cosine near 0. Many models give them 0.4 or 0.7."""
_SAMPLE, _PAIRS_SAMPLED = 256, 1024
_FEWEST_FOR_A_BASELINE, _FEWEST_PAIRS = 6, 20


class Geometry:
    def __init__(
        self, model: str, usable: Mask, width: int, vectors_at: Callable[[Places], Matrix]
    ) -> None:
        self.model = model
        self.usable = usable
        """The rows whose vector can be compared with the model's."""
        self.width = width
        self.left_out = len(usable) - int(np.count_nonzero(usable))
        self._vectors_at = vectors_at

    def similarity(self, cosines: Scores) -> Scores:
        """On a scale where, for any model, 0 is unrelated and 1 is the same."""
        return (cosines - self._baseline) / (1 - self._baseline) if self._baseline else cosines

    @cached_property
    def crowding(self) -> float:
        """The usual similarity of two rows. The higher, the less vectors tell rows apart."""
        pairs = self._sample_cosines
        return float(self.similarity(pairs).mean()) if len(pairs) else 0.0

    @cached_property
    def centre(self) -> Matrix:
        centre: Matrix = self._sample.sum(axis=0) / max(len(self._sample), 1)
        return centre

    def coherence(self, first: Places, second: Places) -> float:
        """How much more alike these pairs of rows are than any two: 0 if no more, at most 1."""
        both = spread(np.flatnonzero(self.usable[first] & self.usable[second]), _PAIRS_SAMPLED)
        ones, others = self._vectors_at(first[both]), self._vectors_at(second[both])
        if (kept := _sound(ones) & _sound(others)).sum() < _FEWEST_PAIRS:
            return 0.0
        ones, others = (unit(unit(side[kept]) - self.centre) for side in (ones, others))
        return float(np.einsum("ij,ij->i", ones, others).mean())

    @cached_property
    def _baseline(self) -> float:
        centred = canonical_model(self.model) in _CENTRED_MODELS
        if centred or len(self._sample) < _FEWEST_FOR_A_BASELINE:
            return 0.0
        return float(np.percentile(self._sample_cosines, 10).clip(0, 0.8))

    @cached_property
    def _sample(self) -> Matrix:
        vectors = self._vectors_at(spread(np.flatnonzero(self.usable), _SAMPLE))
        return unit(vectors[_sound(vectors)])

    @cached_property
    def _sample_cosines(self) -> Scores:
        sample = self._sample
        return (sample @ sample.T)[np.triu_indices(len(sample), 1)].astype(np.float64)


def unit(vectors: Matrix) -> Matrix:
    """One vector, or each row of a matrix, at length 1."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Matrix = vectors / np.maximum(lengths, 1e-12)[..., None]
    return scaled


def _sound(vectors: Matrix) -> Mask:
    return have_a_direction(lengths_of(vectors))


def spread(places: Places, most: int) -> Places:
    """A sample at even steps."""
    return places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(np.intp)]
