"""The frame that every dialog shares."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.key_bar import KeyBar
from memdeck.tui.widgets.text import safe
from memdeck_core.text import one_line

T = TypeVar("T")

CLOSE = Binding("escape,q", "cancel", "close", id="dialog.close")
"""For a dialog that asks nothing."""
SCROLL = Binding("tab", "app.focus_next", "scroll", id="dialog.scroll", tooltip="Scroll the text")
"""For a dialog with a text below its table."""


class Dialog(ModalScreen[T | None]):
    """A titled box around `compose_body`, with its keys below. Escape answers None.

    The box is `#frame`, as tall as its content. A dialog with the class `-large` fills the screen.
    """

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Dialog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "cancel", id="dialog.cancel"),
        Binding("question_mark", "app.help", "explain what is here", False, id="app.help"),
    ]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = safe(one_line(self.heading))
            yield from self.compose_body()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def answer(self, result: T | None) -> None:
        """Dismiss the dialog, once: a key that is held down must not close what lies beneath."""
        if self.is_active:
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.answer(None)
