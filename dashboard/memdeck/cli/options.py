"""Options that many commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from memdeck.cli.session import Session
from memdeck_core.models import EMBEDDERS, NO_EMBEDDER

F = TypeVar("F", bound=Callable[..., Any])


class Instant(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        from memdeck_core.clock import parse_instant
        from memdeck_core.errors import BadInputError

        try:
            return parse_instant(str(value))
        except BadInputError as error:
            self.fail(str(error), param, ctx)


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value is not None and value is not False and param.name:
        setattr(ctx.ensure_object(Session), param.name, value)


def _to_session(*declarations: str, **attributes: Any) -> click.Option:
    return click.Option(declarations, expose_value=False, callback=_remember, **attributes)


def global_options(*, root: bool) -> list[click.Option]:
    """They work before or after a command's name. Only the root reads the variables."""

    def option(name: str, text: str, **attributes: Any) -> click.Option:
        has_variable = root and name not in ("json", "user")
        variable = "MEMDECK_" + name.upper().replace("-", "_") if has_variable else None
        return _to_session(
            f"--{name}", help=text, envvar=variable, show_envvar=root, hidden=not root, **attributes
        )

    embedders = click.Choice((*EMBEDDERS, NO_EMBEDDER))
    return [
        option("store", "The store's folder or URI. Default: the plugin's.", metavar="PATH"),
        option("opencode-data", "The folder with OpenCode's conversations.", metavar="PATH"),
        option("embedder", "Default: the plugin's, else local.", type=embedders),
        option("user", "Whose memories, in a store that is served.", metavar="NAME"),
        option("read-only", "Refuse every change.", is_flag=True),
        option("now", "The clock: ISO 8601, or milliseconds since the epoch.", type=Instant()),
        option("json", "Print one JSON document.", is_flag=True),
    ]


def changing(command: F) -> F:
    """Adds --dry-run and --yes, which `confirm.run` obeys."""
    for names, text in (
        (("--yes", "-y"), "Answer every question with yes."),
        (("--dry-run",), "Print the plan and change nothing."),
    ):
        flag = click.option(*names, is_flag=True, expose_value=False, callback=_remember, help=text)
        command = flag(command)
    return command


def scope_option(text: str = "A scope's id, name or project folder.") -> Callable[[F], F]:
    return click.option("--scope", metavar="SCOPE", help=text)


since_option = click.option(
    "--since", metavar="TIME", help="A time, or a span such as 30d. Default: all time."
)
