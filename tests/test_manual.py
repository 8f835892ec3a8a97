"""The manual keeps up with the product. `test_examples.py` runs what it shows."""

import re

import click
import pytest

import memdeck_core
from memdeck.cli.main import cli
from memdeck_core.doctor.run import all_checks
from memdeck_core.health.metrics import GAUGES
from memdeck_core.library import open_deck
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.tools.registry import all_tools
from tests.support.examples import PAGES, ROOT
from tests.support.reference import current_pages
from tests.support.surface import runnable, type_name


def page(name):
    [path] = [path for path in PAGES if path.name == name]
    return path.read_text("utf-8")


def test_the_tables_of_commands_and_settings_are_as_the_code_has_them():
    for path, text in current_pages().items():
        assert path.read_text("utf-8") == text, "Run: python -m tests.support.reference"


def test_every_setting_is_described_on_some_page():
    assert re.findall(r"^\| `([\w.]+)` .*\|  \|$", page("settings.md"), re.MULTILINE) == []


def test_every_command_and_option_that_a_page_or_a_message_names_exists():
    commands = {"": cli, **runnable()}
    groups = {name.split()[0] for name in commands if " " in name}
    sources = [path for folder in ("core", "dashboard") for path in (ROOT / folder).rglob("*.py")]
    for path in (*PAGES, *sources):
        for quoted in re.findall(r"`memdeck ([a-z-][^`\n]*)`", path.read_text("utf-8")):
            first, *rest = words = quoted.split()
            if first in groups and not rest:
                continue
            names = (" ".join(words[:2]), "" if first.startswith("-") else first)
            command = next((commands[name] for name in names if name in commands), None)
            assert command, (path.name, quoted)
            parameters = command.get_params(click.Context(command))
            known = {name for each in parameters for name in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", quoted)) <= known, (path.name, quoted)


def test_every_column_of_memdecks_tables_is_described():
    found = {}
    for section in page("formats.md").split("\n### `")[1:]:
        rows = re.findall(r"^\| (`.+?`) \| ([a-z0-9 ]+) \| \S", section, re.MULTILINE)
        columns = {name: kind for names, kind in rows for name in re.findall(r"`(\w+)`", names)}
        found[section.partition("`")[0]] = columns

    def columns_of(spec):
        return {column.name: type_name(column.type) for column in spec.schema}

    tables = TABLES_BY_NAME
    images = columns_of(tables["memdeck_journal_memories"]).items()
    assert found.pop("memdeck_journal_TABLE") == dict(
        images - columns_of(tables["memories"]).items()
    )
    assert found == {spec.name: columns_of(spec) for spec in DECLARED_TABLES if spec.is_own}


@pytest.mark.parametrize(
    ("names", "pages"),
    [
        (lambda: memdeck_core.__all__, ["python.md"]),
        (lambda: [gauge.name for gauge in GAUGES], ["metrics.md"]),
        (
            lambda: [each.name for each in all_checks(open_deck(must_exist=False))],
            ["troubleshooting.md", "rollback.md"],
        ),
        (all_tools, ["tools.md", "surfacing.md", "eval-formats.md"]),
    ],
    ids=["python", "metrics", "checks", "tools"],
)
def test_every_name_is_on_its_page(names, pages):
    text = "".join(map(page, pages))
    assert [name for name in names() if not re.search(rf"`{re.escape(name)}[`(]", text)] == []


def test_every_link_leads_somewhere():
    for path in PAGES:
        for target, anchor in _links(path):
            assert target.exists(), (path.name, target)
            assert not anchor or anchor in _anchors(target), (path.name, target, anchor)


def test_the_index_leads_to_every_page():
    readme = ROOT / "README.md"
    index = ROOT / "docs" / "index.md"
    assert index in {target for target, _ in _links(readme)}
    assert set(PAGES) - {target for target, _ in _links(index)} == {readme, index}


def _links(path):
    """Yield the file and the anchor of each link that stays inside the repository."""
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", path.read_text("utf-8")):
        yield (path.parent / file).resolve() if file else path, anchor


def _anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
