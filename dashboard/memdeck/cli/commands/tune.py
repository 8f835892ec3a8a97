"""Learning a ranker from labels, and putting it into effect."""

from pathlib import Path

import click

from memdeck.cli import confirm, output
from memdeck.cli.eval_options import eval_store_option, open_evals, setup_option
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import Session, pass_session


@click.command()
@click.argument("name", metavar="[PACK]", required=False)
@scope_option("With no PACK, only this scope's labels.")
@click.option(
    "--report-on", metavar="PACK", help="Report on this pack, not on a split of the first."
)
@setup_option
@click.option("--seed", type=click.IntRange(0), default=0, help="For the splits and the intervals.")
@eval_store_option
@pass_session
def tune(
    session: Session,
    name: str | None,
    scope: str | None,
    report_on: str | None,
    changes: tuple[str, ...],
    seed: int,
    eval_store: Path | None,
) -> None:
    """Propose a ranker, and settings for the plugin, from a pack or from your labels."""
    from memdeck_core.evals import find_pack, pack_from_labels, parse_setup
    from memdeck_core.evals import tune as tuner_tune

    if name and scope:
        raise click.UsageError("--scope chooses among labels, and a pack is used whole.")
    deck, store = open_evals(session, eval_store)
    setup = parse_setup(deck, store, changes)
    held_out = find_pack(store, report_on) if report_on else None
    with output.progress() as progress:
        if name:
            pack = find_pack(store, name)
        else:
            deck.store.check()
            pack = pack_from_labels(
                deck, scope=session.optional_scope(scope), progress=progress
            ).pack
        tuning = tuner_tune(deck, store, pack, setup, progress, seed=seed, report_on=held_out)
    lines = list(tuning.lines())
    if tuning.ranker:
        reference = tuning.folder if eval_store else tuning.folder.name
        lines.append(f"Nothing was changed. `memdeck tune-apply {reference}` uses the ranker.")
    session.show(tuning.to_json(), lambda: output.say("\n".join(lines)))


@click.command("tune-apply")
@click.argument("reference", metavar="RANKER")
@eval_store_option
@changing
@pass_session
def tune_apply(session: Session, reference: str, eval_store: Path | None) -> None:
    """Search with a ranker: a tuning's id, a ranker's file, or `untuned`. It can be undone."""
    from memdeck_core.actions import plan_use_ranker
    from memdeck_core.evals import find_ranker

    deck = session.deck()
    ranker = find_ranker(open_evals(session, eval_store)[1], reference)
    confirm.run(session, plan_use_ranker(deck, ranker, reference))
