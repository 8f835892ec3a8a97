"""Effects, which are steps as the log records them, and how they are carried out.

An effect and its row versions are all that is needed to carry it out, so the same code runs when
a plan is applied and when it is finished after a crash.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal.row_versions import RowVersions, assign, replace_earlier
from memdeck_core.store.arrow import conform, is_in, widest
from memdeck_core.store.kept_files import replace_ids_in_files
from memdeck_core.store.maintenance.upkeep import replace_ids
from memdeck_core.store.memories import one_row_each, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.quotes import REDACTED


class Op(StrEnum):
    """The kind of step that an effect records. The journal stores these values."""

    INSERT = "insert"
    UPDATE = "update"
    REMOVE = "remove"
    COLLAPSE = "collapse"
    REVIVED = "revived"
    ERASE = "erase"
    REDACT = "redact"
    NULLIFY = "forget"
    CUT = "cut"
    CUT_JOURNAL = "cut-journal"
    RENAME = "rename"
    PURGE = "purge"
    EDIT_FILES = "edit-files"
    """Its `columns` hold edits to files outside the store, which `Action.file_edits` reads."""


OPS_WITH_VERSIONS = (Op.INSERT, Op.UPDATE, Op.REMOVE, Op.COLLAPSE, Op.CUT, Op.CUT_JOURNAL)
"""The journal saves row versions for these."""


@dataclass(frozen=True)
class Effect:
    """One step, as ids and column names only. The effect of a removal is its tombstone."""

    op: Op
    table: str = ""
    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The columns that change. For a renaming, the new id of each key."""
    version: int = 0
    """The table's version before the action."""

    @property
    def spec(self) -> TableSpec:
        """The table that the effect changes."""
        if self.table not in TABLES_BY_NAME:
            raise StoreError(
                f"The journal names a table, {self.table}, from a newer memdeck.",
                "Upgrade memdeck.",
            )
        return TABLES_BY_NAME[self.table]


class ResolvedStep(NamedTuple):
    """An effect, with the rows that are needed to carry it out."""

    effect: Effect
    versions: RowVersions


def carry_out(deck: Deck, effect: Effect, versions: RowVersions) -> None:
    """Make one commit that brings about the effect, or none if it already holds."""
    table = deck.store.table(effect.spec)
    key_column = effect.spec.key
    match effect.op:
        case Op.INSERT:
            _insert_missing(deck, effect, versions.after)
        case Op.UPDATE:
            deltas = versions.deltas(key_column, effect.columns)
            table.rewrite(deltas.keys(), lambda rows: assign(rows, key_column, deltas))
        case Op.REMOVE | Op.ERASE:
            table.delete(effect.keys)
        case Op.COLLAPSE:
            table.rewrite(effect.keys, _without_repeated_ids)
        case Op.REDACT | Op.NULLIFY:
            mark = REDACTED if effect.op is Op.REDACT else None
            blanks = dict.fromkeys(effect.keys, dict.fromkeys(effect.columns, mark))
            table.rewrite(effect.keys, lambda rows: assign(rows, key_column, blanks))
        case Op.CUT:
            values = _values_by_key(versions.after, key_column, effect.columns)
            table.rewrite(values.keys(), lambda rows: assign(rows, key_column, values))
        case Op.CUT_JOURNAL:
            replace_earlier(deck, effect.spec, versions.before)
        # A renaming ends by rewriting its own keys in the log, so equal keys mean that it is done.
        case Op.RENAME if effect.keys != effect.columns:
            new_ids = dict(zip(effect.keys, effect.columns, strict=True))
            replace_ids_in_files(deck.settings, new_ids)
            replace_ids(deck.store, new_ids)


def has_landed(deck: Deck, effect: Effect, versions: RowVersions) -> bool:
    """Return whether the effect's commit was made. One row shows it: the agent may undo others."""
    if effect.op in OPS_WITH_VERSIONS and not versions:
        return False
    match effect.op:
        case Op.INSERT:
            return bool(_stored_keys(deck, effect))
        case Op.UPDATE:
            return _has_any_new_value(deck, effect, versions)
        case Op.REMOVE | Op.ERASE:
            return len(_stored_keys(deck, effect)) < len(effect.keys)
        case _:
            # The version of an agent's own files is a digest, which has no order.
            return deck.store.snapshot(effect.spec).version != effect.version


def _insert_missing(deck: Deck, effect: Effect, rows: pa.Table) -> None:
    """Append the rows that the table lacks. The first memories create the store."""
    table = deck.store.table(effect.spec)
    if effect.spec is MEMORIES and not table.snapshot().exists:
        deck.store.create(widest(rows[VECTOR]))
    is_stored = is_in(rows[effect.spec.key], _stored_keys(deck, effect))
    table.append(rows.filter(pc.invert(is_stored)))


def _stored_keys(deck: Deck, effect: Effect) -> set[str]:
    """Return those of the effect's keys that its table holds now."""
    key_column = effect.spec.key
    rows = deck.store.snapshot(effect.spec).select(key_column, effect.keys, [key_column])
    return set(rows[key_column].to_pylist())


def _has_any_new_value(deck: Deck, effect: Effect, versions: RowVersions) -> bool:
    key_column = effect.spec.key
    deltas = versions.deltas(key_column, effect.columns)
    snapshot = deck.store.snapshot(effect.spec)
    for row in snapshot.select(key_column, deltas, [key_column, *effect.columns]).to_pylist():
        for delta in deltas[row[key_column]]:
            if any(row.get(name) == value for name, value in delta.items()):
                return True
    return False


def _values_by_key(
    rows: pa.Table, key_column: str, columns: tuple[str, ...]
) -> dict[str, list[Row]]:
    values = defaultdict(list)
    keys = rows[key_column].to_pylist()
    for key, row in zip(keys, rows.select(columns).to_pylist(), strict=True):
        values[key].append(row)
    return values


def _without_repeated_ids(rows: pa.Table) -> pa.Table:
    complete = conform(rows, MEMORIES.schema, MEMORIES.defaults)
    return rows.take(one_row_each(complete["id"], status_of(complete), complete["lastRecalled"]))
