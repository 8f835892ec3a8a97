"""Past recalls, rebuilt."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

from memdeck.cli import output
from memdeck.cli.options import scope_option, since_option
from memdeck.cli.session import Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.adapter import Recall
    from memdeck_core.deck import Deck


@click.command()
@click.argument("event", required=False)
@scope_option("Only this scope's. Default: every scope's.")
@since_option
@click.option("--turns", is_flag=True, help="Only each turn's first chat step.")
@pass_session
def recalls(
    session: Session, event: str | None, scope: str | None, since: str | None, turns: bool
) -> None:
    """List automatic recalls with their query, memories and reply, or show one EVENT."""
    from memdeck_core.recalls import find_recall, past_recalls

    deck = session.deck()
    chosen = None if event is None else [find_recall(deck, event)]
    with output.progress() as progress:
        rebuilt = past_recalls(
            deck, session.optional_scope(scope), chosen, session.since(since), progress
        )
    found = [recall for recall in rebuilt.recalls if recall.opens_turn or not turns]
    session.show(
        [recall.to_json() for recall in found],
        lambda: _print_one(deck, found[0]) if chosen and found else _print_all(deck, found),
    )
    for limitation in rebuilt.limitations:
        output.warn(limitation)


def _print_all(deck: Deck, found: list[Recall]) -> None:
    from memdeck_core.adapter import Evidence
    from memdeck_core.clock import format_time
    from memdeck_core.scopes import scope_names
    from memdeck_core.text import counted

    if not found:
        output.say("No automatic recall was logged there. `memdeck scopes` lists the projects.")
        return
    names = scope_names(deck)
    output.table(
        ("EVENT", "WHEN (UTC)", "SCOPE", "CALL", "IDS", "EVIDENCE", "QUERY"),
        (
            (
                recall.event_id[:8],
                format_time(recall.timestamp),
                names.get(recall.scope, recall.scope),
                _call(recall),
                recall.count,
                recall.evidence,
                output.excerpt(recall.query or "(unknown)"),
            )
            for recall in found
        ),
    )
    counts = Counter(recall.evidence for recall in found)
    kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in Evidence if counts[kind])
    output.say(f"\n{counted(len(found), 'recall')}: {kinds}. `memdeck recalls EVENT` shows one.")


def _print_one(deck: Deck, recall: Recall) -> None:
    from memdeck_core.clock import format_time
    from memdeck_core.recalls import injected_memories
    from memdeck_core.scopes import scope_names

    output.fields(
        [
            ("Event", recall.event_id),
            ("Time", f"{format_time(recall.timestamp)} UTC"),
            ("Scope", scope_names(deck).get(recall.scope, recall.scope)),
            ("Call", f"{_call(recall)}, turn {recall.turn or '?'} of {recall.session_id or '?'}"),
        ]
    )
    output.say(f"\nQuery ({recall.query_source})\n{recall.query or ''}")
    output.say(f"\nInjected: {recall.count} ({recall.evidence}, from {recall.ids_source})")
    for memory in injected_memories(deck, recall):
        since = "" if memory.status_now == "active" else f" (since {memory.status_now})"
        output.say(f"- {memory.id[:8]}{since} {memory.text or '(its text is gone)'}")
    for memory_id in recall.withheld_ids:
        output.say(f"- {memory_id[:8]} was withheld, as it is an injection.")
    output.say(f"\nReply ({recall.reply_source})\n{recall.reply or ''}")


def _call(recall: Recall) -> str:
    return f"{recall.purpose}+{recall.step}" if recall.step else str(recall.purpose)
