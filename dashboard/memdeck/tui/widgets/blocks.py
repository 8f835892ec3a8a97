"""Drawing the views that the core builds for both the dashboard and the command line."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content

from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.adapter import HealthLevel
from memdeck_core.reports import FieldList, Heading, Paragraph, RateTable, StatusLine, ViewBlock

if TYPE_CHECKING:
    from memdeck_core.audit import Estimate

LEVEL_STYLES = {
    HealthLevel.WARNING: "$error",
    HealthLevel.WATCH: "$warning",
    HealthLevel.NO_DATA: "$text-muted",
    HealthLevel.HEALTHY: "$success",
}

_RATE_COLUMN_WIDTHS = (30, 20, 11)
_MIN_INTERVAL_WIDTH = 8
_MAX_INTERVAL_WIDTH = 50


class FieldGrid(Grid):
    """Shows a `FieldList`. It is a widget of its own, so that a text wraps beside its label."""

    def __init__(self, *labels: str, id: str) -> None:
        super().__init__(id=id, classes="box")
        self._texts = {label: SafeText() for label in labels}

    def compose(self) -> ComposeResult:
        for label, text in self._texts.items():
            yield SafeText(label, classes="muted")
            yield text

    def show(self, fields: FieldList) -> None:
        """Put each text beside its label."""
        for label, text in fields.texts.items():
            self._texts[label].show(text)


def draw_blocks(blocks: Iterable[ViewBlock], width: int = 0) -> Content:
    """Return a view as text, in which intervals take what is left of `width` cells.

    A plain table belongs in an `ArrowTable` and a list of fields in a `FieldGrid`, not here.
    """
    lines = []
    for block in blocks:
        match block:
            case Heading(text):
                lines.append(safe(text, "bold"))
            case Paragraph(text):
                lines.append(safe(text))
            case StatusLine():
                lines.append(draw_status(block))
            case RateTable():
                lines.extend(_rate_lines(block, width))
            case _:
                raise TypeError(f"{type(block).__name__} needs a widget of its own.")
    return Content("\n").join(lines)


def draw_status(line: StatusLine, before_remedy: str = " ") -> Content:
    """Return a sentence after its level's coloured symbol, with any remedy in italics."""
    content = safe(f"{line.level.symbol} ", LEVEL_STYLES[line.level]) + safe(line.text)
    if line.remedy:
        content += safe(before_remedy + line.remedy, "italic")
    return content


def _rate_lines(table: RateTable, width: int) -> list[Content]:
    spare = width - sum(_RATE_COLUMN_WIDTHS)
    interval_width = min(max(spare, _MIN_INTERVAL_WIDTH), _MAX_INTERVAL_WIDTH)
    scale = "0".ljust(interval_width - len("100%")) + "100%"
    lines = [safe(_align(table.headers) + scale, "$text-muted")]
    for cells, estimate in zip(table.rows, table.estimates, strict=True):
        lines.append(safe(_align(cells)) + _interval(estimate, interval_width))
    return lines


def _align(cells: Sequence[str]) -> str:
    return "".join(map(str.ljust, cells, _RATE_COLUMN_WIDTHS))


def _interval(rate: Estimate, width: int) -> Content:
    """Return a scale from 0 to 100%, with a band for the interval and a dot for the value."""
    if rate.value is None:
        return Content()
    last = width - 1
    low = round(rate.low * last)
    value = round(rate.value * last)
    high = round(rate.high * last)
    return Content.assemble(
        ("·" * low, "$border-blurred"),
        ("━" * (value - low) + "●" + "━" * (high - value), "$primary"),
        ("·" * (last - high), "$border-blurred"),
    )
