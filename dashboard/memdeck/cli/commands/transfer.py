"""Moving memories to and from files: import, export, backup and restore."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    PATH,
    confirmation_options,
    scope_option,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import journal, transfer
from memdeck_core.text import counted, format_bytes

_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "markdown")

_file_argument = click.argument("file", type=PATH)
_with_erased_option = click.option(
    "--with-erased", is_flag=True, help="Also bring back what has since been erased or cut out."
)


def _parse_separator(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value in ("tab", "\\t"):
        return "\t"
    if value is not None and (len(value) != 1 or value in '"\r\n '):
        raise click.BadParameter("Give one character, or the word tab.")
    return value


@click.command("import")
@_file_argument
@scope_option("Put every row here. Default: the row's own scope, else the current folder's.")
@click.option("--format", type=click.Choice(_FORMATS), help="Default: by the extension.")
@click.option("--encoding", metavar="NAME", help="Such as cp1250. Default: detected.")
@click.option("--separator", metavar="CHAR", callback=_parse_separator, help="Default: detected.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2026.")
@click.option("--strict", is_flag=True, help="Import nothing if any row is refused.")
@_with_erased_option
@confirmation_options
@pass_session
def import_file(
    session: Session,
    /,
    file: Path,
    scope: str | None,
    strict: bool,
    with_erased: bool,
    **how_to_read: Any,
) -> None:
    """Add the memories in a file or a folder of Markdown notes, or bring back an archive."""
    deck = session.deck(must_exist=False)
    target = None if scope is None else session.scope(scope, allow_new=True)
    source = transfer.ImportSource(file, **how_to_read)
    with output.progress() as progress:
        plan = transfer.plan_import(
            deck, source, target, strict=strict, with_erased=with_erased, progress=progress
        )
    _warn_and_run(session, plan)


@click.command("export")
@_file_argument
@scope_option("Only this scope. Default: every one.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(_FORMATS),
    help="Default: by the extension.",
)
@click.option("--active", is_flag=True, help="Leave out merged and disabled memories.")
@click.option("--force", is_flag=True, help="Replace the file even if it is not an export.")
@pass_session
def export_file(
    session: Session,
    file: Path,
    scope: str | None,
    format_name: str | None,
    active: bool,
    force: bool,
) -> None:
    """Write memories to JSON Lines, JSON, CSV, Parquet or Markdown."""
    deck = session.deck()
    scope_id = session.optional_scope(scope)
    written = transfer.export(
        deck, file, scope_id, format_name=format_name, hidden=not active, force=force
    )
    memories = counted(written.memories, "memory")
    session.show(vars(written), f"Wrote {memories} to {file} ({format_bytes(written.bytes)}).")


@click.command("backup")
@_file_argument
@confirmation_options
@pass_session
def back_up(session: Session, file: Path) -> None:
    """Write every table to one verified file. The agent may stay open."""
    confirm.run(session, transfer.plan_backup(session.deck(), file))


@click.command()
@_file_argument
@_with_erased_option
@confirmation_options
@pass_session
def restore(session: Session, file: Path, with_erased: bool) -> None:
    """Replace the store with a backup, keeping the old one beside it."""
    deck = session.deck(must_exist=False, checked=False)
    with output.progress() as progress:
        plan = transfer.plan_restore(deck, file, progress, with_erased=with_erased)
    _warn_and_run(session, plan)


def _warn_and_run(session: Session, plan: journal.Plan) -> None:
    """Run the plan. Under --yes nobody reads it, so first say what becomes of erased text."""
    if session.yes and not session.dry_run:
        for warning in plan.data["warnings"]:
            output.warn(warning)
    confirm.run(session, plan)
