"""The base class of the dashboard's panes."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events, on, work
from textual.message import Message
from textual.reactive import var
from textual.widget import Widget
from textual.worker import get_current_worker

from memdeck.tui.context import Context
from memdeck.tui.messages import Target
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText, explain
from memdeck_core.errors import CancelledError

T = TypeVar("T")

_WIDE, _TALL = 120, 30
_SECONDS_BEFORE_FADING = 0.3


class Pane(Widget, Generic[T]):
    """Reads a `T` from the store in a thread, and shows it.

    A subclass sets `NAME`, `KEY` and `HELP`, and implements `compose`, `load` and `show`.
    It is mounted when it is first opened, and while open it loads again whenever the store,
    the scope or the time window changes. For its stylesheet, it has the classes `-wide` and
    `-tall` when there is room for more than 80x24.
    """

    DEFAULT_CSS = stylesheet(__file__)

    NAME: ClassVar[str] = ""
    """In lower case. It is the tab's label, and what `Jump` calls the pane."""
    KEY: ClassVar[str] = ""
    FOCUS: ClassVar[str] = "*"
    """A selector for the widget that has the focus when the pane is opened."""
    CHANGES: ClassVar[frozenset[str]] = frozenset()
    """The actions that write to the store. Their keys do not exist in read-only mode."""

    context: var[Context] = var[Context](None, init=False)  # type: ignore[arg-type]

    @dataclass
    class Loaded(Message, bubble=False):
        context: Context
        data: Any = None
        error: Exception | None = None

    @dataclass
    class Progressed(Message, bubble=False):
        text: str

    def __init__(self, context: Context) -> None:
        super().__init__(id=self.NAME, classes="-blank")
        self.set_reactive(Pane.context, context)
        self.error: Exception | None = None
        """Why the last load failed, if it did."""
        self._placeholder = SafeText("Loading…", classes="pane--placeholder")
        self._busy = self._outdated = self._has_shown = False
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

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """A `Progress` for `load` to pass on. It also stops the load when the app quits."""
        if get_current_worker().is_cancelled:
            raise CancelledError
        self.post_message(self.Progressed(f"{stage}: {done:,} of {total:,}" if total else stage))

    def reload(self, target: Target | None = None) -> None:
        """Load again. One load runs at a time, so a burst of commits cannot starve the pane."""
        self._target = target or self._target
        self._outdated = self._busy
        if not self._busy:
            self._busy = True
            self._load(self.context)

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
        return self._has_shown and not (action in self.CHANGES and self.context.read_only)

    def watch_context(self, before: Context, now: Context) -> None:
        if self._has_shown and not now.is_about_the_same(before):
            self.set_timer(_SECONDS_BEFORE_FADING, lambda: self.set_class(self._busy, "-stale"))
        self.reload()

    @on(events.Mount)
    async def _start(self) -> None:
        await self.mount(self._placeholder)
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

    @on(Progressed)
    def _show_progress(self, progress: Progressed) -> None:
        if not self._has_shown:
            self._placeholder.show(progress.text)

    @on(Loaded)
    def _show_loaded(self, loaded: Loaded) -> None:
        self._busy = False
        if loaded.context.is_about_the_same(self.context):
            try:
                self._present(loaded)
            except Exception as error:  # noqa: BLE001 - as when loading fails
                self._present(self.Loaded(loaded.context, error=error))
        if self._outdated:
            self.reload()
        elif self._target and not self.error:
            target, self._target = self._target, None
            self.go_to(target)

    def _present(self, loaded: Loaded) -> None:
        self.error, self._has_shown = loaded.error, loaded.error is None
        message = f"✖ {explain(self.error)}" if self.error else self.empty_message(loaded.data)
        self.remove_class("-stale")
        self._placeholder.show(message or "")
        self._placeholder.set_class(self.error is not None, "error")
        if self.has_class("-blank") != (message is not None):
            self.toggle_class("-blank")
            self.focus_content()
        if self.error is None:
            self.show(loaded.data)
        self.refresh_bindings()
