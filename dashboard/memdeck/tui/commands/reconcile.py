"""Mending what a running plugin, or a crash, has left behind."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.flows import run_read, run_write
from memdeck_core.actions import plan_reconcile
from memdeck_core.journal import Plan, apply, unfinished


async def _reconcile(on: Invocation) -> None:
    deck = on.context.deck
    if await run_read(on.app, "Reading the journal", lambda _: unfinished(deck)):
        # They were confirmed already, and any plan, even an empty one, first finishes them.
        nothing = Plan("reconcile", "Finish interrupted actions")
        await run_write(on.app, nothing.title, lambda progress: apply(deck, nothing, progress))
        on.app.notify(f"{nothing.title}: done.")
    await run_change(on.app, deck, lambda _: plan_reconcile(deck))


RECONCILE = Command(
    id="store.reconcile",
    key="Z",
    label="reconcile",
    about="Reconcile: finish interrupted actions, mend doubled rows",
    run=_reconcile,
    changes=True,
)
