"""Which stored vectors can be compared with a model's, and their cosines with a query."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.models.embedder import same_model
from memdeck_core.search.filters import Mask
from memdeck_core.search.geometry import Geometry
from memdeck_core.search.postings import Scores
from memdeck_core.store.arrow import Matrix, is_in, normalize
from memdeck_core.store.memories import Memories
from memdeck_core.store.vectors import LoadedVectors, have_a_direction


def labelled_as(rows: pa.Table, model: str) -> Mask:
    """The rows that say they were embedded by this model."""
    names = pc.unique(rows["embeddingModel"]).to_pylist()
    alike = is_in(rows["embeddingModel"], (name for name in names if same_model(name, model)))
    return np.asarray(alike, np.bool_)


def claimed_by(memories: Memories, rows: pa.Table, model: str) -> Mask:
    """Those of `rows` that say their vector is this model's, and was not cut or padded."""
    width = memories.snapshot.vectors.width
    return labelled_as(rows, model) & np.isin(rows["vectorDim"].to_numpy(), (0, width))


def comparable(memories: Memories, rows: pa.Table, model: str) -> Mask:
    """Those of `rows` whose vector is this model's, and is not cut, padded, missing or zero."""
    if (mask := claimed_by(memories, rows, model)).any():
        mask &= have_a_direction(memories.snapshot.vector_lengths[rows["row"].to_numpy()])
    return mask


class Space:
    """The vectors of some rows under one model, in memory."""

    def __init__(
        self,
        memories: Memories,
        rows: pa.Table,
        model: str,
        held: LoadedVectors | None = None,
        geometry: Geometry | None = None,
    ) -> None:
        """Rows picked from many come with their vectors, and with the geometry of the many."""
        stored = memories.snapshot.vectors
        self.model = model
        self.width = stored.width
        self.usable = claimed_by(memories, rows, model)
        if held is None:
            held = stored.load(rows["row"].to_numpy()[: None if self.usable.any() else 0])
        if self.usable.any():
            self.usable &= have_a_direction(held.lengths)
        self.vectors_at = held.take
        self.geometry = geometry or Geometry(model, self.usable, self.width, held.take)
        self._held = held
        self._unusable = np.flatnonzero(~self.usable)

    def cosines(self, vector: Matrix) -> Scores:
        """With each row, or NaN where that cannot be compared."""
        if len(self._unusable) == len(self.usable):
            return np.full(len(self.usable), np.nan)
        # Rounded, since a product's last bits depend on where in the matrix the row is.
        cosines = self._held.cosines(normalize(vector)).round(6)
        cosines[self._unusable] = np.nan
        return cosines
