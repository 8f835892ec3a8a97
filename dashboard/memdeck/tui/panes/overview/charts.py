"""The Overview's two charts."""

from collections.abc import Mapping
from types import ModuleType

from textual.reactive import reactive

from memdeck.tui.widgets.chart import Chart
from memdeck_core.clock import to_datetime
from memdeck_core.health import GAUGES, Gauge, Trend
from memdeck_core.text import one_line

_CELLS_FOR_A_DATE = 14
_DATE_FORMATS = {"hour": "%d %H:00", "month": "%Y-%m"}
_LONGEST_REASON = 21


class TrendChart(Chart):
    """A dot for each period, and a line that a quiet day cannot throw about."""

    trend: reactive[Trend | None] = reactive(None)
    gauge: reactive[Gauge] = reactive(GAUGES[0])

    def watch_trend(self) -> None:
        self._entitle()

    def watch_gauge(self) -> None:
        self._entitle()

    def empty_message(self) -> str | None:
        return None if self._points else "Nothing to count in this period."

    def draw(self, plot: ModuleType) -> None:
        gauge, points = self.gauge, self._points
        times, top = list(points), max(1.0, *points.values())
        first, last = (times[0], times[-1]) if len(times) > 1 else (times[0] - 1, times[0] + 1)
        plot.xlim(first, last)
        plot.ylim(0, top)
        for limit, color in ((gauge.warning, "error"), (gauge.healthy, "success")):
            plot.plot([first, last], [limit, limit], marker="┈", color=self.color(color))
        steadied = self.trend.steadied(gauge) if self.trend else {}
        plot.plot(times, list(steadied.values()), marker="braille", color=self.color("primary"))
        plot.scatter(times, list(points.values()), marker="•", color=self.color("primary"))
        # Labels that fall on one line hide each other, and the limits matter most.
        lines = self.size.height - 2
        ticks = {int(y / top * lines + 0.5): y for y in (0, top, gauge.warning, gauge.healthy)}
        plot.yticks(list(ticks.values()), [f"{y:.0%} " for y in ticks.values()])
        gaps = max(1, self.size.width // _CELLS_FOR_A_DATE - 1)
        marks = [first + (last - first) * n // gaps for n in range(gaps + 1)]
        dates = {self._date(time): time for time in (marks if len(times) > 1 else times)}
        plot.xticks(list(dates.values()), list(dates))

    @property
    def _points(self) -> dict[int, float]:
        metrics = self.trend.of(self.gauge) if self.trend else {}
        return {start: metric.count / metric.n for start, metric in metrics.items()}

    def _date(self, time: int) -> str:
        period = self.trend.period if self.trend else ""
        return to_datetime(time).strftime(_DATE_FORMATS.get(period, "%b %d"))

    def _entitle(self) -> None:
        self.border_title = self.gauge.title + (f" by {self.trend.period}" if self.trend else "")


class SkipChart(Chart):
    BORDER_TITLE = "Skipped captures"

    reasons: reactive[Mapping[str, int]] = reactive(dict)
    """Commonest first."""

    def empty_message(self) -> str | None:
        return None if self.reasons else "No capture was skipped."

    def draw(self, plot: ModuleType) -> None:
        bars, room = list(self.reasons.items()), self.size.height
        if len(bars) > room:
            bars = [*bars[: room - 1], ("others", sum(count for _, count in bars[room - 1 :]))]
        counts = [f"{count:,}" for _, count in bars]
        digits = max(map(len, counts))
        longest = min(_LONGEST_REASON, self.size.width - digits - 9)
        # plotext takes every character to be one cell wide.
        names = [one_line(ascii(reason)[1:-1], max(2, longest)) for reason, _ in bars]
        width = max(map(len, names))
        labels = [f"{n:<{width}} {c:>{digits}} " for n, c in zip(names, counts, strict=True)]
        lines = [room - place for place in range(len(bars))]
        plot.xlim(0, max(count for _, count in bars))
        plot.ylim(1, room)
        for line, (_, count) in zip(lines, bars, strict=True):
            plot.plot([0, count], [line, line], marker="■", color=self.color("secondary"))
        plot.yticks(lines, labels)
        plot.xticks([])
