"""The base class of the dashboard's panes, which loads their data in the background."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, TypeVarTuple

from textual import events, on, work
from textual.message import Message
from textual.reactive import var
from textual.timer import Timer
from textual.widget import Widget

from memdeck.tui.context import Context, JumpTarget
from memdeck.tui.dialogs.progress import SECONDS_BETWEEN_UPDATES, ProgressTracker
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.text import SafeText, describe_error, stylesheet
from memdeck_core.errors import CancelledError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_WIDE_COLUMNS = 120
_TALL_ROWS = 30
_SECONDS_BEFORE_PROGRESS = 0.5


@dataclass
class _RunningLoad:
    """A running load is one call of `Pane.load` that has not ended yet."""

    context: Context
    progress: ProgressTracker
    progress_timer: Timer
    started: float
    has_shown_data: bool = False
    is_outdated: bool = False
    """Whether another load must follow, because something changed after this one began."""


class Pane(Widget, Generic[T]):
    """A pane reads values of type `T` from the store in a thread, and shows them.

    A subclass sets `NAME` and `HELP`, and implements `compose`, `load` and `show`. It is mounted
    when it is first opened. While it is open, it loads again whenever the store, the scope or
    the time window changes. For its stylesheet, it has the classes `-wide` and `-tall` when
    there is room for more than 80x24.
    """

    DEFAULT_CSS = stylesheet(__file__)

    NAME: ClassVar[str] = ""
    """The name of the pane's tab in `panes.TABS`, which is also what `Jump` calls it."""
    FOCUS: ClassVar[str] = "*"
    """A selector for the widget that has the focus when the pane is opened."""
    WRITING_ACTIONS: ClassVar[frozenset[str]] = frozenset()
    """The actions that write to the store. In read-only mode, their keys only say why not."""
    PALETTE_ACTIONS: ClassVar[frozenset[str]] = frozenset()
    """The actions that need no selection. The command palette offers them in every pane."""

    context: var[Context] = var[Context](None, init=False)  # type: ignore[arg-type]

    @dataclass
    class DataLoaded(Message, bubble=False):
        """`load` has yielded a value."""

        load: _RunningLoad
        data: Any

    @dataclass
    class LoadEnded(Message, bubble=False):
        """`load` has returned, or raised this error."""

        load: _RunningLoad
        error: Exception | None = None

    def __init__(self, context: Context) -> None:
        super().__init__(id=self.NAME, classes="-blank")
        self.set_reactive(Pane.context, context)
        self.error: Exception | None = None
        """Why the last load failed, if it did."""
        self._placeholder = SafeText("Loading…", classes="pane--placeholder")
        self._activity = SafeText(classes="pane--activity")
        self._running_load: _RunningLoad | None = None
        self._was_cut_short = False
        self._shown_context: Context | None = None
        self._jump_target: JumpTarget | None = None

    # For subclasses to implement

    def load(self, context: Context) -> Iterator[T]:
        """Read what the pane shows, and yield it. This runs in a thread, so touch no widget.

        Every value is passed to `show`. A pane with slow parts can therefore yield what it has
        so far, and later the whole. After the first value, progress goes to `show_later_progress`.
        """
        raise NotImplementedError

    def show(self, data: T) -> None:
        """Update the widgets. This runs again after every commit, so keep the cursor in place."""
        raise NotImplementedError

    def show_later_progress(self, text: str) -> None:
        """Show how far a slow load has come since its first value. "" means that it cannot say."""

    def empty_message(self, data: T) -> str | None:
        """If there is nothing to show, return why and what to do. The text replaces the widgets."""
        return None

    def go_to(self, target: JumpTarget) -> None:
        """Land on the target of a `Jump`. This is called after `show`."""

    def selected_memories(self) -> list[str]:
        """Return the ids for commands on memories. Call `refresh_bindings` when they change."""
        return []

    def selected_scope(self) -> str | None:
        """Return the scope for commands on a scope."""
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Allow actions once data is shown. A subclass that overrides this must also call it."""
        is_refused = action in self.WRITING_ACTIONS and self.context.read_only
        return self._shown_context is not None and not is_refused

    # Loading

    @property
    def is_slow(self) -> bool:
        """Return whether the pane has been loading for long enough to show its progress."""
        return self.has_class("-slow")

    @property
    def is_loading_data(self) -> bool:
        """Return whether a load is running."""
        return self._running_load is not None

    def enter(self, context: Context) -> None:
        """Show the pane, and load what has changed or was left unfinished."""
        self.display = True
        self.context = context
        if self._was_cut_short:
            self.reload()

    def leave(self) -> None:
        """Hide the pane and stop its load, so that the load does not slow the next pane."""
        self.display = False
        if self._running_load:
            self._running_load.progress.stop()
            self._running_load.is_outdated = True

    def reload(self, target: JumpTarget | None = None) -> None:
        """Load again. One load runs at a time, so a burst of commits cannot starve the pane."""
        self._jump_target = target or self._jump_target
        self._was_cut_short = False
        if self._running_load:
            self._running_load.is_outdated = True
            return
        timer = self.set_interval(SECONDS_BETWEEN_UPDATES, self._show_progress)
        load = _RunningLoad(self.context, ProgressTracker("Loading"), timer, time.monotonic())
        self._running_load = load
        load.progress.worker = self._run_load(load)

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Note how far `load` has come, or raise `CancelledError` if it is no longer wanted."""
        if self._running_load is None:
            raise CancelledError
        self._running_load.progress.report(stage, done, total)

    def stop_loading(self) -> None:
        """Stop the running load when it next reports progress."""
        if self._running_load:
            self._running_load.progress.stop()
            self._running_load.is_outdated = False
            self._jump_target = None

    def watch_context(self, context: Context) -> None:
        """Load the new context. A running load of another view is cut short."""
        if self._running_load and self._running_load.context.view != context.view:
            self._running_load.progress.stop()
        self.reload()

    @on(events.Mount)
    async def _start_first_load(self) -> None:
        await self.mount(self._placeholder, self._activity)
        self.reload()

    @work(thread=True, group="load")
    def _run_load(self, load: _RunningLoad) -> None:
        try:
            for data in self.load(load.context):
                self.post_message(self.DataLoaded(load, data))
        except Exception as error:  # noqa: BLE001 - the other panes can still be shown
            self.post_message(self.LoadEnded(load, error))
        else:
            self.post_message(self.LoadEnded(load))

    @on(DataLoaded)
    def _show_data(self, loaded: DataLoaded) -> None:
        load = loaded.load
        if load.context.view != self.context.view:
            return
        if not load.has_shown_data:
            load.has_shown_data = True
            load.progress_timer.stop()  # Drawing more seldom leaves the load more of the processor.
            load.progress_timer = self.set_interval(_SECONDS_BEFORE_PROGRESS, self._show_progress)
        self.error = None
        self._shown_context = load.context
        try:
            self._set_placeholder(self.empty_message(loaded.data))
            self.show(loaded.data)
        except Exception as error:  # noqa: BLE001 - the other panes can still be shown
            self._show_error(error)
            return
        self.refresh_bindings()
        if not load.is_outdated:
            self._finish_jump()

    @on(LoadEnded)
    def _end_load(self, ended: LoadEnded) -> None:
        load = ended.load
        load.progress_timer.stop()
        self._running_load = None
        is_current = load.context.view == self.context.view
        if load.is_outdated and not self.display:
            self._was_cut_short = True
        elif load.is_outdated:
            if is_current and ended.error and not isinstance(ended.error, CancelledError):
                self._show_error(ended.error)
            self.reload()
        elif not is_current:  # The user stopped the pane on its way to another view.
            self._show_error(CancelledError())
        elif ended.error:
            self._show_error(ended.error)

    def _finish_jump(self) -> None:
        target = self._jump_target
        if target is None:
            return
        self._jump_target = None
        self.go_to(target)
        if target.action:
            self.call_after_refresh(self.run_action, target.action)

    # Drawing

    def focus_content(self) -> None:
        """Focus the first widget that takes keys, or else the pane, so that its own keys work."""
        if not self.display:
            return
        self.can_focus = False
        candidates = set(self.query(self.FOCUS))
        first = next((widget for widget in self.screen.focus_chain if widget in candidates), None)
        self.can_focus = first is None
        self.screen.set_focus(first or self, scroll_visible=False)

    @on(events.Resize)
    def _set_size_classes(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDE_COLUMNS, "-wide")
        self.set_class(event.size.height >= _TALL_ROWS, "-tall")

    def _show_progress(self) -> None:
        load = self._running_load
        if load is None or time.monotonic() - load.started < _SECONDS_BEFORE_PROGRESS:
            return
        text = load.progress.text
        if load.has_shown_data:
            self.show_later_progress(text if load.progress.is_counting else "")
            return
        if not load.progress.is_stopped:
            text += f"  ({key_for(self.app, 'view.stop', 'escape')} stops)"
        line = self._placeholder if self.has_class("-blank") else self._activity
        line.show(text)
        is_stale = self._shown_context is None or self._shown_context.view != self.context.view
        self.add_class("-slow")
        self.set_class(is_stale, "-stale")

    def _show_error(self, error: Exception) -> None:
        self.error = error
        self._shown_context = None
        if isinstance(error, CancelledError):
            refresh_key = key_for(self.app, "view.refresh", "f5")
            self._set_placeholder(f"Stopped. {refresh_key} reads the store again.")
        else:
            self._set_placeholder(f"✖ {describe_error(error)}")
        self.refresh_bindings()

    def _set_placeholder(self, message: str | None) -> None:
        """Show the message in place of the widgets, or the widgets if there is no message."""
        self.remove_class("-slow", "-stale")
        self._placeholder.show(message or "")
        self._placeholder.set_class(self.error is not None, "error")
        is_blank = message is not None
        if self.has_class("-blank") != is_blank:
            self.set_class(is_blank, "-blank")
            self.focus_content()


class DetailReader:
    """The reader fetches the details of highlighted rows in a thread, one row at a time.

    Await `read` in an exclusive worker. When the cursor moves on, Textual cancels that worker,
    and a read that has not begun is dropped. So holding down an arrow key piles up no work.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def read(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call the function in the thread, and return its result."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
