"""Telling the operator something that is too long or too important for a toast."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText


class NoticeDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q", "cancel", "close", id="notice.close"),
    ]

    def __init__(self, heading: str, text: str | Content = "") -> None:
        super().__init__(heading)
        self._text = text

    def compose_body(self) -> ComposeResult:
        with VerticalScroll():
            yield SafeText(self._text)
