"""The `memdeck` command."""

import io
import os
import sys
from functools import cache
from typing import Any

import click

from memdeck.cli import commands
from memdeck.cli.options import global_options
from memdeck.cli.sections import sections
from memdeck.cli.session import Session, pass_session
from memdeck_core.discovery import members
from memdeck_core.errors import MemdeckError


@cache
def all_commands() -> dict[str, click.Command]:
    found = [member for member in members(commands) if isinstance(member, click.Command)]
    nested = {id(sub) for command in found for sub in getattr(command, "commands", {}).values()}
    for command in found:
        command.params.extend(global_options(root=False))
    return {c.name: c for c in found if c.name and id(c) not in nested}


class Root(click.Group):
    """Finds its commands when asked, and turns a failure into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(all_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return all_commands().get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = all_commands()
        for heading, names in sections(commands).items():
            room = formatter.width - 6 - max(map(len, names))
            with formatter.section(heading):
                formatter.write_dl([(n, commands[n].get_short_help_str(room)) for n in names])

    def invoke(self, ctx: click.Context) -> Any:
        from memdeck_core.text.display import printable

        try:
            try:
                return super().invoke(ctx)
            except click.exceptions.Exit:
                ctx.ensure_object(Session).warn_of_trouble()
                raise
        except MemdeckError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}.")) from None


@click.group(
    "memdeck",
    cls=Root,
    invoke_without_command=True,
    params=list(global_options(root=True)),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="These options also work after a command's name.",
)
@click.version_option(package_name="memdeck")
@pass_session
def cli(session: Session) -> None:
    """Look after a coding agent's long-term memory. With no command, opens the dashboard."""
    if click.get_current_context().invoked_subcommand is not None:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        session.new_deck().store.check()
        raise click.ClickException(
            "The dashboard needs a terminal. `memdeck --help` lists the commands for scripts."
        )
    from memdeck.tui.launch import run_dashboard

    run_dashboard(session.new_deck)


@cli.result_callback()
@pass_session
def _after_a_command(session: Session, /, result: object) -> None:
    session.warn_of_trouble()


def main() -> None:
    os.environ.setdefault("LANCE_LOG", "error")  # Its warnings would draw over the dashboard.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="memdeck")
