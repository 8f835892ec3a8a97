"""Waiting for work that runs in a thread."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import ProgressBar
from textual.worker import get_current_worker

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText
from memdeck_core.errors import CancelledError
from memdeck_core.progress import Progress, progress_text

T = TypeVar("T")

_SECONDS_UNSEEN = 0.3
_SECONDS_BETWEEN_UPDATES = 0.1


@dataclass(frozen=True)
class Finished(Generic[T]):
    value: T


class ProgressDialog(Dialog[Finished[T] | Exception]):
    """Holds the keyboard from the start, but is only seen if the work takes a while.

    Cancelling takes effect when the work next reports progress. The dialog stays until then,
    so that it never says "cancelled" of something that went on to finish. Work that
    `only_reads` has nothing to finish, so its dialog closes at once.
    """

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-unseen"

    class Ended(Message, bubble=False):
        """The thread has set the outcome."""

    def __init__(self, heading: str, job: Callable[[Progress], T], *, only_reads: bool) -> None:
        super().__init__(heading)
        self._job = job
        self._only_reads = only_reads
        self._latest = ("Working", 0, 0)
        self._stop = threading.Event()
        self._outcome: Finished[T] | Exception | None = None

    def compose_body(self) -> ComposeResult:
        yield SafeText()
        yield ProgressBar(show_eta=False)

    @on(events.Mount)
    def _start(self) -> None:
        self.set_timer(_SECONDS_UNSEEN, lambda: self.remove_class("-unseen"))
        self.set_interval(_SECONDS_BETWEEN_UPDATES, self._show_latest)
        self._run_job()

    def action_cancel(self) -> None:
        self._stop.set()
        if self._only_reads:
            self.answer(None)

    @work(thread=True)
    def _run_job(self) -> None:
        worker = get_current_worker()

        def report(stage: str, done: int, total: int) -> None:
            if self._stop.is_set() or worker.is_cancelled:
                raise CancelledError
            self._latest = (stage, done, total)

        try:
            self._outcome = Finished(self._job(report))
        except Exception as error:  # noqa: BLE001 - raised again for whoever awaits the dialog
            self._outcome = error
        self.post_message(self.Ended())

    @on(Ended)
    @on(events.ScreenResume)
    def _end(self) -> None:
        """If another dialog has opened on top meanwhile, this one waits for its turn."""
        if self._outcome is not None:
            self.answer(self._outcome)

    def _show_latest(self) -> None:
        stage, done, total = self._latest
        text = progress_text(stage, done, total)
        self.query_one(SafeText).show("Stopping…" if self._stop.is_set() else text)
        self.query_one(ProgressBar).update(total=total or None, progress=done)
