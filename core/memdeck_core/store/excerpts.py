"""Reading part of a table that is too large to read whole. Places count as in `Snapshot.read`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from memdeck_core.store.arrow import Matrix, to_matrix, with_column
from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.memories import Memories
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import VECTOR

Places = NDArray[np.intp]

_ROWS_IN_A_BATCH = 16_384


def take(snapshot: Snapshot, places: Places, column: str) -> pa.ChunkedArray:
    """One column of those rows, as stored. Nothing is kept."""
    if not len(places):
        return pa.chunked_array([], snapshot.schema.field(column).type)
    if snapshot.dataset is not None and not snapshot.damage.fragments:
        with suppress(*LANCE_ERRORS):  # A whole read tells damage from other trouble, and salvages.
            return snapshot.dataset.take(pa.array(places), [column])[column]
    return snapshot.read([column])[column].take(places)


def take_vectors(snapshot: Snapshot, places: Places) -> Matrix:
    """As in `Memories.vectors`."""
    if snapshot.vector_width is None:  # Only all of them together tell how wide they are.
        return snapshot.derive(Memories).vectors[places]
    return to_matrix(take(snapshot, places, VECTOR))


def vector_batches(snapshot: Snapshot, places: Places) -> Iterator[tuple[slice, Matrix]]:
    """`take_vectors`, a span of `places` at a time."""
    for start in range(0, len(places), _ROWS_IN_A_BATCH):
        span = slice(start, min(start + _ROWS_IN_A_BATCH, len(places)))
        yield span, take_vectors(snapshot, places[span])


def without_texts(snapshot: Snapshot) -> Memories:
    """A view in which every text is empty, and none was read. Get it with `snapshot.derive`."""
    return Memories(_Textless(snapshot.spec, snapshot.dataset, snapshot._cache, snapshot.damage))


def with_texts(snapshot: Snapshot, rows: pa.Table) -> pa.Table:
    """Some of the rows of `without_texts`, with their texts."""
    places = rows["row"].to_numpy()
    if 2 * len(places) > snapshot.count():  # Such a read is kept, for the next version.
        texts = snapshot.read(["text"])["text"].take(places)
    else:
        texts = take(snapshot, places, "text")
    return with_column(rows, "text", texts.cast(pa.string()).fill_null(""))


class _Textless(Snapshot):
    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        names = list(columns or (name for name in self.spec.schema.names if name != VECTOR))
        rows = super().read([name for name in names if name != "text"])
        return with_column(rows, "text", pa.nulls(rows.num_rows, pa.string())).select(names)
