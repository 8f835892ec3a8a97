"""Printing. Everything here passes through `printable`, since stored text is untrusted."""

import json
import math
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from memdeck_core.progress import Progress

_EXCERPT_CHARS = 400
_MASKED_CHARS = 4400  # More than is shown, since half a key is not recognised.


def say(text: str = "", *, err: bool = False) -> None:
    from memdeck_core.text.display import printable

    click.echo(printable(text), err=err)


def warn(text: str) -> None:
    say(f"Warning: {text}", err=True)


def print_json(data: Any) -> None:
    """In ASCII, so that no stored control character reaches a terminal."""
    click.echo(json.dumps(_finite(data), indent=2).replace("\x7f", "\\u007f"))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    """Aligned columns, one line a row. On a terminal the last column is cut to fit."""
    from rich.cells import cell_len, set_cell_size

    from memdeck_core.text.display import one_line

    lines = [list(headers), *([one_line(str(cell), 2000) for cell in row] for row in rows)]
    widths = [max(cell_len(line[i]) for line in lines) for i in range(len(headers) - 1)]
    room = max(20, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths))
    on_terminal = (sys.stderr if err else sys.stdout).isatty()
    printed = []
    for *cells, last in lines:
        if on_terminal and cell_len(last) > room:
            last = set_cell_size(last, room - 1) + "…"
        padded = (set_cell_size(cell, width) for cell, width in zip(cells, widths, strict=True))
        printed.append("  ".join((*padded, last)).rstrip())
    say("\n".join(printed), err=err)


def excerpt(text: str) -> str:
    """The start of a stored text, for a table, with any secret in it masked."""
    from memdeck_core.text.secrets import mask

    return mask(text[:_MASKED_CHARS])[:_EXCERPT_CHARS]


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """One "label  value" line for each pair."""
    listed = list(pairs)
    width = max((len(label) for label, _ in listed), default=0)
    for label, value in listed:
        say(f"{label:<{width}}  {value}")


@contextmanager
def progress() -> Iterator[Progress]:
    """A callback that draws a bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn
    from rich.progress import Progress as Bar

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Bar(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("")

    def report(stage: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            bar.update(task, description=stage, completed=done, total=total or None)
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
