"""Turning the steps of a confirmed plan into effects, against the store as it is now.

The store may have changed since the preview. A row that is no longer what the person saw is left
alone, and so is everything that depends on it.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.source import revised
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import steps
from memdeck_core.journal.effects import Effect, Op, ResolvedStep
from memdeck_core.journal.log import tombstones
from memdeck_core.journal.row_versions import NO_VERSIONS, RowVersions, assign
from memdeck_core.store.arrow import as_table, conform, is_in
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec

_PREVIEWED_COLUMNS = ("text", "scope", "status", "timestamp")
_OPS = {
    steps.Insert: Op.INSERT,
    steps.Update: Op.UPDATE,
    steps.Remove: Op.REMOVE,
    steps.Collapse: Op.COLLAPSE,
    steps.Revived: Op.REVIVED,
    steps.Erase: Op.ERASE,
    steps.Redact: Op.REDACT,
    steps.Nullify: Op.NULLIFY,
    steps.CutRows: Op.CUT,
    steps.CutJournal: Op.CUT_JOURNAL,
    steps.Rename: Op.RENAME,
}


class StepResolver:
    """This resolves the steps of one plan, and collects the keys that it leaves alone."""

    def __init__(
        self,
        deck: Deck,
        basis: Memories | None = None,
        previewed: Sequence[steps.Step] = (),
        together: Sequence[Sequence[str]] = (),
    ) -> None:
        """Compare the memories of the `previewed` steps with `basis`, as `RowChanges` describes."""
        self._deck = deck
        self._basis = basis
        self.left_alone: set[str] = set()
        if basis and basis is not deck.memories():
            self.left_alone = _changed_since(deck, basis, previewed, together)

    def resolve(self, planned: Sequence[steps.Step]) -> list[ResolvedStep]:
        """Return the effect and the row versions of each step that has something left to do."""
        resolved = [self._resolve_step(step) for step in planned]
        return [step for step in resolved if step.effect.keys or step.effect.op is Op.PURGE]

    def _resolve_step(self, step: steps.Step) -> ResolvedStep:
        if isinstance(step, steps.Purge):
            return ResolvedStep(Effect(Op.PURGE), NO_VERSIONS)
        spec = step.spec
        versions = NO_VERSIONS
        columns: Sequence[str] = ()
        match step:
            case steps.Insert():
                rows = self._insertable_rows(spec, as_table(spec, step.rows))
                versions = RowVersions(rows.slice(0, 0), rows)
                keys = rows[spec.key].to_pylist()
            case steps.Update():
                rows = self._current_rows(spec, step.keys)
                versions, columns = self._updated(step, rows)
                keys = rows[spec.key].to_pylist()
            case steps.Remove() | steps.Collapse():
                rows = self._current_rows(spec, step.keys)
                versions = RowVersions(rows, rows.slice(0, 0))
                keys = rows[spec.key].to_pylist()
            case steps.Erase() | steps.Revived():
                keys = step.keys
            case steps.Redact() | steps.Nullify():
                keys = step.keys
                columns = [step.column]
            case steps.CutRows():
                versions = RowVersions(step.rows.slice(0, 0), step.rows)
                keys = step.rows[spec.key].to_pylist()
                columns = step.columns
            case steps.CutJournal():
                versions = RowVersions(step.rows, step.rows.slice(0, 0))
                keys = step.rows[spec.key].to_pylist()
            case steps.Rename():
                keys = step.new_ids.keys()
                columns = list(step.new_ids.values())
        effect = Effect(
            op=_OPS[type(step)],
            table=spec.name,
            keys=tuple(dict.fromkeys(keys)),
            columns=tuple(columns),
            version=self._deck.store.snapshot(spec).version,
        )
        return ResolvedStep(effect, versions)

    def _updated(self, step: steps.Update, rows: pa.Table) -> tuple[RowVersions, list[str]]:
        """Return an update's versions and columns, with those that the store changes to match."""
        assigned = assign(rows, step.spec.key, step.values)
        columns = _updated_columns(step, rows.column_names)
        after = revised(self._deck.store, rows, assigned) if step.spec is MEMORIES else assigned
        if after is not assigned:
            others = [name for name in rows.column_names if name not in (*columns, VECTOR)]
            columns += [name for name in others if not after[name].equals(assigned[name])]
        return RowVersions(rows, after), columns

    def _insertable_rows(self, spec: TableSpec, rows: pa.Table) -> pa.Table:
        """Return the rows that are new, and that refer to no memory which is left alone."""
        snapshot = self._deck.store.snapshot(spec)
        stored = snapshot.select(spec.key, set(rows[spec.key].to_pylist()), [spec.key])
        stored_keys = stored[spec.key].to_pylist()
        for column in spec.memory_refs:
            if column != spec.key and column in rows.column_names:
                rows = rows.filter(pc.invert(is_in(rows[column], self.left_alone)))
        self.left_alone.update(stored_keys)
        rows = rows.filter(pc.invert(is_in(rows[spec.key], stored_keys)))
        if VECTOR in rows.column_names:
            # This raises for a vector of the wrong width, before anything is journalled.
            conform(rows, pa.schema([snapshot.schema.field(VECTOR)]), {})
        return rows

    def _current_rows(self, spec: TableSpec, keys: Collection[str]) -> pa.Table:
        """Return the rows of those keys that are not left alone, and leave the absent alone."""
        wanted = set(keys) - self.left_alone
        rows = self._deck.store.snapshot(spec).select(spec.key, wanted)
        absent = wanted.difference(rows[spec.key].to_pylist())
        if absent and spec is MEMORIES and self._basis:
            # An agent may update by deleting and then appending, so these may be about to come
            # back. Journalling them as previewed lets `reconcile` finish the change when they do.
            with suppress(StoreError):
                previewed = self._basis.snapshot.select(spec.key, absent)
                rows = pa.concat_tables([rows, conform(previewed, rows.schema, spec.defaults)])
                absent.difference_update(previewed[spec.key].to_pylist())
        self.left_alone.update(absent)
        return rows


def _changed_since(
    deck: Deck, basis: Memories, previewed: Sequence[steps.Step], groups: Sequence[Sequence[str]]
) -> set[str]:
    """Return the ids of the memories that are no longer as previewed, with their groups."""
    ids = {id_ for group in groups for id_ in group}
    columns = {"id", *_PREVIEWED_COLUMNS}
    for step in previewed:
        if isinstance(step, steps.Remove | steps.Update) and step.spec is MEMORIES:
            ids.update(step.keys)
        if isinstance(step, steps.Update) and step.spec is MEMORIES:
            columns.update(_updated_columns(step, basis.table.column_names))
    old_rows = _rows_by_id(basis, ids, columns)
    new_rows = _rows_by_id(deck.memories(), ids, columns)
    changed = {id_ for id_, row in new_rows.items() if row != old_rows.get(id_)}
    absent = old_rows.keys() - new_rows.keys()
    if absent:
        changed |= absent & tombstones(deck).keys()
    return _with_their_groups(changed, absent, groups)


def _with_their_groups(
    changed: set[str], absent: set[str], groups: Sequence[Sequence[str]]
) -> set[str]:
    """Add every group that has a changed or absent member. Groups may overlap, so this repeats."""
    while True:
        widened = set(changed)
        for group in groups:
            if not changed.isdisjoint(group) or not absent.isdisjoint(group):
                widened.update(group)
        if widened == changed:
            return changed
        changed = widened


def _rows_by_id(memories: Memories, ids: set[str], columns: set[str]) -> dict[str, Row]:
    rows = memories.table.filter(is_in(memories.table["id"], ids)).select(sorted(columns))
    return {row["id"]: row for row in rows.to_pylist()}


def _updated_columns(step: steps.Update, available: Sequence[str]) -> list[str]:
    """Return those of the available columns that the step sets in any row."""
    names: set[str] = set()
    for values in step.values.values():
        rows = [values] if isinstance(values, dict) else values
        names.update(*rows)
    return [name for name in available if name in names]
