"""Printing. Stored text is untrusted, so all of it is masked and made printable on the way out."""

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
from memdeck_core import search, text
from memdeck_core.progress import Progress

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

_EXCERPT_CHARS = 400
_CELL_CHARS = 2000
_UNLIMITED_WIDTH = 100_000
_MASKER_KEY = "memdeck.masker"
_COMMANDS_THAT_PRINT_CREDENTIALS = ("token", "mcp-config")
"""These commands exist to print a credential, and show nothing that is stored."""


def use_masker_of(deck: Deck) -> None:
    """From now on, leave unmasked the secrets whose findings are dismissed in this store."""
    context = click.get_current_context(silent=True)
    if context is not None:
        context.meta[_MASKER_KEY] = search.masker(deck)


def masker() -> text.Masker:
    """Return the masker of the running command. Under --reveal, it hides nothing."""
    context = click.get_current_context(silent=True)
    if context is None:
        return text.Masker()
    if context.params.get("reveal") or context.command.name in _COMMANDS_THAT_PRINT_CREDENTIALS:
        return text.Masker(is_released=lambda value: True)
    store_masker: text.Masker | None = context.meta.get(_MASKER_KEY)
    return store_masker or text.Masker()


def excerpt(stored_text: str) -> str:
    """Return the start of a stored text for a table's cell, with any secret in it masked."""
    return masker().start(stored_text, _EXCERPT_CHARS)


def say(message: str = "", *, err: bool = False) -> None:
    """Print a line with its secrets masked, on standard error if `err` is set."""
    say_masked(masker().text(message), err=err)


def say_masked(message: str, *, err: bool = False) -> None:
    """Print a line whose parts are masked already.

    It is not masked again, because harmless parts side by side could pass for a secret.
    """
    write(text.printable(message) + "\n", err=err)


def warn(message: str) -> None:
    """Print a warning on standard error."""
    say(f"Warning: {message}", err=True)


def write(document: str, *, err: bool = False) -> None:
    """Print a document exactly as it is. The caller must have made it safe."""
    with activity.hidden():
        click.echo(document, nl=False, err=err)


def print_json(data: Any) -> None:
    """Print masked data as JSON in ASCII, so that no stored control character gets through."""
    masked = masker().values(data)
    document = json.dumps(_without_nan(masked), indent=2)
    write(document.replace("\x7f", "\\u007f") + "\n")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    """Print aligned columns, one line a row. On a terminal, ids and the last column are cut."""
    is_terminal = (sys.stderr if err else sys.stdout).isatty()
    secrets = masker()
    lines = [list(headers)]
    for row in rows:
        # Masking reads past the cut, so that it recognises a secret which the cut would split.
        masked = [secrets.start(str(cell), 4 * _CELL_CHARS) for cell in row]
        cells = [text.one_line(cell, _CELL_CHARS) for cell in masked]
        if is_terminal:
            cells[:-1] = [text.short_ids(cell) for cell in cells[:-1]]
        lines.append(cells)
    width = shutil.get_terminal_size().columns if is_terminal else None
    # Rich lays out one row of tall cells five times as fast as many rows of short ones.
    columns = ["\n".join(column) for column in zip(*lines, strict=True)]
    say_masked(_align([columns], width), err=err)


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """Print each label with its value beside it."""
    secrets = masker()
    lines = []
    for label, value in pairs:
        lines.append([text.printable(secrets.text(str(cell))) for cell in (label, value)])
    if lines:
        say_masked(_align(lines))


@contextmanager
def progress() -> Iterator[Progress]:
    """Provide a callback that shows how far the work has got, if someone is watching."""
    with activity.shown():
        yield activity.report


def has_terminal() -> bool:
    """Return whether the dashboard can run. Textual draws on standard error, so that counts too."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def no_terminal_error(alternative: str) -> click.ClickException:
    """Return the error for starting the dashboard in a script."""
    return click.ClickException(f"The dashboard needs a terminal. {alternative}")


def _align(rows: Sequence[Sequence[str]], width: int | None = None) -> str:
    """Return the cells in aligned columns. Given a width, the last column is cut to fit it."""
    # `--help` imports this module, and should not wait for Rich.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2), expand=width is not None)
    for _ in rows[0][:-1]:
        grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True, ratio=1)
    for cells in rows:
        grid.add_row(*(Text(cell) for cell in cells))
    console = Console(width=width or _UNLIMITED_WIDTH, color_system=None)
    with console.capture() as capture:
        console.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _without_nan(value: Any) -> Any:
    """Return the value with None for every NaN and infinity, which JSON cannot spell."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return value
