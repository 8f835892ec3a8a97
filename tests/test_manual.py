"""The manual keeps up with the product."""

import dataclasses
import re
from pathlib import Path

import click

import memdeck_core
from memdeck.cli.main import all_commands
from memdeck_core.config import sections
from memdeck_core.config.options import options_of
from memdeck_core.discovery import members
from memdeck_core.store.registry import declared_tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def runnable(commands, prefix=""):
    for name, command in commands.items():
        nested = getattr(command, "commands", {})
        if not nested or command.invoke_without_command:
            yield prefix + name, command
        yield from runnable(nested, f"{prefix}{name} ")


def test_every_command_is_listed_with_its_options():
    rows = page("commands.md").splitlines()
    for name, command in runnable(all_commands()):
        row = next((row for row in rows if re.match(rf"\| `{name}(`| [^a-z])", row)), "")
        options = [o for o in command.params if isinstance(o, click.Option) and not o.hidden]
        wanted = {max(option.opts, key=len) for option in options} - {"--yes", "--dry-run"}
        assert row, name
        assert set(re.findall(r"`(-[\w-]+)`", row)) == wanted, name


def test_every_command_that_a_page_or_a_message_names_exists():
    sources = [path for folder in ("core", "dashboard") for path in (ROOT / folder).rglob("*.py")]
    for path in (*PAGES, *sources):
        named = re.findall(r"`memdeck ([a-z][a-z-]+)", path.read_text("utf-8"))
        assert set(named) <= all_commands().keys(), path


def test_every_setting_and_table_is_listed():
    kinds = [k for k in members(sections) if isinstance(k, type) and dataclasses.is_dataclass(k)]
    keys = [option.key for kind in kinds for _, option in options_of(kind)]
    assert [key for key in keys if f"`{key}`" not in page("settings.md")] == []
    tables = [spec.name for spec in declared_tables()]
    assert [name for name in tables if f"`{name}`" not in page("architecture.md")] == []


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    for path in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path.name, target)
    readme = PAGES[0].read_text("utf-8")
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in readme] == []


def test_the_python_api_is_listed_and_its_example_runs(capsys):
    manual = page("python.md")
    for name in memdeck_core.__all__:
        assert getattr(memdeck_core, name)
        assert f"`{name}" in manual
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert "Delete 1 memory ['Deploys go through staging.']" in capsys.readouterr().out
