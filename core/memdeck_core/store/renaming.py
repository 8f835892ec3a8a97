"""Replacing a memory's id in every table that mentions it."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store import upkeep
from memdeck_core.store.arrow import with_column
from memdeck_core.store.events import typed_forms
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table
from memdeck_core.store.tables.journal import LOG

UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")
_TYPED_BY_AN_AGENT = ("memoryId", "relatedMemoryId")


def replace_ids(store: Store, new_ids: Mapping[str, str]) -> None:
    """Replace each of these UUIDs in every column of the user's tables, JSON included."""
    by_prefix = {form: new for old, new in new_ids.items() for form in typed_forms([old])}
    # The journal goes last, since recovery needs the old ids until the rest is done.
    for table in sorted(upkeep.own_tables(store), key=lambda table: table.spec is LOG):
        _replace_in_table(table, by_prefix)


def _replace_in_table(table: Table, new_ids: Mapping[str, str]) -> None:
    def renamed(cell: Any, column: str) -> Any:
        if isinstance(cell, list):
            return [renamed(item, column) for item in cell]
        if cell is None:
            return None
        if column in _TYPED_BY_AN_AGENT:
            return new_ids.get(cell, cell)
        return UUID.sub(lambda found: new_ids.get(found[0], found[0]), cell)

    def with_new_ids(rows: pa.Table) -> pa.Table:
        for column in _string_columns(rows):
            cells = [renamed(cell, column) for cell in rows[column].to_pylist()]
            rows = with_column(rows, column, pa.array(cells, rows[column].type))
        return rows

    rows = table.snapshot().read()
    keys = set()
    for column in _string_columns(rows):
        present = rows.select(list({table.spec.key, column})).filter(pc.is_valid(rows[column]))
        for row in present.to_pylist():
            if renamed(row[column], column) != row[column]:
                keys.add(row[table.spec.key])
    table.rewrite(keys - {None}, with_new_ids)


def _string_columns(rows: pa.Table) -> list[str]:
    return [f.name for f in rows.schema if f.type in (pa.string(), pa.list_(pa.string()))]
