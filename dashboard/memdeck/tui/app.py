"""The app: it opens the store, and owns what outlives a screen."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import on
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.screen import Screen

from memdeck.tui.keys import keys_on
from memdeck.tui.preferences import load_preferences
from memdeck.tui.screens.opening import OpeningScreen
from memdeck.tui.type_ahead import TypeAheadApp
from memdeck_core.text.display import printable

if TYPE_CHECKING:
    from memdeck_core.deck import Deck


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
        self.keymap = self.preferences.keymap
        self._opening = OpeningScreen(open_deck, demo=demo)
        for theme in self.preferences.themes.values():
            self.register_theme(theme)
        self.theme = self.preferences.theme
        for name in self.available_themes.keys() - self.preferences.themes.keys():
            self.unregister_theme(name)

    def get_default_screen(self) -> Screen[None]:
        return self._opening

    def on_mount(self) -> None:
        self.set_keymap(self.keymap)

    @on(OpeningScreen.Opened)
    def _show_dashboard(self, opened: OpeningScreen.Opened) -> None:
        from memdeck.tui.screens.dashboard import DashboardScreen

        self.push_screen(DashboardScreen(opened, self.preferences))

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

        self.panic(Traceback(show_locals=False))
