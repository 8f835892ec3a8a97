"""Checking that a backup's tables make a store, and taking erased text out of them."""

import dataclasses
import json
import uuid
from contextlib import suppress

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.journal import erasure_record
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import State
from memdeck_core.journal.plan import Reversal
from memdeck_core.store.arrow import conform, with_column
from memdeck_core.store.maintenance.dump import Dump
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import ERASURES, LOG, row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.store.tables.spec import (
    DEFAULT_USER,
    FORMAT_KEY,
    FORMAT_VERSION,
    USER_KEY,
    VECTOR,
    Row,
    TableSpec,
)
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact
from memdeck_core.transfer.erasures import Origin, Sieve, Tally

_NEEDED = {"id", "text", VECTOR, "scope", "timestamp", "metadataJson"}
_RECOGNISED_BY = pa.schema(map(MEMORIES.schema.field, ("id", "text", "scope", "timestamp")))
_MALFORMED = (ValueError, KeyError, TypeError, RecursionError, pa.ArrowException)


@dataclasses.dataclass(frozen=True)
class SiftedBackup:
    """A backup's tables without the text that has been erased since."""

    tables: Dump
    tally: Tally
    records: dict[str, list[erasure_record.Entry]]
    """For each user, the record of erasures that the restored store is to have."""


def restorable(store: Store, tables: Dump, name: str) -> Dump:
    """The tables as they are to be written."""
    for table in tables.values():
        found = (table.rows.schema.metadata or {}).get(FORMAT_KEY, b"0")
        if not found.isdigit() or int(found[:9]) > FORMAT_VERSION:
            raise BadInputError(f"{name} was written by a newer memdeck.", "Upgrade memdeck.")
    tables = dict(tables)
    try:
        if MEMORIES.name not in tables or _NEEDED - set(tables[MEMORIES.name].rows.column_names):
            raise ValueError("it has no memories table of the plugin's")
        for user in _users(tables):
            for spec in TABLES_BY_NAME.values():
                if (on_disk := store.for_user(user).table(spec).name) in tables:
                    rows = _checked(spec, tables[on_disk].rows)
                    tables[on_disk] = dataclasses.replace(tables[on_disk], rows=rows)
    except _MALFORMED as error:
        raise BadInputError(
            f"{name} does not hold a store that memdeck can open: {one_line(str(error), 120)}.",
            "Nothing was changed. Use another backup.",
        ) from None
    return tables


def sift_backup(deck: Deck, tables: Dump) -> SiftedBackup:
    """Take what has been erased since out of every table of every user."""
    sifted = SiftedBackup(dict(tables), Tally(), {})
    users = _users(tables)
    with suppress(StoreError):  # The store may be damaged.
        users.update(deck.store.users())
    for user in sorted(users):
        theirs = deck.for_user(user)
        sifted.records[user] = _sift_users_tables(theirs, sifted.tables, sifted.tally)
    return sifted


def _sift_users_tables(deck: Deck, tables: Dump, tally: Tally) -> list[erasure_record.Entry]:
    """Replace one user's tables with sifted ones, and return that user's record of erasures."""
    names = {spec: deck.store.table(spec).name for spec in TABLES_BY_NAME.values()}
    held = {spec: tables[name].rows for spec, name in names.items() if name in tables}
    sieve = Sieve(deck, tally, Origin.BACKUP, _erasures_before(held))
    memories = []
    for spec in (MEMORIES, row_versions_of(MEMORIES)):
        if spec in held:
            memories += conform(held[spec], _RECOGNISED_BY, {}).to_pylist()
    sieve.recognise_hashed_ids(memories)
    renamed = sieve.new_ids(memories)
    held = {spec: erasure_record.with_ids_replaced(rows, renamed) for spec, rows in held.items()}
    for spec in dict.fromkeys([MEMORIES, EVENTS, *DECLARED_TABLES]):
        if spec in held:
            held[spec] = sieve.sift(spec, held[spec])
        if row_versions_of(spec) in held:
            held[row_versions_of(spec)] = sieve.sift_images(spec, held[row_versions_of(spec)])
    new_ids = {
        id_: str(uuid.uuid4()) for id_ in sieve.gone[MEMORIES] if erasure_record.is_hashed_id(id_)
    }
    for spec, rows in held.items():
        rows = erasure_record.with_ids_replaced(rows, new_ids)
        tables[names[spec]] = dataclasses.replace(tables[names[spec]], rows=rows)
    return [*sieve.entries, *sieve.other_entries()]


def _erasures_before(held: dict[TableSpec, pa.Table]) -> set[str]:
    """Name the erasures that had been made when the backup was taken."""
    names: set[str] = set()
    if ERASURES in held:
        names.update(held[ERASURES]["id"].to_pylist())
    if LOG in held:
        entries = conform(held[LOG], LOG.schema, {}).to_pylist()
        ended = {e["action"] for e in entries if e["state"] in (State.PURGING, State.DONE)}
        for entry in entries:
            if entry["kind"] in erasure_record.KINDS and entry["action"] in ended:
                names.add(
                    erasure_record.erasure_id(entry["timestamp"], entry["action"], _effects(entry))
                )
    return names


def _users(tables: Dump) -> set[str]:
    own = (t.rows.schema.metadata or {} for n, t in tables.items() if n.startswith("memdeck_user_"))
    return {DEFAULT_USER, *(metadata[USER_KEY].decode() for metadata in own)}


def _checked(spec: TableSpec, rows: pa.Table) -> pa.Table:
    if not pa.types.is_string(rows[spec.key].type):
        raise ValueError(f"the ids of {spec.name} are not text")
    typed = conform(rows, spec.schema, spec.defaults)
    if spec is not LOG:
        return rows
    return with_column(rows, "stepsJson", pa.array(map(_steps, typed.to_pylist()), pa.string()))


def _steps(entry: Row) -> str | None:
    """An entry's steps, dated before the first version: a restored table counts from 1 again."""
    is_opening = entry["kind"] is not None
    sound = (entry["action"] or "").isdecimal() and entry["state"] in tuple(State)
    if not sound or (is_opening and entry["reversal"] not in tuple(Reversal)):
        raise ValueError("its journal has an entry that makes no sense")
    if not is_opening:
        return None
    return compact([vars(effect) for effect in _effects(entry)])


def _effects(entry: Row) -> list[Effect]:
    steps = json.loads(entry["stepsJson"])
    return [Effect(Op(e["op"]), e["table"], tuple(e["keys"]), tuple(e["columns"])) for e in steps]
