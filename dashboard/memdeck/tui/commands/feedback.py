"""The plugin's feedback. It is saved at once, with no plan to confirm, and can be undone."""

from functools import partial

from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import run_write
from memdeck.tui.pickers import pick_scope
from memdeck_core.audit import mark_useful, mark_wrong, report_missing, withdraw_vote

_SAVING = "Saving feedback"


async def _vote(on: Invocation, *, helpful: bool) -> None:
    deck, memory_id = on.context.deck, on.memories[0]
    await run_write(
        on.app, _SAVING, lambda _: mark_useful(deck, memory_id, helpful=helpful, undoable=True)
    )
    on.app.notify(f"Marked {memory_id[:8]} as {'useful' if helpful else 'not useful'}.")


async def _wrong(on: Invocation) -> None:
    deck, memory_id = on.context.deck, on.memories[0]
    explanation = "It ranks lower for 30 days, or until corrected. Say why, or just press Enter."
    dialog = PromptDialog("Mark the memory as wrong", explanation, optional=True)
    if (reason := await on.app.push_screen_wait(dialog)) is not None:
        await run_write(
            on.app, _SAVING, lambda _: mark_wrong(deck, memory_id, reason, undoable=True)
        )
        on.app.notify(f"Marked {memory_id[:8]} as wrong.")


async def _withdraw(on: Invocation) -> None:
    deck = on.context.deck
    memory_id = on.memories[0]
    withdrawn = await run_write(
        on.app, _SAVING, lambda _: withdraw_vote(deck, memory_id, undoable=True)
    )
    sentence = "Withdrew your vote on" if withdrawn else "You have no vote on"
    on.app.notify(f"{sentence} {memory_id[:8]}.")


async def _missing(on: Invocation) -> None:
    deck = on.context.deck
    scope = on.scope or on.context.scope or await pick_scope(on, "Missing from which scope?")
    if scope is None:
        return
    heading = f"Missing from {on.context.name_of(scope)}"
    explanation = "What should have been remembered? This is feedback: it stores no memory."
    if text := await on.app.push_screen_wait(PromptDialog(heading, explanation)):
        await run_write(on.app, _SAVING, lambda _: report_missing(deck, text, scope, undoable=True))
        on.app.notify("Reported as missing.")


USEFUL = Command(
    id="feedback.useful",
    key="plus",
    label="useful",
    about="Mark the memory as useful",
    run=partial(_vote, helpful=True),
    needs="memory",
    changes=True,
    rank=20,
)
NOT_USEFUL = Command(
    id="feedback.not-useful",
    key="minus",
    label="not useful",
    about="Mark the memory as not useful",
    run=partial(_vote, helpful=False),
    needs="memory",
    changes=True,
    rank=21,
)
WRONG = Command(
    id="feedback.wrong",
    key="W",
    label="wrong",
    about="Mark the memory as wrong",
    run=_wrong,
    needs="memory",
    changes=True,
)
WITHDRAW = Command(
    id="feedback.withdraw",
    key="V",
    label="withdraw vote",
    about="Withdraw your vote on the memory",
    run=_withdraw,
    needs="memory",
    changes=True,
)
MISSING = Command(
    id="feedback.missing",
    key="M",
    label="missing",
    about="Report something that should have been remembered",
    run=_missing,
    changes=True,
)
