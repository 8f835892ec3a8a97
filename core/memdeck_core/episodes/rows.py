"""Reading these tables."""

import time
from collections.abc import Iterable, Sequence

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.spec import Row, TableSpec


def rows_where(deck: Deck, spec: TableSpec, **wanted: str | None) -> pa.Table:
    """The latest rows that have these values. None stands for any."""
    return matching(deck.store.snapshot(spec).read(), **wanted)


def matching(rows: pa.Table, **wanted: str | None) -> pa.Table:
    for column, value in wanted.items():
        if value is not None:
            rows = rows.filter(is_in(rows[column], [value]))
    return rows


def rows_with_ids(
    deck: Deck, spec: TableSpec, ids: Iterable[str], columns: Sequence[str] | None = None
) -> pa.Table:
    rows = deck.store.snapshot(spec).read(columns)
    return rows.filter(is_in(rows["id"], ids))


def unchanged(deck: Deck, spec: TableSpec, shown: Sequence[Row]) -> bool:
    """Return whether these rows still exist with the texts that they had when a model saw them.

    While the model was answering, an erasure may have removed a row or cut words out of it.
    """
    stored = rows_with_ids(deck, spec, [row["id"] for row in shown]).to_pylist()
    by_id = {row["id"]: row for row in stored}
    for row in shown:
        present = by_id.get(row["id"])
        if present is None:
            return False
        if any(row[column] != present[column] for column in spec.text if column in row):
            return False
    return True


def next_sequence() -> int:
    """Orders writes across processes without a read, and whatever the deck's clock says."""
    return time.time_ns()
