"""Telling the operator something that is too long or too important for a toast."""

from collections.abc import Iterator
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText, safe

_DEEPEST_INDENT, _MOST_BLOCKS = 8, 50


class NoticeDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q", "cancel", "close", id="notice.close"),
        Binding("y", "copy", "copy", id="notice.copy", tooltip="Copy what is shown"),
    ]

    def __init__(self, heading: str, text: str | Content = "") -> None:
        super().__init__(heading)
        self._text = text

    def compose_body(self) -> ComposeResult:
        with VerticalScroll():
            yield from (
                _blocks(self._text) if isinstance(self._text, str) else [SafeText(self._text)]
            )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "copy" or bool(self._text)

    def action_copy(self) -> None:
        shown = safe(self._text) if isinstance(self._text, str) else self._text
        self.app.copy_to_clipboard(shown.plain)
        self.notify("Copied.")


def _blocks(text: str) -> Iterator[SafeText]:
    """An indented line keeps its indent where it wraps."""
    runs = [(indent, list(lines)) for indent, lines in groupby(text.split("\n"), _indent)]
    if len(runs) > _MOST_BLOCKS:
        runs = [(0, [text])]
    for indent, lines in runs:
        block = SafeText("\n".join(line[indent:] for line in lines))
        block.styles.padding = (0, 0, 0, indent)
        yield block


def _indent(line: str) -> int:
    return min(_DEEPEST_INDENT, len(line) - len(line.lstrip(" ")))
