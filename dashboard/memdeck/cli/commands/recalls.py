"""Looking at what the agent recalled, and giving feedback on it."""

from __future__ import annotations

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
@click.option("--manual", is_flag=True, help="The agent's own searches, in place of recalls.")
@click.option("--memory", metavar="ID", help="Only those that were given this memory.")
@pass_session
def list_recalls(
    session: Session,
    event: str | None,
    scope: str | None,
    since: str | None,
    turns: bool,
    manual: bool,
    memory: str | None,
) -> None:
    """List what the agent was given for each question, or show one EVENT in full."""
    deck = session.deck()
    event_ids = None if event is None else [recalls.find_recall(deck, event)]
    memory_id = None if memory is None else deck.memories().find(memory).id
    scope_id = session.optional_scope(scope)
    cutoff = session.since(since)
    if event_ids:
        manual = any(call.is_manual for call in recalls.find_calls(deck, None, event_ids).values())
    if manual:
        past = recalls.past_searches(deck, scope_id, event_ids, cutoff)
    else:
        with output.progress() as progress:
            past = recalls.past_recalls(deck, scope_id, event_ids, cutoff, progress)
    shown = [recall for recall in past.recalls if recall.opens_turn or manual or not turns]
    if memory_id:
        shown = [recall for recall in shown if memory_id in recall.injected_ids]
    data = [recall.to_json() for recall in shown]
    if not shown:
        kind = "manual search" if manual else "automatic recall"
        if memory_id:
            session.show(data, f"No {kind} on record was given that memory.")
        else:
            session.show(data, f"No {kind} was logged there. `memdeck scopes` lists the projects.")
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
            f"{recall.count}" if recall.evidence.is_certain else f"{recall.count}?",
            output.excerpt(recall.query or "(unknown)"),
        )
        for recall in shown
    ]
    output.table(("EVENT", "WHEN", "PROJECT", "FOR", "GIVEN", "QUESTION"), rows)
    if shown[0].is_manual:
        summary = f"{counted(len(shown), 'manual search', 'manual searches')}."
    else:
        summary = f"{counted(len(shown), 'recall')}."
    unsure_count = sum(not recall.evidence.is_certain for recall in shown)
    if unsure_count:
        summary += f" For the {unsure_count:,} marked ?, it is not certain what was given."
    output.say(f"\n{summary} `memdeck recalls EVENT` shows one.")


def _print_recall(session: Session, recall: adapter.Recall) -> None:
    deck = session.deck()
    details = audit.describe_recall(deck, recall)
    turn = f"turn {recall.turn or '?'} of {recall.session_id or '?'}"
    output.fields(
        [
            ("Event", recall.event_id),
            ("Time", format_time(recall.timestamp)),
            ("Project", scopes.scope_names(deck).get(recall.scope, recall.scope)),
            ("For", f"{_model_call(recall)}, {turn}"),
        ]
    )
    output.say(f"\nQuestion\n{details.evidence.message.or_why_not}")
    caution = f" ({recall.evidence.caution})" if recall.evidence.caution else ""
    output.say(f"\nGiven: {recall.count}{caution}")
    passed_over = [item for item in details.items if item.kind is audit.ItemKind.PASSED_OVER]
    for item in details.items:
        if item in passed_over[:1]:
            output.say("\nPassed over")
        memory = details.evidence.memories[item.id]
        remarks = "".join(f" [{remark}]" for remark in memory.remarks)
        output.say(f"- {memory.id[:8]}{remarks} {memory.text or '(its text is gone)'}")
        if item in passed_over and memory.id in details.reasons:
            output.say(f"  Why: {details.reasons[memory.id]}.")
    for memory_id in recall.withheld_ids:
        output.say(f"- {memory_id[:8]} was withheld, as it is an injection.")
    output.say(f"\nReply\n{details.evidence.reply.or_why_not}")


def _model_call(recall: adapter.Recall) -> str:
    """Return what the model was called for, such as "chat, step 3"."""
    if recall.is_manual:
        return "search"
    return f"{recall.purpose}, step {recall.step + 1}" if recall.step else str(recall.purpose)
