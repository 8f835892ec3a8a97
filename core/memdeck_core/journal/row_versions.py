"""Rows as they were before, and after, each step of an action."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import conform, with_column
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec

Deltas = dict[str, list[Row]]
"""For each key, the changed columns of each of its rows."""


@dataclass(frozen=True)
class Images:
    """For an update, the two sides line up row for row."""

    before: pa.Table
    after: pa.Table

    def __bool__(self) -> bool:
        return bool(self.before.num_rows or self.after.num_rows)

    def reversed(self) -> "Images":
        return Images(self.after, self.before)

    def deltas(self, key: str, columns: Sequence[str]) -> Deltas:
        """What an update made of those columns, where it changed them."""
        names = [name for name in columns if name in self.after.column_names]
        found: Deltas = defaultdict(list)
        sides = (self.before.select(names).to_pylist(), self.after.select(names).to_pylist())
        for value, old, new in zip(self.after[key].to_pylist(), *sides, strict=True):
            found[value].append({name: new[name] for name in names if new[name] != old[name]})
        return found


def save(deck: Deck, action: str, spec: TableSpec, steps: Mapping[int, Images]) -> None:
    """Keep the images of all of an action's steps on one table, in one commit."""
    parts = []
    for step, images in steps.items():
        for side, rows in (("before", images.before), ("after", images.after)):
            extra = [field for field in rows.schema if field.name not in spec.schema.names]
            rows = conform(rows, pa.schema([*spec.schema, *extra]), spec.defaults)
            for name, value in ((ACTION, action), (STEP, step), (SIDE, side)):
                rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
            parts.append(rows)
    deck.store.table(row_versions_of(spec)).append(
        pa.concat_tables(parts, promote_options="default")
    )


def load(deck: Deck, action: str, spec: TableSpec, step: int) -> Images:
    """What is left of a step's images: erasure removes those of what it erases."""
    return split(deck.store.snapshot(row_versions_of(spec)).select(ACTION, [action]), step)


def split(rows: pa.Table, step: int) -> Images:
    """One step's images, out of the rows that the journal keeps for an action."""
    rows = rows.filter(pc.equal(rows[STEP], step))
    before, after = (
        rows.filter(pc.equal(rows[SIDE], side)).drop_columns([ACTION, STEP, SIDE])
        for side in ("before", "after")
    )
    return Images(before, after)


def discard(deck: Deck, action: str, spec: TableSpec) -> None:
    table = deck.store.table(row_versions_of(spec))
    table.rewrite([action], lambda rows: rows.slice(0, 0), by=ACTION, columns=[ACTION])


def in_fixed_order(rows: pa.Table, key: str) -> pa.Table:
    """Sort the journal's rows in an order that does not depend on its files."""
    return rows.sort_by([(name, "ascending") for name in (key, ACTION, STEP, SIDE)])


def replace_earlier(deck: Deck, spec: TableSpec, new_rows: pa.Table) -> None:
    """Put rows that the latest action saved in place of the earlier images of their keys.

    The action saved them as its "before" side, in fixed order. The same commit removes them from
    there, so after a crash they are either still waiting or in place.
    """

    def replaced(rows: pa.Table) -> pa.Table:
        numbers = rows[ACTION].cast(pa.int64())
        is_latest = pc.equal(numbers, pc.max(numbers))
        earlier = in_fixed_order(rows.filter(pc.invert(is_latest)), spec.key)
        labelled = new_rows
        for name in (ACTION, STEP, SIDE):
            labelled = labelled.append_column(name, earlier[name])
        staying = rows.filter(pc.and_(is_latest, pc.equal(rows[SIDE], "after")))
        return pa.concat_tables([labelled.select(rows.column_names), staying])

    deck.store.table(row_versions_of(spec)).rewrite(set(new_rows[spec.key].to_pylist()), replaced)


def assign(rows: pa.Table, key: str, values: Mapping[str, Row | Sequence[Row]]) -> pa.Table:
    """`rows` with the values set. Columns that the table lacks are passed over."""
    keys: list[str] = rows[key].to_pylist()
    totals, seen = Counter(keys), Counter[str]()
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    for place, value in enumerate(keys):
        for name, new in _values_for(values.get(value, {}), seen[value], totals[value]).items():
            columns[name][place] = new
        seen[value] += 1
    for name in columns.keys() & set(rows.column_names):
        cells = [columns[name].get(i, old) for i, old in enumerate(rows[name].to_pylist())]
        kind = VECTOR_TYPE if name == VECTOR else rows[name].type
        rows = with_column(rows, name, pa.array(cells, kind))
    return rows


def _values_for(given: Row | Sequence[Row], place: int, total: int) -> Row:
    if isinstance(given, dict):
        return given
    if len(given) == total:
        return given[place]
    # The plugin has since added or dropped a copy. Of the choices, none hides a live memory.
    return min(given, key=lambda row: (row.get("status") != ACTIVE, not row))
