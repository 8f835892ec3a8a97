"""The objective-state store."""

from pathlib import Path

import click

from memdeck.cli import output
from memdeck.cli.eval_options import PATH
from memdeck.cli.session import Session, pass_session

_folder = click.option(
    "--state-store", type=PATH, metavar="DIR", help="Default: the setting objectiveStateStoreDir."
)


@click.command("objective-state-status")
@_folder
@pass_session
def status(session: Session, state_store: Path | None) -> None:
    """Sum up the snapshots of what tools did, and list the invalid files."""
    from memdeck_core.evals import state_folder, state_status

    deck = session.deck(checked=False)
    found = state_status(deck, state_folder(deck, state_store))
    counts = found["snapshots"]

    def tally(key: str) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts[key].items()) or "-"

    pairs = [
        ("Folder", found["rootDir"]),
        ("Store", "on" if found["enabled"] else "off"),
        ("Writes", "on" if found["writesEnabled"] else "off"),
        ("Snapshots", f"{counts['total']} ({counts['invalid']} invalid)"),
        ("Kinds", tally("byKind")),
        ("Outcomes", tally("byOutcome")),
        ("Latest", counts.get("latestRecordedAt", "-")),
        *(("Invalid", f"{file['path']}: {file['error']}") for file in found["invalidSnapshots"]),
    ]
    session.show(found, lambda: output.fields(pairs))


@click.command("objective-state-search")
@click.argument("query")
@click.option("--session", "key", help="Snapshots of this session rank higher.")
@click.option("--limit", type=click.IntRange(1), default=4, show_default=True)
@_folder
@pass_session
def search(
    session: Session, query: str, key: str | None, limit: int, state_store: Path | None
) -> None:
    """Find snapshots by their words."""
    from memdeck_core.evals import search_state, state_folder

    deck = session.deck(checked=False)
    matches = search_state(deck, state_folder(deck, state_store), query, key, limit)
    lines = "\n".join(match.snapshot.line for match in matches) or "No snapshot matches."
    session.show([match.to_json() for match in matches], lambda: output.say(lines))
