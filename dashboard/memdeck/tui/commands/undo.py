"""Taking back the last change."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck_core.journal import plan_undo


async def _undo(on: Invocation) -> None:
    deck = on.context.deck
    await run_change(on.app, deck, lambda _: plan_undo(deck))


UNDO = Command(
    id="store.undo",
    key="u",
    label="undo",
    about="Undo the last change",
    run=_undo,
    changes=True,
)
