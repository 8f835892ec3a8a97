"""Listing and naming scopes."""

import click

from memdeck.cli import output
from memdeck.cli.session import Session, pass_session


@click.command()
@pass_session
def scopes(session: Session) -> None:
    """List every scope with its project, counts and last activity."""
    from memdeck_core.clock import format_time
    from memdeck_core.recalls import agent_transcripts
    from memdeck_core.scopes import PROJECT_PREFIX, list_scopes

    deck = session.deck()
    found = list_scopes(deck)

    def for_people() -> None:
        if not found:
            output.say("The store holds no memories and no events yet.")
            return
        output.table(
            ("NAME", "ACTIVE", "TOTAL", "LAST ACTIVITY", "ID", "FOLDER"),
            (
                (
                    s.name,
                    s.active,
                    s.total,
                    format_time(s.last_activity),
                    s.scope,
                    s.directory or "",
                )
                for s in found
            ),
        )

    session.show([info.to_json() for info in found], for_people)
    if any(s.name.startswith(PROJECT_PREFIX) for s in found):
        for problem in agent_transcripts(deck).problems:
            output.warn(f"Some scopes have no name. {problem}")


@click.command("name-scope")
@click.argument("scope")
@click.argument("name", required=False)
@click.option("--reset", is_flag=True, help="Go back to the name of the project's folder.")
@pass_session
def name_scope(session: Session, scope: str, name: str | None, reset: bool) -> None:
    """Give a scope a name of your own."""
    from memdeck_core.actions import plan_name_scope
    from memdeck_core.journal import apply
    from memdeck_core.scopes import scope_names

    if reset == bool(name and name.strip()):
        raise click.UsageError("Give either a NAME or --reset.")
    deck, chosen = session.deck(), session.scope(scope)
    with deck.store.writing():
        outcome = apply(deck, plan_name_scope(deck, chosen, name or ""))
    now_called = scope_names(deck).get(chosen, name or chosen)
    session.show(
        {"scope": chosen, "name": now_called, "action": outcome.action},
        lambda: output.say(f"{chosen} is now called {now_called}."),
    )
