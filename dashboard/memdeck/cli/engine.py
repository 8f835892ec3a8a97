"""--engine and --ray-address, for the commands whose work can go to Ray."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from memdeck.cli import output
from memdeck.cli.options import F

if TYPE_CHECKING:
    from memdeck_core.engines import Engine

_ENGINE, _ADDRESS = "engine", "ray_address"
_CHOICES = "memdeck.engine"


def engine_options(command: F) -> F:
    """They work before or after a subcommand's name. `chosen_engine` obeys them."""
    engine = click.option(
        "--engine",
        type=click.Choice(("local", "ray")),
        expose_value=False,
        callback=_remember,
        help="Where the work runs. Default: local, in this process.",
    )
    address = click.option(
        "--ray-address",
        metavar="ADDRESS",
        envvar="RAY_ADDRESS",
        show_envvar=True,
        expose_value=False,
        callback=_remember,
        help="With --engine ray: ray://HOST:PORT, HOST:PORT or auto. Default: a new local cluster.",
    )
    return engine(address(command))


def chosen_engine() -> Engine:
    """It lasts until the command ends."""
    from memdeck_core.engines import LOCAL

    context = click.get_current_context()
    chosen = context.meta.get(_CHOICES, {})
    address, source = chosen.get(_ADDRESS, (None, None))
    if chosen.get(_ENGINE, ["local"])[0] == "local":
        if source is ParameterSource.COMMANDLINE:
            raise click.UsageError("--ray-address goes with --engine ray.")
        return LOCAL
    from memdeck_core.engines import ray_engine

    with output.progress() as progress:
        return context.with_resource(ray_engine(address, progress))


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    chosen = context.meta.setdefault(_CHOICES, {})
    source = context.get_parameter_source(option.name or "")
    if value is not None and (source is ParameterSource.COMMANDLINE or option.name not in chosen):
        chosen[option.name] = value, source
