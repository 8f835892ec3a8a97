"""Reading the memories without their texts, for a table that is too large to read whole."""

from collections.abc import Sequence

import pyarrow as pa

from memdeck_core.store.arrow import Places, with_column
from memdeck_core.store.memories import Memories
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import VECTOR

__all__ = ["Places", "with_texts", "without_texts"]


def without_texts(snapshot: Snapshot) -> Memories:
    """Return a view of the memories in which every text is empty, and none is read.

    Get it with `snapshot.derive(without_texts)`.
    """
    textless = _TextlessSnapshot(snapshot.spec, snapshot.dataset, snapshot._cache, snapshot.damage)
    return Memories(textless)


def with_texts(snapshot: Snapshot, rows: pa.Table) -> pa.Table:
    """Fill in the texts of some rows of `without_texts`."""
    places = rows["row"].to_numpy()
    if 2 * len(places) > snapshot.count():
        # A whole column is kept, so the next version only has to read its new rows.
        texts = snapshot.read(["text"])["text"].take(places)
    else:
        texts = snapshot.take(places, "text")
    return with_column(rows, "text", texts.cast(pa.string()).fill_null(""))


class _TextlessSnapshot(Snapshot):
    """A snapshot that gives nulls for the text column instead of reading it."""

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        names = list(columns or (name for name in self.spec.schema.names if name != VECTOR))
        rows = super().read([name for name in names if name != "text"])
        return with_column(rows, "text", pa.nulls(rows.num_rows, pa.string())).select(names)
