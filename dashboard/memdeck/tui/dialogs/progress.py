"""Waiting for a job that runs in a thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import ProgressBar
from textual.worker import Worker

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.widgets.text import SafeText
from memdeck_core.errors import CancelledError
from memdeck_core.progress import Progress, progress_text

T = TypeVar("T")

SECONDS_BETWEEN_UPDATES = 0.1
_SECONDS_HIDDEN = 0.3


class ProgressTracker:
    """The tracker carries a thread's progress to the screen, and a wish to stop to the thread.

    A job may report thousands of times a second, so the screen reads the latest on a timer.
    """

    def __init__(self, stage: str) -> None:
        self.latest = (stage, 0, 0)
        """The stage, how much of it is done, and its total."""
        self.is_stopped = False
        self.worker: Worker[None] | None = None
        """The job's worker. Textual cancels it when the app quits, which also stops the job."""

    @property
    def text(self) -> str:
        """Return the line that describes the job's progress."""
        return "Stopping…" if self.is_stopped else progress_text(*self.latest)

    @property
    def is_counting(self) -> bool:
        """Return whether the job knows how much there is to do in its present stage."""
        _, _, total = self.latest
        return total > 0

    def stop(self) -> None:
        """Stop the job when it next reports progress."""
        self.is_stopped = True

    def report(self, stage: str, done: int, total: int) -> None:
        """Note the job's progress, or raise `CancelledError` if it should stop."""
        if self.is_stopped or (self.worker and self.worker.is_cancelled):
            raise CancelledError
        self.latest = (stage, done, total)


@dataclass(frozen=True)
class JobResult(Generic[T]):
    """The result wraps what a job returned, to tell a returned None from a cancelled dialog."""

    value: T


class ProgressDialog(Dialog[JobResult[T] | Exception]):
    """The dialog runs a job. It holds the keyboard at once, but is seen only if the job is slow.

    Cancelling takes effect when the job next reports progress. The dialog stays until then, so
    that it never says "cancelled" of something that went on to finish. A job that `only_reads`
    has nothing to finish, so its dialog closes at once.
    """

    DEFAULT_CLASSES = "-unseen"

    class JobEnded(Message, bubble=False):
        """The thread has set the outcome."""

    def __init__(self, heading: str, job: Callable[[Progress], T], *, only_reads: bool) -> None:
        super().__init__(heading)
        self._job = job
        self._only_reads = only_reads
        self._progress = ProgressTracker("Working")
        self._outcome: JobResult[T] | Exception | None = None

    def compose_body(self) -> ComposeResult:
        """Show the stage above a bar."""
        yield SafeText()
        yield ProgressBar(show_eta=False)

    def on_mount(self) -> None:
        """Start the job."""
        self.set_timer(_SECONDS_HIDDEN, lambda: self.remove_class("-unseen"))
        self.set_interval(SECONDS_BETWEEN_UPDATES, self._show_progress)
        self._progress.worker = self._run_job()

    def action_cancel(self) -> None:
        """Ask the job to stop."""
        self._progress.stop()
        if self._only_reads:
            self.answer(None)

    @work(thread=True)
    def _run_job(self) -> None:
        try:
            self._outcome = JobResult(self._job(self._progress.report))
        except Exception as error:  # noqa: BLE001 - raised again for whoever awaits the dialog
            self._outcome = error
        self.post_message(self.JobEnded())

    @on(JobEnded)
    @on(events.ScreenResume)
    def _answer_with_outcome(self) -> None:
        """Close the dialog. If another has opened on top meanwhile, wait until that one closes."""
        if self._outcome is not None:
            self.answer(self._outcome)

    def _show_progress(self) -> None:
        _, done, total = self._progress.latest
        self.query_one(SafeText).show(self._progress.text)
        self.query_one(ProgressBar).update(total=total or None, progress=done)
