"""A table over Arrow data. Only the rows on screen ever become Python objects.

Textual's `DataTable` needs many seconds to take in a hundred thousand rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message
from textual.reactive import var
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.visual import Visual

from memdeck.tui.keys import NO_KEY, binding_in
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core.store import Row
from memdeck_core.text import masked_start, one_line

_GAP = "  "
"""This is a string because `Content.join` miscounts when its separator has been measured."""
_GUTTER_WIDTH = 2
"""The gutter, on the left, shows the cursor and the mark."""
_HEADER_HEIGHT = 1
_MIN_SHARED_WIDTH = 4
_MAX_PROSE_LENGTH = 1000
"""This is more than any column shows, since runs of white space shrink to one."""


@dataclass(frozen=True)
class Column:
    """A column says how one field of each row is shown."""

    key: str
    """The Arrow column that it shows, and sorts by."""
    title: str
    width: int | None = None
    """The width in cells. Columns with none share what is left, and have their secrets masked."""
    format: Callable[[Row], str | Content] | None = None
    """Makes the cell from the whole row. A `str` is made safe; a `Content` must be so already."""
    _: KW_ONLY
    right: bool = False
    min_table_width: int = 0
    """The column is left out of a table that is narrower than this."""

    def cell(self, row: Row, width: int) -> Content:
        """Return the row's cell in this column, exactly `width` wide."""
        value = self.format(row) if self.format else row[self.key]
        if isinstance(value, Content):
            return self.fit(value, width)
        text = "" if value is None else str(value)
        if not self.width:
            text = masked_start(text, _MAX_PROSE_LENGTH)
        return self.fit(Content(one_line(text, width + 1)), width)

    def fit(self, content: Content, width: int) -> Content:
        """Cut or pad the content to exactly `width` cells."""
        content = content.truncate(width, ellipsis=True)
        padding = width - content.cell_length
        return content.pad_left(padding) if self.right else content.pad_right(padding)


class SortOrder(NamedTuple):
    """A sort order names a column by its key, and a direction."""

    key: str
    descending: bool = False


class ArrowTable(ScrollView, can_focus=True, inherit_bindings=False):
    """The table has a cursor and marks. They outlast `set_rows`, because each row has a key."""

    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--header", "table--cursor", "table--marked"}
    BINDING_GROUP_TITLE = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "row up", show=False, id="table.up"),
        Binding("down,j", "step(1)", "row down", show=False, id="table.down"),
        Binding("pageup", "page(-1)", "page up", show=False, id="table.page-up"),
        Binding("pagedown", "page(1)", "page down", show=False, id="table.page-down"),
        Binding("home,g", "first", "first row", show=False, id="table.first"),
        Binding("end,G", "last", "last row", show=False, id="table.last"),
        Binding("enter", "select", "open the row", show=False, id="table.select"),
        Binding("space", "mark", "mark", id="table.mark", tooltip="Mark or unmark the row"),
        Binding("ctrl+a", "mark_all", id="table.mark-all", tooltip="Mark all rows, or none"),
        Binding("o", "sort", id="table.sort", tooltip="Sort by the next column"),
        binding_in("table", NO_KEY, "reverse", "", "Reverse the order"),
    ]

    cursor = var(0, init=False)
    """The position of the highlighted row, in the order shown."""

    @dataclass
    class TableMessage(Message):
        """Every message of a table names that table."""

        table: "ArrowTable"

        @property
        def control(self) -> "ArrowTable":
            """Return the table, so that `@on` can match it with a selector."""
            return self.table

    class Highlighted(TableMessage):
        """The cursor, the marks or the rows have changed. Read `current` and `selection`."""

    class Moved(TableMessage):
        """The user has moved the cursor."""

    @dataclass
    class Selected(TableMessage):
        """The user has pressed Enter on this row, or double-clicked it."""

        row: Row

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        key: str = "id",
        sort: SortOrder | None = None,
        markable: bool = False,
        empty: str = "",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        """Make a table whose rows are told apart by the field `key`.

        Without `sort`, the rows stay in the order given. `empty` is shown when there are none.
        """
        super().__init__(id=id, classes=classes)
        self.columns = columns
        self.key = key
        self.markable = markable
        self.empty = empty
        self._sort = sort
        self._rows = pa.table({key: pa.array([], pa.string())})
        self._row_filter: NDArray[np.bool_] | None = None
        self._sorted_indices = np.arange(0)
        self._shown_indices = np.arange(0)
        self._marks: dict[str, None] = {}
        """The keys of the marked rows. A dictionary keeps them in order, which a set does not."""
        self._row_cache: LRUCache[int, Row] = LRUCache(512)

    # Rows, the cursor and marks

    @property
    def row_count(self) -> int:
        """Return the number of rows that are shown."""
        return len(self._shown_indices)

    @property
    def current(self) -> Row | None:
        """Return the row under the cursor."""
        return self._row_at(self.cursor) if self.cursor < self.row_count else None

    @property
    def current_key(self) -> str | None:
        """Return the key of the row under the cursor."""
        row = self.current
        return row[self.key] if row else None

    @property
    def marked(self) -> list[str]:
        """Return the keys of the marked rows."""
        return list(self._marks)

    @property
    def selection(self) -> list[str]:
        """Return the keys of the marked rows, or else that of the row under the cursor."""
        if self._marks or self.current_key is None:
            return self.marked
        return [self.current_key]

    def set_rows(
        self, rows: pa.Table | Sequence[Row], only: NDArray[np.bool_] | None = None
    ) -> None:
        """Show these rows, or `only` some of them. Marks on rows that are gone are dropped."""
        previous_key = self.current_key
        if not isinstance(rows, pa.Table):
            rows = pa.Table.from_pylist(rows) if rows else self._rows.slice(0, 0)
        if rows is not self._rows:  # Filtering the same rows as the user types needs no sorting.
            self._rows = rows
            self._sorted_indices = _sort_indices(rows, self._sort)
        self._row_filter = only
        self._show_rows(previous_key)

    def move_to(self, key: str) -> bool:
        """Put the cursor on the row with this key, and return whether there is one."""
        if not self.row_count:
            return False
        index = pc.index(self._rows[self.key], key).as_py()
        positions = np.flatnonzero(self._shown_indices == index)
        if not positions.size:
            return False
        self.cursor = int(positions[0])
        return True

    def drop_marks(self) -> None:
        """Unmark all rows."""
        self._marks = {}
        self._announce_change()

    def validate_cursor(self, cursor: int) -> int:
        """Keep the cursor within the rows."""
        return clamp(cursor, 0, max(0, self.row_count - 1))

    def watch_cursor(self, before: int, now: int) -> None:
        """Redraw the two rows whose highlight has changed."""
        self._scroll_to_cursor()
        self.refresh_line(before + _HEADER_HEIGHT)
        self.refresh_line(now + _HEADER_HEIGHT)
        self.post_message(self.Highlighted(self))

    def _show_rows(self, cursor_key: str | None) -> None:
        """Apply the filter to the sorted rows, and put the cursor back on the row with this key."""
        indices = self._sorted_indices
        if self._row_filter is not None:
            indices = indices[self._row_filter[indices]]
        self._shown_indices = indices
        if self._marks:
            keys = self._shown_keys()
            is_marked = pc.is_in(keys, pa.array(self.marked, keys.type))
            self._marks = dict.fromkeys(keys.filter(is_marked).to_pylist())
        self._row_cache.clear()
        self.virtual_size = Size(0, max(1, self.row_count) + _HEADER_HEIGHT)
        if cursor_key is None or not self.move_to(cursor_key):
            self.cursor = self.validate_cursor(self.cursor)
        self._announce_change()

    def _shown_keys(self) -> pa.ChunkedArray:
        keys = self._rows[self.key]
        return keys if self._row_filter is None else keys.filter(self._row_filter)

    def _row_at(self, position: int) -> Row:
        row = self._row_cache.get(position)
        if row is None:
            index = int(self._shown_indices[position])
            row = self._rows.slice(index, 1).to_pylist()[0]
            self._row_cache[position] = row
        return row

    def _announce_change(self) -> None:
        self.refresh()
        self.post_message(self.Highlighted(self))

    # Keys and the mouse

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the keys for marks only if the table takes marks."""
        return self.markable or not action.startswith("mark")

    def action_step(self, rows: int) -> None:
        """Move the cursor down by some rows, or up if the number is negative."""
        self._move_cursor(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        """Move the cursor down by some pages, or up if the number is negative."""
        self._move_cursor(self.cursor + pages * self._page_height)

    def action_first(self) -> None:
        """Move the cursor to the first row."""
        self._move_cursor(0)

    def action_last(self) -> None:
        """Move the cursor to the last row."""
        self._move_cursor(self.row_count - 1)

    def action_select(self) -> None:
        """Open the row under the cursor."""
        if self.current:
            self.post_message(self.Selected(self, self.current))

    def action_mark(self) -> None:
        """Mark or unmark the row, and go to the next."""
        self._toggle_mark()
        self.action_step(1)

    def action_mark_all(self) -> None:
        """Mark all rows, or none if some are marked."""
        self._marks = {} if self._marks else dict.fromkeys(self._shown_keys().to_pylist())
        self._announce_change()

    def action_sort(self) -> None:
        """Sort by the next column."""
        keys = [column.key for column, _ in self._column_widths()]
        next_index = 0
        if self._sort and self._sort.key in keys:
            next_index = (keys.index(self._sort.key) + 1) % len(keys)
        self._sort_by(SortOrder(keys[next_index]))

    def action_reverse(self) -> None:
        """Reverse the order."""
        order = self._sort or SortOrder(self.columns[0].key)
        self._sort_by(SortOrder(order.key, not order.descending))

    def on_click(self, event: events.Click) -> None:
        """Sort by a clicked title, or go to a clicked row. A click in the gutter also marks it."""
        offset = event.get_content_offset(self)
        if offset is None:
            return
        position = self._position_at(offset.y)
        if offset.y < _HEADER_HEIGHT:
            self._sort_by_column_at(offset.x)
        elif position < self.row_count:
            self._move_cursor(position)
            if self.markable and (event.ctrl or offset.x < _GUTTER_WIDTH):
                self._toggle_mark()
            elif event.chain == 2:
                self.action_select()

    def _move_cursor(self, position: int) -> None:
        before = self.cursor
        self.cursor = position
        self._scroll_to_cursor()
        if self.cursor != before:
            self.post_message(self.Moved(self))

    def _toggle_mark(self) -> None:
        key = self.current_key
        if key is None:
            return
        if key in self._marks:
            del self._marks[key]
        else:
            self._marks[key] = None
        self._announce_change()

    def _sort_by_column_at(self, x: int) -> None:
        right_edge = _GUTTER_WIDTH
        for column, width in self._column_widths():
            right_edge += width + len(_GAP)
            if x < right_edge:
                is_ascending = self._sort == SortOrder(column.key)
                self._sort_by(SortOrder(column.key, descending=is_ascending))
                return

    def _sort_by(self, order: SortOrder) -> None:
        """Sort the rows, unless the column is not among their fields or Arrow cannot sort it."""
        if order.key in self._rows.column_names:
            if pa.types.is_nested(self._rows[order.key].type):
                return
        elif self.row_count:
            return
        cursor_key = self.current_key
        self._sort = order
        self._sorted_indices = _sort_indices(self._rows, order)
        self._show_rows(cursor_key)

    # Drawing

    def on_resize(self) -> None:
        """Keep the cursor in view."""
        self._scroll_to_cursor()

    def render_line(self, y: int) -> Strip:
        """Draw one line of the screen. The header stays in place while the rows scroll."""
        position = self._position_at(y)
        style = self.visual_style
        if y < _HEADER_HEIGHT:
            line = self._header_line()
            style = self.get_visual_style("table--header")
        elif position < self.row_count:
            line, style = self._row_line(position)
        elif y == _HEADER_HEIGHT:
            line = safe(self.empty, "$text-muted").pad_left(_GUTTER_WIDTH)
        else:
            line = Content()
        width = self.scrollable_content_region.width
        line = line.truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, line, width, 1, style, apply_selection=False)[0]

    @property
    def _page_height(self) -> int:
        return max(1, self.scrollable_content_region.height - _HEADER_HEIGHT)

    def _position_at(self, y: int) -> int:
        return y - _HEADER_HEIGHT + self.scroll_offset.y

    def _scroll_to_cursor(self) -> None:
        top = clamp(self.scroll_offset.y, self.cursor - self._page_height + 1, self.cursor)
        self.scroll_to(y=top, animate=False, force=True)

    def _column_widths(self) -> list[tuple[Column, int]]:
        """Return the columns that fit in the table, each with its width."""
        table_width = self.scrollable_content_region.width - _GUTTER_WIDTH - 1
        columns = [column for column in self.columns if column.min_table_width <= table_width]
        flexible = [column for column in columns if column.width is None]
        fixed_width = sum(column.width or 0 for column in columns)
        spare_width = table_width - fixed_width - len(_GAP) * (len(columns) - 1)
        shared_width = max(_MIN_SHARED_WIDTH, spare_width // max(1, len(flexible)))
        return [(column, column.width or shared_width) for column in columns]

    def _header_line(self) -> Content:
        titles = []
        for column, width in self._column_widths():
            title = column.title
            if self._sort and self._sort.key == column.key:
                title += "▼" if self._sort.descending else "▲"
            titles.append(column.fit(Content(title), width))
        return Content(_GAP).join(titles).pad_left(_GUTTER_WIDTH)

    def _row_line(self, position: int) -> tuple[Content, Style]:
        row = self._row_at(position)
        is_marked = row[self.key] in self._marks
        mark = "●" if is_marked else " "
        cells = Content(_GAP).join(
            column.cell(row, width) for column, width in self._column_widths()
        )
        if position == self.cursor:  # A cell's own colours may be unreadable on the cursor's.
            return Content(f"▸{mark}{cells.plain}"), self.get_visual_style("table--cursor")
        style = self.get_visual_style("table--marked") if is_marked else self.visual_style
        return Content(f" {mark}") + cells, style


def _sort_indices(rows: pa.Table, order: SortOrder | None) -> NDArray[np.intp]:
    if order is None or not rows.num_rows:
        return np.arange(rows.num_rows)
    direction = "descending" if order.descending else "ascending"
    return np.asarray(pc.sort_indices(rows, [(order.key, direction)]), np.intp)
