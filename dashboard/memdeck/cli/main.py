"""The `memdeck` command."""

import io
import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

import click

from memdeck.cli.activity import activity
from memdeck.cli.contents import CONTENTS, sections
from memdeck.cli.options import global_options
from memdeck.cli.session import Session, pass_session
from memdeck.cli.terminal import has_terminal, no_terminal
from memdeck_core.errors import MemdeckError

_KEEP_THE_TERMINAL = frozenset({"demo", "mcp", "serve", "tool", "worker"})
"""They draw on it, read from it or run until they are stopped, so silence is not slowness."""


@cache
def load_command(name: str) -> click.Command:
    module = import_module(f"memdeck.cli.commands.{CONTENTS[name].module}")
    found = [c for c in vars(module).values() if isinstance(c, click.Command)]
    nested = [sub for group in found for sub in getattr(group, "commands", {}).values()]
    command = next(c for c in found if c.name == name and c not in nested)
    for each in (command, *getattr(command, "commands", {}).values()):
        taken = {param.name for param in each.params}  # Two groups may share a subcommand.
        each.params.extend(o for o in global_options(root=False) if o.name not in taken)
    return command


def all_commands() -> dict[str, click.Command]:
    return {name: load_command(name) for name in CONTENTS}


def _no_such_command(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name[:100], CONTENTS, cutoff=0.7)
    return f"No such command {name!r}." + (f" Did you mean {' or '.join(close)}?" if close else "")


def _fit_to_print(message: str) -> str:
    from memdeck_core.text import mask, printable

    return printable(mask(message))


class Root(click.Group):
    """Loads a command when asked for it, and turns a failure into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(CONTENTS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in CONTENTS:
            if not (ctx.resilient_parsing or cmd_name.startswith("-")):
                ctx.fail(_no_such_command(cmd_name))
            return None
        if ctx.resilient_parsing:  # The shell is asking for completions.
            from memdeck.cli.completion import with_completions

            return with_completions(load_command(cmd_name))
        return load_command(cmd_name)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if ctx.resilient_parsing:
            from memdeck.cli.completion import completing

            return [completing(param) for param in super().get_params(ctx)]
        return super().get_params(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in sections().items():
            with formatter.section(heading):
                formatter.write_dl([(name, CONTENTS[name].summary) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            except click.exceptions.Exit:
                ctx.ensure_object(Session).warn_of_trouble()
                raise
        except MemdeckError as error:
            raise click.ClickException(_fit_to_print(str(error))) from None
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(
                _fit_to_print(f"{where}{error.strerror or error}.")
            ) from None
        except Exception as error:  # noqa: BLE001 - the traceback goes to the log
            from memdeck_core.config import log_failure

            cause = f"memdeck did not expect this: {type(error).__name__}: {error}."
            raise click.ClickException(_fit_to_print(f"{cause} {log_failure(error)}")) from None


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
    ctx = click.get_current_context()
    if ctx.invoked_subcommand is not None:
        if ctx.invoked_subcommand not in _KEEP_THE_TERMINAL:
            ctx.with_resource(activity.shown())
        return
    if not has_terminal():
        session.new_deck().store.check()
        raise no_terminal("`memdeck --help` lists the commands for scripts.")
    from memdeck.tui.launch import run_dashboard

    run_dashboard(session.new_deck)


@cli.result_callback()
@pass_session
def _after_a_command(session: Session, /, result: object) -> None:
    session.warn_of_trouble()


def main() -> None:
    os.environ.setdefault("LANCE_LOG", "error")  # Its warnings would draw over the dashboard.
    os.environ.setdefault("LANCEDB_LOG", "error")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="memdeck")
