"""Checking that a backup's tables make a store, before any of them is written."""

import dataclasses
import json

import pyarrow as pa

from memdeck_core.actions.effects import Effect, Op
from memdeck_core.actions.log import State
from memdeck_core.actions.plan import Reversal
from memdeck_core.errors import BadInputError
from memdeck_core.store.arrow import conform, with_column
from memdeck_core.store.dump import Dump
from memdeck_core.store.registry import all_tables
from memdeck_core.store.spec import (
    DEFAULT_USER,
    FORMAT_KEY,
    FORMAT_VERSION,
    USER_KEY,
    VECTOR,
    Row,
    TableSpec,
)
from memdeck_core.store.store import Store
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact

_NEEDED = {"id", "text", VECTOR, "scope", "timestamp", "metadataJson"}
_MALFORMED = (ValueError, KeyError, TypeError, RecursionError, pa.ArrowException)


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
            for spec in all_tables().values():
                if (on_disk := store.for_user(user).table(spec).name) in tables:
                    rows = _checked(spec, tables[on_disk].rows)
                    tables[on_disk] = dataclasses.replace(tables[on_disk], rows=rows)
    except _MALFORMED as error:
        raise BadInputError(
            f"{name} does not hold a store that memdeck can open: {one_line(str(error), 120)}.",
            "Nothing was changed. Use another backup.",
        ) from None
    return tables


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
    steps = json.loads(entry["stepsJson"])
    effects = (
        Effect(Op(e["op"]), e["table"], tuple(e["keys"]), tuple(e["columns"])) for e in steps
    )
    return compact([vars(effect) for effect in effects])
