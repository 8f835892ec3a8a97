"""Comparing stored vectors with a query's vector.

Only whole vectors from the query's own model can be compared. Each model also has its own scale
of cosines, so `Geometry` measures that scale on a sample of the rows.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, canonical_model, same_model
from memdeck_core.search.filters import Mask
from memdeck_core.search.word_index import Scores
from memdeck_core.store.arrow import Matrix, RowIndices, is_in, lengths_of, normalize
from memdeck_core.store.memories import Memories
from memdeck_core.store.vectors import LoadedVectors, have_a_direction

_CENTRED_MODELS = (MINILM, BUILTIN_MODEL)
"""These models give unrelated texts a cosine near 0. Many others give them 0.4 or 0.7."""
_ROWS_SAMPLED = 256
_PAIRS_SAMPLED = 1024
_MIN_ROWS_FOR_BASELINE = 3
_MIN_PAIRS_FOR_COHERENCE = 20


class Geometry:
    """These statistics of one model's vectors make its cosines comparable with any other's."""

    def __init__(
        self, model: str, usable: Mask, width: int, vectors_at: Callable[[RowIndices], Matrix]
    ) -> None:
        self.model = model
        self.usable = usable
        """The rows whose vector can be compared with the model's."""
        self.width = width
        self.left_out = len(usable) - int(np.count_nonzero(usable))
        """The number of rows that are not usable."""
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
    def closeness(self) -> float:
        """Return the usual similarity of a row to its nearest neighbour.

        The more rows there are on one subject, the closer a query comes to one of them by chance.
        """
        if len(self._sample) < 2:
            return 0.0
        is_other_row = ~np.eye(len(self._sample), dtype=np.bool_)
        nearest = self._sample_matrix.max(axis=1, where=is_other_row, initial=-1)
        return float(np.median(self.similarity(nearest)))

    @cached_property
    def is_calibrated(self) -> bool:
        """Return whether the model's scale is known. One or two rows do not show it."""
        return self._is_centred or len(self._sample) >= _MIN_ROWS_FOR_BASELINE

    def coherence(self, first: RowIndices, second: RowIndices) -> float:
        """Return how much more alike these pairs are than any two rows: 0 if no more, at most 1."""
        usable_pairs = np.flatnonzero(self.usable[first] & self.usable[second])
        sampled = evenly_spaced(usable_pairs, _PAIRS_SAMPLED)
        first_vectors = self._vectors_at(first[sampled])
        second_vectors = self._vectors_at(second[sampled])
        is_sound = _are_sound(first_vectors) & _are_sound(second_vectors)
        if is_sound.sum() < _MIN_PAIRS_FOR_COHERENCE:
            return 0.0
        centre = self._sample.sum(axis=0) / max(len(self._sample), 1)
        first_centred = normalize(normalize(first_vectors[is_sound]) - centre)
        second_centred = normalize(normalize(second_vectors[is_sound]) - centre)
        return float(np.einsum("ij,ij->i", first_centred, second_centred).mean())

    @cached_property
    def _baseline(self) -> float:
        """Estimate the cosine that the model gives to unrelated texts."""
        if self._is_centred or not self.is_calibrated:
            return 0.0
        return float(np.percentile(self._sample_cosines, 10).clip(0, 0.8))

    @property
    def _is_centred(self) -> bool:
        return canonical_model(self.model) in _CENTRED_MODELS

    @cached_property
    def _sample(self) -> Matrix:
        vectors = self._vectors_at(evenly_spaced(np.flatnonzero(self.usable), _ROWS_SAMPLED))
        return normalize(vectors[_are_sound(vectors)])

    @cached_property
    def _sample_matrix(self) -> Scores:
        """Return the cosine of each sampled row with each."""
        return (self._sample @ self._sample.T).astype(np.float64)

    @cached_property
    def _sample_cosines(self) -> Scores:
        """Return the cosine of each pair of sampled rows."""
        return self._sample_matrix[np.triu_indices(len(self._sample), 1)]


class VectorSpace:
    """This holds the vectors of some rows in memory, to compare them with one model's."""

    def __init__(
        self,
        memories: Memories,
        rows: pa.Table,
        model: str,
        vectors: LoadedVectors | None = None,
        geometry: Geometry | None = None,
    ) -> None:
        """Load the vectors. Rows picked from a larger set bring theirs, and that set's geometry."""
        stored = memories.snapshot.vectors
        self.model = model
        self.width = stored.width
        self.usable = claim_whole_vector(memories, rows, model)
        if vectors is None:
            table_rows = rows["row"].to_numpy()
            vectors = stored.load(table_rows if self.usable.any() else table_rows[:0])
        if self.usable.any():
            self.usable &= have_a_direction(vectors.lengths)
        self.vectors_at = vectors.take
        self.geometry = geometry or Geometry(model, self.usable, self.width, vectors.take)
        self._vectors = vectors
        self._unusable = np.flatnonzero(~self.usable)

    def cosines(self, vector: Matrix) -> Scores:
        """Return the vector's cosine with each row, or NaN where the row cannot be compared."""
        if len(self._unusable) == len(self.usable):
            return np.full(len(self.usable), np.nan)
        # Without rounding, a product's last bits depend on where in the matrix the row is.
        cosines = self._vectors.cosines(normalize(vector)).round(6)
        cosines[self._unusable] = np.nan
        return cosines


def embedded_by(rows: pa.Table, model: str) -> Mask:
    """Tell which rows name this model, in any of its spellings, as the maker of their vector."""
    names = pc.unique(rows["embeddingModel"]).to_pylist()
    spellings = (name for name in names if same_model(name, model))
    return np.asarray(is_in(rows["embeddingModel"], spellings), np.bool_)


def claim_whole_vector(memories: Memories, rows: pa.Table, model: str) -> Mask:
    """Tell which rows say that their vector is this model's, and was neither cut nor padded."""
    width = memories.snapshot.vectors.width
    return embedded_by(rows, model) & np.isin(rows["vectorDim"].to_numpy(), (0, width))


def are_comparable(memories: Memories, rows: pa.Table, model: str) -> Mask:
    """Tell which rows have a vector of this model that is not cut, padded, missing or zero."""
    mask = claim_whole_vector(memories, rows, model)
    if mask.any():
        mask &= have_a_direction(memories.snapshot.vector_lengths[rows["row"].to_numpy()])
    return mask


def evenly_spaced(indices: RowIndices, limit: int) -> RowIndices:
    """Return up to `limit` of the indices, taken at even steps."""
    positions = np.linspace(0, len(indices) - 1, min(limit, len(indices)))
    return indices[positions.astype(np.intp)]


def _are_sound(vectors: Matrix) -> Mask:
    return have_a_direction(lengths_of(vectors))
