"""The manual's examples: its code blocks, and the `memdeck` commands in them."""

import re
import shlex
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

import click

from memdeck.cli.main import cli

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_SCHEDULE = re.compile(r"^(?:[\d*/,-]+ +){5}")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
_OPTIONAL = re.compile(r"\[(--[^\]]*)\]")
_ASSIGNMENT = re.compile(r"\w+=.*")


@dataclass(frozen=True)
class Example:
    words: list[str]
    """What follows `memdeck`."""
    environ: dict[str, str]
    """The variables that its block has set for it."""


def blocks(page, *languages):
    found = re.findall(
        r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    return [text for language, text in found if language in languages]


def examples(page):
    for block in blocks(page, "sh", "bash", "shell", "crontab"):
        exported = {}
        for words in _commands(block):
            exports = words[0] == "export"
            assigned = list(takewhile(_ASSIGNMENT.fullmatch, words[exports:]))
            variables = dict(each.split("=", 1) for each in assigned)
            if exports:
                exported |= variables
            elif words[len(assigned) :][:1] == ["memdeck"]:
                yield Example(words[len(assigned) + 1 :], exported | variables)


def _commands(block):
    """Each simple command, as words. What another would print stands as a run of digits."""
    for line in block.replace("\\\n", " ").splitlines():
        line = _OPTIONAL.sub(r"\1", _SCHEDULE.sub("", line))
        for part in (*_SUBSTITUTION.findall(line), _SUBSTITUTION.sub("0123456789" * 4, line)):
            words = shlex.shlex(part, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for is_operator, run in groupby(words, lambda w: bool(re.fullmatch(r"[|&;<>]+", w))):
                if not is_operator:
                    yield list(run)


def parse(words):
    """The context of the command that would run. A wrong word raises `click.UsageError`."""
    command, context, name, words = cli, None, "memdeck", list(words)
    while True:
        context = command.context_class(command, context, name, **command.context_settings)
        with context.scope(cleanup=False):
            # A group keeps the next command's name to itself, and this gives it back.
            words = click.Command.parse_args(command, context, words)
        if not (words and isinstance(command, click.Group)):
            return context
        name, command, words = command.resolve_command(context, words)
