"""How alike the vectors of some rows usually are under one model, estimated from samples."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, canonical_model
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places, Scores
from memdeck_core.store.arrow import Matrix, lengths_of, normalize
from memdeck_core.store.vectors import have_a_direction

_CENTRED_MODELS = (MINILM, BUILTIN_MODEL)
"""These models give unrelated texts a cosine near 0. Many others give them 0.4 or 0.7."""
_ROWS_SAMPLED = 256
_PAIRS_SAMPLED = 1024
_FEWEST_FOR_A_BASELINE = 6
_FEWEST_PAIRS = 20


class Geometry:
    """Statistics of one model's vectors, which make its cosines comparable with any other's."""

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
        """Rescale cosines so that, for any model, 0 means unrelated and 1 means the same."""
        if not self._baseline:
            return cosines
        return (cosines - self._baseline) / (1 - self._baseline)

    @cached_property
    def crowding(self) -> float:
        """Return the usual similarity of two rows. If it is high, vectors tell rows apart badly."""
        cosines = self._sample_cosines
        return float(self.similarity(cosines).mean()) if len(cosines) else 0.0

    @cached_property
    def centre(self) -> Matrix:
        """Return the mean of the sampled vectors."""
        centre: Matrix = self._sample.sum(axis=0) / max(len(self._sample), 1)
        return centre

    def coherence(self, first: Places, second: Places) -> float:
        """Return how much more alike these pairs are than any two rows: 0 if no more, at most 1."""
        usable_pairs = np.flatnonzero(self.usable[first] & self.usable[second])
        sampled = spread(usable_pairs, _PAIRS_SAMPLED)
        first_vectors = self._vectors_at(first[sampled])
        second_vectors = self._vectors_at(second[sampled])
        kept = _are_comparable(first_vectors) & _are_comparable(second_vectors)
        if kept.sum() < _FEWEST_PAIRS:
            return 0.0
        first_centred = normalize(normalize(first_vectors[kept]) - self.centre)
        second_centred = normalize(normalize(second_vectors[kept]) - self.centre)
        return float(np.einsum("ij,ij->i", first_centred, second_centred).mean())

    @cached_property
    def _baseline(self) -> float:
        """Estimate the cosine that the model gives to unrelated texts."""
        is_centred = canonical_model(self.model) in _CENTRED_MODELS
        if is_centred or len(self._sample) < _FEWEST_FOR_A_BASELINE:
            return 0.0
        return float(np.percentile(self._sample_cosines, 10).clip(0, 0.8))

    @cached_property
    def _sample(self) -> Matrix:
        vectors = self._vectors_at(spread(np.flatnonzero(self.usable), _ROWS_SAMPLED))
        return normalize(vectors[_are_comparable(vectors)])

    @cached_property
    def _sample_cosines(self) -> Scores:
        """Return the cosine of each pair of sampled rows."""
        cosines = self._sample @ self._sample.T
        return cosines[np.triu_indices(len(self._sample), 1)].astype(np.float64)


def spread(places: Places, most: int) -> Places:
    """Return up to `most` of the places, taken at even steps."""
    positions = np.linspace(0, len(places) - 1, min(most, len(places)))
    return places[positions.astype(np.intp)]


def _are_comparable(vectors: Matrix) -> Mask:
    return have_a_direction(lengths_of(vectors))
