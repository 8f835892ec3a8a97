"""Drawing for NO_COLOR: in the terminal's own two colours, where Textual would draw greys."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

THEME = "high-contrast"
"""In it, only cursors and selections have a light background."""


class TwoTone(LineFilter):
    """Drops every colour. What stood on a light background is drawn in reverse video."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            Segment(text, style and _plain(style), control) for text, style, control in segments
        ]


@lru_cache(maxsize=1024)
def _plain(style: Style) -> Style:
    is_lit = style.bgcolor is not None and Color.from_rich_color(style.bgcolor).brightness > 0.5
    return style + Style(color="default", bgcolor="default", reverse=is_lit != bool(style.reverse))
