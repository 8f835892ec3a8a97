"""What the shell offers at Tab, beyond what click knows by itself."""

import copy
import re

import click
from click.shell_completion import CompletionItem

from memdeck.cli.session import Session
from memdeck_core.errors import MemdeckError

_SCOPES = frozenset({"scope", "to"})
_FOLDERS = frozenset({"store", "opencode_data"})
# Bash puts a completion on the command line unquoted, and a scope's name is stored text.
_PLAIN_WORD = re.compile(r"\w[\w.@+-]*")


class _Scope(click.ParamType):  # type: ignore[type-arg]
    name = "scope"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        names = _scope_names(ctx.ensure_object(Session))
        return [CompletionItem(name) for name in names if name.startswith(incomplete)]


def with_completions(command: click.Command) -> click.Command:
    """A copy that also offers scopes, folders, and the options that its help leaves out."""
    twin = copy.copy(command)
    twin.params = [completing(param) for param in command.params]
    if isinstance(twin, click.Group):
        twin.commands = {name: with_completions(sub) for name, sub in twin.commands.items()}
    return twin


def completing(param: click.Parameter) -> click.Parameter:
    twin = copy.copy(param)
    if isinstance(twin, click.Option):
        twin.hidden = False
    if twin.name in _SCOPES and twin.type is click.STRING:
        twin.type = _Scope()
    elif twin.name in _FOLDERS and twin.type is click.STRING:
        twin.type = click.Path(file_okay=False)
    return twin


def _scope_names(session: Session) -> list[str]:
    """None from object storage, which would keep the shell waiting."""
    from memdeck_core.scopes import scope_names

    try:
        deck = session.new_deck()
        names = [] if "://" in deck.settings.store else list(scope_names(deck).values())
    except (MemdeckError, OSError):
        return []
    return [name for name in names if _PLAIN_WORD.fullmatch(name)]
