"""What was erased from this store, and which of it a file would bring back."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from memdeck_core.actions import journal
from memdeck_core.actions.effects import Op
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.dump import Dump
from memdeck_core.store.registry import declared_tables
from memdeck_core.store.spec import Row, TableSpec
from memdeck_core.store.tables.journal import LOG, images_of
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import REDACTED

_IDS_NAMED = 10


def erasure_warning(returning: Mapping[TableSpec, Collection[str]]) -> list[str]:
    """One note, or none if no erased key of any table would return."""
    ids = sorted(returning.get(MEMORIES, ()))
    others = sum(len(keys) for spec, keys in returning.items() if spec is not MEMORIES)
    parts = []
    if ids:
        listed = ", ".join(one_line(id_, 40) for id_ in ids[:_IDS_NAMED])
        more = ", …" if len(ids) > _IDS_NAMED else ""
        parts.append(f"{counted(len(ids), 'erased memory')} ({listed}{more})")
    if others:
        parts.append(counted(others, "erased event or other row", "erased events or other rows"))
    return [f"This brings back {' and '.join(parts)}, text included."] if parts else []


@dataclass
class Erasures:
    """This store's erasures, set against a backup."""

    returning: dict[TableSpec, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Keys, of any user, whose erased text the backup holds."""
    staying: dict[str, dict[TableSpec, set[str]]] = field(default_factory=dict)
    """For each user, the erased keys that the backup does not hold either."""
    known: bool = True
    """False if a journal could not be read."""


def compare_erasures(deck: Deck, tables: Dump) -> Erasures:
    found = Erasures()
    try:
        for user in deck.store.users():
            theirs = deck.for_user(user)
            staying = found.staying[user] = {}
            for spec in declared_tables():
                erased = journal.erased(theirs, spec)
                held = _held(theirs, tables, spec, erased)
                found.returning[spec] |= held | _uncut(theirs, tables, spec)
                staying[spec] = erased - held
            found.known &= not theirs.store.snapshot(LOG).damage
    except StoreError:
        found.known = False
    return found


def _held(deck: Deck, tables: Dump, spec: TableSpec, keys: set[str]) -> set[str]:
    """Those of the keys that the backup has, in their table or in its journal."""
    return keys.intersection(row[spec.key] for row in _rows(deck, tables, spec, keys))


def _uncut(deck: Deck, tables: Dump, spec: TableSpec) -> set[str]:
    """Rows that stayed when erased text was cut out of them, and that the backup has whole."""
    cuts = [
        effect
        for action, _, effect in journal.effects_on(deck, spec)
        if effect.op is Op.REDACT or (effect.op is Op.UPDATE and action.kind == "erase")
    ]
    rows = _rows(deck, tables, spec, {key for effect in cuts for key in effect.keys})
    return {r[spec.key] for r in rows if not any(REDACTED in str(r[name]) for name in spec.text)}


def _rows(deck: Deck, tables: Dump, spec: TableSpec, keys: set[str]) -> Iterator[Row]:
    wanted = pa.schema([spec.schema.field(name) for name in {spec.key, *spec.text}])
    for holder in (spec, images_of(spec)):
        if keys and (table := tables.get(deck.store.table(holder).name)):
            rows = conform(table.rows, wanted, {})
            yield from rows.filter(is_in(rows[spec.key], keys)).to_pylist()
