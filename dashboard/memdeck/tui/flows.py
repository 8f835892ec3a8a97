"""Flows, which are sequences of dialogs and background work written as plain coroutines.

A flow runs in a worker, so it can await a dialog's answer. Every command is one, and `@flow`
makes a method one. Await the async functions of this module only inside a flow.
"""

import functools
import shlex
from collections.abc import Awaitable, Callable, Collection, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from textual.app import App
from textual.dom import DOMNode
from textual.worker import Worker

from memdeck.tui.context import ALL_SCOPES, Context, StoreChanged, tell_dashboard
from memdeck.tui.dialogs.confirm import ConfirmDialog
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.progress import JobResult, ProgressDialog
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog, PromptDialog
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.text import describe_error
from memdeck_core.clock import to_datetime
from memdeck_core.config import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import CancelledError, MemdeckError, NotFoundError, RefusedError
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

T = TypeVar("T")
NodeT = TypeVar("NodeT", bound=DOMNode)
P = ParamSpec("P")


# Starting a flow


def start_flow(app: App[Any], steps: Callable[[], Awaitable[object]]) -> Worker[None]:
    """Run `steps` in a worker, and show any failure in a dialog."""

    async def run_and_report() -> None:
        try:
            await steps()
        except CancelledError:
            app.notify("Cancelled.")
        except Exception as error:  # noqa: BLE001 - the dashboard itself is still sound
            await show_failure(app, error)

    return app.run_worker(run_and_report, group="flows")


def flow(
    method: Callable[Concatenate[NodeT, P], Coroutine[Any, Any, object]],
) -> Callable[Concatenate[NodeT, P], None]:
    """Make an async method, such as an action, start as a flow when it is called."""

    @functools.wraps(method)
    def start(node: NodeT, /, *args: P.args, **kwargs: P.kwargs) -> None:
        start_flow(node.app, lambda: method(node, *args, **kwargs))

    return start


async def show_failure(app: App[Any], error: Exception) -> None:
    """Explain an error in a dialog, and wait until the user closes it."""
    heading = "Refused" if isinstance(error, RefusedError) else "That did not work"
    await app.push_screen_wait(NoticeDialog(heading, describe_error(error)))


# Running a job in a thread


async def run_task(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """Run `job` in a thread, with progress and a way to cancel. Its errors are raised here."""
    return await _wait_for_job(app, ProgressDialog(heading, job, only_reads=False))


async def run_read(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """Run a job that writes nothing anywhere. Cancelling does not wait for it to stop."""
    return await _wait_for_job(app, ProgressDialog(heading, job, only_reads=True))


async def run_write(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """Run a job that writes to the store, and have the dashboard show the result at once."""
    try:
        return await run_task(app, heading, job)
    finally:
        tell_dashboard(app, StoreChanged())


async def _wait_for_job(app: App[Any], dialog: ProgressDialog[T]) -> T:
    outcome = await app.push_screen_wait(dialog)
    if isinstance(outcome, JobResult):
        return outcome.value
    raise outcome or CancelledError()


# Changing the store


async def run_change(
    app: App[Any], deck: Deck, make_plan: Callable[[Progress], Plan]
) -> Outcome | None:
    """Make a plan in a thread, ask the user to confirm it, apply it, and say how it went.

    This is how the dashboard changes what is stored. It returns None if the user declined, or
    if there was nothing to do.
    """

    def preview(progress: Progress) -> tuple[Plan, str | None]:
        plan = with_agent_notes(deck, make_plan(progress))
        check_allowed(deck, plan)
        return plan, running_agent_warning(deck, plan)

    plan, warning = await run_read(app, "Working out what would change", preview)
    if plan.is_empty:
        app.notify(" ".join(["Nothing to do.", *plan.notes]), title=plan.title)
        return None
    shown = replace(plan, needs_closed=False) if deck.agent.is_replaced() else plan
    question = ConfirmDialog(
        shown, warning=warning, command=_shell_command(deck, plan), agent_title=deck.agent.title
    )
    if not await app.push_screen_wait(question):
        return None
    outcome = await run_write(app, plan.title, lambda progress: _apply(deck, plan, progress))
    await _report_outcome(app, outcome)
    return outcome


def _shell_command(deck: Deck, plan: Plan) -> str:
    """Return the plan's command for the clipboard, or "" if it holds a secret or a control code.

    The command names the store and the user, because the shell may have other defaults.
    """
    if not plan.command or printable(mask(plan.command)) != plan.command:
        return ""
    program, _, arguments = plan.command.partition(" ")
    words = [program, "--store", deck.settings.store]
    if deck.store.user != DEFAULT_USER:
        words += ["--user", deck.store.user]
    return printable(f"{shlex.join(words)} {arguments}")


def _apply(deck: Deck, plan: Plan, progress: Progress) -> Outcome:
    """Apply the plan. A change is whole or absent, so after its first commit it cannot stop."""
    if isinstance(
        plan.operation, Repair
    ):  # The plan may be the remedy for a journal that cannot be read.
        return apply(deck, plan, progress)
    action_count = len(history(deck))
    try:
        return apply(deck, plan, progress)
    except CancelledError:
        if len(history(deck)) == action_count:
            raise
        cause = "It was too late to cancel: the store had already changed."
        raise MemdeckError(cause, "History shows how.") from None


async def _report_outcome(app: App[Any], outcome: Outcome) -> None:
    plan = outcome.plan
    if not outcome.report.ok:
        summary = f"{plan.title}: it fell short."
    elif outcome.applied:
        summary = f"{plan.title}: done."
    else:
        summary = f"{plan.title}: nothing was changed."

    details = list(outcome.report.lines)
    if outcome.left_alone:
        memories = counted(len(outcome.left_alone), "memory")
        details.append(f"{memories} changed after the preview, and stayed as found.")

    if details:
        await app.push_screen_wait(NoticeDialog(summary, "\n".join(details)))
    elif outcome.applied and plan.reversal is Reversal.UNDOABLE and not plan.undoes:
        app.notify(f"{summary} Press {key_for(app, 'store.undo', 'u')} to undo it.")
    else:
        app.notify(summary)


# Asking for a scope or a path


def scope_choices(context: Context, without: Collection[str] = ()) -> list[Choice[str]]:
    """Return the store's scopes in order of name, with the global one last."""
    names = context.scope_names
    ordered = sorted(names, key=lambda scope: (scope == GLOBAL, names[scope].casefold()))
    return [
        Choice(scope, context.name_of(scope), "" if names[scope] == scope else scope)
        for scope in ordered
        if scope not in without
    ]


async def pick_scope(
    app: App[Any], context: Context, heading: str, without: Collection[str] = ()
) -> str | None:
    """Ask for one of the store's scopes. Return None if the user cancels."""
    choices = scope_choices(context, without)
    if not choices:
        raise NotFoundError("The store has no other scope to choose.")
    choice = await app.push_screen_wait(ChoiceDialog(heading, choices))
    return choice.value if choice else None


async def pick_scope_or_all(
    app: App[Any], context: Context, heading: str, current: str | None
) -> Choice[str | None] | None:
    """Ask for one scope or for all, whose value is None. Return no choice if the user cancels."""
    choices: list[Choice[str | None]] = [Choice(None, ALL_SCOPES), *scope_choices(context)]
    return await app.push_screen_wait(ChoiceDialog(heading, choices, current=current))


async def pick_path(
    app: App[Any], deck: Deck, heading: str, hint: str = "", suggested: str = ""
) -> Path | None:
    """Ask for a path. Return None if the user cancels. `{now}` in `suggested` becomes the time."""
    now = to_datetime(deck.now()).strftime("%Y%m%d-%H%M%S")
    answer = await app.push_screen_wait(
        PromptDialog(heading, hint, value=suggested.format(now=now))
    )
    return deck.settings.places.expand(answer) if answer else None
