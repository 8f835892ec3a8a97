"""Looking at what the agent recalled, and giving feedback on it."""

from __future__ import annotations

from collections import Counter

import click

from memdeck.cli import output
from memdeck.cli.options import (
    scope_option,
    since_option,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import adapter, audit, recalls, scopes
from memdeck_core.clock import format_time
from memdeck_core.text import counted, one_line

_memory_argument = click.argument("memory_id", metavar="ID")
_vote_scope_option = scope_option("For a global memory: the one project in which the vote counts.")


@click.command("recalls")
@click.argument("event", required=False)
@scope_option("Only this scope's. Default: every scope's.")
@since_option
@click.option("--turns", is_flag=True, help="Only each turn's first chat step.")
@pass_session
def list_recalls(
    session: Session, event: str | None, scope: str | None, since: str | None, turns: bool
) -> None:
    """List automatic recalls with their query, memories and reply, or show one EVENT."""
    deck = session.deck()
    event_ids = None if event is None else [recalls.find_recall(deck, event)]
    with output.progress() as progress:
        past = recalls.past_recalls(
            deck, session.optional_scope(scope), event_ids, session.since(since), progress
        )
    shown = [recall for recall in past.recalls if recall.opens_turn or not turns]
    data = [recall.to_json() for recall in shown]
    if not shown:
        session.show(
            data, "No automatic recall was logged there. `memdeck scopes` lists the projects."
        )
    elif event_ids:
        session.show(data, lambda: _print_recall(session, shown[0]))
    else:
        session.show(data, lambda: _print_recalls(session, shown))
    for limitation in past.limitations:
        output.warn(limitation)


@click.group()
def feedback() -> None:
    """Tell the agent that a memory is useful, wrong or missing."""


@feedback.command()
@_memory_argument
@click.option("--no", "unhelpful", is_flag=True, help="It was not useful.")
@_vote_scope_option
@pass_session
def useful(session: Session, memory_id: str, unhelpful: bool, scope: str | None) -> None:
    """Raise a memory's rank for 30 days, or with --no lower it."""
    scope_id = session.optional_scope(scope)
    event = audit.mark_useful(
        session.deck(), memory_id, helpful=not unhelpful, scope=scope_id, undoable=True
    )
    vote = "not useful" if unhelpful else "useful"
    session.show(event, f"Marked {event['memoryId']} as {vote}.")


@feedback.command()
@_memory_argument
@click.option("--reason", default="", help="What is wrong with it.")
@_vote_scope_option
@pass_session
def wrong(session: Session, memory_id: str, reason: str, scope: str | None) -> None:
    """Mark a memory as wrong, which lowers its rank for 30 days."""
    scope_id = session.optional_scope(scope)
    event = audit.mark_wrong(session.deck(), memory_id, reason, scope=scope_id, undoable=True)
    advice = "It can still be recalled: `memdeck edit` corrects it, `memdeck disable` hides it."
    session.show(event, f"Marked {event['memoryId']} as wrong. {advice}")


@feedback.command()
@_memory_argument
@pass_session
def withdraw(session: Session, memory_id: str) -> None:
    """Take back your vote on a memory."""
    deck = session.deck()
    memory = deck.memories().find(memory_id)
    withdrawn = audit.withdraw_vote(deck, memory.id, undoable=True)
    opening = "Withdrew your vote on" if withdrawn else "You have no vote on"
    session.show({"memoryId": memory.id, "withdrawn": withdrawn}, f"{opening} {memory.id}.")


@feedback.command()
@click.argument("text")
@scope_option("Where it was missed. Default: the current project's scope.")
@click.option("--label", "labels", multiple=True, help="A tag for the report; may be repeated.")
@pass_session
def missing(session: Session, text: str, scope: str | None, labels: tuple[str, ...]) -> None:
    """Report something that should have been remembered."""
    deck = session.deck()
    scope_id = audit.reporting_scope(deck, scope)
    event = audit.report_missing(deck, text, scope_id, labels, undoable=True)
    name = one_line(scopes.scope_names(deck).get(scope_id, scope_id), 60)
    advice = "No memory was stored: `memdeck remember` does so."
    session.show(event, f"Reported as missing from {name}. {advice}")


def _print_recalls(session: Session, shown: list[adapter.Recall]) -> None:
    names = scopes.scope_names(session.deck())
    rows = [
        (
            recall.event_id[:8],
            format_time(recall.timestamp),
            names.get(recall.scope, recall.scope),
            _model_call(recall),
            recall.count,
            recall.evidence,
            output.excerpt(recall.query or "(unknown)"),
        )
        for recall in shown
    ]
    output.table(("EVENT", "WHEN", "SCOPE", "CALL", "IDS", "EVIDENCE", "QUERY"), rows)
    counts = Counter(recall.evidence for recall in shown)
    kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in adapter.Evidence if counts[kind])
    output.say(f"\n{counted(len(shown), 'recall')}: {kinds}. `memdeck recalls EVENT` shows one.")


def _print_recall(session: Session, recall: adapter.Recall) -> None:
    deck = session.deck()
    turn = f"turn {recall.turn or '?'} of {recall.session_id or '?'}"
    output.fields(
        [
            ("Event", recall.event_id),
            ("Time", format_time(recall.timestamp)),
            ("Scope", scopes.scope_names(deck).get(recall.scope, recall.scope)),
            ("Call", f"{_model_call(recall)}, {turn}"),
        ]
    )
    output.say(f"\nQuery ({recall.query_source})\n{recall.query or ''}")
    output.say(f"\nInjected: {recall.count} ({recall.evidence}, from {recall.ids_source})")
    for memory in recalls.injected_memories(deck, recall):
        later_status = "" if memory.status_now == "active" else f" (since {memory.status_now})"
        output.say(f"- {memory.id[:8]}{later_status} {memory.text or '(its text is gone)'}")
    for memory_id in recall.withheld_ids:
        output.say(f"- {memory_id[:8]} was withheld, as it is an injection.")
    output.say(f"\nReply ({recall.reply_source})\n{recall.reply or ''}")


def _model_call(recall: adapter.Recall) -> str:
    """Return what the model was called for, with its step in the turn, such as "chat+2"."""
    return f"{recall.purpose}+{recall.step}" if recall.step else str(recall.purpose)
