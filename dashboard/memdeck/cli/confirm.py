"""Plan, confirm, apply: the way every command changes what is stored."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from memdeck.cli import output
from memdeck.cli.activity import activity
from memdeck.cli.session import EXIT_FAILED, Session

if TYPE_CHECKING:
    from memdeck_core.journal import Outcome, Plan

_CHANGES_SHOWN_IN_A_QUESTION = 40
_INTERRUPTED = (
    "Interrupted. `memdeck history` shows whether the store had changed, "
    "and `memdeck reconcile` finishes a change that had begun."
)


def run(session: Session, plan: Plan, summary: Callable[[Outcome], str] | None = None) -> None:
    """Obey --dry-run and --yes, or ask. `summary` replaces the lines printed on success."""
    from memdeck_core.journal import apply, check_allowed, with_agent_notes

    deck = session.deck(must_exist=False)
    plan = with_agent_notes(deck, plan)
    if session.dry_run:
        session.show(plan.to_json(), lambda: _print_plan(session, plan))
        return
    check_allowed(deck, plan)
    if not (session.yes or plan.is_empty or _ask(session, plan)):
        if session.json:
            output.print_json(plan.to_json())
        raise click.ClickException(
            "Nothing was changed." if _can_ask() else "Nothing was changed. Add --yes to confirm."
        )
    try:
        with output.progress() as progress:
            outcome = apply(deck, plan, progress)
    except KeyboardInterrupt:
        raise click.ClickException(_INTERRUPTED) from None
    if session.yes and outcome.applied:
        _warn_of_plugin(session, plan)
        for note in filter(deck.agent.is_warning, plan.notes):
            output.warn(note)
    session.show(
        outcome.to_json(),
        lambda: output.say(summary(outcome)) if summary else _print_outcome(session, outcome),
    )
    if not outcome.report.ok:
        raise click.exceptions.Exit(EXIT_FAILED)


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _ask(session: Session, plan: Plan) -> bool:
    _print_plan(session, plan, err=session.json or _can_ask(), most=_CHANGES_SHOWN_IN_A_QUESTION)
    if not _can_ask():
        return False
    with activity.hidden():
        return _is_confirmed(plan)


def _is_confirmed(plan: Plan) -> bool:
    from memdeck_core.text import printable

    if plan.needs_closed and not click.confirm("Is OpenCode closed everywhere?", err=True):
        return False
    if plan.typed_name is None:
        return click.confirm("Go ahead?", err=True)
    name = printable(plan.typed_name)
    typed: str = click.prompt(f"Type {name} to go ahead", "", show_default=False, err=True)
    return typed.strip() == name


def _print_plan(
    session: Session, plan: Plan, *, err: bool = False, most: int | None = None
) -> None:
    from memdeck_core.journal import Reversal

    output.say(f"{plan.title}{': nothing to do.' if plan.is_empty else ''}", err=err)
    shown = plan.changes[:most]
    if shown:
        rows = (
            (" ".join((c.change, *map(str, c.detail.values()))), c.id, output.excerpt(c.text))
            for c in shown
        )
        output.table(("CHANGE", "ID", "TEXT"), rows, err=err)
    if more := len(plan.changes) - len(shown):
        output.say(f"… and {more:,} more, which --dry-run lists.", err=err)
    for note in plan.notes:
        output.say(note, err=err)
    if plan.reversal is Reversal.FINAL and not plan.is_empty:
        output.say("This cannot be undone.", err=err)
    _warn_of_plugin(session, plan)


def _warn_of_plugin(session: Session, plan: Plan) -> None:
    from memdeck_core.journal import running_agent_warning

    if warning := running_agent_warning(session.deck(must_exist=False), plan):
        output.warn(warning)


def _print_outcome(session: Session, outcome: Outcome) -> None:
    from memdeck_core.journal import Reversal

    plan = outcome.plan
    if not outcome.applied:
        output.say(f"{plan.title}: nothing to do.")
    elif outcome.action and plan.reversal is Reversal.UNDOABLE:
        output.say(f"{plan.title}: done. `memdeck undo {outcome.action}` takes it back.")
    else:
        output.say(f"{plan.title}: done.")
    if outcome.left_alone:
        ids = ", ".join(change.id for change in outcome.left_alone[:10])
        output.say(f"Left alone, having changed since the plan: {len(outcome.left_alone)} ({ids}).")
    unread = session.yes or plan.is_empty
    agent = session.deck(must_exist=False).agent
    notes = [note for note in plan.notes if not agent.is_warning(note)]  # `run` shows those.
    for line in outcome.report.lines or (notes if unread else ()):
        output.say(line)
