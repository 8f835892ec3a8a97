"""What is wrong with what is stored, and the texts that the write gate held back."""

from __future__ import annotations

from collections.abc import Sequence

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    confirmation_options,
    engine_options,
    ids_argument,
    reveal_option,
    scope_option,
)
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import capture, findings, scopes

_kinds_option = click.option(
    "--kind", "kinds", multiple=True, help="Only this kind. May be repeated."
)
_keys_argument = click.argument("keys", metavar="[KEY]...", nargs=-1)


@click.group("findings", invoke_without_command=True)
@scope_option("A scope's id, name or project folder. Default: all.")
@_kinds_option
@click.option("--dismissed", is_flag=True, help="List the dismissed findings instead.")
@click.option("--check", is_flag=True, help="Exit with 3 if there is any finding.")
@reveal_option
@engine_options
@pass_session
def list_findings(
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
    scan = _scan(session, scope, kinds)
    listed = scan.dismissed if dismissed else scan.open
    data = [finding.to_json(reveal=reveal) for finding in listed]
    session.show(data, lambda: _print_findings(session, listed))
    if check and listed:
        raise click.exceptions.Exit(EXIT_CHECK)


@list_findings.command()
@click.argument("key")
@click.option("--second-opinion", is_flag=True, help="Ask the configured chat model too.")
@reveal_option
@engine_options
@pass_session
def show(session: Session, key: str, second_opinion: bool, reveal: bool) -> None:
    """Print a finding with its evidence and its fixes."""
    [finding] = _choose(session, [key], None, ())
    data = finding.to_json(reveal=reveal)
    opinion = findings.second_opinion(session.deck(), finding) if second_opinion else None
    if opinion:
        data["second_opinion"] = opinion.to_json()

    def print_finding() -> None:
        output.say(f"{finding.label} ({data['severity']}): {finding.reason}\n")
        if opinion:
            output.say(f"{opinion}\n")
        for item in data["evidence"]:
            output.say(f"{item['label']} {item['id']}\n  {item['text']}")
        output.say()
        for offer in finding.fixes:
            option = "--text TEXT" if offer.needs_text else f"--with {offer.verb}"
            output.say(f"memdeck findings fix {finding.key} {option}  # {offer.about}")

    session.show(data, print_finding)


@list_findings.command()
@_keys_argument
@scope_option("With --kind, only in this scope.")
@_kinds_option
@click.option("--with", "verb", metavar="FIX", help="Default: the fix that each finding proposes.")
@click.option("--text", help="The corrected text, for the fix `edit`.")
@engine_options
@confirmation_options
@pass_session
def fix(
    session: Session,
    keys: tuple[str, ...],
    scope: str | None,
    kinds: tuple[str, ...],
    verb: str | None,
    text: str | None,
) -> None:
    """Fix findings by key, or all of a kind."""
    chosen = _choose(session, keys, scope, kinds)
    plan = findings.plan_fix(session.deck(), chosen, verb, singly=len(keys) == 1, text=text)
    confirm.run(session, plan)


@list_findings.command()
@_keys_argument
@scope_option("With --kind, only in this scope.")
@_kinds_option
@engine_options
@confirmation_options
@pass_session
def dismiss(
    session: Session, keys: tuple[str, ...], scope: str | None, kinds: tuple[str, ...]
) -> None:
    """Take findings off the list for good."""
    chosen = _choose(session, keys, scope, kinds)
    confirm.run(session, findings.plan_dismiss(session.deck(), chosen))


@list_findings.command()
@_keys_argument
@_kinds_option
@engine_options
@confirmation_options
@pass_session
def reopen(session: Session, keys: tuple[str, ...], kinds: tuple[str, ...]) -> None:
    """Put dismissed findings back on the list."""
    chosen = _choose(session, keys, None, kinds, dismissed=True)
    confirm.run(session, findings.plan_reopen(chosen))


@click.group()
def quarantine() -> None:
    """List, release or discard the texts that the write gate held back."""


@quarantine.command("list")
@scope_option()
@pass_session
def list_quarantined(session: Session, scope: str | None) -> None:
    """List them, oldest first, with secrets masked."""
    chosen_scopes = None if scope is None else [session.scope(scope, allow_new=True)]
    items = [item.to_json() for item in capture.quarantined(session.deck(), chosen_scopes)]
    if not items:
        session.show([], "Nothing is in quarantine.")
        return
    rows = (
        (item["id"][:8], item["origin"], ", ".join(item["reasons"]), item["text"]) for item in items
    )
    session.show(items, lambda: output.table(("ID", "ORIGIN", "WHY", "TEXT"), rows))


@quarantine.command()
@ids_argument
@confirmation_options
@pass_session
def release(session: Session, ids: tuple[str, ...]) -> None:
    """Store them after all, as memories or as a conversation's facts."""
    confirm.run(session, capture.plan_release(session.deck(), ids))


@quarantine.command()
@ids_argument
@confirmation_options
@pass_session
def discard(session: Session, ids: tuple[str, ...]) -> None:
    """Drop them. It can be undone."""
    confirm.run(session, capture.plan_discard(session.deck(), ids))


def _scan(session: Session, scope: str | None, kinds: Sequence[str]) -> findings.Findings:
    deck = session.deck()
    scope_id = session.optional_scope(scope)
    engine = session.open_engine()
    with output.progress() as progress:
        return findings.scan_all(deck, scope_id, progress, kinds, engine=engine)


def _choose(
    session: Session,
    keys: Sequence[str],
    scope: str | None,
    kinds: Sequence[str],
    *,
    dismissed: bool = False,
) -> list[findings.Finding]:
    """Return the findings with these keys, or with no keys all those of these kinds."""
    if not keys and not kinds:
        raise click.UsageError("Give the keys of findings, or --kind.")
    scan = _scan(session, scope, kinds)
    candidates = scan.dismissed if dismissed else scan.open
    return findings.by_keys(candidates, keys) if keys else candidates


def _print_findings(session: Session, listed: list[findings.Finding]) -> None:
    if not listed:
        output.say("No findings.")
        return
    names = scopes.scope_names(session.deck())
    rows = [
        (
            finding.key,
            finding.severity.name.lower(),
            finding.label,
            names.get(finding.scope, finding.scope),
            finding.reason,
        )
        for finding in listed
    ]
    output.table(("KEY", "SEVERITY", "KIND", "SCOPE", "REASON"), rows)
    output.say("`memdeck findings show KEY` gives the evidence and the fixes.")
