"""Trying memdeck on a sample store."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from memdeck.cli import output
from memdeck.cli.session import Session, pass_session
from memdeck.cli.terminal import has_terminal, no_terminal
from memdeck_core.clock import Clock, system_clock

if TYPE_CHECKING:
    from memdeck_core.deck import Deck


@click.command()
@click.option(
    "--into",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Only write the sample store, into this new or empty folder.",
)
@pass_session
def demo(session: Session, into: Path | None) -> None:
    """Open the dashboard on a sample store."""
    now = session.now
    clock = system_clock if now is None else lambda: now
    if into is None:
        _show(clock, session.read_only)
    else:
        from memdeck_core.library import load_settings

        _write(session, load_settings().places.expand(str(into)), clock())


def _write(session: Session, folder: Path, now: int) -> None:
    from memdeck_core.demo import CONVERSATIONS, write_demo

    if session.read_only:
        raise click.ClickException("memdeck is in read-only mode, so the demo was not written.")
    write_demo(folder, now)
    store, data = str(folder), str(folder / CONVERSATIONS)
    command = shlex.join(["memdeck", "--store", store, "--opencode-data", data])
    session.show(
        {"store": store, "opencode_data": data, "command": command},
        lambda: output.say(f"Wrote the demo. To open it with its conversations:\n\n  {command}"),
    )


def _show(clock: Clock, read_only: bool) -> None:
    if not has_terminal():
        raise no_terminal("`memdeck demo --into DIR` writes the sample store.")
    from memdeck.tui.launch import run_dashboard

    with TemporaryDirectory(prefix="memdeck-demo-", ignore_cleanup_errors=True) as folder:

        def build() -> "Deck":
            from memdeck_core.demo import open_demo

            return open_demo(Path(folder), clock, read_only=read_only)

        run_dashboard(build, demo=True)
