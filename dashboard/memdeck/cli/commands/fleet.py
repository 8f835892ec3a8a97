"""Several stores side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from memdeck.cli import output
from memdeck.cli.options import since_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.health import Standing


@click.command()
@click.argument("stores", metavar="[STORE]...", nargs=-1)
@since_option
@click.option("--check", is_flag=True, help="Exit with 3 if a store is in warning, or worse.")
@click.option("--strict", is_flag=True, help="As --check, but watch and no data fail too.")
@pass_session
def fleet(
    session: Session, stores: tuple[str, ...], since: str | None, check: bool, strict: bool
) -> None:
    """Judge several stores side by side, worst first.

    A STORE is a folder or an s3:// URI. Default: those in the setting fleet.stores.
    """
    from memdeck_core.clock import parse_since
    from memdeck_core.config import FleetSettings
    from memdeck_core.health import Verdict, fleet_of, survey

    if not all(store.strip() for store in stores):
        raise click.UsageError("A STORE cannot be empty.")
    # Not the session's own deck: its store need not exist, or be one of these.
    deck = session.new_deck()
    for notice in deck.settings.notices:
        output.warn(str(notice))
    start = None if since is None else parse_since(since, deck.now())
    members = fleet_of(deck, stores or deck.settings.own(FleetSettings).stores)
    with output.progress() as progress:
        found = list(survey(deck, members, start, progress))
    found.sort(key=lambda standing: standing.urgency)
    session.show([standing.as_json() for standing in found], lambda: _print(found))
    worst = found[0].condition.verdict
    if (check and worst is Verdict.WARNING) or (strict and worst is not Verdict.HEALTHY):
        raise click.exceptions.Exit(EXIT_CHECK)


def _print(found: list[Standing]) -> None:
    from memdeck_core.health import GAUGES, Verdict, percent
    from memdeck_core.text import one_line

    def row(standing: Standing) -> list[str]:
        rates = [f"{m.verdict.symbol} {percent(m.value) if m.n else '-'}" for m in standing.metrics]
        memories = "-" if standing.memories is None else f"{standing.memories:,}"
        return [standing.condition.label, memories, *(rates or "-" * len(GAUGES)), standing.store]

    titles = (gauge.short_title.split()[0].upper() for gauge in GAUGES)
    output.table(("VERDICT", "MEMORIES", *titles, "STORE"), map(row, found))
    for standing in found:
        if standing.condition.verdict is not Verdict.HEALTHY:
            output.say(f"\n{standing.condition.verdict.symbol} {one_line(standing.store, 4096)}")
            output.say(f"  {one_line(standing.cause, 600)}\n  {standing.remedy}".rstrip())
