"""Deleting memories. The journal keeps them, so it can be undone."""

from collections.abc import Iterable

import pyarrow as pa

from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Remove
from memdeck_core.store.memories import Memories
from memdeck_core.store.store import read_ahead
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted
from memdeck_core.text.quote_counting import count_quoting


def plan_delete(deck: Deck, ids: Iterable[str]) -> Plan:
    read_ahead(deck.store, EVENTS, ["text"])
    memories = deck.memories()
    rows = select(memories, ids)
    title = f"Delete {counted(rows.num_rows, 'memory')}"
    return removal(deck, memories, rows, "delete", title, command_for("delete", rows), "erase")


def removal(
    deck: Deck, memories: Memories, rows: pa.Table, kind: str, title: str, command: str, eraser: str
) -> Plan:
    """The plan that deletes `rows`. `eraser` is the command that would leave no copy of them."""
    quoting = count_quoting(deck.store.snapshot(EVENTS).read(["text"])["text"], rows["text"])
    return Plan(
        kind=kind,
        title=title,
        changes=changes_for(rows, "delete"),
        operation=RowChanges([Remove(MEMORIES, rows["id"].to_pylist())], basis=memories),
        notes=[_leftovers_note(quoting, eraser)],
        command=command,
        data={"events_with_text": quoting},
    )


def _leftovers_note(events: int, command: str) -> str:
    holders = f"{counted(events, 'event')} still {'holds' if events == 1 else 'hold'} the text"
    return f"{holders}, and the journal keeps it for undo. `memdeck {command}` removes every copy."
