"""Getting started: the demo, and completion in the shell."""

from __future__ import annotations

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from click.shell_completion import get_completion_class

from memdeck.cli import output
from memdeck.cli.options import (
    PATH,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import demo, library


@click.command("demo")
@click.option(
    "--into",
    metavar="DIR",
    type=PATH,
    help="Only write the sample store, into this new or empty folder.",
)
@pass_session
def open_demo(session: Session, into: Path | None) -> None:
    """Open the dashboard on a sample store."""
    if into is None:
        _show_demo(session)
    else:
        _write_demo(session, library.default_settings().places.expand(str(into)))


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def print_completion(shell: str) -> None:
    """Print the script that lets a shell complete commands, options and scopes.

    \b
    bash, in ~/.bashrc:  eval "$(memdeck completion bash)"
    zsh, in ~/.zshrc:    eval "$(memdeck completion zsh)"
    fish, once:          memdeck completion fish > ~/.config/fish/completions/memdeck.fish
    """
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    root = click.get_current_context().find_root().command
    output.say(completion_class(root, {}, "memdeck", "_MEMDECK_COMPLETE").source())


def _show_demo(session: Session) -> None:
    if not output.has_terminal():
        raise output.no_terminal_error("`memdeck demo --into DIR` writes the sample store.")
    from memdeck.tui.app import run_dashboard  # No other command should wait for Textual.

    with TemporaryDirectory(prefix="memdeck-demo-", ignore_cleanup_errors=True) as folder:
        run_dashboard(
            lambda: demo.open_demo(Path(folder), session.clock, read_only=session.read_only),
            demo=True,
        )


def _write_demo(session: Session, folder: Path) -> None:
    if session.read_only:
        raise click.ClickException("memdeck is in read-only mode, so the demo was not written.")
    demo.write_demo(folder, session.clock())
    store = str(folder)
    conversations = str(folder / demo.CONVERSATIONS)
    command = shlex.join(["memdeck", "--store", store, "--opencode-data", conversations])
    session.show(
        {"store": store, "opencode_data": conversations, "command": command},
        f"Wrote the demo. To open it with its conversations:\n\n  {command}",
    )
