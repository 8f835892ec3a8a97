"""The slow half of the Overview, worked out behind the metrics that are already on screen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual import on, work
from textual.message import Message
from textual.widget import Widget
from textual.worker import get_current_worker

from memdeck.tui.context import Context
from memdeck_core.errors import CancelledError

if TYPE_CHECKING:
    from memdeck_core.health import Assessment


def view_of(context: Context) -> object:
    """What makes two assessments answers to the same question."""
    return context.deck, context.scope, context.window


class Assessor(Widget):
    """Not shown. One run at a time; a newer commit waits for it, another scope cuts it short."""

    DEFAULT_CSS = "Assessor { display: none; }"

    @dataclass
    class Assessed(Message):
        context: Context
        outcome: Assessment | Exception
        is_final: bool = True

    def __init__(self) -> None:
        super().__init__()
        self._wanted: Context | None = None
        self._busy = self._outdated = False

    def request(self, context: Context) -> None:
        self._wanted, self._outdated = context, self._busy
        if not self._busy:
            self._busy = True
            self._assess(context)

    def _is_wanted(self, context: Context) -> bool:
        return self._wanted is not None and view_of(self._wanted) == view_of(context)

    @work(thread=True, group="assess")
    def _assess(self, context: Context) -> None:
        from memdeck_core.health import stream_assessment

        def progress(stage: str, done: int, total: int) -> None:
            if get_current_worker().is_cancelled or not self._is_wanted(context):
                raise CancelledError

        outcome: Assessment | Exception
        try:
            stages = stream_assessment(context.deck, context.scope, context.since, progress)
            self.post_message(self.Assessed(context, next(stages), is_final=False))
            outcome = next(stages)
        except Exception as error:  # noqa: BLE001 - the metrics can still be shown
            outcome = error
        self.post_message(self.Assessed(context, outcome))

    @on(Assessed)
    def _go_on(self, assessed: Assessed) -> None:
        if isinstance(assessed.outcome, CancelledError) or not self._is_wanted(assessed.context):
            assessed.stop()
        if assessed.is_final:
            self._busy = False
            if self._outdated and self._wanted:
                self.request(self._wanted)
