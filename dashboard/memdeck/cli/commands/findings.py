"""The ranked list of what is wrong with what is stored, and its fixes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from memdeck.cli import confirm, output
from memdeck.cli.engine import chosen_engine, engine_options
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.findings import Finding

_kinds = click.option("--kind", "kinds", multiple=True, help="Only this kind. May be repeated.")
_keys = click.argument("keys", metavar="[KEY]...", nargs=-1)
_reveal = click.option("--reveal", is_flag=True, help="Show secrets in the evidence.")


@click.group(invoke_without_command=True)
@scope_option("A scope's id, name or project folder. Default: all.")
@_kinds
@click.option("--dismissed", is_flag=True, help="List the dismissed findings instead.")
@click.option("--check", is_flag=True, help="Exit with 3 if there is any finding.")
@_reveal
@engine_options
@pass_session
def findings(
    session: Session,
    scope: str | None,
    kinds: tuple[str, ...],
    dismissed: bool,
    check: bool,
    reveal: bool,
) -> None:
    """List secrets, injections, contradictions, duplicates, junk and more."""
    if click.get_current_context().invoked_subcommand:
        if scope or kinds or dismissed or check or reveal:
            raise click.UsageError("Put those options after the subcommand's name.")
        return
    found = _scan(session, scope, kinds, dismissed=dismissed)
    session.show([f.to_json(reveal=reveal) for f in found], lambda: _print_list(session, found))
    if check and found:
        raise click.exceptions.Exit(EXIT_CHECK)


@findings.command()
@click.argument("key")
@_reveal
@engine_options
@pass_session
def show(session: Session, key: str, reveal: bool) -> None:
    """Print a finding with its evidence and its fixes."""
    [finding] = _chosen(session, [key], None, ())
    data = finding.to_json(reveal=reveal)

    def for_people() -> None:
        output.say(f"{finding.kind} ({data['severity']}): {finding.reason}\n")
        for exhibit in data["evidence"]:
            output.say(f"{exhibit['label']} {exhibit['id']}\n  {exhibit['text']}")
        output.say()
        for each in finding.fixes:
            output.say(f"memdeck findings fix {finding.key} --with {each.verb}  # {each.about}")

    session.show(data, for_people)


@findings.command()
@_keys
@scope_option("With --kind, only in this scope.")
@_kinds
@click.option("--with", "verb", metavar="FIX", help="Default: the fix that each finding proposes.")
@engine_options
@changing
@pass_session
def fix(
    session: Session,
    keys: tuple[str, ...],
    scope: str | None,
    kinds: tuple[str, ...],
    verb: str | None,
) -> None:
    """Fix findings by key, or all of a kind."""
    from memdeck_core.findings import plan_fix

    chosen = _chosen(session, keys, scope, kinds)
    confirm.run(session, plan_fix(session.deck(), chosen, verb, singly=len(keys) == 1))


@findings.command()
@_keys
@scope_option("With --kind, only in this scope.")
@_kinds
@engine_options
@changing
@pass_session
def dismiss(
    session: Session, keys: tuple[str, ...], scope: str | None, kinds: tuple[str, ...]
) -> None:
    """Take findings off the list for good."""
    from memdeck_core.findings import plan_dismiss

    confirm.run(session, plan_dismiss(session.deck(), _chosen(session, keys, scope, kinds)))


@findings.command()
@_keys
@_kinds
@engine_options
@changing
@pass_session
def reopen(session: Session, keys: tuple[str, ...], kinds: tuple[str, ...]) -> None:
    """Put dismissed findings back on the list."""
    from memdeck_core.findings import plan_reopen

    confirm.run(session, plan_reopen(_chosen(session, keys, None, kinds, dismissed=True)))


def _scan(
    session: Session, scope: str | None, kinds: Sequence[str], *, dismissed: bool
) -> list[Finding]:
    from memdeck_core.findings import scan_all

    deck, only, engine = session.deck(), session.optional_scope(scope), chosen_engine()
    with output.progress() as progress:
        found = scan_all(deck, only, progress, kinds, engine=engine)
    return found.dismissed if dismissed else found.open


def _chosen(
    session: Session,
    keys: Sequence[str],
    scope: str | None,
    kinds: Sequence[str],
    *,
    dismissed: bool = False,
) -> list[Finding]:
    from memdeck_core.findings import by_keys

    if not (keys or kinds):
        raise click.UsageError("Give the keys of findings, or --kind.")
    found = _scan(session, scope, kinds, dismissed=dismissed)
    return by_keys(found, keys) if keys else found


def _print_list(session: Session, found: list[Finding]) -> None:
    from memdeck_core.scopes import scope_names

    if not found:
        output.say("No findings.")
        return
    names = scope_names(session.deck())
    rows = (
        (f.key, f.severity.name.lower(), f.kind, names.get(f.scope, f.scope), f.reason)
        for f in found
    )
    output.table(("KEY", "SEVERITY", "KIND", "SCOPE", "REASON"), rows)
    output.say("`memdeck findings show KEY` gives the evidence and the fixes.")
