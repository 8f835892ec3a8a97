"""The table of contents agrees with the commands, and `--help` needs none of them."""

import importlib
import pkgutil
import subprocess
import sys

import click
from click.testing import CliRunner

from memdeck.cli import commands
from memdeck.cli.contents import COMMANDS
from memdeck.cli.main import cli, load_command


def subcommands(command):
    return list(getattr(command, "commands", {}).values())


def written_commands():
    """Return every top-level command that a module in `commands` defines."""
    found = []
    for info in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{info.name}")
        found += [value for value in vars(module).values() if isinstance(value, click.Command)]
    nested = [subcommand for command in found for subcommand in subcommands(command)]
    return [command for command in found if command not in nested]


def modules_loaded_by(*words):
    script = (
        "import sys; from memdeck.cli.main import cli;"
        f"cli({list(words)}, standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return done.stdout.splitlines()[-1].split()


def test_every_command_is_listed_with_its_own_first_sentence():
    written = {command.name: command.get_short_help_str(200) for command in written_commands()}

    assert {name: entry.summary for name, entry in COMMANDS.items()} == written
    assert [load_command(name).name for name in COMMANDS] == list(COMMANDS)


def listed_by(option):
    lines = CliRunner().invoke(cli, [option]).output.splitlines()
    return {name for name in COMMANDS if any(line.startswith(f"  {name}  ") for line in lines)}


def test_help_lists_the_everyday_commands_and_the_rest_on_request():
    assert {"health", "findings", "undo"} <= listed_by("--help")
    assert "benchmark-run" not in listed_by("--help")
    assert listed_by("--help-all") == set(COMMANDS)


def test_help_loads_no_command():
    loaded = modules_loaded_by("--help")

    assert "memdeck.cli.contents" in loaded
    assert not {"memdeck.cli.commands", "rich", "textual", "numpy"} & set(loaded)


def test_no_commands_module_loads_the_store():
    modules = {
        f"memdeck.cli.commands.{entry.function.split('.')[0]}" for entry in COMMANDS.values()
    }
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )

    assert not {"lance", "pyarrow", "numpy", "textual"} & set(done.stdout.split())


def test_no_command_has_an_option_twice():
    for group in map(load_command, COMMANDS):
        for command in (group, *subcommands(group)):
            names = [name for param in command.params for name in param.opts]
            assert len(names) == len(set(names)), command.name
