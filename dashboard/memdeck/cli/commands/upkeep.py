"""Looking after the store's files, indexes and vectors."""

from __future__ import annotations

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    confirmation_options,
    engine_options,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import actions


@click.command()
@click.option("--keep-history", is_flag=True, help="Keep old versions; safe while the agent runs.")
@confirmation_options
@pass_session
def compact(session: Session, keep_history: bool) -> None:
    """Join the store's files and remove old versions."""
    confirm.run(session, actions.plan_compact(session.deck(), keep_history))


@click.command()
@confirmation_options
@pass_session
def reindex(session: Session) -> None:
    """Build the indexes that the agent looks for."""
    confirm.run(session, actions.plan_reindex(session.deck()))


@click.command()
@confirmation_options
@pass_session
def repair(session: Session) -> None:
    """Make a damaged store writable again."""
    with output.progress() as progress:
        plan = actions.plan_repair(session.deck(), progress)
    confirm.run(session, plan)


@click.command("keep-history")
@click.argument("days", type=int)
@confirmation_options
@pass_session
def set_history_length(session: Session, days: int) -> None:
    """Set how far back audits can rebuild recalls."""
    confirm.run(session, actions.plan_history_length(session.deck(), days))


@click.command()
@click.option("--model", help="The model to move to. Default: the embedder's own.")
@click.option("--damaged", is_flag=True, help="Only mend damaged vectors; keep the store's model.")
@click.option("--all", "everything", is_flag=True, help="Embed even the rows that look sound.")
@engine_options
@confirmation_options
@pass_session
def reembed(session: Session, model: str | None, damaged: bool, everything: bool) -> None:
    """Move the store to the embedder's model, or mend its damaged vectors."""
    if damaged and (everything or model):
        raise click.UsageError("--damaged goes with neither --all nor --model.")
    deck = session.deck()
    engine = session.open_engine()
    with output.progress() as progress:
        plan = actions.plan_reembed(
            deck,
            model,
            only_damaged=damaged,
            everything=everything,
            progress=progress,
            engine=engine,
        )
    confirm.run(session, plan)
