"""Looking at memories, and at what memdeck has done to them."""

import click

from memdeck.cli import output
from memdeck.cli.options import scope_option
from memdeck.cli.session import Session, pass_session

_LISTED = ("id", "text", "scope", "status", "category", "timestamp")
_reveal = click.option("--reveal", is_flag=True, help="Show secrets as they are.")


@click.command("list")
@scope_option()
@click.option("--all", "hidden", is_flag=True, help="Include merged and disabled memories.")
@_reveal
@pass_session
def list_memories(session: Session, scope: str | None, hidden: bool, reveal: bool) -> None:
    """List memories, newest first."""
    from memdeck_core.clock import format_time
    from memdeck_core.scopes import scope_names

    deck, chosen = session.deck(), session.optional_scope(scope)
    table = deck.memories().within(None if chosen is None else [chosen], hidden=hidden)
    rows = table.select(_LISTED).sort_by([("timestamp", "descending")]).to_pylist()
    for row in rows:
        row["timestamp"] = int(row["timestamp"])

    def for_people() -> None:
        if not rows:
            output.say("No memories." if hidden else "No active memories. --all adds hidden ones.")
            return
        names = scope_names(deck)
        output.table(
            ("ID", "SCOPE", "STATUS", "STORED (UTC)", "TEXT"),
            (
                (
                    *(r["id"], names[r["scope"]], r["status"], format_time(r["timestamp"])),
                    output.excerpt(r["text"]),
                )
                for r in rows
            ),
        )

    session.show(rows, for_people)


@click.command()
@click.argument("memory_id", metavar="ID")
@_reveal
@pass_session
def show(session: Session, memory_id: str, reveal: bool) -> None:
    """Show one memory, with its history."""
    from memdeck_core.actions.biography import biography
    from memdeck_core.clock import format_time
    from memdeck_core.scopes import scope_names

    deck = session.deck()
    memory = deck.memories().find(memory_id)
    happenings = biography(deck, memory.id)
    if memory.metadata is None:
        output.warn("This memory's metadataJson is not valid JSON, so it is shown as it is stored.")

    def for_people() -> None:
        output.say(f"{memory.text}\n")
        output.fields(
            (
                ("Id", memory.id),
                ("Scope", scope_names(deck)[memory.scope]),
                ("Status", memory.status),
                ("Category", f"{memory.category}, importance {memory.importance:g}"),
                ("Stored", f"{format_time(memory.timestamp)} UTC"),
                ("Recalls", f"{memory.recall_count}, last {format_time(memory.last_recalled)}"),
                ("Model", memory.embedding_model),
                ("Metadata", output.masker().json(memory.row["metadataJson"] or "")),
            )
        )
        if happenings:
            output.say()
            rows = ((format_time(h.timestamp), h.kind, h.detail) for h in happenings)
            output.table(("WHEN (UTC)", "WHAT", "DETAIL"), rows)

    session.show({**memory.to_json(), "history": [vars(h) for h in happenings]}, for_people)


@click.command()
@pass_session
def history(session: Session) -> None:
    """List the changes that memdeck has made, newest first."""
    from memdeck_core.clock import format_time
    from memdeck_core.journal import history as journal_history

    actions = journal_history(session.deck())

    def for_people() -> None:
        if not actions:
            output.say("memdeck has not changed this store.")
            return
        output.table(
            ("ACTION", "WHEN (UTC)", "BY", "STATE", "WHAT"),
            ((a.id, format_time(a.timestamp), a.actor, a.standing, a.summary) for a in actions),
        )

    session.show([action.to_json() for action in actions], for_people)
