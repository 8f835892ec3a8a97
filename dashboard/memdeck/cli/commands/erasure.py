"""Changes that cannot be undone."""

from pathlib import Path

import click

from memdeck.cli import confirm
from memdeck.cli.options import changing
from memdeck.cli.session import Session, pass_session


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--phrase", "phrases", multiple=True, help="Cut this exact text out everywhere.")
@click.option("--whole", is_flag=True, help="Erase the memories that hold the phrase.")
@changing
@pass_session
def erase(session: Session, ids: tuple[str, ...], phrases: tuple[str, ...], whole: bool) -> None:
    """Remove a text from the whole store, for good.

    ID is a memory's, an episode's or a fact's, even a deleted one, or an event's.
    Anything else that holds the text loses just those words.
    """
    from memdeck_core.actions import plan_erase

    if not (ids or phrases):
        raise click.UsageError("Give an ID, or --phrase.")
    if whole and not phrases:
        raise click.UsageError("--whole needs --phrase. A memory named by ID always goes whole.")
    confirm.run(session, plan_erase(session.deck(), ids, phrases, whole=whole))


@click.command()
@click.argument("scope")
@click.option("--archive", type=click.Path(path_type=Path), help="First write it all to this file.")
@changing
@pass_session
def decommission(session: Session, scope: str, archive: Path | None) -> None:
    """Erase everything of a scope, for good.

    To keep some of its memories, first use `promote` or `rescope`.
    """
    from memdeck_core.actions import plan_decommission

    confirm.run(session, plan_decommission(session.deck(), session.scope(scope), archive))
