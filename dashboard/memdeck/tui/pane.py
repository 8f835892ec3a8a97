"""The base class of the dashboard's panes."""

import time
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events, on, work
from textual.message import Message
from textual.reactive import var
from textual.timer import Timer
from textual.widget import Widget
from textual.worker import get_current_worker

from memdeck.tui.context import Context
from memdeck.tui.keys import key_for
from memdeck.tui.messages import Target
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText, explain
from memdeck_core.errors import CancelledError
from memdeck_core.progress import progress_text

T = TypeVar("T")

_WIDE, _TALL = 120, 30
_SECONDS_UNSEEN, _SECONDS_BETWEEN_UPDATES = 0.5, 0.1


@dataclass
class _Loading:
    """The load that is under way. Its thread writes `progress`, and reads `stopped`."""

    context: Context
    timer: Timer
    started: float
    progress: tuple[str, int, int] = ("Loading", 0, 0)
    stopped: bool = False


class Pane(Widget, Generic[T]):
    """Reads a `T` from the store in a thread, and shows it.

    A subclass sets `NAME` and `HELP`, and implements `compose`, `load` and `show`.
    It is mounted when it is first opened, and while open it loads again whenever the store,
    the scope or the time window changes. For its stylesheet, it has the classes `-wide` and
    `-tall` when there is room for more than 80x24.
    """

    DEFAULT_CSS = stylesheet(__file__)

    NAME: ClassVar[str] = ""
    """In lower case. Its module's name, its tab's label, and what `Jump` calls the pane."""
    FOCUS: ClassVar[str] = "*"
    """A selector for the widget that has the focus when the pane is opened."""
    CHANGES: ClassVar[frozenset[str]] = frozenset()
    """The actions that write to the store. In read-only mode their keys only say so."""
    ERRANDS: ClassVar[frozenset[str]] = frozenset()
    """The actions that need no selection. The palette offers them in every pane."""

    context: var[Context] = var[Context](None, init=False)  # type: ignore[arg-type]

    @dataclass
    class Loaded(Message, bubble=False):
        context: Context
        data: Any = None
        error: Exception | None = None

    def __init__(self, context: Context) -> None:
        super().__init__(id=self.NAME, classes="-blank")
        self.set_reactive(Pane.context, context)
        self.error: Exception | None = None
        """Why the last load failed, if it did."""
        self._placeholder = SafeText("Loading…", classes="pane--placeholder")
        self._activity = SafeText(classes="pane--activity")
        self._loading: _Loading | None = None
        self._outdated = False
        self._shown: Context | None = None
        self._target: Target | None = None

    def load(self, context: Context) -> T:
        """Read what the pane shows. It runs in a thread, so it must not touch a widget."""
        raise NotImplementedError

    def show(self, data: T) -> None:
        """Update the widgets. It runs again after every commit, so keep the cursor in place."""
        raise NotImplementedError

    def empty_message(self, data: T) -> str | None:
        """If there is nothing to show: why, and what to do. It is shown instead of the widgets."""
        return None

    def go_to(self, target: Target) -> None:
        """Land on the target of a `Jump`. It is called after `show`."""

    def selected_memories(self) -> list[str]:
        """The ids for commands on memories. Call `refresh_bindings` when they change."""
        return []

    def selected_scope(self) -> str | None:
        """The scope for commands on a scope."""
        return None

    @property
    def is_slow(self) -> bool:
        """Whether it has been loading for long enough to show its progress."""
        return self.has_class("-slow")

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """A `Progress` for `load` to pass on. It also ends a load that is no longer wanted."""
        if self._loading is None or self._loading.stopped or get_current_worker().is_cancelled:
            raise CancelledError
        self._loading.progress = stage, done, total

    def reload(self, target: Target | None = None) -> None:
        """Load again. One load runs at a time, so a burst of commits cannot starve the pane."""
        self._target = target or self._target
        self._outdated = self._loading is not None
        if self._loading is None:
            timer = self.set_interval(_SECONDS_BETWEEN_UPDATES, self._show_progress)
            self._loading = _Loading(self.context, timer, time.monotonic())
            self._load(self.context)

    def stop_loading(self) -> None:
        """It takes effect when the load next reports progress."""
        if self._loading:
            self._loading.stopped, self._outdated, self._target = True, False, None

    def focus_content(self) -> None:
        """Focus the first widget that takes keys, or else the pane, so that its own keys work."""
        if not self.display:
            return
        self.can_focus = False
        wanted = set(self.query(self.FOCUS))
        first = next((widget for widget in self.screen.focus_chain if widget in wanted), None)
        self.can_focus = first is None
        self.screen.set_focus(first or self, scroll_visible=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """A subclass that overrides this must defer to it."""
        return self._shown is not None and not (action in self.CHANGES and self.context.read_only)

    def watch_context(self, context: Context) -> None:
        if self._loading and not context.is_about_the_same(self._loading.context):
            self._loading.stopped = True
        self.reload()

    @on(events.Mount)
    async def _start(self) -> None:
        await self.mount(self._placeholder, self._activity)
        self.reload()

    @on(events.Resize)
    def _classify_size(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDE, "-wide")
        self.set_class(event.size.height >= _TALL, "-tall")

    @work(thread=True, group="load")
    def _load(self, context: Context) -> None:
        try:
            self.post_message(self.Loaded(context, self.load(context)))
        except Exception as error:  # noqa: BLE001 - the other panes can still be shown
            self.post_message(self.Loaded(context, error=error))

    def _show_progress(self) -> None:
        loading = self._loading
        if loading is None or time.monotonic() - loading.started < _SECONDS_UNSEEN:
            return
        how = f"{key_for(self.app, 'view.stop', 'escape')} stops"
        text = "Stopping…" if loading.stopped else f"{progress_text(*loading.progress)}  ({how})"
        (self._placeholder if self.has_class("-blank") else self._activity).show(text)
        self.add_class("-slow")
        self.set_class(not (self._shown and self._shown.is_about_the_same(self.context)), "-stale")

    @on(Loaded)
    def _show_loaded(self, loaded: Loaded) -> None:
        if self._loading:
            self._loading.timer.stop()
        self._loading = None
        overtaken = self._outdated and isinstance(loaded.error, CancelledError)
        if loaded.context.is_about_the_same(self.context) and not overtaken:
            try:
                self._present(loaded)
            except Exception as error:  # noqa: BLE001 - as when loading fails
                self._present(self.Loaded(loaded.context, error=error))
        elif not self._outdated:  # Stopped on the way to another scope.
            self._present(self.Loaded(self.context, error=CancelledError()))
        if self._outdated:
            self.reload()
        elif self._target and not self.error:
            target, self._target = self._target, None
            self.go_to(target)
            if target.action:
                self.call_after_refresh(self.run_action, target.action)

    def _present(self, loaded: Loaded) -> None:
        self.error, self._shown = loaded.error, None if loaded.error else loaded.context
        message = self._why_blank(loaded)
        self.remove_class("-slow", "-stale")
        self._placeholder.show(message or "")
        self._placeholder.set_class(self.error is not None, "error")
        if self.has_class("-blank") != (message is not None):
            self.toggle_class("-blank")
            self.focus_content()
        if self.error is None:
            self.show(loaded.data)
        self.refresh_bindings()

    def _why_blank(self, loaded: Loaded) -> str | None:
        if isinstance(loaded.error, CancelledError):
            return f"Stopped. {key_for(self.app, 'view.refresh', 'f5')} reads the store again."
        return f"✖ {explain(loaded.error)}" if loaded.error else self.empty_message(loaded.data)
