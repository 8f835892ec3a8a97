"""A step as the journal records it, and how it is carried out, now or after a crash."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal.row_versions import Images, assign, replace_earlier
from memdeck_core.store.arrow import conform, is_in, widest
from memdeck_core.store.kept_files import replace_ids_in_files
from memdeck_core.store.maintenance.upkeep import replace_ids
from memdeck_core.store.memories import one_row_each, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.quotes import REDACTED


class Op(StrEnum):
    REMOVE = "remove"
    UPDATE = "update"
    INSERT = "insert"
    COLLAPSE = "collapse"
    ERASE = "erase"
    REDACT = "redact"
    FORGET = "forget"
    CUT = "cut"
    CUT_JOURNAL = "cut-journal"
    RENAME = "rename"
    PURGE = "purge"
    REVIVED = "revived"


KEEPS_IMAGES = (Op.REMOVE, Op.UPDATE, Op.INSERT, Op.COLLAPSE, Op.CUT, Op.CUT_JOURNAL)


@dataclass(frozen=True)
class Effect:
    """Ids and column names only. For a removal, it is the tombstone."""

    op: Op
    table: str = ""
    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The columns that change. For a renaming, the new id of each key."""
    version: int = 0
    """The table's version before the action."""

    @property
    def spec(self) -> TableSpec:
        if self.table not in TABLES_BY_NAME:
            raise StoreError(
                f"The journal names a table, {self.table}, from a newer memdeck.",
                "Upgrade memdeck.",
            )
        return TABLES_BY_NAME[self.table]


def carry_out(deck: Deck, effect: Effect, images: Images) -> None:
    """Make one commit that brings about the effect, or none if it already holds."""
    table, key = deck.store.table(effect.spec), effect.spec.key
    match effect.op:
        case Op.REMOVE | Op.ERASE:
            table.delete(effect.keys)
        case Op.UPDATE:
            deltas = images.deltas(key, effect.columns)
            table.rewrite(deltas.keys(), lambda rows: assign(rows, key, deltas))
        case Op.REDACT | Op.FORGET:
            mark = REDACTED if effect.op is Op.REDACT else None
            blank = dict.fromkeys(effect.keys, dict.fromkeys(effect.columns, mark))
            table.rewrite(effect.keys, lambda rows: assign(rows, key, blank))
        case Op.CUT:
            cut = _values_by_key(images.after, key, effect.columns)
            table.rewrite(cut.keys(), lambda rows: assign(rows, key, cut))
        case Op.CUT_JOURNAL:
            replace_earlier(deck, effect.spec, images.before)
        case Op.RENAME if effect.keys != effect.columns:  # It ends by rewriting its own keys.
            new_ids = dict(zip(effect.keys, effect.columns, strict=True))
            replace_ids_in_files(deck.settings, new_ids)
            replace_ids(deck.store, new_ids)
        case Op.COLLAPSE:
            table.rewrite(effect.keys, _collapsed)
        case Op.INSERT:
            rows = images.after
            if effect.spec is MEMORIES and not table.snapshot().exists:
                deck.store.create(widest(rows[VECTOR]))
            table.append(rows.filter(pc.invert(is_in(rows[key], _held(deck, effect)))))


def has_landed(deck: Deck, effect: Effect, images: Images) -> bool:
    """Whether the effect's commit was made. One row shows it, as the plugin may undo others."""
    if effect.op in KEEPS_IMAGES and not images:
        return False
    spec = effect.spec
    match effect.op:
        case Op.REMOVE | Op.ERASE:
            return len(_held(deck, effect)) < len(effect.keys)
        case Op.INSERT:
            return bool(_held(deck, effect))
        case Op.UPDATE:
            deltas = images.deltas(spec.key, effect.columns)
            rows = deck.store.snapshot(spec).select(spec.key, deltas, [spec.key, *effect.columns])
            return any(
                row.get(name) == value
                for row in rows.to_pylist()
                for delta in deltas[row[spec.key]]
                for name, value in delta.items()
            )
        case _:
            return deck.store.snapshot(spec).version > effect.version


def _values_by_key(rows: pa.Table, key: str, columns: tuple[str, ...]) -> dict[str, list[Row]]:
    values: dict[str, list[Row]] = {}
    for value, row in zip(rows[key].to_pylist(), rows.select(columns).to_pylist(), strict=True):
        values.setdefault(value, []).append(row)
    return values


def _held(deck: Deck, effect: Effect) -> set[str]:
    key = effect.spec.key
    return set(deck.store.snapshot(effect.spec).select(key, effect.keys, [key])[key].to_pylist())


def _collapsed(rows: pa.Table) -> pa.Table:
    full = conform(rows, MEMORIES.schema, MEMORIES.defaults)
    return rows.take(one_row_each(full["id"], status_of(full), full["lastRecalled"]))
