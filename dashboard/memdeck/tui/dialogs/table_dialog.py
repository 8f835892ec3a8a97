"""A dialog that fills the screen with a table and, below it, the highlighted row in full."""

from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText

T = TypeVar("T")


class TableDialog(Dialog[T]):
    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"

    def __init__(self, heading: str, table: ArrowTable) -> None:
        super().__init__(heading)
        self._table = table
        self._text = SafeText()
        self._detail = VerticalScroll(self._text)

    def compose_body(self) -> ComposeResult:
        yield self._table
        yield self._detail
