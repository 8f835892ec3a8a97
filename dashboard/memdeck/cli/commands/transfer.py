"""Memories to and from files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.journal import Plan

_READABLE = ("jsonl", "json", "csv", "tsv", "parquet")

_file = click.argument("file", type=click.Path(path_type=Path, readable=False))
_with_erased = click.option(
    "--with-erased", is_flag=True, help="Also bring back what has since been erased or cut out."
)


def _separator(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value in ("tab", "\\t"):
        return "\t"
    if value is not None and (len(value) != 1 or value in '"\r\n '):
        raise click.BadParameter("Give one character, or the word tab.")
    return value


@click.command("import")
@_file
@scope_option("Put every row here. Default: the row's own scope, else the current folder's.")
@click.option("--format", type=click.Choice(_READABLE), help="Default: by the extension.")
@click.option("--encoding", metavar="NAME", help="Such as cp1250. Default: detected.")
@click.option("--separator", metavar="CHAR", callback=_separator, help="Default: detected.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026.")
@click.option("--strict", is_flag=True, help="Import nothing if any row is refused.")
@_with_erased
@changing
@pass_session
def import_(
    session: Session,
    /,
    file: Path,
    scope: str | None,
    strict: bool,
    with_erased: bool,
    **reading: Any,
) -> None:
    """Add the memories in a file, or bring back an archive."""
    from memdeck_core.transfer import Source, plan_import

    deck = session.deck(must_exist=False)
    target = None if scope is None else session.scope(scope, allow_new=True)
    with output.progress() as progress:
        plan = plan_import(
            deck,
            Source(file, **reading),
            target,
            strict=strict,
            with_erased=with_erased,
            progress=progress,
        )
    _run_after_warning(session, plan)


@click.command()
@_file
@scope_option("Only this scope. Default: every one.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice((*_READABLE, "markdown")),
    help="Default: by the extension.",
)
@click.option("--active", is_flag=True, help="Leave out merged and disabled memories.")
@click.option("--force", is_flag=True, help="Replace the file even if it is not an export.")
@pass_session
def export(
    session: Session,
    file: Path,
    scope: str | None,
    format_name: str | None,
    active: bool,
    force: bool,
) -> None:
    """Write memories to JSON Lines, JSON, CSV, Parquet or Markdown."""
    from memdeck_core.text import counted, format_bytes
    from memdeck_core.transfer import export as exporting_export

    deck, chosen = session.deck(), session.optional_scope(scope)
    done = exporting_export(
        deck, file, chosen, format_name=format_name, hidden=not active, force=force
    )
    summary = f"Wrote {counted(done.memories, 'memory')} to {file} ({format_bytes(done.bytes)})."
    session.show(vars(done), lambda: output.say(summary))


@click.command()
@_file
@changing
@pass_session
def backup(session: Session, file: Path) -> None:
    """Write every table to one verified file. OpenCode may stay open."""
    from memdeck_core.transfer import plan_backup

    confirm.run(session, plan_backup(session.deck(), file))


@click.command()
@_file
@_with_erased
@changing
@pass_session
def restore(session: Session, file: Path, with_erased: bool) -> None:
    """Replace the store with a backup, keeping the old one beside it."""
    from memdeck_core.transfer import plan_restore

    deck = session.deck(must_exist=False, checked=False)
    with output.progress() as progress:
        plan = plan_restore(deck, file, progress, with_erased=with_erased)
    _run_after_warning(session, plan)


def _run_after_warning(session: Session, plan: Plan) -> None:
    """With --yes nobody reads the plan, but what becomes of erased text must be said."""
    if session.yes and not session.dry_run:
        for warning in plan.data["warnings"]:
            output.warn(warning)
    confirm.run(session, plan)
