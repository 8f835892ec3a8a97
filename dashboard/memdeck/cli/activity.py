"""The line on standard error which shows that a command is at work, and how far it has got."""

from __future__ import annotations

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memdeck_core import text
from memdeck_core.progress import progress_text

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_SECONDS_BEFORE_SHOWING = 0.6
_NO_REPORT = ("Working", 0, 0)


class ActivityLine:
    """A spinner that appears once a command has been silent for a moment, and leaves no trace."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._live: Live | None = None
        self._latest_report = _NO_REPORT

    def report(self, stage: str, done: int, total: int) -> None:
        """Note how far the work has got. This method is a `Progress` callback."""
        self._latest_report = (stage, done, total)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Show the line whenever the block is silent. Such blocks may be nested."""
        is_outermost = self._timer is None
        if is_outermost and _is_watched():
            self._start_timer()
        try:
            yield
        finally:
            self._latest_report = _NO_REPORT
            if is_outermost:
                self._stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the line away while the block prints or asks a question."""
        was_running = self._stop()
        yield
        if was_running:
            self._start_timer()

    def _start_timer(self) -> None:
        self._timer = threading.Timer(_SECONDS_BEFORE_SHOWING, self._draw)
        self._timer.daemon = True
        self._timer.start()

    def _stop(self) -> bool:
        """Cancel the timer and clear the line. Return whether the timer had been started."""
        with self._lock:
            was_running = self._timer is not None
            if self._timer:
                self._timer.cancel()
            if self._live:
                self._live.stop()
            self._timer = None
            self._live = None
        return was_running

    def _draw(self) -> None:
        # A quick command never gets here, and so never waits for Rich.
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        console = Console(stderr=True)
        spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")

        def render() -> RenderableType:
            stage, done, total = self._latest_report
            label = text.one_line(progress_text(stage, done, total))
            cells: list[RenderableType] = [spinner, Text(label, no_wrap=True)]
            if total:
                cells.append(ProgressBar(total, done, width=20))
            cells.append(Text("(Ctrl-C stops)", "dim", no_wrap=True))
            row = Table.grid(padding=(0, 1))
            row.add_row(*cells)
            return row

        with self._lock:
            if self._timer is not threading.current_thread():
                return  # The line was stopped while Rich was being imported.
            self._live = Live(
                console=console,
                get_renderable=render,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
                refresh_per_second=8,
            )
            self._live.start(refresh=True)


def _is_watched() -> bool:
    """Return whether a person sees standard error. In a pipe, the last program has the terminal."""
    try:
        is_piped = stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
        return sys.stderr.isatty() and not is_piped
    except (AttributeError, OSError, ValueError):  # A stream is closed, or is not a file.
        return False


activity = ActivityLine()
