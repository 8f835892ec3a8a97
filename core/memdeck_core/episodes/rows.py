"""Reading these tables."""

import time
from collections.abc import Iterable, Sequence

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import TableSpec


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


def all_exist(deck: Deck, spec: TableSpec, ids: list[str]) -> bool:
    """For after a model has answered: what it was shown may have been erased meanwhile."""
    return set(rows_with_ids(deck, spec, ids, ["id"])["id"].to_pylist()) == set(ids)


def next_sequence() -> int:
    """Orders writes across processes without a read, and whatever the deck's clock says."""
    return time.time_ns()
