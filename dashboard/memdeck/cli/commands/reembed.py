"""Moving to another embedding model."""

import click

from memdeck.cli import confirm, output
from memdeck.cli.engine import chosen_engine, engine_options
from memdeck.cli.options import changing
from memdeck.cli.session import Session, pass_session


@click.command()
@click.option("--model", help="The model to move to. Default: the embedder's own.")
@click.option("--damaged", is_flag=True, help="Only mend damaged vectors; keep the store's model.")
@click.option("--all", "everything", is_flag=True, help="Embed even the rows that look sound.")
@engine_options
@changing
@pass_session
def reembed(session: Session, model: str | None, damaged: bool, everything: bool) -> None:
    """Move the store to the embedder's model, or mend its damaged vectors."""
    from memdeck_core.actions import plan_reembed

    if damaged and (everything or model):
        raise click.UsageError("--damaged goes with neither --all nor --model.")
    deck, engine = session.deck(), chosen_engine()
    with output.progress() as progress:
        plan = plan_reembed(
            deck,
            model,
            only_damaged=damaged,
            everything=everything,
            progress=progress,
            engine=engine,
        )
    confirm.run(session, plan)
