"""Whether memory is working."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from memdeck.cli import output
from memdeck.cli.options import scope_option, since_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session

_SCOPE = "A scope's id, name or project folder."


@click.command()
@scope_option(f"{_SCOPE} Default: the current folder's.")
@pass_session
def stats(session: Session, scope: str | None) -> None:
    """Print what the plugin's memory_stats would."""
    from memdeck_core.health import memory_stats

    found = memory_stats(session.deck(), session.scope(scope))
    session.show(found, lambda: output.fields(_flattened(found)))


@click.command()
@scope_option(f"{_SCOPE} Default: the whole store.")
@since_option
@pass_session
def effectiveness(session: Session, scope: str | None, since: str | None) -> None:
    """Print what the plugin's memory_effectiveness would."""
    from memdeck_core.health.effectiveness import effectiveness as summarize

    found = summarize(session.deck(), session.optional_scope(scope), session.since(since))
    session.show(found, lambda: output.fields(_flattened(found)))


@click.command()
@scope_option(f"{_SCOPE} Default: the whole store.")
@since_option
@click.option("--check", is_flag=True, help="Exit with 3 if a metric is in its warning range.")
@click.option("--strict", is_flag=True, help="As --check, but watch and no data fail too.")
@click.option("--prometheus", is_flag=True, help="Print Prometheus's text format.")
@pass_session
def health(
    session: Session,
    scope: str | None,
    since: str | None,
    check: bool,
    strict: bool,
    prometheus: bool,
) -> None:
    """Judge the metrics, and say what to do next."""
    from memdeck.cli.health_output import print_assessment
    from memdeck_core.health import Verdict, assess, prometheus_text

    if prometheus and session.json:
        raise click.UsageError("Give --prometheus or --json, not both.")
    deck = session.deck()
    with output.progress() as progress:
        found = assess(deck, session.optional_scope(scope), session.since(since), progress)
    if prometheus:
        output.write(prometheus_text(found))
    else:
        session.show(found.as_json(), lambda: print_assessment(deck, found))
    verdict = found.system.verdict
    if (check and verdict is Verdict.WARNING) or (strict and verdict is not Verdict.HEALTHY):
        raise click.exceptions.Exit(EXIT_CHECK)


@click.command()
@pass_session
def index(session: Session) -> None:
    """Show the tables on disk, and the state of the vectors."""
    from dataclasses import asdict

    from memdeck.cli.health_output import print_index
    from memdeck_core.health import index_health
    from memdeck_core.store import layouts

    deck = session.deck()
    tables, found = layouts(deck.store.location), index_health(deck)
    data = {"tables": [*map(asdict, tables)], **asdict(found), "unreachable": found.unreachable}
    session.show(data, lambda: print_index(tables, found))


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    from memdeck_core.text import one_line

    for key, value in values.items():
        name = prefix + one_line(key, 60)
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}.")
        elif value is not None:
            yield name, round(value, 3) if isinstance(value, float) else value
