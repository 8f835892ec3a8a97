"""Listing, naming, moving and retiring whole scopes."""

from __future__ import annotations

from pathlib import Path

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    confirmation_options,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import actions, journal, recalls, scopes
from memdeck_core.clock import format_time


@click.command("scopes")
@pass_session
def show_scopes(session: Session) -> None:
    """List every scope with its project, counts and last activity."""
    deck = session.deck()
    listed = scopes.list_scopes(deck)
    if not listed:
        session.show([], "The store holds no memories and no events yet.")
        return
    rows = (
        (
            info.name,
            info.active,
            info.total,
            format_time(info.last_activity),
            info.scope,
            info.directory or "",
        )
        for info in listed
    )
    session.show(
        [info.to_json() for info in listed],
        lambda: output.table(("NAME", "ACTIVE", "TOTAL", "LAST ACTIVITY", "ID", "FOLDER"), rows),
    )
    has_unnamed = any(info.name.startswith(scopes.PROJECT_PREFIX) for info in listed)
    if has_unnamed and deck.agent.has_projects:
        for problem in recalls.agent_transcripts(deck).problems:
            output.warn(f"Some scopes have no name. {problem}")


@click.command("name-scope")
@click.argument("scope")
@click.argument("name", required=False)
@click.option("--reset", is_flag=True, help="Go back to the name of the project's folder.")
@pass_session
def name_scope(session: Session, scope: str, name: str | None, reset: bool) -> None:
    """Give a scope a name of your own."""
    has_name = bool(name and name.strip())
    if reset == has_name:
        raise click.UsageError("Give either a NAME or --reset.")
    deck = session.deck()
    scope_id = session.scope(scope)
    with deck.store.writing():  # No other scope may take the name between plan and apply.
        outcome = journal.apply(deck, actions.plan_name_scope(deck, scope_id, name or ""))
    new_name = scopes.scope_names(deck).get(scope_id, name or scope_id)
    session.show(
        {"scope": scope_id, "name": new_name, "action": outcome.action},
        f"{scope_id} is now called {new_name}.",
    )


@click.command()
@click.argument("scope")
@click.argument("to")
@confirmation_options
@pass_session
def move(session: Session, scope: str, to: str) -> None:
    """Join a stranded scope to a project's present one."""
    deck = session.deck()
    plan = actions.plan_move(deck, session.scope(scope), session.scope(to, allow_new=True))
    confirm.run(session, plan)


@click.command()
@click.argument("scope")
@confirmation_options
@pass_session
def clear(session: Session, scope: str) -> None:
    """Delete every memory of a scope."""
    confirm.run(session, actions.plan_clear(session.deck(), session.scope(scope)))


@click.command()
@click.argument("scope")
@click.option("--archive", type=click.Path(path_type=Path), help="First write it all to this file.")
@confirmation_options
@pass_session
def decommission(session: Session, scope: str, archive: Path | None) -> None:
    """Erase everything of a scope, for good.

    To keep some of its memories, first use `promote` or `rescope`.
    """
    confirm.run(session, actions.plan_decommission(session.deck(), session.scope(scope), archive))


@click.command()
@click.argument("scope")
@click.option(
    "--older-than", "days", type=int, required=True, metavar="DAYS", help="Newer events stay."
)
@click.option("--archive", type=click.Path(path_type=Path), required=True, help="Where they go.")
@confirmation_options
@pass_session
def expire(session: Session, scope: str, days: int, archive: Path) -> None:
    """Move one scope's old events to an archive."""
    plan = actions.plan_retention(session.deck(), session.scope(scope), days, archive)
    confirm.run(session, plan)
