"""A table over Arrow. Only the rows on screen ever become Python objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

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

from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.columns import GAP, Column, Row, share_width
from memdeck.tui.widgets.text import safe

Mask = NDArray[np.bool_]

_GUTTER = 2


def _in_order(rows: pa.Table, sort: tuple[str, bool] | None) -> NDArray[np.intp]:
    if not (sort and rows.num_rows):
        return np.arange(rows.num_rows)
    direction = "descending" if sort[1] else "ascending"
    return np.asarray(pc.sort_indices(rows, [(sort[0], direction)]), np.intp)


class ArrowTable(ScrollView, can_focus=True, inherit_bindings=False):
    """Rows are told apart by the column `key`, so the cursor and marks outlast `set_rows`."""

    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--header", "table--cursor", "table--marked"}
    BINDING_GROUP_TITLE = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "row up", False, id="table.up"),
        Binding("down,j", "step(1)", "row down", False, id="table.down"),
        Binding("pageup", "page(-1)", "page up", False, id="table.page-up"),
        Binding("pagedown", "page(1)", "page down", False, id="table.page-down"),
        Binding("home,g", "first", "first row", False, id="table.first"),
        Binding("end,G", "last", "last row", False, id="table.last"),
        Binding("enter", "select", "open the row", False, id="table.select"),
        Binding("space", "mark", "mark", id="table.mark", tooltip="Mark or unmark the row"),
        Binding("ctrl+a", "mark_all", id="table.mark-all", tooltip="Mark all rows, or none"),
        Binding("o", "sort", id="table.sort", tooltip="Sort by the next column"),
        Binding("O", "reverse", id="table.reverse", tooltip="Reverse the order"),
    ]

    cursor = var(0, init=False)
    """The place of the highlighted row, in the order shown."""

    @dataclass
    class Event(Message):
        table: "ArrowTable"

        @property
        def control(self) -> "ArrowTable":
            return self.table

    class Highlighted(Event):
        """The cursor, the marks or the rows changed. Read `current` and `selection`."""

    class Moved(Event):
        """The operator moved the cursor."""

    @dataclass
    class Selected(Event):
        """Enter or a double click, on this row."""

        row: Row

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        key: str = "id",
        sort: tuple[str, bool] | None = None,
        markable: bool = False,
        empty: str = "",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        """`sort` is a column's key and whether to descend; None keeps the order given."""
        super().__init__(id=id, classes=classes)
        self.columns, self.key, self.sort, self.markable = columns, key, sort, markable
        self.empty = empty
        """What is said when there are no rows."""
        self._rows = pa.table({key: pa.array([], pa.string())})
        self._only: Mask | None = None
        self._order = np.arange(0)
        self._sorted = (sort, self._order)
        self._marks: dict[str, None] = {}
        self._converted: LRUCache[int, Row] = LRUCache(512)

    @property
    def row_count(self) -> int:
        return len(self._order)

    @property
    def current(self) -> Row | None:
        return self._row_at(self.cursor) if self.cursor < self.row_count else None

    @property
    def marked(self) -> list[str]:
        return list(self._marks)

    @property
    def selection(self) -> list[str]:
        """The keys of the marked rows, or else that of the row under the cursor."""
        return self.marked or ([row[self.key]] if (row := self.current) else [])

    def set_rows(self, rows: pa.Table | Sequence[Row], only: Mask | None = None) -> None:
        """Show these rows, or `only` some of them. Marks on rows that are gone are dropped."""
        previous = self.current
        if not isinstance(rows, pa.Table):
            rows = pa.Table.from_pylist(rows) if rows else self._rows.slice(0, 0)
        if rows is not self._rows or self._sorted[0] != self.sort:
            self._rows, self._sorted = rows, (self.sort, _in_order(rows, self.sort))
        order = self._sorted[1]
        self._only, self._order = only, order if only is None else order[only[order]]
        if self._marks:
            keys = self._keys_shown()
            kept = keys.filter(pc.is_in(keys, pa.array(self.marked, keys.type)))
            self._marks = dict.fromkeys(kept.to_pylist())
        self._converted.clear()
        self.virtual_size = Size(0, max(1, self.row_count) + 1)
        if previous is None or not self.move_to(previous[self.key]):
            self.cursor = self.cursor  # Validation brings it back within the rows.
        self._announce()

    def move_to(self, key: str) -> bool:
        """Put the cursor on the row with this key, if there is one."""
        found = pc.index(self._rows[self.key], key).as_py() if self.row_count else -1
        if (places := np.flatnonzero(self._order == found)).size:
            self.cursor = int(places[0])
        return bool(places.size)

    def drop_marks(self) -> None:
        self._marks = {}
        self._announce()

    def validate_cursor(self, cursor: int) -> int:
        return clamp(cursor, 0, max(0, self.row_count - 1))

    def watch_cursor(self, before: int, now: int) -> None:
        self._reveal_cursor()
        self.refresh_line(before + 1)
        self.refresh_line(now + 1)
        self.post_message(self.Highlighted(self))

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        place = offset.y - 1 + self.scroll_offset.y
        if offset.y == 0:
            self._sort_at(offset.x)
        elif place < self.row_count:
            self._go(place)
            if self.markable and (event.ctrl or offset.x < _GUTTER):
                self._toggle_mark()
            elif event.chain == 2:
                self.action_select()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.markable or not action.startswith("mark")

    def action_step(self, rows: int) -> None:
        self._go(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self._go(self.cursor + pages * self._page_height)

    def action_first(self) -> None:
        self._go(0)

    def action_last(self) -> None:
        self._go(self.row_count - 1)

    def action_select(self) -> None:
        if row := self.current:
            self.post_message(self.Selected(self, row))

    def action_mark(self) -> None:
        self._toggle_mark()
        self.action_step(1)

    def action_mark_all(self) -> None:
        self._marks = {} if self._marks else dict.fromkeys(self._keys_shown().to_pylist())
        self._announce()

    def action_sort(self) -> None:
        keys = [column.key for column, _ in self._layout_now]
        after = keys.index(self.sort[0]) + 1 if self.sort and self.sort[0] in keys else 0
        self._sort_by(keys[after % len(keys)], descending=False)

    def action_reverse(self) -> None:
        key, descending = self.sort or (self.columns[0].key, False)
        self._sort_by(key, descending=not descending)

    def render_line(self, y: int) -> Strip:
        place, style = y - 1 + self.scroll_offset.y, self.visual_style
        if y == 0:
            line, style = self._header(), self.get_visual_style("table--header")
        elif place < self.row_count:
            line, style = self._line(place)
        else:
            line = safe(" " * _GUTTER + self.empty if y == 1 else "", "$text-muted")
        width = self.scrollable_content_region.width
        line = line.truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, line, width, 1, style, apply_selection=False)[0]

    @property
    def _page_height(self) -> int:
        return max(1, self.scrollable_content_region.height - 1)

    @property
    def _layout_now(self) -> list[tuple[Column, int]]:
        return share_width(self.columns, self.scrollable_content_region.width - _GUTTER - 1)

    def _keys_shown(self) -> pa.ChunkedArray:
        keys = self._rows[self.key]
        return keys if self._only is None else keys.filter(self._only)

    def _row_at(self, place: int) -> Row:
        if (row := self._converted.get(place)) is None:
            row = self._rows.slice(int(self._order[place]), 1).to_pylist()[0]
            self._converted[place] = row
        return row

    def _header(self) -> Content:
        arrows = {self.sort[0]: "▼" if self.sort[1] else "▲"} if self.sort else {}
        titles = (c.fit(Content(c.title + arrows.get(c.key, "")), w) for c, w in self._layout_now)
        return Content(" " * GAP).join(titles).pad_left(_GUTTER)

    def _line(self, place: int) -> tuple[Content, Style]:
        row, at_cursor = self._row_at(place), place == self.cursor
        marked = row[self.key] in self._marks
        gutter = ("▸" if at_cursor else " ") + ("●" if marked else " ")
        cells = Content(" " * GAP).join(c.cell(row, width) for c, width in self._layout_now)
        if at_cursor:  # A cell's own colours may be unreadable on the cursor's.
            return Content(gutter + cells.plain), self.get_visual_style("table--cursor")
        style = self.get_visual_style("table--marked") if marked else self.visual_style
        return Content(gutter) + cells, style

    def _go(self, place: int) -> None:
        before, self.cursor = self.cursor, place
        self._reveal_cursor()
        if self.cursor != before:
            self.post_message(self.Moved(self))

    def _reveal_cursor(self) -> None:
        top = clamp(self.scroll_offset.y, self.cursor - self._page_height + 1, self.cursor)
        self.scroll_to(y=top, animate=False, force=True)

    def _toggle_mark(self) -> None:
        if row := self.current:
            if self._marks.pop(row[self.key], False) is False:
                self._marks[row[self.key]] = None
            self._announce()

    def _sort_at(self, x: int) -> None:
        edge = _GUTTER
        for column, width in self._layout_now:
            edge += width + GAP
            if x < edge:
                self._sort_by(column.key, descending=self.sort == (column.key, False))
                return

    def _sort_by(self, key: str, *, descending: bool) -> None:
        if key in self._rows.column_names and pa.types.is_nested(self._rows[key].type):
            return
        if key in self._rows.column_names or not self.row_count:
            self.sort = (key, descending)
            self.set_rows(self._rows, self._only)

    def _announce(self) -> None:
        self.refresh()
        self.post_message(self.Highlighted(self))
