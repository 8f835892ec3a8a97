"""Feedback in the plugin's own form, which its ranking reads."""

from typing import Any

import click

from memdeck.cli import output
from memdeck.cli.options import scope_option
from memdeck.cli.session import Session, pass_session

_memory = click.argument("memory_id", metavar="ID")
_only_in = scope_option("For a global memory: the one project in which the vote counts.")


@click.group()
def feedback() -> None:
    """Tell the plugin that a memory is useful, wrong or missing."""


@feedback.command()
@_memory
@click.option("--no", "unhelpful", is_flag=True, help="It was not useful.")
@_only_in
@pass_session
def useful(session: Session, memory_id: str, unhelpful: bool, scope: str | None) -> None:
    """Raise a memory's rank for 30 days, or with --no lower it."""
    from memdeck_core.audit import mark_useful

    where = session.optional_scope(scope)
    event = mark_useful(
        session.deck(), memory_id, helpful=not unhelpful, scope=where, undoable=True
    )
    _print(session, event, f"Marked {event['memoryId']} as {'not ' * unhelpful}useful.")


@feedback.command()
@_memory
@click.option("--reason", default="", help="What is wrong with it.")
@_only_in
@pass_session
def wrong(session: Session, memory_id: str, reason: str, scope: str | None) -> None:
    """Mark a memory as wrong, which lowers its rank for 30 days."""
    from memdeck_core.audit import mark_wrong

    where = session.optional_scope(scope)
    event = mark_wrong(session.deck(), memory_id, reason, scope=where, undoable=True)
    advice = "It can still be recalled: `memdeck edit` corrects it, `memdeck disable` hides it."
    _print(session, event, f"Marked {event['memoryId']} as wrong. {advice}")


@feedback.command()
@_memory
@pass_session
def withdraw(session: Session, memory_id: str) -> None:
    """Take back your vote on a memory."""
    from memdeck_core.audit import withdraw_vote

    deck = session.deck()
    memory = deck.memories().find(memory_id)
    withdrawn = withdraw_vote(deck, memory.id, undoable=True)
    sentence = "Withdrew your vote on" if withdrawn else "You have no vote on"
    _print(session, {"memoryId": memory.id, "withdrawn": withdrawn}, f"{sentence} {memory.id}.")


@feedback.command()
@click.argument("text")
@scope_option("Where it was missed. Default: the current project's scope.")
@click.option("--label", "labels", multiple=True, help="A tag for the report; may be repeated.")
@pass_session
def missing(session: Session, text: str, scope: str | None, labels: tuple[str, ...]) -> None:
    """Report something that should have been remembered."""
    from memdeck_core.audit import report_missing, reporting_scope
    from memdeck_core.scopes import scope_names
    from memdeck_core.text import one_line

    deck = session.deck()
    where = reporting_scope(deck, scope)
    event = report_missing(deck, text, where, labels, undoable=True)
    name = one_line(scope_names(deck).get(where, where), 60)
    advice = "No memory was stored: `memdeck remember` does so."
    _print(session, event, f"Reported as missing from {name}. {advice}")


def _print(session: Session, event: dict[str, Any], sentence: str) -> None:
    session.show(event, lambda: output.say(sentence))
