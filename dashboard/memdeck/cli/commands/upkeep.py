"""Looking after the store's files, and repairing what the plugin or a crash has done."""

from pathlib import Path

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import changing
from memdeck.cli.session import Session, pass_session


@click.command()
@changing
@pass_session
def reconcile(session: Session) -> None:
    """Apply again what a running plugin has overwritten.

    It also finishes an action that a crash cut short, drops duplicate rows of one id, and clears
    tags that the plugin can no longer read.
    """
    from memdeck_core.actions import plan_reconcile

    confirm.run(session, plan_reconcile(session.deck()))


@click.command()
@click.option("--keep-history", is_flag=True, help="Keep old versions; safe while OpenCode runs.")
@changing
@pass_session
def compact(session: Session, keep_history: bool) -> None:
    """Join the store's files and remove old versions."""
    from memdeck_core.actions import plan_compact

    confirm.run(session, plan_compact(session.deck(), keep_history))


@click.command()
@changing
@pass_session
def reindex(session: Session) -> None:
    """Build the indexes that the plugin looks for."""
    from memdeck_core.actions import plan_reindex

    confirm.run(session, plan_reindex(session.deck()))


@click.command()
@changing
@pass_session
def repair(session: Session) -> None:
    """Make a damaged store writable again."""
    from memdeck_core.actions import plan_repair

    with output.progress() as progress:
        plan = plan_repair(session.deck(), progress)
    confirm.run(session, plan)


@click.command("keep-history")
@click.argument("days", type=int)
@changing
@pass_session
def keep_history(session: Session, days: int) -> None:
    """Set how far back audits can rebuild recalls."""
    from memdeck_core.actions import plan_history_length

    confirm.run(session, plan_history_length(session.deck(), days))


@click.command()
@click.argument("scope")
@click.option(
    "--older-than", "days", type=int, required=True, metavar="DAYS", help="Newer events stay."
)
@click.option("--archive", type=click.Path(path_type=Path), required=True, help="Where they go.")
@changing
@pass_session
def expire(session: Session, scope: str, days: int, archive: Path) -> None:
    """Move one scope's old events to an archive."""
    from memdeck_core.actions import plan_retention

    confirm.run(session, plan_retention(session.deck(), session.scope(scope), days, archive))
