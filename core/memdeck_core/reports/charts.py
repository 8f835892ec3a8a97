"""Charts as inline SVG. The page's stylesheet colours them."""

from collections.abc import Iterator
from html import escape

from memdeck_core.reports.blocks import Chart, Counts, Intervals, Series
from memdeck_core.text.display import printable

_WIDTH, _ROW = 760, 26
_LEFT, _RIGHT = 230, 640
_TICKS = (0, 0.25, 0.5, 0.75, 1)
_SERIES_HEIGHT, _MOST_POINTS = 150, 12


def escaped(text: str) -> str:
    return escape(printable(text))


def draw(chart: Chart) -> str:
    match chart:
        case Intervals():
            height, shapes = _ROW * (len(chart.bars) + 1), _intervals(chart)
        case Series():
            height, shapes = _SERIES_HEIGHT + 2 * _ROW, _series(chart)
        case Counts():
            height, shapes = _ROW * len(chart.counts), _counts(chart)
    about = f'role="img" aria-label="{escaped(chart.title)}"'
    return f'<svg viewBox="0 0 {_WIDTH} {height}" {about}>{"".join(shapes)}</svg>'


def _intervals(chart: Intervals) -> Iterator[str]:
    def x(share: float) -> float:
        return _LEFT + share * (_RIGHT - _LEFT)

    bottom = _ROW * len(chart.bars)
    for tick in _TICKS:
        yield _line(x(tick), 0, x(tick), bottom, "grid")
        yield _text(x(tick), bottom + _ROW / 2, f"{tick:.0%}", "middle", "axis")
    for row, bar in enumerate(chart.bars):
        y, rate = _ROW * (row + 0.5), bar.estimate
        yield _text(0, y, bar.label)
        yield _text(_WIDTH, y, str(rate), "end")
        if rate.value is not None:
            yield _line(x(rate.low), y, x(rate.high), y, "range")
            yield _dot(x(rate.value), y)


def _series(chart: Series) -> Iterator[str]:
    def y(share: float) -> float:
        return _ROW / 2 + (1 - share) * _SERIES_HEIGHT

    margin, bars = 44, chart.bars[-_MOST_POINTS:]
    for tick in _TICKS:
        yield _line(margin, y(tick), _WIDTH, y(tick), "grid")
        yield _text(margin - 6, y(tick), f"{tick:.0%}", "end", "axis")
    points = []
    for place, bar in enumerate(bars):
        x, rate = margin + (place + 0.5) * (_WIDTH - margin) / len(bars), bar.estimate
        yield _text(x, y(0) + _ROW * 0.7, bar.label, "middle", "axis")
        if rate.value is not None:
            points.append(f"{x:.1f},{y(rate.value):.1f}")
            yield _line(x, y(rate.low), x, y(rate.high), "range")
            yield _dot(x, y(rate.value))
    yield f'<polyline class="path" points="{" ".join(points)}"/>'


def _counts(chart: Counts) -> Iterator[str]:
    most = max(1, *chart.counts.values())
    for row, (label, count) in enumerate(chart.counts.items()):
        y, length = _ROW * (row + 0.5), (_RIGHT - _LEFT) * count / most
        yield _text(0, y, label)
        yield f'<rect class="mark" x="{_LEFT}" y="{y - 6}" width="{length:.1f}" height="12"/>'
        yield _text(_LEFT + length + 8, y, f"{count:,}")


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle class="mark" cx="{x:.1f}" cy="{y:.1f}" r="5"/>'


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "label") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" dominant-baseline="central"'
    return f'<text class="{style}" {place}>{escaped(text)}</text>'
