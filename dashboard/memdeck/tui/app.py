"""The app: it opens the store, and owns what outlives a screen."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events, on, work
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.filter import LineFilter, Monochrome
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import WorkerFailed

from memdeck.tui.keys import keys_on
from memdeck.tui.no_color import TwoTone
from memdeck.tui.preferences import load_preferences
from memdeck.tui.screens.opening import OpeningScreen
from memdeck.tui.type_ahead import TypeAheadApp
from memdeck_core.text import printable

if TYPE_CHECKING:
    from memdeck.tui.screens.dashboard import DashboardScreen
    from memdeck_core.deck import Deck

_TWO_TONE = TwoTone()


class MemdeckApp(TypeAheadApp):
    TITLE = "memdeck"
    CSS_PATH = "app.tcss"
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
        self._dashboard: DashboardScreen | None = None
        self._opening = OpeningScreen(open_deck, demo=demo)
        for theme in self.preferences.themes.values():
            self.register_theme(theme)
        self.theme = self.preferences.theme
        for name in self.available_themes.keys() - self.preferences.themes.keys():
            self.unregister_theme(name)

    def get_default_screen(self) -> Screen[None]:
        return self._opening

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = [f for f in super().get_line_filters() if not isinstance(f, Monochrome)]
        return [*filters, _TWO_TONE] if self.no_color else filters

    def on_mount(self) -> None:
        self.set_keymap(self.keymap)

    @on(OpeningScreen.Opened)
    def _show_dashboard(self, opened: OpeningScreen.Opened) -> None:
        from memdeck.tui.screens.dashboard import DashboardScreen

        self._dashboard = DashboardScreen(opened, self.preferences)
        self.push_screen(self._dashboard)

    @on(events.Key)
    def _explain_idle_key(self, pressed: events.Key) -> None:
        if self._dashboard:
            self._dashboard.explain_idle_key(pressed)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or not self.screen.is_modal

    def action_help(self) -> None:
        from memdeck.tui.dialogs.help import HelpDialog  # Markdown would delay the first frame.

        self.push_screen(HelpDialog(self.screen))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Whatever a key would do here, so that the palette needs no list of its own."""
        for key in keys_on(screen):
            if key.enabled and key.binding.tooltip and key.binding.id not in (None, "app.commands"):
                run = partial(self.run_action, key.binding.action, key.node)
                yield SystemCommand(f"{key.binding.tooltip} ({key.keys[0]})", "", run)
        if self._dashboard and screen is self._dashboard:
            yield from self._dashboard.errands()

    def copy_to_clipboard(self, text: str) -> None:
        """Both ways: the terminal's escape sequence crosses SSH, but many terminals ignore it."""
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
        """Textual's own report prints every local variable, and those hold stored text."""
        from rich.traceback import Traceback

        from memdeck_core.config import log_failure

        if error := sys.exception():
            log_failure(error.error if isinstance(error, WorkerFailed) else error)
        self.panic(Traceback(show_locals=False))
