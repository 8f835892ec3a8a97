"""The panes and commands that exist. A pane is imported when it is first wanted."""

from importlib import import_module
from typing import Any

from memdeck.tui import commands
from memdeck.tui.command import Command
from memdeck.tui.pane import Pane
from memdeck_core.discovery import members

PANE_KEYS = {
    "overview": "1",
    "scopes": "2",
    "audit": "3",
    "findings": "4",
    "index": "5",
    "history": "6",
    "evals": "7",
    "episodes": "8",
}
"""By the name of its module in `panes`, in the order of the tabs."""


def pane_class(name: str) -> type[Pane[Any]]:
    found = vars(import_module(f"memdeck.tui.panes.{name}")).values()
    return next(c for c in found if isinstance(c, type) and issubclass(c, Pane) and name == c.NAME)


def _find_commands() -> dict[str, Command]:
    found = [member for member in members(commands) if isinstance(member, Command)]
    found.sort(key=lambda command: (command.rank is None, command.rank or 0))
    return {command.id: command for command in found}


COMMANDS = _find_commands()
