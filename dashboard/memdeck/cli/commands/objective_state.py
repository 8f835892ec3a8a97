"""The objective-state store, which records what tools did to the world."""

from __future__ import annotations

from pathlib import Path

import click

from memdeck.cli import output
from memdeck.cli.options import (
    PATH,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import evals

_state_store_option = click.option(
    "--state-store", type=PATH, metavar="DIR", help="Default: the setting objectiveStateStoreDir."
)


@click.command("objective-state-status")
@_state_store_option
@pass_session
def show_status(session: Session, state_store: Path | None) -> None:
    """Sum up the snapshots of what tools did, and list the invalid files."""
    deck = session.deck(checked=False)
    status = evals.state_status(deck, evals.state_folder(deck, state_store))
    snapshots = status["snapshots"]
    pairs = [
        ("Folder", status["rootDir"]),
        ("Store", "on" if status["enabled"] else "off"),
        ("Writes", "on" if status["writesEnabled"] else "off"),
        ("Snapshots", f"{snapshots['total']} ({snapshots['invalid']} invalid)"),
        ("Kinds", _list_counts(snapshots["byKind"])),
        ("Outcomes", _list_counts(snapshots["byOutcome"])),
        ("Latest", snapshots.get("latestRecordedAt", "-")),
    ]
    for file in status["invalidSnapshots"]:
        pairs.append(("Invalid", f"{file['path']}: {file['error']}"))
    session.show(status, lambda: output.fields(pairs))


@click.command("objective-state-search")
@click.argument("query")
@click.option("--session", "key", help="Snapshots of this session rank higher.")
@click.option("--limit", type=click.IntRange(1), default=4, show_default=True)
@_state_store_option
@pass_session
def search_snapshots(
    session: Session, query: str, key: str | None, limit: int, state_store: Path | None
) -> None:
    """Find snapshots by their words."""
    deck = session.deck(checked=False)
    matches = evals.search_state(deck, evals.state_folder(deck, state_store), query, key, limit)
    lines = "\n".join(match.snapshot.line for match in matches)
    session.show([match.to_json() for match in matches], lines or "No snapshot matches.")


def _list_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "-"
