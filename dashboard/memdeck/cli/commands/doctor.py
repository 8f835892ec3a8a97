"""The commands that diagnose the store, the agent's settings and its embedder."""

from __future__ import annotations

import textwrap
from collections import Counter

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import confirmation_options
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import actions, adapter, doctor, text


@click.command("doctor")
@click.argument("names", metavar="[CHECK]...", nargs=-1)
@click.option("--check", "gate", is_flag=True, help="Exit with status 3 if there is a problem.")
@click.option("--repair", is_flag=True, help="Mend a damaged store, as `memdeck repair` does.")
@confirmation_options
@pass_session
def doctor_command(session: Session, names: tuple[str, ...], gate: bool, repair: bool) -> None:
    """Find what is wrong, with the cause and the remedy. Name CHECKs to run only those."""
    if repair:
        if names or gate:
            raise click.UsageError("--repair runs no checks.")
        with output.progress() as progress:
            plan = actions.plan_repair(session.deck(), progress)
        confirm.run(session, plan)
        return
    # The session's own deck would print warnings that only repeat what the checks say.
    with output.progress() as progress:
        checks = doctor.run_checks(session.new_deck(), progress, names)
    session.show([check.to_json() for check in checks], lambda: _print_checks(checks))
    if gate and not all(check.ok for check in checks):
        raise click.exceptions.Exit(EXIT_CHECK)


def _print_checks(checks: list[adapter.CheckReport]) -> None:
    for check in checks:
        result = check.result
        output.say(f"{result.status.label:<11}  {check.title} ({check.name})")
        remedy = f"\n→ {result.remedy}" if result.remedy else ""
        output.say(textwrap.indent(result.detail + remedy, "    "))
    counts = Counter(check.result.status for check in checks)
    problems = text.counted(counts[adapter.CheckStatus.PROBLEM], "problem")
    output.say(
        f"\n{problems}, {counts[adapter.CheckStatus.ADVICE]} with advice, "
        f"{counts[adapter.CheckStatus.UNCHECKED]} unchecked, {counts[adapter.CheckStatus.OK]} ok."
    )
