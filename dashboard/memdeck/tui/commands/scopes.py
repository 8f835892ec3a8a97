"""The commands that change whole scopes."""

from memdeck.tui.commands.command import Invocation
from memdeck.tui.dialogs.questions import PromptDialog
from memdeck.tui.flows import pick_scope, run_change, run_read, run_write
from memdeck_core import actions
from memdeck_core.journal import apply


async def clear(call: Invocation) -> None:
    """Delete all the memories of the scope."""
    deck = call.deck
    await run_change(call.app, deck, lambda _: actions.plan_clear(deck, call.required_scope))


async def rename(call: Invocation) -> None:
    """Ask for the scope's name, and save it."""
    deck = call.deck
    scope = call.required_scope
    old_name = call.context.name_of(scope)
    question = PromptDialog(
        f"Name the scope {old_name}",
        "With no name of its own, a scope goes by its project's folder.",
        value="" if old_name == scope else old_name,
        optional=True,
    )
    name = await call.app.push_screen_wait(question)
    if name is None or name == old_name:
        return
    await run_write(
        call.app,
        "Naming the scope",
        lambda _: apply(deck, actions.plan_name_scope(deck, scope, name)),
    )


async def join(call: Invocation) -> None:
    """Ask for another scope, and move everything there."""
    deck = call.deck
    scope = call.required_scope
    heading = f"Move everything in {call.context.name_of(scope)} to which scope?"
    destination = await pick_scope(call.app, call.context, heading, without=[scope])
    if destination:
        await run_change(call.app, deck, lambda _: actions.plan_move(deck, scope, destination))


async def decommission(call: Invocation) -> None:
    """Retire the scope, step by step."""
    from memdeck.tui.dialogs.decommission import decommission_scope

    await decommission_scope(call.app, call.context, call.required_scope)


async def consolidate_one(call: Invocation) -> None:
    """Consolidate the selected scope."""
    await _consolidate(call, call.required_scope)


async def consolidate_all(call: Invocation) -> None:
    """Consolidate every scope."""
    await _consolidate(call, None)


async def _consolidate(call: Invocation, scope: str | None) -> None:
    """Merge the duplicates, and then review the pairs that were too doubtful to merge."""
    from memdeck.tui.dialogs.review import review_pairs

    app = call.app
    proposal = await run_read(
        app,
        "Comparing memories",
        lambda progress: actions.consolidation(call.deck, scope, progress),
    )
    if proposal.plan.is_empty and proposal.review:
        await review_pairs(app, call.context, proposal.review)
        return
    outcome = await run_change(app, call.deck, lambda _: proposal.plan)
    if outcome and proposal.review:
        # The toast, still on its way, would cover the pair, and its undo key does not work there.
        app.call_later(app.clear_notifications)
        await review_pairs(app, call.context, proposal.review)
