"""Reading the vectors of a table. Every reader goes through `snapshot.vectors`."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.progress import Progress
from memdeck_core.store.arrow import Lengths, Matrix, RowIndices, lengths_of, to_matrix
from memdeck_core.store.scan import Addresses, Signatures
from memdeck_core.store.tables.spec import VECTOR

if TYPE_CHECKING:
    from memdeck_core.store.snapshot import LanceSnapshot, Snapshot

_ROWS_IN_A_BATCH = 16_384
_SPARE_ROWS = 1024


def have_a_direction(lengths: Lengths) -> NDArray[np.bool_]:
    """Tell, from their lengths, which vectors are neither missing nor zero."""
    return np.isfinite(lengths) & (lengths > 0)


@dataclass(frozen=True)
class LoadedVectors:
    """These are the vectors of some rows, in a matrix that may hold those of other rows too."""

    matrix: Matrix
    slots: RowIndices
    """This gives the line of the matrix that holds each row's vector."""
    lengths: Lengths

    @classmethod
    def of(cls, vectors: Matrix) -> "LoadedVectors":
        """Wrap a matrix that has exactly one line for each row."""
        return cls(vectors, np.arange(len(vectors)), lengths_of(vectors))

    def take(self, rows: RowIndices) -> Matrix:
        """Return a copy of the vectors at these positions among the loaded rows."""
        return self.matrix[self.slots[rows]]

    def to_matrix(self) -> Matrix:
        """Return a copy of the vectors of all the loaded rows."""
        return self.matrix[self.slots]

    def cosines(self, direction: Matrix) -> NDArray[np.float64]:
        """Return each row's cosine with a vector of length 1.

        The cosine is not finite for a row whose vector is missing or zero.
        """
        with np.errstate(all="ignore"):
            # Copying lines out of the matrix pays only if most of its lines are not wanted.
            if len(self.slots) * 4 < len(self.matrix):
                products = self.to_matrix() @ direction
            else:
                products = (self.matrix @ direction)[self.slots]
            return products / self.lengths


class StoredVectors:
    """This reads the vectors of one version of a table, as stored. A missing one reads as NaN.

    Rows are named by their positions in `Snapshot.read`. Use `load` for vectors that will be
    wanted again, and `read` for those that should not stay in memory.
    """

    def __init__(self, snapshot: "Snapshot") -> None:
        self._snapshot = snapshot

    @cached_property
    def width(self) -> int:
        """Return the number of dimensions of the table's vectors."""
        return self._snapshot.vector_width or int(self._unsized_vectors.shape[1])

    def prepare(self, progress: Progress) -> None:
        """Do any slow work that the first read would, and report it. Stored vectors need none."""

    def load(self, rows: RowIndices) -> LoadedVectors:
        """Return the vectors of some rows, with their lengths."""
        return LoadedVectors.of(self.read(rows))

    def read(self, rows: RowIndices) -> Matrix:
        """Read the vectors of some rows, without keeping them. The result may be read-only."""
        if self._snapshot.vector_width is None:
            return self._unsized_vectors[rows]
        return to_matrix(self._snapshot.take(rows, VECTOR))

    def read_in_batches(self, rows: RowIndices) -> Iterator[tuple[slice, Matrix]]:
        """Yield one span of `rows` at a time, together with the vectors of those rows."""
        for start in range(0, len(rows), _ROWS_IN_A_BATCH):
            span = slice(start, min(start + _ROWS_IN_A_BATCH, len(rows)))
            yield span, self.read(rows[span])

    def read_with_width(self, rows: RowIndices, width: int) -> Matrix:
        """Read vectors from a table that mixes widths. One of another width reads as missing."""
        stored = self._snapshot.read([VECTOR])[VECTOR].take(rows)
        fits = pc.fill_null(pc.equal(pc.list_value_length(stored), width), False)
        vectors = np.full((len(rows), width), np.nan, np.float32)
        vectors[fits.to_numpy()] = to_matrix(stored.filter(fits))
        return vectors

    @cached_property
    def _unsized_vectors(self) -> Matrix:
        """Read every vector of a table that declares no width, since only they can tell it."""
        return to_matrix(self._snapshot.read([VECTOR])[VECTOR])


class VectorCache:
    """The versions of one Lance table share this buffer of vectors, and the lock that guards it."""

    def __init__(self) -> None:
        self.buffer: _VectorBuffer | None = None
        self.lock = threading.Lock()


class CachedVectors(StoredVectors):
    """This reads a Lance table's vectors, and keeps loaded ones in memory through later commits."""

    _snapshot: "LanceSnapshot"

    def __init__(self, snapshot: "LanceSnapshot", cache: VectorCache) -> None:
        super().__init__(snapshot)
        self._cache = cache

    def load(self, rows: RowIndices) -> LoadedVectors:
        """Return the vectors of some rows, reading only those that are not yet in memory."""
        if self._snapshot.vector_width is None or not len(rows):
            return super().load(rows)
        with self._cache.lock:
            buffer = self._current_buffer()
            addresses = self._addresses[rows]
            missing = np.unique(rows[buffer.slots_of(addresses) < 0])
            buffer.reserve(len(missing))
            for span, vectors in self.read_in_batches(missing):
                buffer.add(self._addresses[missing[span]], vectors)
            slots = buffer.slots_of(addresses)
            return LoadedVectors(buffer.matrix[: buffer.size], slots, buffer.lengths[slots])

    @cached_property
    def _addresses(self) -> Addresses:
        return self._snapshot.addresses

    @cached_property
    def _files(self) -> Signatures:
        """Return the data files of each fragment. Deletions are left out, as they move no row."""
        return {id_: signature[:-1] for id_, signature in self._snapshot.signatures.items()}

    def _current_buffer(self) -> "_VectorBuffer":
        """Return the table's buffer, after replacing it if it does not suit this version."""
        buffer = self._cache.buffer
        if buffer is not None and buffer.checked_against is self._files:
            return buffer
        if buffer is None or not buffer.suits(self._files, self._addresses, self.width):
            buffer = _VectorBuffer(self.width)
            self._cache.buffer = buffer
        buffer.files.update(self._files)
        buffer.checked_against = self._files
        return buffer


class _VectorBuffer:
    """The buffer holds vectors by address. It only grows, so earlier loads stay right."""

    def __init__(self, width: int) -> None:
        self.size = 0
        self.matrix: Matrix = np.empty((0, width), np.float32)
        self.lengths: Lengths = np.empty(0)
        self.files: Signatures = {}
        self.checked_against: Signatures | None = None
        self._sorted_addresses = np.empty(0, np.uint64)
        self._slots: RowIndices = np.empty(0, np.intp)

    def suits(self, files: Signatures, addresses: Addresses, width: int) -> bool:
        """Tell whether its addresses mean the same rows in a version, and most still exist."""
        if width != self.matrix.shape[1]:
            return False
        if any(self.files.get(id_, names) != names for id_, names in files.items()):
            return False
        gone_count = self.size - np.count_nonzero(self.slots_of(addresses) >= 0)
        return bool(gone_count <= self.size // 3)

    def slots_of(self, addresses: Addresses) -> RowIndices:
        """Return the line of the matrix for each address, or -1 if the row is not here."""
        if not self.size:
            return np.full(len(addresses), -1)
        positions = np.searchsorted(self._sorted_addresses, addresses).clip(max=self.size - 1)
        is_here = self._sorted_addresses[positions] == addresses
        return np.where(is_here, self._slots[positions], -1)

    def reserve(self, row_count: int) -> None:
        """Make room for more rows. Spare room costs no memory until it is written to."""
        needed = self.size + row_count
        if needed <= len(self.matrix):
            return
        capacity = needed + needed // 2 + _SPARE_ROWS
        matrix = np.empty((capacity, self.matrix.shape[1]), np.float32)
        matrix[: self.size] = self.matrix[: self.size]
        self.matrix = matrix
        lengths = np.empty(capacity)
        lengths[: self.size] = self.lengths[: self.size]
        self.lengths = lengths

    def add(self, addresses: Addresses, vectors: Matrix) -> None:
        """Add vectors to the reserved room. Their addresses must be new, and in order."""
        start = self.size
        end = start + len(vectors)
        self.matrix[start:end] = vectors
        self.lengths[start:end] = lengths_of(vectors)
        positions = np.searchsorted(self._sorted_addresses, addresses)
        self._sorted_addresses = np.insert(self._sorted_addresses, positions, addresses)
        self._slots = np.insert(self._slots, positions, np.arange(start, end))
        self.size = end
