"""Printing. Stored text is untrusted, so everything here is made printable and masked."""

from __future__ import annotations

import json
import math
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from memdeck.cli.activity import activity
from memdeck_core.progress import Progress

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.text import Masker

_EXCERPT_CHARS = 400
_CELL_CHARS = 2000
_MASKER = "memdeck.masker"
_PRINT_CREDENTIALS = ("token", "mcp-config")
"""These commands exist to print a credential, and show nothing that is stored."""


def mask_for(deck: Deck) -> None:
    """From here on, spare the secrets whose findings are dismissed in this deck's store."""
    from memdeck_core.search import masker

    context = click.get_current_context(silent=True)
    if context is not None:
        context.meta[_MASKER] = masker(deck)


def masker() -> Masker:
    """Return the masker of the running command. After its --reveal, it hides nothing."""
    from memdeck_core.text import Masker

    context = click.get_current_context(silent=True)
    if context is None:
        return Masker()
    if context.params.get("reveal") or context.command.name in _PRINT_CREDENTIALS:
        return Masker(is_released=lambda value: True)
    of_the_store: Masker | None = context.meta.get(_MASKER)
    return of_the_store or Masker()


def say(text: str = "", *, err: bool = False) -> None:
    say_masked(masker().text(text), err=err)


def say_masked(text: str, *, err: bool = False) -> None:
    """Print a text whose parts are masked already. Side by side, they could pass for a secret."""
    from memdeck_core.text import printable

    write(printable(text) + "\n", err=err)


def write(text: str, *, err: bool = False) -> None:
    """As it is: only for a document that has been made safe in its own way."""
    with activity.hidden():
        click.echo(text, nl=False, err=err)


def warn(text: str) -> None:
    say(f"Warning: {text}", err=True)


def print_json(data: Any) -> None:
    """In ASCII, so that no stored control character reaches a terminal."""
    masked = masker().values(data)
    write(json.dumps(_finite(masked), indent=2).replace("\x7f", "\\u007f") + "\n")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    """Aligned columns, one line a row. On a terminal, ids and the last column are cut to fit."""
    from rich.cells import cell_len, set_cell_size

    from memdeck_core.text import one_line, short_ids

    hiding = masker()
    lines = [list(headers)]
    for row in rows:
        masked = (hiding.start(str(cell), 4 * _CELL_CHARS) for cell in row)
        lines.append([one_line(cell, _CELL_CHARS) for cell in masked])
    on_terminal = (sys.stderr if err else sys.stdout).isatty()
    if on_terminal:
        lines = [[*map(short_ids, cells), last] for *cells, last in lines]
    widths = [max(cell_len(line[i]) for line in lines) for i in range(len(headers) - 1)]
    room = max(20, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths))
    printed = []
    for *cells, last in lines:
        if on_terminal and cell_len(last) > room:
            last = set_cell_size(last, room - 1) + "…"
        padded = (set_cell_size(cell, width) for cell, width in zip(cells, widths, strict=True))
        printed.append("  ".join((*padded, last)).rstrip())
    say_masked("\n".join(printed), err=err)


def excerpt(text: str) -> str:
    """The start of a stored text, for a table, with any secret in it masked."""
    return masker().start(text, _EXCERPT_CHARS)


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """One "label  value" line for each pair."""
    listed = list(pairs)
    width = max((len(label) for label, _ in listed), default=0)
    for label, value in listed:
        say_masked(f"{masker().text(label):<{width}}  {masker().text(str(value))}")


@contextmanager
def progress() -> Iterator[Progress]:
    """A callback that shows on standard error how far the work has got, if someone is watching."""
    with activity.shown():
        yield activity.report


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
