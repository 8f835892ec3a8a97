"""The columns of an `ArrowTable`: how they share the width, and what their cells say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from textual.content import Content

from memdeck_core.text import masked_start, one_line

Row = dict[str, Any]

GAP = 2
_LONGEST_PROSE = 1000
"""More than any column shows, since runs of white space shrink to one."""


@dataclass(frozen=True)
class Column:
    key: str
    """The Arrow column that it shows, and sorts by."""
    title: str
    width: int | None = None
    """In cells. Columns with none share what is left, and hold prose: secrets are masked."""
    format: Callable[[Row], str | Content] | None = None
    """Makes the cell from the whole row. A `str` is made safe; a `Content` must be so already."""
    right: bool = False
    needs: int = 0
    """The column is left out of a table narrower than this."""

    def cell(self, row: Row, width: int) -> Content:
        value = self.format(row) if self.format else row[self.key]
        if not isinstance(value, Content):
            text = "" if value is None else str(value)
            text = text if self.width else masked_start(text, _LONGEST_PROSE)
            value = Content(one_line(text, width + 1))
        return self.fit(value, width)

    def fit(self, content: Content, width: int) -> Content:
        content = content.truncate(width, ellipsis=True)
        spare = width - content.cell_length
        return content.pad_left(spare) if self.right else content.pad_right(spare)


def share_width(columns: Sequence[Column], width: int) -> list[tuple[Column, int]]:
    """The columns that are shown in `width` cells, each with its own width."""
    shown = [column for column in columns if column.needs <= width]
    spare = width - sum(column.width or 0 for column in shown) - GAP * (len(shown) - 1)
    share = max(4, spare // max(1, sum(column.width is None for column in shown)))
    return [(column, column.width or share) for column in shown]
