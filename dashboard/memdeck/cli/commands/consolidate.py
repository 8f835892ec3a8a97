"""Merging duplicates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from memdeck.cli import confirm, output
from memdeck.cli.engine import chosen_engine, engine_options
from memdeck.cli.options import changing
from memdeck.cli.session import Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.journal import Outcome

_PAIRS_SHOWN = 40


@click.command()
@click.argument("scope", required=False)
@click.option("--all", "every_scope", is_flag=True, help="Each scope of the store in turn.")
@engine_options
@changing
@pass_session
def consolidate(session: Session, scope: str | None, every_scope: bool) -> None:
    """Merge the memories that provably say the same."""
    from memdeck_core.actions import consolidation

    if every_scope == (scope is not None):
        raise click.UsageError("Give either a scope or --all.")
    deck, only, engine = session.deck(), session.optional_scope(scope), chosen_engine()
    with output.progress() as progress:
        found = consolidation(deck, only, progress, engine=engine)
    confirm.run(session, found.plan, _summary)
    if session.dry_run and found.review and not session.json:
        rows = ((*p.ids, f"{p.cosine:.3f}", p.reason) for p in found.review[:_PAIRS_SHOWN])
        output.table(("OLDER", "NEWER", "COSINE", "HELD BACK"), rows)
        output.say("The dashboard's consolidate key reviews them, and `memdeck merge` settles one.")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--into", metavar="ID", help="The memory that survives.")
@click.option("--never", is_flag=True, help="Keep two memories, and do not ask about them again.")
@changing
@pass_session
def merge(session: Session, ids: tuple[str, ...], into: str | None, never: bool) -> None:
    """Settle a close pair: merge it on your word, or keep it apart."""
    from memdeck_core.actions import plan_merge

    if never == (into is not None):
        raise click.UsageError("Give either --into or --never.")
    deck = session.deck()
    named = list(dict.fromkeys(deck.memories().find(reference).id for reference in ids))
    if into is not None:
        plan = plan_merge(deck, dict.fromkeys(named, deck.memories().find(into).id))
    elif len(named) == 2:
        plan = plan_merge(deck, {}, [(named[0], named[1])])
    else:
        raise click.UsageError("--never takes two different memories.")
    confirm.run(session, plan)


def _summary(outcome: Outcome) -> str:
    """One line, for a log."""
    from memdeck_core.text import counted, one_line

    data = outcome.plan.data
    parts = [
        f"{len(outcome.changes):,} merged",
        f"{counted(len(data['review']), 'pair')} to review",
    ]
    if outcome.left_alone:
        parts.append(f"{len(outcome.left_alone):,} left alone (changed meanwhile)")
    if data["not_compared"]:
        parts.append(f"{data['not_compared']:,} compared by text only")
    undo = f" `memdeck undo {outcome.action}` takes it back." if outcome.applied else ""
    return f"{one_line(outcome.plan.title)}: {', '.join(parts)}.{undo}"
