"""The commands that diagnose the store, the agent's settings and its embedder."""

from __future__ import annotations

import textwrap
from collections import Counter

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import confirmation_options, scope_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import actions, adapter, doctor, search, text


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


@click.command("try-settings")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@scope_option("Only this scope's turns. Default: every scope's.")
@pass_session
def try_settings(session: Session, pairs: tuple[str, ...], scope: str | None) -> None:
    """Replay recent turns under other agent settings, such as retrieval.recencyBoost=false."""
    deck = session.deck()
    overrides = search.parse_overrides(deck, pairs)
    scope = session.optional_scope(scope)
    with output.progress() as progress:
        present, tried = doctor.run_trials(deck, [overrides], scope, progress)
    differences = list(doctor.difference_lines(present, tried))
    lines = [
        "What would have been injected (+ gained, - dropped, * closest to the query):",
        *(differences or ["  The same, in every turn."]),
        "",
        f"Of {len(present.turns)} turns, those whose stored answer is injected:",
        *doctor.score_lines([present, tried]),
        "",
        search.agent_ranking(deck).how_to_adopt(overrides),
    ]
    session.show({"present": present.to_json(), "tried": tried.to_json()}, "\n".join(lines))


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
