"""What the shell offers at the Tab key, beyond what click knows by itself."""

import copy
import re

import click
from click.shell_completion import CompletionItem

from memdeck.cli.session import Session
from memdeck_core import scopes
from memdeck_core.errors import MemdeckError

_SCOPE_PARAMETERS = frozenset({"scope", "to"})
_FOLDER_PARAMETERS = frozenset({"store", "opencode_data"})
_PLAIN_WORD = re.compile(r"\w[\w.@+-]*")
"""Only such names are offered: they are stored text, and Bash inserts a completion unquoted."""


class ScopeName(click.ParamType):  # type: ignore[type-arg]
    """A parameter that the shell completes with the names of the store's scopes."""

    name = "scope"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        names = _scope_names(ctx.ensure_object(Session))
        return [CompletionItem(name) for name in names if name.startswith(incomplete)]


def command_for_completion(command: click.Command) -> click.Command:
    """Return a copy that also offers scopes, folders, and the options that its help leaves out."""
    copied = copy.copy(command)
    copied.params = [parameter_for_completion(param) for param in command.params]
    if isinstance(copied, click.Group):
        subcommands = copied.commands.items()
        copied.commands = {name: command_for_completion(sub) for name, sub in subcommands}
    return copied


def parameter_for_completion(param: click.Parameter) -> click.Parameter:
    """Return a copy that is not hidden, and that completes scopes or folders if it takes them."""
    copied = copy.copy(param)
    if isinstance(copied, click.Option):
        copied.hidden = False
    if copied.type is click.STRING:
        if copied.name in _SCOPE_PARAMETERS:
            copied.type = ScopeName()
        elif copied.name in _FOLDER_PARAMETERS:
            copied.type = click.Path(file_okay=False)
    return copied


def _scope_names(session: Session) -> list[str]:
    """Return the names to offer. Object storage gives none, as it would keep the shell waiting."""
    try:
        deck = session.new_deck()
        if "://" in deck.settings.store:
            return []
        names = scopes.scope_names(deck).values()
    except (MemdeckError, OSError):
        return []
    return [name for name in names if _PLAIN_WORD.fullmatch(name)]
