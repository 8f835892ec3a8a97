"""Looking at memories, and changing them."""

from __future__ import annotations

from typing import Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    confirmation_options,
    engine_options,
    ids_argument,
    reveal_option,
    scope_option,
    since_option,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import actions, journal, recalls, scopes
from memdeck_core.clock import format_time
from memdeck_core.text import counted, one_line

_LISTED_COLUMNS = ("id", "text", "scope", "status", "category", "timestamp", "path")
_PAIRS_SHOWN = 40


@click.command("list")
@scope_option()
@since_option
@click.option("--all", "hidden", is_flag=True, help="Include merged and disabled memories.")
@reveal_option
@pass_session
def list_memories(
    session: Session, scope: str | None, since: str | None, hidden: bool, reveal: bool
) -> None:
    """List memories, newest first."""
    deck = session.deck()
    chosen_scopes = None if scope is None else [session.scope(scope)]
    start = session.since(since)
    table = deck.memories().within(chosen_scopes, hidden=hidden)
    columns = [name for name in _LISTED_COLUMNS if name in table.column_names]
    rows = table.select(columns).sort_by([("timestamp", "descending")]).to_pylist()
    if start is not None:
        rows = [row for row in rows if row["timestamp"] >= start]
    for row in rows:
        row["timestamp"] = int(row["timestamp"])
    if rows:
        session.show(rows, lambda: _print_memories(session, rows))
    elif start is not None:
        session.show([], f"No memory has been stored since {format_time(start)}.")
    else:
        session.show(
            [], "No memories." if hidden else "No active memories. --all adds hidden ones."
        )


@click.command("show")
@click.argument("memory_id", metavar="ID")
@reveal_option
@pass_session
def show_memory(session: Session, memory_id: str, reveal: bool) -> None:
    """Show one memory, with its history."""
    deck = session.deck()
    memory = deck.memories().find(memory_id)
    history = actions.memory_history(deck, memory.id)
    if memory.metadata is None:
        output.warn("This memory's metadataJson is not valid JSON, so it is shown as it is stored.")

    def print_memory() -> None:
        output.say(f"{memory.text}\n")
        output.fields(
            [
                ("Id", memory.id),
                ("Scope", scopes.scope_names(deck)[memory.scope]),
                ("Status", memory.status),
                ("Category", f"{memory.category}, importance {memory.importance:g}"),
                ("Stored", format_time(memory.timestamp)),
                ("Recalls", recalls.describe_use(deck, memory)),
                ("File", memory.row["path"])
                if "path" in memory.row
                else ("Model", memory.embedding_model),
                ("Metadata", output.masker().json(memory.row["metadataJson"] or "")),
            ]
        )
        if history:
            output.say()
            rows = [(format_time(entry.timestamp), entry.kind, entry.detail) for entry in history]
            output.table(("WHEN", "WHAT", "DETAIL"), rows)

    session.show({**memory.to_json(), "history": [vars(entry) for entry in history]}, print_memory)


@click.command()
@click.argument("text")
@scope_option("Where to store it. Default: the current folder's scope.")
@click.option("--category", default="fact", show_default=True)
@confirmation_options
@pass_session
def remember(session: Session, text: str, scope: str | None, category: str) -> None:
    """Store a memory."""
    deck = session.deck(must_exist=False)
    target = session.scope(scope, allow_new=True)
    confirm.run(session, actions.plan_remember(deck, text, target, category))


@click.command()
@click.argument("memory_id", metavar="ID")
@click.option("--text", required=True, help="The corrected text.")
@confirmation_options
@pass_session
def edit(session: Session, memory_id: str, text: str) -> None:
    """Correct a memory, and embed it again."""
    confirm.run(session, actions.plan_edit(session.deck(), memory_id, text))


@click.command()
@ids_argument
@confirmation_options
@pass_session
def delete(session: Session, ids: tuple[str, ...]) -> None:
    """Delete memories, keeping them in the journal."""
    confirm.run(session, actions.plan_delete(session.deck(), ids))


@click.command()
@ids_argument
@confirmation_options
@pass_session
def disable(session: Session, ids: tuple[str, ...]) -> None:
    """Hide memories from recall."""
    confirm.run(session, actions.plan_disable(session.deck(), ids))


@click.command()
@ids_argument
@confirmation_options
@pass_session
def enable(session: Session, ids: tuple[str, ...]) -> None:
    """Bring back disabled or merged memories."""
    confirm.run(session, actions.plan_enable(session.deck(), ids))


@click.command()
@ids_argument
@click.option("--forecast", is_flag=True, help="Say whether the agent would then recall them.")
@confirmation_options
@pass_session
def promote(session: Session, ids: tuple[str, ...], forecast: bool) -> None:
    """Move memories to the global scope."""
    confirm.run(session, actions.plan_promote(session.deck(), ids, forecast=forecast))


@click.command()
@ids_argument
@scope_option("The project to move them to. Default: the current folder's.")
@confirmation_options
@pass_session
def demote(session: Session, ids: tuple[str, ...], scope: str | None) -> None:
    """Move global memories to one project."""
    deck = session.deck()
    target = session.scope(scope, allow_new=True)
    confirm.run(session, actions.plan_demote(deck, ids, target))


@click.command()
@ids_argument
@scope_option("The scope to move them to. Default: the current folder's.")
@confirmation_options
@pass_session
def rescope(session: Session, ids: tuple[str, ...], scope: str | None) -> None:
    """Move memories to any other scope."""
    deck = session.deck()
    target = session.scope(scope, allow_new=True)
    confirm.run(session, actions.plan_move_memories(deck, ids, target))


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--phrase", "phrases", multiple=True, help="Cut this exact text out everywhere.")
@click.option("--whole", is_flag=True, help="Erase the memories that hold the phrase.")
@confirmation_options
@pass_session
def erase(session: Session, ids: tuple[str, ...], phrases: tuple[str, ...], whole: bool) -> None:
    """Remove a text from the whole store, for good.

    ID is a memory's, an episode's or a fact's, even a deleted one, or an event's.
    Anything else that holds the text loses just those words.
    """
    if not ids and not phrases:
        raise click.UsageError("Give an ID, or --phrase.")
    if whole and not phrases:
        raise click.UsageError("--whole needs --phrase. A memory named by ID always goes whole.")
    confirm.run(session, actions.plan_erase(session.deck(), ids, phrases, whole=whole))


@click.command()
@click.argument("scope", required=False)
@click.option("--all", "every_scope", is_flag=True, help="Each scope of the store in turn.")
@engine_options
@confirmation_options
@pass_session
def consolidate(session: Session, scope: str | None, every_scope: bool) -> None:
    """Merge the memories that provably say the same."""
    if every_scope == (scope is not None):
        raise click.UsageError("Give either a scope or --all.")
    deck = session.deck()
    chosen_scope = session.optional_scope(scope)
    engine = session.open_engine()
    with output.progress() as progress:
        result = actions.consolidation(deck, chosen_scope, progress, engine=engine)
    confirm.run(session, result.plan, _summarize_consolidation)
    if session.dry_run and result.review and not session.json:
        pairs = result.review[:_PAIRS_SHOWN]
        rows = [(*pair.ids, f"{pair.cosine:.3f}", pair.reason) for pair in pairs]
        output.table(("OLDER", "NEWER", "COSINE", "HELD BACK"), rows)
        output.say("The dashboard's consolidate key reviews them, and `memdeck merge` settles one.")


@click.command()
@ids_argument
@click.option("--into", metavar="ID", help="The memory that survives.")
@click.option("--never", is_flag=True, help="Keep two memories, and do not ask about them again.")
@confirmation_options
@pass_session
def merge(session: Session, ids: tuple[str, ...], into: str | None, never: bool) -> None:
    """Settle a close pair: merge it on your word, or keep it apart."""
    if never == (into is not None):
        raise click.UsageError("Give either --into or --never.")
    deck = session.deck()
    memories = deck.memories()
    full_ids = list(dict.fromkeys(memories.find(reference).id for reference in ids))
    if into is not None:
        survivor = memories.find(into).id
        plan = actions.plan_merge(deck, dict.fromkeys(full_ids, survivor))
    elif len(full_ids) == 2:
        plan = actions.plan_merge(deck, {}, [(full_ids[0], full_ids[1])])
    else:
        raise click.UsageError("--never takes two different memories.")
    confirm.run(session, plan)


def _print_memories(session: Session, rows: list[dict[str, Any]]) -> None:
    names = scopes.scope_names(session.deck())
    lines = [
        (
            row["id"],
            names[row["scope"]],
            row["status"],
            format_time(row["timestamp"]),
            output.excerpt(row["text"]),
        )
        for row in rows
    ]
    output.table(("ID", "SCOPE", "STATUS", "STORED", "TEXT"), lines)


def _summarize_consolidation(outcome: journal.Outcome) -> str:
    """Return the outcome in one line, which suits the log of a scheduled run."""
    data = outcome.plan.data
    parts = [
        f"{len(outcome.changes):,} merged",
        f"{counted(len(data['review']), 'pair')} to review",
    ]
    if outcome.left_alone:
        parts.append(f"{len(outcome.left_alone):,} left alone (changed meanwhile)")
    if data["not_compared"]:
        parts.append(f"{data['not_compared']:,} compared by text only")
    summary = f"{one_line(outcome.plan.title)}: {', '.join(parts)}."
    if outcome.applied:
        summary += f" `memdeck undo {outcome.action}` takes it back."
    return summary
