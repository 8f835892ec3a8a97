"""Plan, confirm, apply: the way in which every command changes what is stored."""

from __future__ import annotations

import sys
from collections.abc import Callable

import click

from memdeck.cli import output
from memdeck.cli.activity import activity
from memdeck.cli.session import EXIT_FAILED, Session
from memdeck_core import journal
from memdeck_core.text import printable

_CHANGES_SHOWN_IN_A_QUESTION = 40
_INTERRUPTED = (
    "Interrupted. `memdeck history` shows whether the store had changed, "
    "and `memdeck reconcile` finishes a change that had begun."
)


def run(
    session: Session,
    plan: journal.Plan,
    summarize: Callable[[journal.Outcome], str] | None = None,
) -> None:
    """Apply the plan under --yes, print it under --dry-run, and otherwise ask.

    `summarize` returns a text to print in place of the usual lines about the outcome.
    """
    deck = session.deck(must_exist=False)
    plan = journal.with_agent_notes(deck, plan)
    if session.dry_run:
        session.show(plan.to_json(), lambda: _print_plan(session, plan))
        return
    journal.check_allowed(deck, plan)
    if not session.yes and not plan.is_empty:
        _require_confirmation(session, plan)
    try:
        with output.progress() as progress:
            outcome = journal.apply(deck, plan, progress)
    except KeyboardInterrupt:
        raise click.ClickException(_INTERRUPTED) from None

    if session.yes and outcome.applied:  # Nobody has read the plan, so its warnings are due.
        _warn_of_running_agent(session, plan)
        for note in filter(deck.agent.is_warning, plan.notes):
            output.warn(note)
    if summarize:
        session.show(outcome.to_json(), summarize(outcome))
    else:
        session.show(outcome.to_json(), lambda: _print_outcome(session, outcome))
    if not outcome.report.ok:
        raise click.exceptions.Exit(EXIT_FAILED)


def _require_confirmation(session: Session, plan: journal.Plan) -> None:
    """Show the plan, and raise unless a person at the terminal confirms it."""
    can_ask = _can_ask()
    _print_plan(session, plan, err=session.json or can_ask, limit=_CHANGES_SHOWN_IN_A_QUESTION)
    if can_ask:
        with activity.hidden():
            if _ask(session, plan):
                return
    if session.json:
        output.print_json(plan.to_json())
    hint = "" if can_ask else " Add --yes to confirm."
    raise click.ClickException(f"Nothing was changed.{hint}")


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _ask(session: Session, plan: journal.Plan) -> bool:
    agent = session.deck().agent
    must_close = plan.needs_closed and not agent.is_replaced()
    if must_close and not click.confirm(f"Is {agent.title} closed everywhere?", err=True):
        return False
    if plan.typed_name is None:
        return click.confirm("Go ahead?", err=True)
    name = printable(plan.typed_name)
    typed: str = click.prompt(f"Type {name} to go ahead", "", show_default=False, err=True)
    return typed.strip() == name


def _print_plan(
    session: Session, plan: journal.Plan, *, err: bool = False, limit: int | None = None
) -> None:
    """Print the plan's title, its changes up to `limit`, its notes and its warnings."""
    output.say(f"{plan.title}: nothing to do." if plan.is_empty else plan.title, err=err)
    if plan.diff:
        output.say("\n".join(plan.diff), err=err)
    else:
        _print_changes(plan, err, limit)
    for note in plan.notes:
        output.say(note, err=err)
    if plan.suggested:
        output.say("To include any of these, add its id to the command:", err=err)
        rows = [(change.id, output.excerpt(change.text)) for change in plan.suggested[:limit]]
        output.table(("ID", "TEXT"), rows, err=err)
    if plan.reversal is journal.Reversal.FINAL and not plan.is_empty:
        output.say("This cannot be undone.", err=err)
    _warn_of_running_agent(session, plan)


def _print_changes(plan: journal.Plan, err: bool, limit: int | None) -> None:
    shown = plan.changes[:limit]
    if shown:
        rows = [(_verb_of(change), change.id, output.excerpt(change.text)) for change in shown]
        output.table(("CHANGE", "ID", "TEXT"), rows, err=err)
    left_out = len(plan.changes) - len(shown)
    if left_out:
        output.say(f"… and {left_out:,} more, which --dry-run lists.", err=err)


def _verb_of(change: journal.Change) -> str:
    """Return the change's verb with its details, such as the memory that it is merged into."""
    details = [str(value) for value in change.detail.values()]
    return " ".join([change.change, *details])


def _warn_of_running_agent(session: Session, plan: journal.Plan) -> None:
    warning = journal.running_agent_warning(session.deck(), plan)
    if warning:
        output.warn(warning)


def _print_outcome(session: Session, outcome: journal.Outcome) -> None:
    plan = outcome.plan
    if not outcome.applied:
        output.say(f"{plan.title}: nothing to do.")
    elif outcome.action and plan.reversal is journal.Reversal.UNDOABLE:
        output.say(f"{plan.title}: done. `memdeck undo {outcome.action}` takes it back.")
    else:
        output.say(f"{plan.title}: done.")
    if outcome.left_alone:
        ids = ", ".join(change.id for change in outcome.left_alone[:10])
        output.say(f"Left alone, having changed since the plan: {len(outcome.left_alone)} ({ids}).")

    lines = outcome.report.lines
    was_plan_unread = session.yes or plan.is_empty
    if not lines and was_plan_unread:
        agent = session.deck().agent
        lines = [note for note in plan.notes if not agent.is_warning(note)]
    for line in lines:
        output.say(line)
