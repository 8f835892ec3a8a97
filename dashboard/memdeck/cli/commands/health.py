"""The commands that say whether memory is working, in one store or in several."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.blocks import print_blocks
from memdeck.cli.options import confirmation_options, scope_option, since_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import adapter, health, reports, store, text, verdict
from memdeck_core.clock import parse_since

_SCOPE_HELP = "A scope's id, name or project folder."

_strict_option = click.option(
    "--strict", is_flag=True, help="As --check, but watch and no data fail too."
)


@click.command()
@scope_option(f"{_SCOPE_HELP} Default: the current folder's.")
@pass_session
def stats(session: Session, scope: str | None) -> None:
    """Print what the agent's memory_stats tool would."""
    figures = health.memory_stats(session.deck(), session.scope(scope))
    session.show(figures, lambda: output.fields(_flatten(figures)))


@click.command()
@scope_option(f"{_SCOPE_HELP} Default: the whole store.")
@since_option
@pass_session
def effectiveness(session: Session, scope: str | None, since: str | None) -> None:
    """Print what the agent's memory_effectiveness tool would."""
    deck = session.deck()
    deck.agent.require(adapter.Capability.EVENTS)
    figures = health.effectiveness(deck, session.optional_scope(scope), session.since(since))
    session.show(figures, lambda: output.fields(_flatten(figures)))


@click.command("health")
@scope_option(f"{_SCOPE_HELP} Default: the whole store.")
@since_option
@click.option("--all", "with_figures", is_flag=True, help="Add the figures behind the metrics.")
@click.option("--check", is_flag=True, help="Exit with 3 if a metric or a to-do is a warning.")
@_strict_option
@click.option("--prometheus", is_flag=True, help="Print Prometheus's text format.")
@pass_session
def health_command(
    session: Session,
    scope: str | None,
    since: str | None,
    with_figures: bool,
    check: bool,
    strict: bool,
    prometheus: bool,
) -> None:
    """Say whether memory helps, and what to fix first."""
    if prometheus and session.json:
        raise click.UsageError("Give --prometheus or --json, not both.")
    deck = session.deck()
    store.read_first_look(deck.store)
    scope = session.optional_scope(scope)
    parts = verdict.PARTS if with_figures or prometheus or session.json else verdict.TODO_PARTS
    with output.progress() as progress:
        assessment = verdict.assess(deck, scope, session.since(since), progress, parts)
    if prometheus:
        output.write(verdict.prometheus_text(assessment))
    else:
        view = reports.assessment_view(assessment, with_figures=with_figures)
        session.show(verdict.assessment_json(assessment), lambda: print_blocks(view))
    _exit_if_failing(assessment.level, check=check, strict=strict)


@click.command("fix")
@click.argument("todo_id", metavar="ID")
@scope_option(f"{_SCOPE_HELP} Default: the one in the ID, or the whole store.")
@since_option
@confirmation_options
@pass_session
def fix_command(session: Session, todo_id: str, scope: str | None, since: str | None) -> None:
    """Make the fix of one item that `health` lists."""
    deck = session.deck()
    scope = session.optional_scope(scope)
    with output.progress() as progress:
        plan = verdict.plan_todo(deck, todo_id, scope, session.since(since), progress)
    confirm.run(session, plan)


@click.command()
@pass_session
def index(session: Session) -> None:
    """Show the tables and vectors on disk, or how much of each index loads."""
    deck = session.deck()
    tables = deck.agent.table_layouts() + store.layouts(deck.store.location)
    index_health = health.index_health(deck)
    data = {"tables": [asdict(table) for table in tables], **index_health.to_json()}
    view = reports.index_view(deck, tables, index_health)
    loads = deck.agent.index_loads()
    if loads:
        data["indexes"] = [asdict(load) for load in loads]
        view = reports.loads_view(deck, loads)
    session.show(data, lambda: print_blocks(view))


@click.command()
@click.argument("stores", metavar="[STORE]...", nargs=-1)
@since_option
@click.option("--check", is_flag=True, help="Exit with 3 if a store is in warning, or worse.")
@_strict_option
@pass_session
def fleet(
    session: Session, stores: tuple[str, ...], since: str | None, check: bool, strict: bool
) -> None:
    """Judge several stores side by side, worst first.

    A STORE is a folder or an s3:// URI. Default: those on this machine, and those in the
    setting fleet.stores.
    """
    if not all(name.strip() for name in stores):
        raise click.UsageError("A STORE cannot be empty.")
    # The session's own store need not exist or be one of these, so its deck is not opened.
    deck = session.any_deck()
    for notice in deck.settings.notices:
        output.warn(str(notice))
    start = None if since is None else parse_since(since, deck.now())
    named_by_option = [session.store] if session.store else []
    members = verdict.fleet_of(
        deck, stores or named_by_option + verdict.other_stores(deck.settings)
    )
    with output.progress() as progress:
        statuses = list(verdict.survey(deck, members, start, progress))
    statuses.sort(key=lambda status: status.sort_key)
    data = [status.to_json() for status in statuses]
    session.show(data, lambda: print_blocks(reports.fleet_view(statuses)))
    _exit_if_failing(statuses[0].condition.level, check=check, strict=strict)


def _exit_if_failing(level: adapter.HealthLevel, *, check: bool, strict: bool) -> None:
    """End with the status that --check or --strict calls for at this level."""
    if check and level is adapter.HealthLevel.WARNING:
        raise click.exceptions.Exit(EXIT_CHECK)
    if strict and level is not adapter.HealthLevel.HEALTHY:
        raise click.exceptions.Exit(EXIT_CHECK)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield each value that is set, with the dotted path of its key."""
    for key, value in values.items():
        name = prefix + text.one_line(key, 60)
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        elif isinstance(value, float):
            yield name, round(value, 3)
        elif value is not None:
            yield name, value
