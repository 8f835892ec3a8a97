"""The dialogs that fill the screen with a table, and describe the highlighted row below it."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll

from memdeck.tui.dialogs.dialog import CLOSE, Dialog
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText
from memdeck_core.store import Row
from memdeck_core.text import masked_start

T = TypeVar("T")

_MAX_DETAIL_LENGTH = 1000


class TableDialog(Dialog[T]):
    """A subclass of this dialog fills `_table`, and shows the highlighted row in `_text`."""

    DEFAULT_CLASSES = "-large"

    def __init__(self, heading: str, table: ArrowTable) -> None:
        super().__init__(heading)
        self._table = table
        self._text = SafeText()
        self._detail = VerticalScroll(self._text)

    def compose_body(self) -> ComposeResult:
        """Show the table above the scrolling box that holds the text."""
        yield self._table
        yield self._detail


class ListDialog(Dialog[None]):
    """The dialog shows a summary and fixed rows. Each row has an `id` and a short `detail`."""

    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [CLOSE]

    def __init__(
        self, heading: str, summary: str, columns: Sequence[Column], rows: list[Row], *, empty: str
    ) -> None:
        super().__init__(heading)
        self._summary = summary
        self._rows = rows
        self._table = ArrowTable(columns, empty=empty)
        self._detail = SafeText(id="detail")

    def compose_body(self) -> ComposeResult:
        """Show the summary, the table and the detail."""
        yield SafeText(self._summary, id="summary")
        yield self._table
        yield self._detail

    def on_mount(self) -> None:
        """Fill the table."""
        self._table.set_rows(self._rows)

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        row = self._table.current
        self._detail.show(masked_start(row["detail"], _MAX_DETAIL_LENGTH) if row else "")
