"""Changing the selected scope."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import run_write
from memdeck.tui.pickers import pick_scope
from memdeck_core.actions import plan_clear, plan_move, plan_name_scope
from memdeck_core.journal import apply


async def _clear(on: Invocation) -> None:
    deck, scope = on.context.deck, on.scope or ""
    await run_change(on.app, deck, lambda _: plan_clear(deck, scope))


async def _name(on: Invocation) -> None:
    deck, scope = on.context.deck, on.scope or ""
    now = on.context.name_of(scope)
    dialog = PromptDialog(
        f"Name the scope {now}",
        "With no name of its own, a scope goes by its project's folder.",
        value="" if now == scope else now,
        optional=True,
    )
    name = await on.app.push_screen_wait(dialog)
    if name is not None and name != now:
        await run_write(
            on.app, "Naming the scope", lambda _: apply(deck, plan_name_scope(deck, scope, name))
        )


async def _join(on: Invocation) -> None:
    deck, scope = on.context.deck, on.scope or ""
    heading = f"Move everything in {on.context.name_of(scope)} to which scope?"
    if other := await pick_scope(on, heading, without=[scope]):
        await run_change(on.app, deck, lambda _: plan_move(deck, scope, other))


CLEAR = Command(
    id="scope.clear",
    key="D",
    label="clear",
    about="Clear the scope: delete all its memories",
    run=_clear,
    needs="scope",
    changes=True,
    rank=51,
)
NAME = Command(
    id="scope.name",
    key="n",
    label="name",
    about="Name the scope",
    run=_name,
    needs="scope",
    changes=True,
    rank=52,
)
JOIN = Command(
    id="scope.move",
    key="J",
    label="join",
    about="Join the scope to another: move all its memories",
    run=_join,
    needs="scope",
    changes=True,
)
