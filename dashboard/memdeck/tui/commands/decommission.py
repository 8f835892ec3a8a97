"""Retiring a scope, step by step: review it, keep what is worth keeping, archive it, erase it."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.decommission import DecommissionDialog, Next
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import run_read
from memdeck.tui.pickers import pick_scope
from memdeck_core.actions import (
    Survey,
    plan_decommission,
    plan_move_memories,
    plan_promote,
    suggested_archive,
    survey_scope,
)


async def _decommission(on: Invocation) -> None:
    deck, scope = on.context.deck, on.scope
    assert scope is not None
    while True:
        survey = await run_read(on.app, "Reading the scope", lambda _: survey_scope(deck, scope))
        answer = await on.app.push_screen_wait(DecommissionDialog(on.context, survey))
        if answer is None:
            return
        if answer[0] is Next.RETIRE:
            await _retire(on, survey)
            return
        await _keep(on, *answer)


async def _keep(on: Invocation, how: Next, ids: list[str]) -> None:
    deck = on.context.deck
    if how is Next.PROMOTE:
        await run_change(on.app, deck, lambda _: plan_promote(deck, ids, forecast=True))
    elif to := await pick_scope(on, "Move to which scope?", without=[on.scope or ""]):
        await run_change(on.app, deck, lambda _: plan_move_memories(deck, ids, to))


async def _retire(on: Invocation, survey: Survey) -> None:
    deck = on.context.deck
    question = PromptDialog(
        f"Archive {survey.name} first",
        "The archive is plain text, and importing it brings the scope back. Leave the name "
        "empty to keep none.",
        value=suggested_archive(deck, survey.name),
        optional=True,
    )
    if (typed := await on.app.push_screen_wait(question)) is not None:
        archive = deck.settings.places.expand(typed) if typed else None
        await run_change(
            on.app, deck, lambda _: plan_decommission(deck, survey.info.scope, archive)
        )


DECOMMISSION = Command(
    id="scope.decommission",
    key="X",
    label="decommission",
    about="Decommission the scope: retire a project, archive it and erase it",
    run=_decommission,
    needs="scope",
    changes=True,
    rank=53,
)
