"""Changing the selected memories."""

import pyarrow.compute as pc

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.prompt import EditorDialog
from memdeck.tui.flows import run_read, show_failure
from memdeck.tui.pickers import pick_scope
from memdeck_core.actions import (
    plan_delete,
    plan_demote,
    plan_disable,
    plan_edit,
    plan_enable,
    plan_move_memories,
    plan_promote,
    select,
)
from memdeck_core.config import GLOBAL
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Plan


async def _delete(on: Invocation) -> None:
    deck = on.context.deck
    await run_change(on.app, deck, lambda _: plan_delete(deck, on.memories))


async def _edit(on: Invocation) -> None:
    deck, draft = on.context.deck, None
    memory = await run_read(on.app, "Reading", lambda _: deck.memories().find(on.memories[0]))
    heading = f"Edit memory {memory.id[:8]}"
    while True:  # Declining, or a failure, leads back to the editor: the new text is not lost.
        draft = await on.app.push_screen_wait(EditorDialog(heading, memory.text, draft=draft))
        if draft is None or await _save(on, memory.id, draft):
            return


async def _save(on: Invocation, memory_id: str, text: str) -> bool:
    deck = on.context.deck
    try:
        outcome = await run_change(on.app, deck, lambda _: plan_edit(deck, memory_id, text))
    except MemdeckError as error:
        await show_failure(on.app, error)
        return False
    return outcome is not None and outcome.applied


async def _toggle(on: Invocation) -> None:
    deck = on.context.deck

    def plan() -> Plan:
        any_recallable = pc.any(select(deck.memories(), on.memories)["visible"]).as_py()
        return (plan_disable if any_recallable else plan_enable)(deck, on.memories)

    await run_change(on.app, deck, lambda _: plan())


async def _promote(on: Invocation) -> None:
    deck = on.context.deck
    await run_change(on.app, deck, lambda _: plan_promote(deck, on.memories))


async def _demote(on: Invocation) -> None:
    deck = on.context.deck
    if scope := await pick_scope(on, "Demote to which project?", without=[GLOBAL]):
        await run_change(on.app, deck, lambda _: plan_demote(deck, on.memories, scope))


async def _move(on: Invocation) -> None:
    deck = on.context.deck
    if scope := await pick_scope(on, "Move to which scope?", without=on.context.scopes or ()):
        await run_change(on.app, deck, lambda _: plan_move_memories(deck, on.memories, scope))


DELETE = Command(
    id="memory.delete",
    key="d",
    label="delete",
    about="Delete the memories",
    run=_delete,
    needs="memories",
    changes=True,
    rank=10,
)
EDIT = Command(
    id="memory.edit",
    key="e",
    label="edit",
    about="Edit the memory's text",
    run=_edit,
    needs="memory",
    changes=True,
    rank=11,
)
DISABLE = Command(
    id="memory.disable",
    key="x",
    label="disable",
    about="Disable the memories, or enable hidden ones",
    run=_toggle,
    needs="memories",
    changes=True,
    rank=12,
)
PROMOTE = Command(
    id="memory.promote",
    key="p",
    label="promote",
    about="Promote the memories to global",
    run=_promote,
    needs="memories",
    changes=True,
    rank=30,
)
DEMOTE = Command(
    id="memory.demote",
    key="P",
    label="demote",
    about="Demote global memories to one project",
    run=_demote,
    needs="memories",
    changes=True,
)
MOVE = Command(
    id="memory.move",
    key="m",
    label="move",
    about="Move the memories to another scope",
    run=_move,
    needs="memories",
    changes=True,
)
