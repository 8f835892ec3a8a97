"""The frame that all dialogs share, and the simplest dialog, which only shows a text."""

from collections.abc import Iterator
from itertools import groupby
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen

from memdeck.tui.keys import KeyBar
from memdeck.tui.widgets.text import SafeText, as_content, safe, stylesheet
from memdeck_core.text import one_line

T = TypeVar("T")

CLOSE = Binding("escape,q", "cancel", "close", id="dialog.close")
"""The binding for a dialog that asks nothing."""
SCROLL = Binding("tab", "app.focus_next", "scroll", id="dialog.scroll", tooltip="Scroll the text")
"""The binding for a dialog with a text below its table."""

_MAX_INDENT = 8
_MAX_INDENTED_BLOCKS = 50


class Dialog(ModalScreen[T | None]):
    """A dialog is a titled box around `compose_body`, with its keys below. Escape answers None.

    The box is `#frame`, and is as tall as its content. With the class `-large`, it fills the
    screen.
    """

    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False  # The stylesheet also holds the styles of the subclasses.
    BINDING_GROUP_TITLE = "Dialog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "cancel", id="dialog.cancel"),
        Binding("question_mark", "app.help", "explain what is here", show=False, id="app.help"),
    ]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._frame = Vertical(id="frame")
        self.set_heading(heading)

    def compose(self) -> ComposeResult:
        """Put the body in the frame."""
        with self._frame:
            yield from self.compose_body()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        """Yield the widgets inside the frame."""
        raise NotImplementedError

    def set_heading(self, heading: str) -> None:
        """Change the title of the frame."""
        self._frame.border_title = safe(one_line(heading))

    def answer(self, result: T | None) -> None:
        """Dismiss the dialog, but only once: a key held down must not close what lies beneath."""
        if self.is_active:
            self.dismiss(result)

    def action_cancel(self) -> None:
        """Close the dialog without an answer."""
        self.answer(None)


class NoticeDialog(Dialog[None]):
    """The dialog shows a text that is too long or too important for a toast."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q", "cancel", "close", id="notice.close"),
        Binding("y", "copy", "copy", id="notice.copy", tooltip="Copy what is shown"),
    ]

    def __init__(self, heading: str, text: str | Content = "") -> None:
        super().__init__(heading)
        self._text = text

    def compose_body(self) -> ComposeResult:
        """Show the text in a scrolling box."""
        with VerticalScroll():
            if isinstance(self._text, str):
                yield from indented_blocks(self._text)
            else:
                yield SafeText(self._text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to copy only if there is a text."""
        return action != "copy" or bool(self._text)

    def action_copy(self) -> None:
        """Copy the text as it is shown."""
        self.app.copy_to_clipboard(as_content(self._text).plain)
        self.notify("Copied.")


def indented_blocks(text: str) -> Iterator[SafeText]:
    """Yield a widget for each run of lines with one indent, so that it is kept where they wrap."""
    runs = [(indent, list(lines)) for indent, lines in groupby(text.split("\n"), _indent_of)]
    if len(runs) > _MAX_INDENTED_BLOCKS:
        yield SafeText(text)
        return
    for indent, lines in runs:
        block = SafeText("\n".join(line[indent:] for line in lines))
        block.styles.padding = (0, 0, 0, indent)
        yield block


def _indent_of(line: str) -> int:
    return min(_MAX_INDENT, len(line) - len(line.lstrip(" ")))
