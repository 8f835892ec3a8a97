"""Which stored vectors can be compared with a model's, and how they lie among themselves."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, canonical_model, same_model
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places, Scores
from memdeck_core.store.arrow import Matrix, is_in
from memdeck_core.store.memories import Memories
from memdeck_core.store.snapshot import Snapshot

_CENTRED_MODELS = (MINILM, BUILTIN_MODEL)
"""Known to give unrelated texts a cosine near 0. Many models give them 0.4 or 0.7."""
_SAMPLE, _PAIRS_SAMPLED = 256, 1024
_FEWEST_FOR_A_BASELINE, _FEWEST_PAIRS = 6, 20


def labelled_as(rows: pa.Table, model: str) -> Mask:
    """The rows that say they were embedded by this model."""
    names = pc.unique(rows["embeddingModel"]).to_pylist()
    alike = is_in(rows["embeddingModel"], (name for name in names if same_model(name, model)))
    return np.asarray(alike, np.bool_)


def comparable(memories: Memories, rows: pa.Table, model: str) -> Mask:
    """Those of `rows` whose vector is this model's, and is not cut, padded, missing or zero."""
    if not (mask := labelled_as(rows, model)).any():
        return mask
    norms = memories.snapshot.derive(_norms)[rows["row"].to_numpy()]
    whole = np.isin(rows["vectorDim"].to_numpy(), (0, memories.vectors.shape[1]))
    mask &= whole & np.isfinite(norms) & (norms > 0)
    return mask


class Space:
    """The vectors of some rows under one model."""

    def __init__(self, memories: Memories, rows: pa.Table, model: str) -> None:
        self.model = model
        self.usable = comparable(memories, rows, model)
        self._memories = memories
        self._stored: Places = rows["row"].to_numpy()

    @property
    def width(self) -> int:
        return int(self._memories.vectors.shape[1])

    def cosines(self, vector: Matrix) -> Scores:
        """With each row, or NaN where that cannot be compared."""
        matrix, stored = self._memories.vectors, self._stored[self.usable]
        query = unit(vector)
        with np.errstate(invalid="ignore", over="ignore"):
            few = len(stored) * 4 < len(matrix)
            dots = matrix[stored] @ query if few else (matrix @ query)[stored]
        cosines = np.full(len(self.usable), np.nan)
        # Rounded, since a product's last bits depend on where in the matrix the row is.
        cosines[self.usable] = (dots / self._memories.snapshot.derive(_norms)[stored]).round(6)
        return cosines

    def similarity(self, cosines: Scores) -> Scores:
        """On a scale where, for any model, 0 is unrelated and 1 is the same."""
        return (cosines - self._baseline) / (1 - self._baseline)

    @cached_property
    def crowding(self) -> float:
        """The usual similarity of two rows. The higher, the less vectors tell rows apart."""
        pairs = self._sample_cosines
        return float(self.similarity(pairs).mean()) if len(pairs) else 0.0

    def coherence(self, first: Places, second: Places) -> float:
        """How much more alike these pairs of rows are than any two: 0 if no more, at most 1."""
        both = np.flatnonzero(self.usable[first] & self.usable[second])
        if len(both) < _FEWEST_PAIRS:
            return 0.0
        both = _spread(both, _PAIRS_SAMPLED)
        centre = self._sample.mean(axis=0)
        ones, others = (unit(self._unit(side[both]) - centre) for side in (first, second))
        return float((ones * others).sum(axis=1).mean())

    @cached_property
    def _baseline(self) -> float:
        centred = canonical_model(self.model) in _CENTRED_MODELS
        if centred or len(self._sample) < _FEWEST_FOR_A_BASELINE:
            return 0.0
        return float(np.percentile(self._sample_cosines, 10).clip(0, 0.8))

    @cached_property
    def _sample(self) -> Matrix:
        return self._unit(_spread(np.flatnonzero(self.usable), _SAMPLE))

    @cached_property
    def _sample_cosines(self) -> Scores:
        sample = self._sample
        return (sample @ sample.T)[np.triu_indices(len(sample), 1)].astype(np.float64)

    def _unit(self, places: Places) -> Matrix:
        return unit(self._memories.vectors[self._stored[places]])


def unit(vectors: Matrix) -> Matrix:
    """One vector, or each row of a matrix, at length 1."""
    scaled: Matrix = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def _spread(places: Places, most: int) -> Places:
    return places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(np.intp)]


def _norms(snapshot: Snapshot) -> Scores:
    matrix = snapshot.derive(Memories).vectors
    norms: Scores = np.sqrt(np.einsum("ij,ij->i", matrix, matrix), dtype=np.float64)
    return norms
