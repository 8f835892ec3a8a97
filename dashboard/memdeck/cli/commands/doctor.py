"""Diagnosing the store, the plugin's settings and its embedder."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import TYPE_CHECKING

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import confirmation_options, scope_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.adapter import CheckReport


@click.command()
@click.argument("names", metavar="[CHECK]...", nargs=-1)
@click.option("--check", "gate", is_flag=True, help="Exit with status 3 if there is a problem.")
@click.option("--repair", is_flag=True, help="Mend a damaged store, as `memdeck repair` does.")
@confirmation_options
@pass_session
def doctor(session: Session, names: tuple[str, ...], gate: bool, repair: bool) -> None:
    """Find what is wrong, with the cause and the remedy. Name CHECKs to run only those."""
    from memdeck_core.actions import plan_repair
    from memdeck_core.doctor import run_checks

    if repair:
        if names or gate:
            raise click.UsageError("--repair runs no checks.")
        with output.progress() as progress:
            plan = plan_repair(session.deck(), progress)
        confirm.run(session, plan)
        return
    # Not the session's own deck, whose warnings would only say again what the checks say.
    with output.progress() as progress:
        checks = run_checks(session.new_deck(), progress, names)
    session.show([check.to_json() for check in checks], lambda: _print(checks))
    if gate and not all(check.ok for check in checks):
        raise click.exceptions.Exit(EXIT_CHECK)


@click.command("try-settings")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@scope_option("Only this scope's turns. Default: every scope's.")
@pass_session
def try_settings(session: Session, pairs: tuple[str, ...], scope: str | None) -> None:
    """Replay recent turns under other plugin settings, such as retrieval.recencyBoost=false."""
    from memdeck_core.doctor import difference_lines, run_trials, score_lines
    from memdeck_core.search import agent_ranking, parse_overrides

    deck = session.deck()
    overrides = parse_overrides(deck, pairs)
    with output.progress() as progress:
        present, tried = run_trials(deck, [overrides], session.optional_scope(scope), progress)

    def for_people() -> None:
        changed = list(difference_lines(present, tried))
        lines = [
            "What would have been injected (+ gained, - dropped, * closest to the query):",
            *(changed or ["  The same, in every turn."]),
            f"\nOf {len(present.turns)} turns, those whose stored answer is injected:",
            *score_lines([present, tried]),
            f"\n{agent_ranking(deck).how_to_adopt(overrides)}",
        ]
        output.say("\n".join(lines))

    session.show({"present": present.to_json(), "tried": tried.to_json()}, for_people)


def _print(checks: list[CheckReport]) -> None:
    from memdeck_core.adapter import Status
    from memdeck_core.text import counted

    for check in checks:
        result = check.result
        output.say(f"{result.status.label:<11}  {check.title} ({check.name})")
        remedy = f"\n→ {result.remedy}" if result.remedy else ""
        output.say(textwrap.indent(result.detail + remedy, "    "))
    counts = Counter(check.result.status for check in checks)
    output.say(
        f"\n{counted(counts[Status.PROBLEM], 'problem')}, {counts[Status.ADVICE]} with advice, "
        f"{counts[Status.UNCHECKED]} unchecked, {counts[Status.OK]} ok."
    )
