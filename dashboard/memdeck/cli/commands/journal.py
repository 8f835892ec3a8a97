"""The history of memdeck's changes, and taking them back or applying them again."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    confirmation_options,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import actions, journal
from memdeck_core.clock import format_time

if TYPE_CHECKING:
    from memdeck_core.deck import Deck


@click.command("history")
@pass_session
def show_history(session: Session) -> None:
    """List the changes that memdeck has made, newest first."""
    history = journal.history(_deck_with_journal(session))
    if not history:
        session.show([], "memdeck has not changed this store.")
        return
    rows = (
        (action.id, format_time(action.timestamp), action.actor, action.status, action.summary)
        for action in history
    )
    session.show(
        [action.to_json() for action in history],
        lambda: output.table(("ACTION", "WHEN", "BY", "STATE", "WHAT"), rows),
    )


@click.command()
@click.argument("action", required=False)
@confirmation_options
@pass_session
def undo(session: Session, action: str | None) -> None:
    """Take back an action; by default, the last."""
    confirm.run(session, journal.plan_undo(_deck_with_journal(session), action))


@click.command()
@confirmation_options
@pass_session
def reconcile(session: Session) -> None:
    """Apply again what a running agent has overwritten.

    It also finishes an action that a crash cut short, drops duplicate rows of one id, and clears
    tags that the agent can no longer read.
    """
    confirm.run(session, actions.plan_reconcile(session.deck()))


def _deck_with_journal(session: Session) -> Deck:
    """Open the store. Settings can be changed before the first memory, so a journal is enough."""
    deck = session.deck(must_exist=False)
    if not journal.history(deck):
        deck.store.check()
    return deck
