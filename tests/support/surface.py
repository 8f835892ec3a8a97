"""The commands, settings and columns that exist, as the code declares them."""

import click

from memdeck.cli.contents import COMMANDS
from memdeck.cli.main import load_command
from memdeck_core.config.options import options_of
from memdeck_core.config.sections import SECTIONS


def runnable(commands=None, prefix=""):
    """Every command that does something, by its full name, such as `audit start`."""
    found = {}
    if commands is None:
        commands = {name: load_command(name) for name in COMMANDS}
    for name, command in commands.items():
        nested = getattr(command, "commands", {})
        if not nested or command.invoke_without_command:
            found[prefix + name] = command
        found |= runnable(nested, f"{prefix}{name} ")
    return found


def command_name(words):
    """The full name of the command that these words run; empty for the dashboard."""
    named = [word for word in map(str, words) if not word.startswith("-")]
    known = runnable()
    for place, word in enumerate(named):
        for name in (" ".join(named[place : place + 2]), word):
            if name in known:
                return name
    return ""


def own_options(command):
    """Without those that every command takes."""
    return [p for p in command.params if isinstance(p, click.Option) and not p.hidden]


def own_settings():
    kinds = SECTIONS
    return [option for kind in kinds for _, option in options_of(kind)]


def type_name(kind):
    """An Arrow type as the manual writes it."""
    inner = getattr(kind, "value_type", None)
    return str(kind) if inner is None else f"list of {inner}"
