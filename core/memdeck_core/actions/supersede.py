"""Letting a memory replace another that it contradicts."""

import dataclasses
from collections.abc import Collection

from memdeck_core.actions.disable import plan_disable
from memdeck_core.actions.edges import edge_row
from memdeck_core.actions.merge import active_rows
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert
from memdeck_core.store.tables.memory_details import EDGES, SUPERSEDES
from memdeck_core.text.display import counted


def plan_supersede(deck: Deck, pairs: Collection[tuple[str, str]]) -> Plan:
    """In each pair the first replaces the second, which is disabled: the plugin knows no more."""
    successor = {outdated: current for current, outdated in pairs}
    if successor.keys() & set(successor.values()):
        raise RefusedError("A memory cannot both stay and be superseded.", "Do one at a time.")
    memories = deck.memories()
    disabling = plan_disable(deck, successor)
    rows = active_rows(memories, {*successor, *successor.values()})
    edges = [
        edge_row(deck, SUPERSEDES, current, outdated, rows[outdated]["scope"])
        for outdated, current in successor.items()
    ]
    return dataclasses.replace(
        disabling,
        kind="supersede",
        title=f"Supersede {counted(len(successor), 'memory')}",
        changes=[
            Change(outdated, "supersede", rows[outdated]["text"], {"by": current})
            for outdated, current in successor.items()
        ],
        operation=RowChanges(
            [*disabling.steps, Insert(EDGES, edges)], memories, list(successor.items())
        ),
        notes=["A superseded memory is disabled: it stays in the store, and is never recalled."],
        command="",
    )
