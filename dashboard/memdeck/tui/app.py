"""The app, which owns whatever outlives a screen.

This module and all that it imports are loaded before the first frame. They must not import
Lance, Arrow or NumPy.
"""

import asyncio
import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events, on, work
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.filter import LineFilter, Monochrome
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import WorkerFailed

from memdeck.tui.opening import OpeningScreen
from memdeck.tui.palette import NearestFirstProvider, actions_of
from memdeck.tui.preferences import load_preferences
from memdeck_core import config
from memdeck_core.text import printable

if TYPE_CHECKING:
    from memdeck.tui.dashboard import DashboardScreen
    from memdeck_core.deck import Deck

_M_MMAP_THRESHOLD = -3
"""glibc's setting for the size above which a freed block goes straight back to the system."""
_LARGE_BLOCK_BYTES = 1024 * 1024
_MAX_SECONDS_FOR_A_DIALOG = 1
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.0002
"""A frame waits for the interpreter lock many times. With Python's own 5 ms, a scan of the texts
in the background would delay each key by most of a second."""


def run_dashboard(open_deck: Callable[[], "Deck"], *, demo: bool = False) -> None:
    """Run until the user quits. `open_deck` is called in a thread, after the first frame."""
    _return_freed_memory()
    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    app = MemdeckApp(open_deck, demo=demo)
    app.run()
    if app.return_code:
        sys.exit(app.return_code)


class MemdeckApp(App[None]):
    """The app shows the opening screen, and then the dashboard once the store is open."""

    TITLE = "memdeck"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {NearestFirstProvider}
    BINDING_GROUP_TITLE = "Everywhere"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "help", id="app.help", tooltip="Explain what is here"),
        Binding(
            "ctrl+p",
            "command_palette",
            "commands",
            id="app.commands",
            tooltip="Find a command by name",
        ),
        Binding("q,ctrl+c", "quit", "quit", id="app.quit", tooltip="Leave memdeck"),
    ]

    def __init__(self, open_deck: Callable[[], "Deck"], *, demo: bool = False) -> None:
        super().__init__()
        self.preferences = load_preferences()
        self.keymap = self.preferences.keymap.keys
        self.no_color = self.preferences.no_color  # Textual counts an empty NO_COLOR as set.
        self._no_color_filter = NoColorFilter()
        self._dashboard: DashboardScreen | None = None
        self._opening = OpeningScreen(open_deck, demo=demo)
        for theme in self.preferences.themes.values():
            self.register_theme(theme)
        self.theme = self.preferences.theme
        for name in self.available_themes.keys() - self.preferences.themes.keys():
            self.unregister_theme(name)

    # Screens

    def get_default_screen(self) -> Screen[None]:
        """Return the screen of the first frame."""
        return self._opening

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Return Textual's filters, with ours for NO_COLOR in place of its own."""
        filters = [each for each in super().get_line_filters() if not isinstance(each, Monochrome)]
        if self.no_color:
            filters.append(self._no_color_filter)
        return filters

    @on(OpeningScreen.Opened)
    def _show_dashboard(self, opened: OpeningScreen.Opened) -> None:
        from memdeck.tui.dashboard import DashboardScreen

        self._dashboard = DashboardScreen(opened, self.preferences, self._opening.header.active_tab)
        self.push_screen(self._dashboard)

    def action_help(self) -> None:
        """Explain the widget that has the focus."""
        from memdeck.tui.dialogs.help import HelpDialog  # Markdown would delay the first frame.

        self.push_screen(HelpDialog(self.screen))

    # Keys

    def on_mount(self) -> None:
        """Apply the user's keymap."""
        self.set_keymap(self.keymap)

    async def on_event(self, event: events.Event) -> None:
        """Run a key's binding before the next key is routed.

        Textual sends each key to the focused widget at once, and runs its binding only when it
        has bubbled back. Keys from a quick typist or a slow link arrive in a burst, so the word
        typed after `/` would go to the table and not to the filter.
        """
        if isinstance(event, events.Key) and await self._run_binding(event):
            await self._wait_for_new_dialog()
        else:
            await super().on_event(event)

    async def _run_binding(self, event: events.Key) -> bool:
        """Run the key's binding now if that is safe, and return whether it ran."""
        # A text field may have earlier keys yet to take in, so its keys queue behind those.
        in_text_field = self.focused is not None and self.focused.check_consume_key("a", "a")
        if event.is_forwarded or not self.app_focus or in_text_field:
            return False
        active = self.screen.active_bindings.get(event.key)
        return active is not None and await self.run_action(active.binding.action, active.node)

    async def _wait_for_new_dialog(self) -> None:
        await asyncio.sleep(0)  # A flow that the key started gets as far as its first dialog.
        deadline = time.monotonic() + _MAX_SECONDS_FOR_A_DIALOG
        while not self.screen.is_mounted and time.monotonic() < deadline:
            await asyncio.sleep(0.001)

    @on(events.Key)
    def _explain_inactive_key(self, event: events.Key) -> None:
        if self._dashboard:
            self._dashboard.explain_inactive_key(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Keep the command palette out of dialogs."""
        return action != "command_palette" or not self.screen.is_modal

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Offer whatever a binding would do here, so that the palette needs no list of its own."""
        yield from actions_of(screen)
        if self._dashboard and screen is self._dashboard:
            yield from self._dashboard.extra_palette_entries()

    # Text that leaves the screen

    def copy_to_clipboard(self, text: str) -> None:
        """Copy through the terminal and through the desktop.

        The terminal's escape sequence crosses SSH, but many terminals ignore it.
        """
        super().copy_to_clipboard(text)
        if not self.is_headless:
            self._copy_to_desktop(text)

    @work(thread=True)
    def _copy_to_desktop(self, text: str) -> None:
        import pyperclip

        with suppress(pyperclip.PyperclipException, OSError):  # There is no desktop.
            pyperclip.copy(text)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a toast. Any toast may quote stored text, so `markup` is ignored."""
        super().notify(
            printable(message),
            title=printable(title),
            severity=severity,
            timeout=timeout,
            markup=False,
        )

    def _fatal_error(self) -> None:
        """Report a crash without local variables. They hold stored text, and Textual shows them."""
        from rich.traceback import Traceback

        error = sys.exception()
        if isinstance(error, WorkerFailed):
            error = error.error
        if error:
            config.log_failure(error)
        self.panic(Traceback(show_locals=False))


class NoColorFilter(LineFilter):
    """The filter draws in the terminal's own two colours, where Textual would draw greys."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        """Drop every colour, and draw what stood on a light background in reverse video."""
        return [
            Segment(text, style and _without_color(style), control)
            for text, style, control in segments
        ]


@lru_cache(maxsize=1024)
def _without_color(style: Style) -> Style:
    is_light = style.bgcolor is not None and Color.from_rich_color(style.bgcolor).brightness > 0.5
    reverse = not style.reverse if is_light else bool(style.reverse)
    return style + Style(color="default", bgcolor="default", reverse=reverse)


def _return_freed_memory() -> None:
    """Make freed memory go back to the system, since a dashboard stays open for days.

    Left alone, Arrow's pool and glibc keep what a scan used. Call this before Arrow is imported.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # The C library is not glibc.
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
