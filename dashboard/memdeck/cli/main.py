"""The `memdeck` command: finding a subcommand, and turning any failure into one message."""

import atexit
import gc
import io
import os
import sys
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import Any

import click

from memdeck.cli import completion, output
from memdeck.cli.activity import activity
from memdeck.cli.contents import COMMANDS, EVERYDAY, SECTIONS
from memdeck.cli.options import global_options
from memdeck.cli.session import Session, pass_session
from memdeck_core import config, text
from memdeck_core.errors import MemdeckError

_COMMANDS_WITHOUT_ACTIVITY_LINE = frozenset({"demo", "mcp", "serve", "tool", "worker"})
"""These draw on the terminal, read from it or run until stopped, so silence is not slowness."""

_OBJECTS_BETWEEN_COLLECTIONS = 300_000
"""At Python's default of 700, the collector keeps walking the modules that are being imported."""

_WANTS_ALL_COMMANDS = "memdeck.wants_all_commands"


@cache
def load_command(name: str) -> click.Command:
    """Import a command, and let it and its subcommands take the global options."""
    module_name, function_name = COMMANDS[name].function.split(".")
    module = import_module(f"memdeck.cli.commands.{module_name}")
    command: click.Command = getattr(module, function_name)
    _add_global_options(command)
    return command


class LazyGroup(click.Group):
    """The root command. It imports a subcommand only when that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        is_completing = ctx.resilient_parsing
        if cmd_name in COMMANDS:
            command = load_command(cmd_name)
            return completion.command_for_completion(command) if is_completing else command
        if not is_completing and not cmd_name.startswith("-"):
            ctx.fail(_no_such_command(cmd_name))
        return None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        params = super().get_params(ctx)
        if ctx.resilient_parsing:
            return [completion.parameter_for_completion(param) for param in params]
        return params

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if ctx.meta.get(_WANTS_ALL_COMMANDS):
            sections = SECTIONS
        else:
            sections = {"Everyday commands": tuple(COMMANDS[name] for name in EVERYDAY)}
        for heading, entries in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(entry.name, entry.summary) for entry in entries])

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand. Any failure becomes a message, and never a traceback."""
        try:
            return self._invoke_and_warn(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except MemdeckError as error:
            raise _failure(str(error)) from None
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise _failure(f"{prefix}{error.strerror or error}.") from None
        except Exception as error:  # noqa: BLE001 - the traceback goes to the log
            cause = f"memdeck did not expect this: {type(error).__name__}: {error}."
            raise _failure(f"{cause} {config.log_failure(error)}") from None

    def _invoke_and_warn(self, ctx: click.Context) -> Any:
        """Run the subcommand, then warn of the store's problems, whatever its exit status."""
        session = ctx.ensure_object(Session)
        try:
            result = super().invoke(ctx)
        except click.exceptions.Exit:
            session.warn_of_store_problems()
            raise
        session.warn_of_store_problems()
        return result


def _print_all_commands(ctx: click.Context, _option: click.Parameter, is_given: bool) -> None:
    """Print the help with every command, and exit."""
    if not is_given or ctx.resilient_parsing:
        return
    ctx.meta[_WANTS_ALL_COMMANDS] = True
    click.echo(ctx.get_help())
    ctx.exit()


@click.group(
    "memdeck",
    cls=LazyGroup,
    invoke_without_command=True,
    params=list(global_options(is_root=True)),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`memdeck --help-all` lists every command, and `memdeck COMMAND --help` explains one. "
    "The options also work after a command's name.",
)
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_all_commands,
    help="List every command and exit.",
)
@click.version_option(package_name="memdeck")
@pass_session
def cli(session: Session) -> None:
    """Look after a coding agent's long-term memory. With no command, opens the dashboard."""
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        _open_dashboard(session)
    elif context.invoked_subcommand not in _COMMANDS_WITHOUT_ACTIVITY_LINE:
        context.with_resource(activity.shown())


def main() -> None:
    """Run the command line as a program."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python would collect every object on its way out.
    # Lance's warnings would be drawn over the dashboard.
    os.environ.setdefault("LANCE_LOG", "error")
    os.environ.setdefault("LANCEDB_LOG", "error")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="memdeck")


def _open_dashboard(session: Session) -> None:
    if not output.has_terminal():
        session.new_deck().store.check()  # A missing store is the more useful thing to report.
        raise output.no_terminal_error("`memdeck --help` lists the commands for scripts.")
    from memdeck.tui.app import run_dashboard  # No other command should wait for Textual.

    run_dashboard(session.new_deck)


def _add_global_options(command: click.Command) -> None:
    """Add the options that the command lacks. Two groups may share one subcommand."""
    taken = {param.name for param in command.params}
    for option in global_options(is_root=False):
        if option.name not in taken:
            command.params.append(option)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _add_global_options(subcommand)


def _no_such_command(name: str) -> str:
    message = f"No such command {name!r}."
    similar = get_close_matches(name[:100], COMMANDS, cutoff=0.7)
    if not similar:
        return message
    return f"{message} Did you mean {' or '.join(similar)}?"


def _failure(message: str) -> click.ClickException:
    """Return an error whose message is safe to print, although it may quote stored text."""
    return click.ClickException(text.printable(text.mask(message)))
