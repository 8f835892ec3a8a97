"""Hiding memories from recall without deleting them, and showing them again."""

from collections.abc import Iterable

import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Update
from memdeck_core.store.memories import ACTIVE, DISABLED
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import compact, parse_object


def plan_disable(deck: Deck, ids: Iterable[str]) -> Plan:
    memories = deck.memories()
    if "status" not in memories.snapshot.schema.names:
        raise RefusedError(
            "This store was written by a plugin older than 0.2.7, which cannot hide a memory.",
            "Delete it instead, which can be undone, or upgrade the plugin.",
        )
    rows = select(memories, ids)
    rows = rows.filter(pc.equal(rows["status"], ACTIVE))
    values = {id_: {"status": DISABLED} for id_ in rows["id"].to_pylist()}
    return Plan(
        kind="disable",
        title=f"Disable {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "disable"),
        operation=RowChanges([Update(MEMORIES, values)] if values else (), basis=memories),
        notes=["A disabled memory stays in the store, and is never recalled."],
        command=command_for("disable", rows),
    )


def plan_enable(deck: Deck, ids: Iterable[str]) -> Plan:
    """Bring back disabled and merged memories, and those that a null hides from the plugin."""
    memories = deck.memories()
    rows = select(memories, ids)
    rows = rows.filter(pc.invert(rows["visible"]))
    values = {row["id"]: _enabled(row) for row in rows.select(["id", "metadataJson"]).to_pylist()}
    return Plan(
        kind="enable",
        title=f"Enable {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "enable"),
        operation=RowChanges([Update(MEMORIES, values)] if values else (), basis=memories),
        command=command_for("enable", rows),
    )


def _enabled(row: Row) -> Row:
    metadata = parse_object(row["metadataJson"])
    if metadata is None:
        unmarked = row["metadataJson"].replace('"status":"merged"', '"status":"active"')
    else:
        unmarked = compact({k: v for k, v in metadata.items() if k not in ("status", "mergedInto")})
    return {"status": ACTIVE, "metadataJson": unmarked}
