"""Rewrites the tables of commands and settings in docs/reference/ from the code.

    python -m tests.support.reference

Whatever stands above a page's marker is written by hand, and is kept.
"""

import json
import re
from pathlib import Path

import click

from memdeck.cli import contents
from tests.support.surface import own_options, own_settings, runnable

DOCS = Path(__file__).resolve().parents[2] / "docs"
REFERENCE = DOCS / "reference"
MARKER = "<!-- The rest is written by: python -m tests.support.reference -->\n"


def current_pages():
    """What each page should hold, by its path."""
    tables = {REFERENCE / "commands.md": _commands, REFERENCE / "settings.md": _settings}
    pages = {}
    for path, lines in tables.items():
        by_hand, _, before = path.read_text("utf-8").partition(MARKER)
        pages[path] = by_hand + MARKER + "".join(f"{line}\n" for line in lines(before))
    return pages


def _commands(before):
    commands = runnable()
    for heading, entries in contents.SECTIONS.items():
        names = [entry.name for entry in entries]
        yield from ("", f"## {heading}", "", "| Command | Does | Options |", "|---|---|---|")
        for name, command in commands.items():
            if name.split()[0] in names:
                yield _command_row(name, command)


def _command_row(name, command):
    context = click.Context(command)
    usage = [name, *(piece for p in command.params for piece in p.get_usage_pieces(context))]
    options = [max(option.opts, key=len) for option in own_options(command)]
    mark = " †" * ("--yes" in options)
    listed = " ".join(_code(o) for o in options if not (mark and o in ("--yes", "--dry-run")))
    return f"| {_code(' '.join(usage))}{mark} | {command.get_short_help_str(300)} | {listed} |"


def _settings(before):
    yield from ("", "| Key | Variable | Default | Described in |", "|---|---|---|---|")
    chosen = dict(re.findall(r"^\| `([\w.]+)` .*\((\S+\.md)\) \|$", before, re.MULTILINE))
    pages = {path.name: path.read_text("utf-8") for path in sorted(REFERENCE.glob("*.md"))}
    for path in sorted((DOCS / "guides").glob("*.md")):
        pages[f"../guides/{path.name}"] = path.read_text("utf-8")
    del pages["settings.md"]
    for option in own_settings():
        variable = f"MEMDECK_{option.variables[0]}" if option.variables else ""
        default = option.default
        shown = default if isinstance(default, str) else json.dumps(default)
        page = _page_about([option.key, variable], pages, chosen.get(option.key))
        link = f"[{Path(page).stem}]({page})" if page else ""
        yield f"| {_code(option.key)} | {_code(variable)} | {_code(shown)} | {link} |"


def _page_about(names, pages, chosen):
    """The page that was chosen before, while it names the setting; else the one that most does."""
    mentions = {page: sum(text.count(n) for n in names if n) for page, text in pages.items()}
    page = chosen if mentions.get(chosen) else max(mentions, key=mentions.get)
    return page if mentions[page] else None


def _code(text):
    return "`{}`".format(text.replace("|", "\\|")) if text else ""


if __name__ == "__main__":
    for path, text in current_pages().items():
        path.write_text(text, "utf-8")
