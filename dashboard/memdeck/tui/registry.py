"""The panes and commands that exist. Importing this module imports them all."""

from typing import Any

from memdeck.tui import commands, panes
from memdeck.tui.command import Command
from memdeck.tui.pane import Pane
from memdeck_core.discovery import members


def _find_panes() -> dict[str, type[Pane[Any]]]:
    found = [m for m in members(panes) if isinstance(m, type) and issubclass(m, Pane) and m.NAME]
    return {pane.NAME: pane for pane in sorted(found, key=lambda pane: pane.KEY)}


def _find_commands() -> dict[str, Command]:
    found = [member for member in members(commands) if isinstance(member, Command)]
    found.sort(key=lambda command: (command.rank is None, command.rank or 0))
    return {command.id: command for command in found}


PANES = _find_panes()
COMMANDS = _find_commands()
