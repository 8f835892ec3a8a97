"""Plan, confirm, apply: the one way in which the dashboard changes what is stored."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App

from memdeck.tui.dialogs.confirm import ConfirmDialog
from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.flows import run_read, run_write
from memdeck.tui.keys import key_for
from memdeck_core.deck import Deck
from memdeck_core.errors import CancelledError, MemdeckError
from memdeck_core.journal import (
    Outcome,
    Plan,
    Repair,
    Reversal,
    apply,
    check_allowed,
    history,
    running_agent_warning,
    with_agent_notes,
)
from memdeck_core.progress import Progress
from memdeck_core.store import DEFAULT_USER
from memdeck_core.text import counted, mask, printable


async def run_change(
    app: App[Any], deck: Deck, make_plan: Callable[[Progress], Plan]
) -> Outcome | None:
    """Make the plan in a thread, ask, apply it, and say how it went. Await it in a flow.

    Returns None if the operator declined, or if there was nothing to do.
    """

    def preview(progress: Progress) -> tuple[Plan, str | None]:
        plan = with_agent_notes(deck, make_plan(progress))
        check_allowed(deck, plan)
        return plan, running_agent_warning(deck, plan)

    plan, warning = await run_read(app, "Working out what would change", preview)
    if plan.is_empty:
        app.notify(" ".join(["Nothing to do.", *plan.notes]), title=plan.title)
        return None
    if not await app.push_screen_wait(ConfirmDialog(plan, warning, _command_for(deck, plan))):
        return None
    outcome = await run_write(app, plan.title, partial(_apply, deck, plan))
    await _report(app, outcome)
    return outcome


def _command_for(deck: Deck, plan: Plan) -> str:
    """For the clipboard. It names the store and the user: the shell may have other defaults."""
    if not plan.command or printable(mask(plan.command)) != plan.command:
        return ""
    user = () if deck.store.user == DEFAULT_USER else ("--user", deck.store.user)
    program, _, rest = plan.command.partition(" ")
    return printable(f"{shlex.join((program, '--store', deck.settings.store, *user))} {rest}")


def _apply(deck: Deck, plan: Plan, progress: Progress) -> Outcome:
    """A change is whole or absent, so past its first commit, cancelling cannot take it back."""
    # A plan that mends may be the remedy for a journal that cannot be read.
    earlier = None if isinstance(plan.operation, Repair) else len(history(deck))
    try:
        return apply(deck, plan, progress)
    except CancelledError:
        if earlier is None or len(history(deck)) == earlier:
            raise
        raise MemdeckError(
            "It was too late to cancel: the store had already changed.", "History shows how."
        ) from None


async def _report(app: App[Any], outcome: Outcome) -> None:
    plan, lines = outcome.plan, list(outcome.report.lines)
    if outcome.left_alone:
        count = counted(len(outcome.left_alone), "memory")
        lines.append(f"{count} changed after the preview, and stayed as found.")
    state = "done" if outcome.applied else "nothing was changed"
    summary = f"{plan.title}: {state if outcome.report.ok else 'it fell short'}."
    if lines:
        await app.push_screen_wait(NoticeDialog(summary, "\n".join(lines)))
    elif outcome.applied and plan.reversal is Reversal.UNDOABLE and not plan.undoes:
        app.notify(f"{summary} Press {key_for(app, 'store.undo', 'u')} to undo it.")
    else:
        app.notify(summary)
