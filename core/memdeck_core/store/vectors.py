"""Vectors in memory: each is read when it is first wanted, and stays through later commits."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from memdeck_core.store.arrow import Matrix, lengths_of
from memdeck_core.store.excerpts import Places, take_vectors, vector_batches
from memdeck_core.store.memories import Memories
from memdeck_core.store.scan import Signatures
from memdeck_core.store.snapshot import Snapshot

Lengths = NDArray[np.float64]

_SPARE_ROWS = 1024


def have_a_direction(lengths: Lengths) -> NDArray[np.bool_]:
    return np.isfinite(lengths) & (lengths > 0)


@dataclass(frozen=True)
class Held:
    """The vectors of some rows, as stored, in a matrix that may hold others too."""

    matrix: Matrix
    slots: Places
    """Where in the matrix each row's is."""
    lengths: Lengths

    @classmethod
    def of(cls, vectors: Matrix) -> "Held":
        return cls(vectors, np.arange(len(vectors)), lengths_of(vectors))

    def take(self, places: Places) -> Matrix:
        return self.matrix[self.slots[places]]

    def cosines(self, direction: Matrix) -> Lengths:
        """With a vector of length 1. Not finite for a row whose vector is missing or zero."""
        matrix, slots = self.matrix, self.slots
        with np.errstate(all="ignore"):
            few = len(slots) * 4 < len(matrix)
            return (
                matrix[slots] @ direction if few else (matrix @ direction)[slots]
            ) / self.lengths


class StoredVectors:
    """Those of one version of the memories. Get it with `snapshot.derive(StoredVectors)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._shelf = snapshot.lasting(_Shelf)

    @cached_property
    def width(self) -> int:
        snapshot = self._snapshot
        return snapshot.vector_width or int(snapshot.derive(Memories).vectors.shape[1])

    def hold(self, places: Places) -> Held:
        """Read the vectors of those rows that are not in memory yet, and keep them."""
        if self._snapshot.vector_width is None or not len(places):
            return Held.of(take_vectors(self._snapshot, places))
        with self._shelf.lock:
            buffer, addresses = self._buffer(), self._addresses[places]
            if len(missing := np.unique(places[buffer.slots_of(addresses) < 0])):
                buffer.reserve(len(missing))
                for span, vectors in vector_batches(self._snapshot, missing):
                    buffer.add(self._addresses[missing[span]], vectors)
            slots = buffer.slots_of(addresses)
            return Held(buffer.matrix[: buffer.size], slots, buffer.lengths[slots])

    @cached_property
    def _addresses(self) -> NDArray[np.uint64]:
        return self._snapshot.addresses

    @cached_property
    def _files(self) -> Signatures:
        """Without the deletions, which move no row."""
        return {id_: signature[:-1] for id_, signature in self._snapshot.signatures.items()}

    def _buffer(self) -> "_Buffer":
        """The table's, unless its addresses now mean other rows, or most of its rows are gone."""
        buffer = self._shelf.buffer
        if buffer is None or buffer.checked is not self._files:
            if buffer is None or not buffer.suits(self._files, self._addresses, self.width):
                buffer = self._shelf.buffer = _Buffer(self.width)
            buffer.files.update(self._files)
            buffer.checked = self._files
        return buffer


class _Buffer:
    """It only grows, so a `Held` of an earlier version stays true."""

    def __init__(self, width: int) -> None:
        self.size = 0
        self.matrix: Matrix = np.empty((0, width), np.float32)
        self.lengths: Lengths = np.empty(0)
        self.files: Signatures = {}
        self.checked: object = None
        self._addresses = np.empty(0, np.uint64)  # In order.
        self._slots: Places = np.empty(0, np.intp)

    def suits(self, files: Signatures, addresses: NDArray[np.uint64], width: int) -> bool:
        same = all(self.files.get(id_, names) == names for id_, names in files.items())
        gone = self.size - np.count_nonzero(self.slots_of(addresses) >= 0)
        return same and width == self.matrix.shape[1] and bool(gone <= self.size // 3)

    def slots_of(self, addresses: NDArray[np.uint64]) -> Places:
        """-1 for a row that is not here."""
        if not self.size:
            return np.full(len(addresses), -1)
        at = np.searchsorted(self._addresses, addresses).clip(max=self.size - 1)
        return np.where(self._addresses[at] == addresses, self._slots[at], -1)

    def reserve(self, rows: int) -> None:
        """Spare room costs no memory until it is written to."""
        if (needed := self.size + rows) > len(self.matrix):
            room = needed + needed // 2 + _SPARE_ROWS
            matrix, lengths = np.empty((room, self.matrix.shape[1]), np.float32), np.empty(room)
            matrix[: self.size] = self.matrix[: self.size]
            lengths[: self.size] = self.lengths[: self.size]
            self.matrix, self.lengths = matrix, lengths

    def add(self, addresses: NDArray[np.uint64], vectors: Matrix) -> None:
        start, end = self.size, self.size + len(vectors)
        self.matrix[start:end], self.lengths[start:end] = vectors, lengths_of(vectors)
        at = np.searchsorted(self._addresses, addresses)
        self._addresses = np.insert(self._addresses, at, addresses)
        self._slots = np.insert(self._slots, at, np.arange(start, end))
        self.size = end


class _Shelf:
    """What the versions of one table share."""

    def __init__(self) -> None:
        self.buffer: _Buffer | None = None
        self.lock = threading.Lock()
