"""The commands that diagnose the store, the agent's settings and its embedder."""

from __future__ import annotations

import textwrap
from collections import Counter

import click

from memdeck.cli import confirm, output
from memdeck.cli.blocks import print_blocks
from memdeck.cli.options import confirmation_options
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import actions, adapter, reports, text, verdict


@click.command("doctor")
@click.argument("names", metavar="[CHECK]...", nargs=-1)
@click.option("--all", "show_all", is_flag=True, help="Show passed checks and the settings too.")
@click.option("--check", "gate", is_flag=True, help="Exit with status 3 if there is a problem.")
@click.option("--repair", is_flag=True, help="Mend a damaged store, as `memdeck repair` does.")
@confirmation_options
@pass_session
def doctor_command(
    session: Session, names: tuple[str, ...], show_all: bool, gate: bool, repair: bool
) -> None:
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
        examination = verdict.examine(session.new_deck(), progress, names)
    checks = examination.checks

    def print_outcome() -> None:
        if show_all or names:
            _print_checks(checks)
            output.say("")
        if not names:
            _print_problems(examination)

    session.show([check.to_json() for check in checks], print_outcome)
    if gate and examination.problems:
        raise click.exceptions.Exit(EXIT_CHECK)


def _print_problems(examination: verdict.Examination) -> None:
    todos = [todo for todo in examination.todos if todo.level.needs_attention]
    print_blocks(reports.problems_view(todos))
    statuses = Counter(check.result.status for check in examination.checks)
    problem_count = len(examination.problems)
    output.say(
        f"\n{text.counted(problem_count, 'problem')}, and {len(todos) - problem_count} to watch. "
        f"Of the checks, {statuses[adapter.CheckStatus.OK]} passed and "
        f"{statuses[adapter.CheckStatus.UNCHECKED]} could not run; --all lists each."
    )


def _print_checks(checks: list[adapter.CheckReport]) -> None:
    for check in checks:
        result = check.result
        output.say(f"{result.status.label:<11}  {check.title} ({check.name})")
        evidence = [line for problem in result.problems for line in problem.evidence]
        remedy = [f"→ {result.remedy}"] if result.remedy else []
        output.say(textwrap.indent("\n".join([result.detail, *evidence, *remedy]), "    "))
