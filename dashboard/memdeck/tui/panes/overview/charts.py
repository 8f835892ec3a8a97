"""The Overview's charts: the trend, with a mark for each fix, and the reasons for skips."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from types import ModuleType

from textual.reactive import reactive

from memdeck.tui.widgets.chart import Chart
from memdeck_core import verdict
from memdeck_core.clock import HOUR, to_local
from memdeck_core.health import Gauge, Trend
from memdeck_core.text import one_line

_CELLS_FOR_A_DATE = 12
_DATE_FORMATS = {"hour": "%d %H:00", "month": "%Y-%m"}
_MAX_REASON_CELLS = 21
_CELLS_FOR_A_BAR = 9


@dataclass(frozen=True)
class Series:
    """What the trend draws. Each mapping gives a rate by time, oldest first."""

    title: str
    when_empty: str
    dots: Mapping[int, float] = field(default_factory=dict)
    lines: Sequence[Mapping[int, float]] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    """The limits of the healthy range, by the name of their colour."""
    marks: Sequence[int] = ()
    """The times of the fixes, newest first."""
    period: str = "day"


def metric_series(trend: Trend, gauge: Gauge) -> Series:
    """Return a dot for each period, and a smoothed line that a quiet day cannot throw about."""
    return Series(
        f"{gauge.title} by {trend.period}",
        "Nothing to count in this period.",
        dots={start: metric.count / metric.n for start, metric in trend.of(gauge).items()},
        lines=[trend.smoothed(gauge)],
        limits={"error": gauge.warning, "success": gauge.healthy},
        period=trend.period,
    )


def score_series(assessment: verdict.Assessment | None) -> Series:
    """Return whether memory helps, as a line that begins afresh at each fix."""
    if assessment is None or assessment.is_pending(verdict.REPLAY):
        return Series("Trend", "Reading…")
    score = assessment.trend
    edges = [None, *sorted(fix.action.timestamp for fix in assessment.fixes), None]
    lines = [score.between(start, end).smoothed() for start, end in pairwise(edges)]
    dots = {time: value for line in lines for time, value in line.items()}
    when_empty = "No turn has been judged yet. Audited turns appear here."
    if not assessment.turns:
        when_empty = "There are no turns to judge."
    return Series(score.title, when_empty, dots, lines)


class TrendChart(Chart):
    """Draws a series over time, with a dated mark for each fix."""

    series: reactive[Series] = reactive(Series("Trend", "Reading…"))

    def watch_series(self) -> None:
        self.border_title = self.series.title

    def empty_message(self) -> str | None:
        """Return what to say if there is nothing to draw."""
        return None if self.series.dots else self.series.when_empty

    def draw(self, plot: ModuleType) -> None:
        """Plot the limits, the marks, the lines and the dots."""
        series = self.series
        times = [*series.dots, *series.marks]
        top = max(1.0, *series.dots.values())
        padding = HOUR if min(times) == max(times) else 0  # An axis needs two distinct ends.
        ends = [min(times) - padding, max(times) + padding]
        plot.xlim(*ends)
        plot.ylim(0, top)
        for color, limit in series.limits.items():
            plot.plot(ends, [limit, limit], marker="┈", color=self.color(color))
        for mark in series.marks:
            plot.plot([mark, mark], [0, top], marker="┊", color=self.color("accent"))
            plot.scatter([mark], [0], marker="◆", color=self.color("accent"))
        primary = self.color("primary")
        for line in filter(None, series.lines):
            plot.plot(list(line), list(line.values()), marker="braille", color=primary)
        plot.scatter(list(series.dots), list(series.dots.values()), marker="•", color=primary)
        self._label_values(plot, top)
        self._label_dates(plot, *ends)

    def _label_values(self, plot: ModuleType, top: float) -> None:
        """Label the ends and the limits. Where two fall on one line, the limit wins."""
        line_count = self.size.height - 2
        limits = self.series.limits.values()
        values = (0, top, *limits) if limits else (top / 2, 0, top)
        by_line = {int(value / top * line_count + 0.5): value for value in values}
        plot.yticks(list(by_line.values()), [f"{value:.0%} " for value in by_line.values()])

    def _label_dates(self, plot: ModuleType, start: int, end: int) -> None:
        """Label the fixes and then evenly spaced moments, as far as their dates have room."""
        gaps = max(1, self.size.width // _CELLS_FOR_A_DATE - 1)
        moments = [start + (end - start) * number // gaps for number in range(gaps + 1)]
        date_format = _DATE_FORMATS.get(self.series.period, "%d %b")
        min_distance = (end - start) * _CELLS_FOR_A_DATE / self.size.width
        labels: dict[int, str] = {}
        for moment in [*self.series.marks, *moments]:
            date = to_local(moment).strftime(date_format)
            has_room = all(abs(moment - other) >= min_distance for other in labels)
            if has_room and date not in labels.values():
                labels[moment] = f"fix {date}" if moment in self.series.marks else date
        plot.xticks(list(labels), list(labels.values()))


class SkipChart(Chart):
    """Draws a bar for each reason why captures were skipped."""

    BORDER_TITLE = "Skipped captures"

    reasons: reactive[Mapping[str, int]] = reactive(dict)
    """The commonest reason comes first."""

    def empty_message(self) -> str | None:
        """Return what to say if nothing was skipped."""
        return None if self.reasons else "No capture was skipped."

    def draw(self, plot: ModuleType) -> None:
        """Plot one bar on each line. The reasons that do not fit share the last line."""
        height = self.size.height
        names = list(self.reasons)
        counts = list(self.reasons.values())
        if len(names) > height:
            names[height - 1 :] = ["others"]
            counts[height - 1 :] = [sum(counts[height - 1 :])]
        lines = [height - number for number in range(len(counts))]
        plot.xlim(0, max(counts))
        plot.ylim(1, height)
        for line, count in zip(lines, counts, strict=True):
            plot.plot([0, count], [line, line], marker="■", color=self.color("secondary"))
        plot.yticks(lines, self._bar_labels(names, counts))
        plot.xticks([])

    def _bar_labels(self, names: list[str], counts: list[int]) -> list[str]:
        count_width = len(f"{max(counts):,}")
        room = min(_MAX_REASON_CELLS, self.size.width - count_width - _CELLS_FOR_A_BAR)
        # plotext takes every character to be one cell wide, so all but ASCII is escaped.
        names = [one_line(ascii(name)[1:-1], max(2, room)) for name in names]
        name_width = max(map(len, names))
        return [
            f"{name:<{name_width}} {count:>{count_width},} "
            for name, count in zip(names, counts, strict=True)
        ]
