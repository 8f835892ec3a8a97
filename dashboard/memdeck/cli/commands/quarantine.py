"""What the write gate held back."""

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import Session, pass_session

_ids = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.group()
def quarantine() -> None:
    """List, release or discard the texts that the write gate held back."""


@quarantine.command("list")
@scope_option()
@pass_session
def list_held(session: Session, scope: str | None) -> None:
    """List them, oldest first, with secrets masked."""
    from memdeck_core.capture import quarantined

    scopes = None if scope is None else [session.scope(scope, allow_new=True)]
    held = [each.to_json() for each in quarantined(session.deck(), scopes)]

    def for_people() -> None:
        if not held:
            output.say("Nothing is in quarantine.")
            return
        rows = ((h["id"][:8], h["origin"], ", ".join(h["reasons"]), h["text"]) for h in held)
        output.table(("ID", "ORIGIN", "WHY", "TEXT"), rows)

    session.show(held, for_people)


@quarantine.command()
@_ids
@changing
@pass_session
def release(session: Session, ids: tuple[str, ...]) -> None:
    """Store them after all, as memories or as a conversation's facts."""
    from memdeck_core.capture import plan_release

    confirm.run(session, plan_release(session.deck(), ids))


@quarantine.command()
@_ids
@changing
@pass_session
def discard(session: Session, ids: tuple[str, ...]) -> None:
    """Drop them. It can be undone."""
    from memdeck_core.capture import plan_discard

    confirm.run(session, plan_discard(session.deck(), ids))
