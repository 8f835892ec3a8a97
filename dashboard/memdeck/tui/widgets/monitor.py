"""An unseen widget that looks at the store on a timer, and reports what it finds."""

from dataclasses import dataclass

from textual import on, work
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.dialogs.progress import ProgressDialog
from memdeck.tui.status import Status, StoreWatcher


class Monitor(Widget):
    DEFAULT_CSS = "Monitor { display: none; }"

    @dataclass
    class Looked(Message):
        watcher: StoreWatcher
        status: Status

    def __init__(self, watcher: StoreWatcher, every_seconds: float) -> None:
        super().__init__()
        self.watcher = watcher
        self._every_seconds = every_seconds
        self._looking = self._look_again = False

    def on_mount(self) -> None:
        self.call_after_refresh(self.look, thorough=True)
        if self._every_seconds:
            self.set_interval(self._every_seconds, self._tick)

    def look(self, *, thorough: bool = False) -> None:
        """Looks never overlap, and a thorough one is never lost."""
        if self._looking:
            self._look_again |= thorough
        else:
            self._looking, self._look_again = True, False
            self._look(self.watcher, thorough)

    def _tick(self) -> None:
        """The dashboard's own change, seen half-way, would be reported as an unfinished one."""
        if not isinstance(self.app.screen, ProgressDialog):
            self.look()

    @work(thread=True)
    def _look(self, watcher: StoreWatcher, thorough: bool) -> None:
        self.post_message(self.Looked(watcher, watcher.look(thorough=thorough)))

    @on(Looked)
    def _looked(self, looked: Looked) -> None:
        self._looking = False
        if looked.watcher is not self.watcher:  # It is about the store or the user that was left.
            looked.stop()
        if self._look_again or looked.status.reapplied:
            self.look(thorough=True)
