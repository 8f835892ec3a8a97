"""The options and arguments that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from memdeck.cli.session import Session
from memdeck_core.clock import parse_instant
from memdeck_core.errors import BadInputError
from memdeck_core.models import EMBEDDERS, NO_EMBEDDER

Function = TypeVar("Function", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)
"""A path that click does not check, because the core explains better what is wrong with one."""

_OPTIONS_WITHOUT_VARIABLE = ("json", "user")

ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)
reveal_option = click.option("--reveal", is_flag=True, help="Show secrets as they are.")
since_option = click.option(
    "--since", metavar="TIME", help="A time, or a span such as 30d. Default: all time."
)


class Instant(click.ParamType):  # type: ignore[type-arg]
    """A point in time, converted to milliseconds since the epoch."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_instant(str(value))
        except BadInputError as error:
            self.fail(str(error), param, ctx)


def global_options(*, is_root: bool) -> list[click.Option]:
    """Return the options that work before or after any command's name.

    Only the root command shows them in its help and reads their environment variables.
    """

    def option(name: str, help_text: str, **attributes: Any) -> click.Option:
        variable = None
        if is_root and name not in _OPTIONS_WITHOUT_VARIABLE:
            variable = "MEMDECK_" + name.upper().replace("-", "_")
        return click.Option(
            [f"--{name}"],
            help=help_text,
            envvar=variable,
            show_envvar=is_root,
            hidden=not is_root,
            expose_value=False,
            callback=_store_in_session,
            **attributes,
        )

    embedders = click.Choice((*EMBEDDERS, NO_EMBEDDER))
    return [
        option("store", "The store's folder or URI. Default: the agent's.", metavar="PATH"),
        option("agent", "Whose store, of those that `stores` lists.", metavar="NAME"),
        option("opencode-data", "The folder with OpenCode's conversations.", metavar="PATH"),
        option("embedder", "Default: the agent's, else local.", type=embedders),
        option("user", "Whose memories, in a store that is served.", metavar="NAME"),
        option("read-only", "Refuse every change.", is_flag=True),
        option("now", "The clock: ISO 8601, or milliseconds since the epoch.", type=Instant()),
        option("json", "Print one JSON document.", is_flag=True),
    ]


def scope_option(
    help_text: str = "A scope's id, name or project folder.",
) -> Callable[[Function], Function]:
    """Return a decorator that adds --scope with this help."""
    return click.option("--scope", metavar="SCOPE", help=help_text)


def confirmation_options(command: Function) -> Function:
    """Add --dry-run and --yes, which `confirm.run` obeys."""
    yes = _session_option("--yes", "-y", is_flag=True, help="Answer every question with yes.")
    dry_run = _session_option("--dry-run", is_flag=True, help="Print the plan and change nothing.")
    return dry_run(yes(command))


def engine_options(command: Function) -> Function:
    """Add --engine and --ray-address, which `Session.open_engine` obeys."""
    engine = _session_option(
        "--engine",
        type=click.Choice(("local", "ray")),
        help="Where the work runs. Default: local, in this process.",
    )
    address = click.option(
        "--ray-address",
        metavar="ADDRESS",
        envvar="RAY_ADDRESS",
        show_envvar=True,
        expose_value=False,
        callback=_store_ray_address,
        help="With --engine ray: ray://HOST:PORT, HOST:PORT or auto. Default: a new local cluster.",
    )
    return engine(address(command))


def _session_option(*names: str, **attributes: Any) -> Callable[[Function], Function]:
    """Return a decorator for an option whose value goes to the session, not to the command."""
    return click.option(*names, expose_value=False, callback=_store_in_session, **attributes)


def _store_in_session(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    """Set the session's field of the option's name, unless the option was left out."""
    if value is not None and value is not False and param.name:
        setattr(ctx.ensure_object(Session), param.name, value)


def _store_ray_address(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    """Keep the address. One that was typed, before or after a subcommand, beats the variable."""
    session = ctx.ensure_object(Session)
    if ctx.get_parameter_source("ray_address") is ParameterSource.COMMANDLINE:
        session.ray_address = value
        session.was_ray_address_typed = True
    elif not session.was_ray_address_typed:
        session.ray_address = value
