"""Turning a confirmed plan into effects, against the store as it is now."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import reading, steps
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.row_versions import Images, assign
from memdeck_core.store.arrow import as_table, conform, is_in
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec

NO_IMAGES = Images(pa.table({}), pa.table({}))

_PREVIEWED = ("text", "scope", "status")
_OPS = {
    steps.Remove: Op.REMOVE,
    steps.Collapse: Op.COLLAPSE,
    steps.Erase: Op.ERASE,
    steps.Redact: Op.REDACT,
    steps.Forget: Op.FORGET,
    steps.Revived: Op.REVIVED,
}


class Resolver:
    """Leaves out whatever has changed since the preview, and lists it in `left_alone`."""

    def __init__(
        self,
        deck: Deck,
        basis: Memories | None = None,
        planned: Sequence[steps.Step] = (),
        together: Sequence[Sequence[str]] = (),
    ) -> None:
        self._deck = deck
        self._basis = basis
        self.left_alone: set[str] = set()
        if basis and (now := deck.memories()) is not basis:
            self.left_alone = self._changed_since(planned, together, basis, now)

    def resolve(self, planned: Sequence[steps.Step]) -> list[tuple[Effect, Images]]:
        resolved = (self._resolve(step) for step in planned)
        return [(e, images) for e, images in resolved if e.keys or e.op is Op.PURGE]

    def _resolve(self, step: steps.Step) -> tuple[Effect, Images]:
        if isinstance(step, steps.Purge):
            return Effect(Op.PURGE), NO_IMAGES
        spec = step.spec
        columns: tuple[str, ...] = ()
        if isinstance(step, steps.Insert):
            op, images = Op.INSERT, self._insertion(spec, as_table(spec, step.rows))
            keys = images.after[spec.key].to_pylist()
        elif isinstance(step, steps.Update):
            op, before = Op.UPDATE, self._rows(spec, step.keys)
            images = Images(before, assign(before, spec.key, step.values))
            keys, columns = before[spec.key].to_pylist(), _columns_of(step, before.column_names)
        elif isinstance(step, steps.Cut):
            op = Op.CUT
            images = Images(step.rows.slice(0, 0), step.rows)
            keys = step.rows[spec.key].to_pylist()
            columns = tuple(step.columns)
        elif isinstance(step, steps.CutJournal):
            op = Op.CUT_JOURNAL
            images = Images(step.rows, step.rows.slice(0, 0))
            keys = step.rows[spec.key].to_pylist()
        elif isinstance(step, steps.Rename):
            op = Op.RENAME
            images = NO_IMAGES
            keys = list(step.new_ids)
            columns = tuple(step.new_ids.values())
        elif isinstance(step, steps.Remove | steps.Collapse):
            op, before = _OPS[type(step)], self._rows(spec, step.keys)
            images, keys = Images(before, before.slice(0, 0)), before[spec.key].to_pylist()
        else:
            op, images, keys = _OPS[type(step)], NO_IMAGES, list(step.keys)
            columns = (step.column,) if isinstance(step, steps.Redact) else ()
        version = self._deck.store.snapshot(spec).version
        return Effect(op, spec.name, tuple(dict.fromkeys(keys)), columns, version), images

    def _insertion(self, spec: TableSpec, rows: pa.Table) -> Images:
        snapshot = self._deck.store.snapshot(spec)
        held = snapshot.select(spec.key, set(rows[spec.key].to_pylist()), [spec.key])[spec.key]
        for column in set(spec.memory_refs) & set(rows.column_names) - {spec.key}:
            # Such as an edge to a memory that is left alone.
            rows = rows.filter(pc.invert(is_in(rows[column], self.left_alone)))
        self.left_alone.update(held.to_pylist())
        rows = rows.filter(pc.invert(is_in(rows[spec.key], held.to_pylist())))
        if VECTOR in rows.column_names:
            conform(rows, pa.schema([snapshot.schema.field(VECTOR)]), {})  # Refuses a misfit.
        return Images(rows.slice(0, 0), rows)

    def _rows(self, spec: TableSpec, keys: Collection[str]) -> pa.Table:
        wanted = set(keys) - self.left_alone
        rows = self._deck.store.snapshot(spec).select(spec.key, wanted)
        absent = wanted.difference(rows[spec.key].to_pylist())
        if absent and spec is MEMORIES and self._basis:
            # The plugin updates by deleting and then appending, so these may be about to come
            # back. Journalling them as previewed lets `reconcile` finish the change when they do.
            with suppress(StoreError):
                previewed = self._basis.snapshot.select(spec.key, absent)
                rows = pa.concat_tables([rows, conform(previewed, rows.schema, spec.defaults)])
                absent.difference_update(previewed[spec.key].to_pylist())
        self.left_alone.update(absent)
        return rows

    def _changed_since(
        self,
        planned: Sequence[steps.Step],
        together: Sequence[Sequence[str]],
        then: Memories,
        now: Memories,
    ) -> set[str]:
        ids = {id_ for group in together for id_ in group}
        columns = set(_PREVIEWED)
        for step in planned:
            if isinstance(step, steps.Remove | steps.Update) and step.spec is MEMORIES:
                ids.update(step.keys)
                if isinstance(step, steps.Update):
                    columns.update(_columns_of(step, then.table.column_names))
        old, new = (_by_id(view, ids, columns) for view in (then, now))
        absent = old.keys() - new.keys()
        changed = {id_ for id_ in new if new[id_] != old.get(id_)}
        changed |= absent & reading.tombstones(self._deck).keys() if absent else set()
        return _with_their_groups(changed, absent, together)


def _with_their_groups(
    changed: set[str], absent: set[str], groups: Sequence[Sequence[str]]
) -> set[str]:
    while spoiled := {
        id_
        for group in groups
        if not (changed.isdisjoint(group) and absent.isdisjoint(group))
        for id_ in group
        if id_ not in changed
    }:
        changed = changed | spoiled
    return changed


def _by_id(view: Memories, ids: set[str], columns: set[str]) -> dict[str, Row]:
    rows = view.table.filter(is_in(view.table["id"], ids)).select(sorted({"id", *columns}))
    return {row["id"]: row for row in rows.to_pylist()}


def _columns_of(step: steps.Update, available: Sequence[str]) -> tuple[str, ...]:
    given = (v if not isinstance(v, dict) else [v] for v in step.values.values())
    named = {name for rows in given for row in rows for name in row}
    return tuple(name for name in available if name in named)
