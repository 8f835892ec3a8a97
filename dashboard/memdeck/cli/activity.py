"""The line on standard error that shows that a command is at work, and how far it has got."""

from __future__ import annotations

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_SECONDS_UNSEEN = 0.6
_AT_WORK = ("Working", 0, 0)


class Activity:
    """It appears once a command has been silent for a moment, and leaves nothing behind."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._live: Live | None = None
        self._latest = _AT_WORK

    def report(self, stage: str, done: int, total: int) -> None:
        """A `Progress`."""
        self._latest = stage, done, total

    @contextmanager
    def shown(self) -> Iterator[None]:
        outermost = self._timer is None
        if outermost and _is_watched():
            self._arm()
        try:
            yield
        finally:
            self._latest = _AT_WORK
            if outermost:
                self._clear()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Whatever prints, or asks a question, does so in here."""
        was_armed = self._clear()
        yield
        if was_armed:
            self._arm()

    def _arm(self) -> None:
        self._timer = threading.Timer(_SECONDS_UNSEEN, self._draw)
        self._timer.daemon = True
        self._timer.start()

    def _clear(self) -> bool:
        with self._lock:
            timer, live, self._timer, self._live = self._timer, self._live, None, None
            if timer:
                timer.cancel()
            if live:
                live.stop()
        return timer is not None

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        from memdeck_core.progress import progress_text
        from memdeck_core.text import one_line

        console = Console(stderr=True)
        spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")

        def line() -> RenderableType:
            stage, done, total = self._latest
            text = Text(one_line(progress_text(stage, done, total)), no_wrap=True)
            bar = [ProgressBar(total, done, width=20)] if total else []
            row = Table.grid(padding=(0, 1))
            row.add_row(spinner, text, *bar, Text("(Ctrl-C stops)", "dim", no_wrap=True))
            return row

        with self._lock:
            if self._timer is threading.current_thread():
                self._live = Live(
                    console=console,
                    get_renderable=line,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                    refresh_per_second=8,
                )
                self._live.start(refresh=True)


def _is_watched() -> bool:
    """In a pipe, the terminal belongs to the program at its end."""
    try:
        return sys.stderr.isatty() and not stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except (AttributeError, OSError, ValueError):  # A stream is closed, or is no file.
        return False


activity = Activity()
