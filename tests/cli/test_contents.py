import subprocess
import sys

import click

from memdeck.cli import commands
from memdeck.cli.contents import CONTENTS
from memdeck.cli.main import all_commands
from memdeck_core.discovery import members


def test_every_command_is_listed_with_its_own_first_sentence():
    found = [member for member in members(commands) if isinstance(member, click.Command)]
    nested = [sub for group in found for sub in getattr(group, "commands", {}).values()]
    written = {c.name: c.get_short_help_str(200) for c in found if c not in nested}

    assert {name: entry.summary for name, entry in CONTENTS.items()} == written
    assert all_commands().keys() == written.keys()


def test_help_loads_no_command():
    script = (
        "import sys; from memdeck.cli.main import cli;"
        "cli(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout

    assert "Delete every memory of a scope." in printed
    assert "memdeck.cli.commands" not in printed


def test_no_command_has_an_option_twice():
    for group in all_commands().values():
        for command in (group, *getattr(group, "commands", {}).values()):
            names = [name for param in command.params for name in param.opts]
            assert len(names) == len(set(names)), command.name
