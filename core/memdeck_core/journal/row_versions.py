"""The journal's copies of rows as they were before, and after, each step of an action.

Undo writes these back, and recovery finishes an action from them. They lie in tables of their own,
apart from the log, so that erasure can remove them.
"""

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

_LABELS = (ACTION, STEP, SIDE)


@dataclass(frozen=True)
class RowVersions:
    """The rows of one step. For an update, the two sides line up row for row."""

    before: pa.Table
    after: pa.Table

    def __bool__(self) -> bool:
        return bool(self.before.num_rows or self.after.num_rows)

    def reversed(self) -> "RowVersions":
        """Return the versions of the step that would take this one back."""
        return RowVersions(self.after, self.before)

    def deltas(self, key_column: str, columns: Sequence[str]) -> dict[str, list[Row]]:
        """Return, for each row of each key, the new values of those columns that changed."""
        names = [name for name in columns if name in self.after.column_names]
        keys = self.after[key_column].to_pylist()
        old_rows = self.before.select(names).to_pylist()
        new_rows = self.after.select(names).to_pylist()
        deltas: dict[str, list[Row]] = defaultdict(list)
        for key, old, new in zip(keys, old_rows, new_rows, strict=True):
            deltas[key].append({name: new[name] for name in names if new[name] != old[name]})
        return deltas


NO_VERSIONS = RowVersions(pa.table({}), pa.table({}))


def save(deck: Deck, action_id: str, spec: TableSpec, by_step: Mapping[int, RowVersions]) -> None:
    """Save the versions of all of an action's steps on one table, in one commit."""
    parts = []
    for step_number, versions in by_step.items():
        parts.append(_labelled(spec, versions.before, action_id, step_number, "before"))
        parts.append(_labelled(spec, versions.after, action_id, step_number, "after"))
    rows = pa.concat_tables(parts, promote_options="default")
    deck.store.table(row_versions_of(spec)).append(rows)


def load(deck: Deck, action_id: str, spec: TableSpec, step_number: int) -> RowVersions:
    """Return what is left of a step's versions. Erasure removes those of what it erases."""
    rows = deck.store.snapshot(row_versions_of(spec)).select(ACTION, [action_id])
    return split(rows, step_number)


def split(rows: pa.Table, step_number: int) -> RowVersions:
    """Return one step's versions, out of the rows that the journal keeps for an action."""
    rows = rows.filter(pc.equal(rows[STEP], step_number))
    before = rows.filter(pc.equal(rows[SIDE], "before"))
    after = rows.filter(pc.equal(rows[SIDE], "after"))
    return RowVersions(before.drop_columns(_LABELS), after.drop_columns(_LABELS))


def discard(deck: Deck, action_id: str, spec: TableSpec) -> None:
    """Delete the versions that an action saved for one table."""
    table = deck.store.table(row_versions_of(spec))
    table.rewrite([action_id], lambda rows: rows.slice(0, 0), by=ACTION, columns=[ACTION])


def in_fixed_order(rows: pa.Table, key_column: str) -> pa.Table:
    """Sort the journal's rows in an order that does not depend on its files."""
    return rows.sort_by([(name, "ascending") for name in (key_column, *_LABELS)])


def replace_earlier(deck: Deck, spec: TableSpec, new_rows: pa.Table) -> None:
    """Put rows that the latest action saved in place of the earlier versions of their keys.

    The action saved them as its "before" side, in fixed order. The same commit removes them from
    there, so after a crash they are either still waiting or in place.
    """

    def replace(rows: pa.Table) -> pa.Table:
        action_numbers = rows[ACTION].cast(pa.int64())
        is_latest = pc.equal(action_numbers, pc.max(action_numbers))
        earlier = in_fixed_order(rows.filter(pc.invert(is_latest)), spec.key)
        labelled = new_rows
        for name in _LABELS:
            labelled = labelled.append_column(name, earlier[name])
        staying = rows.filter(pc.and_(is_latest, pc.equal(rows[SIDE], "after")))
        return pa.concat_tables([labelled.select(rows.column_names), staying])

    keys = set(new_rows[spec.key].to_pylist())
    deck.store.table(row_versions_of(spec)).rewrite(keys, replace)


def assign(rows: pa.Table, key_column: str, values: Mapping[str, Row | Sequence[Row]]) -> pa.Table:
    """Return the rows with each key's values set. Columns that the rows lack are passed over."""
    keys: list[str] = rows[key_column].to_pylist()
    copy_counts = Counter(keys)
    copies_seen: Counter[str] = Counter()
    new_cells: dict[str, dict[int, Any]] = defaultdict(dict)
    for index, key in enumerate(keys):
        new_values = _values_for_copy(values.get(key, {}), copies_seen[key], copy_counts[key])
        for name, value in new_values.items():
            new_cells[name][index] = value
        copies_seen[key] += 1
    for name in new_cells.keys() & set(rows.column_names):
        old_cells = rows[name].to_pylist()
        cells = [new_cells[name].get(index, old) for index, old in enumerate(old_cells)]
        cell_type = VECTOR_TYPE if name == VECTOR else rows[name].type
        rows = with_column(rows, name, pa.array(cells, cell_type))
    return rows


def _labelled(
    spec: TableSpec, rows: pa.Table, action_id: str, step_number: int, side: str
) -> pa.Table:
    """Return the rows as the journal stores them, with any column that another tool has added."""
    extra_fields = [field for field in rows.schema if field.name not in spec.schema.names]
    rows = conform(rows, pa.schema([*spec.schema, *extra_fields]), spec.defaults)
    for name, value in ((ACTION, action_id), (STEP, step_number), (SIDE, side)):
        rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows


def _values_for_copy(values: Row | Sequence[Row], copy_number: int, copy_count: int) -> Row:
    """Return the values for one of the rows that share a key."""
    if isinstance(values, dict):
        return values
    if len(values) == copy_count:
        return values[copy_number]
    # The agent has since added or dropped a copy. Choose values that hide no live memory.
    return min(values, key=lambda row: (row.get("status") != ACTIVE, not row))
