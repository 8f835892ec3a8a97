"""A report as one HTML page, which runs no script and fetches nothing.

Its charts are inline SVG, and `page.css` colours them.
"""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

from memdeck_core.reports.blocks import (
    Bullets,
    Callout,
    CountChart,
    Heading,
    HistoryChart,
    Paragraph,
    RateTable,
    ReportBlock,
    TableBlock,
)
from memdeck_core.text.display import printable

_PROSE_CHARS = 24
"""A cell with more characters than this may wrap."""

# These are the charts' measurements, in SVG units.
_WIDTH = 760
_ROW_HEIGHT = 26
_BARS_START = 230
_BARS_LENGTH = 410
_HISTORY_HEIGHT = 150
_HISTORY_MARGIN = 44

_TICKS = (0, 0.25, 0.5, 0.75, 1)
_MAX_HISTORY_POINTS = 12


def to_html(blocks: Sequence[ReportBlock]) -> str:
    """Return the page. Its first heading is also its title."""
    title = next(block.text for block in blocks if isinstance(block, Heading))
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    body = "\n".join(map(_block, blocks))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{_escape(title)}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""


def _block(block: ReportBlock) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level}>{_escape(text)}</h{level}>"
        case Paragraph(text):
            return f"<p>{_escape(text)}</p>"
        case Callout(text, tone):
            return f'<p class="callout {tone}">{_escape(text)}</p>'
        case Bullets(lines):
            items = "".join(f"<li>{_escape(line)}</li>" for line in lines)
            return f"<ul>{items}</ul>" if items else ""
        case RateTable():
            title = "Each dot is a rate, and its band the 95% interval"
            chart = _figure(title, _ROW_HEIGHT * (len(block.rows) + 1), _interval_shapes(block))
            return f"{chart}\n{_table(block)}"
        case TableBlock():
            return _table(block)
        case HistoryChart(title):
            return _figure(title, _HISTORY_HEIGHT + 2 * _ROW_HEIGHT, _history_shapes(block))
        case CountChart(title, counts):
            return _figure(title, _ROW_HEIGHT * len(counts), _count_shapes(block))


def _table(table: TableBlock) -> str:
    head = _table_row("th", table.headers)
    body = "\n".join(_table_row("td", row) for row in table.rows)
    return f'<div class="table"><table><thead>{head}</thead><tbody>\n{body}</tbody></table></div>'


def _table_row(tag: str, texts: Iterable[str]) -> str:
    cells = []
    for text in texts:
        style = ' class="prose"' if len(text) > _PROSE_CHARS else ""
        cells.append(f"<{tag}{style}>{_escape(text)}</{tag}>")
    return f"<tr>{''.join(cells)}</tr>"


def _figure(title: str, height: int, shapes: Iterable[str]) -> str:
    caption = _escape(title)
    attributes = f'viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{caption}"'
    svg = f"<svg {attributes}>{''.join(shapes)}</svg>"
    return f"<figure><figcaption>{caption}</figcaption>{svg}</figure>"


def _interval_shapes(table: RateTable) -> Iterator[str]:
    """Draw each rate on a row of its own, as a dot on the band of its interval."""

    def x_of(share: float) -> float:
        return _BARS_START + share * _BARS_LENGTH

    bottom = _ROW_HEIGHT * len(table.rows)
    for tick in _TICKS:
        yield _line(x_of(tick), 0, x_of(tick), bottom, "grid")
        yield _label(x_of(tick), bottom + _ROW_HEIGHT / 2, f"{tick:.0%}", "middle", "axis")
    for number, (cells, rate) in enumerate(zip(table.rows, table.estimates, strict=True)):
        y = _ROW_HEIGHT * (number + 0.5)
        yield _label(0, y, cells[0])
        yield _label(_WIDTH, y, str(rate), "end")
        if rate.value is not None:
            yield _line(x_of(rate.low), y, x_of(rate.high), y, "range")
            yield _dot(x_of(rate.value), y)


def _history_shapes(chart: HistoryChart) -> Iterator[str]:
    """Draw the latest rates from left to right, each with its interval, joined by a line."""

    def y_of(share: float) -> float:
        return _ROW_HEIGHT / 2 + (1 - share) * _HISTORY_HEIGHT

    for tick in _TICKS:
        yield _line(_HISTORY_MARGIN, y_of(tick), _WIDTH, y_of(tick), "grid")
        yield _label(_HISTORY_MARGIN - 6, y_of(tick), f"{tick:.0%}", "end", "axis")
    points = chart.points[-_MAX_HISTORY_POINTS:]
    corners = []
    for number, (date, rate) in enumerate(points):
        x = _HISTORY_MARGIN + (number + 0.5) * (_WIDTH - _HISTORY_MARGIN) / len(points)
        yield _label(x, y_of(0) + _ROW_HEIGHT * 0.7, date, "middle", "axis")
        if rate.value is not None:
            corners.append(f"{x:.1f},{y_of(rate.value):.1f}")
            yield _line(x, y_of(rate.low), x, y_of(rate.high), "range")
            yield _dot(x, y_of(rate.value))
    yield f'<polyline class="path" points="{" ".join(corners)}"/>'


def _count_shapes(chart: CountChart) -> Iterator[str]:
    largest = max(1, *chart.counts.values())
    for number, (name, count) in enumerate(chart.counts.items()):
        y = _ROW_HEIGHT * (number + 0.5)
        length = _BARS_LENGTH * count / largest
        yield _label(0, y, name)
        yield f'<rect class="mark" x="{_BARS_START}" y="{y - 6}" width="{length:.1f}" height="12"/>'
        yield _label(_BARS_START + length + 8, y, f"{count:,}")


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle class="mark" cx="{x:.1f}" cy="{y:.1f}" r="5"/>'


def _label(x: float, y: float, text: str, anchor: str = "start", style: str = "label") -> str:
    position = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" dominant-baseline="central"'
    return f'<text class="{style}" {position}>{_escape(text)}</text>'


def _escape(text: str) -> str:
    return escape(printable(text))
