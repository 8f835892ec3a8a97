"""The Overview's system metrics: their cards, their explanations and their two charts."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from memdeck.tui.widgets.blocks import LEVEL_STYLES
from memdeck.tui.widgets.chart import Chart
from memdeck.tui.widgets.text import safe
from memdeck_core.clock import to_datetime
from memdeck_core.health import (
    CAPTURE_SUCCESS,
    GAUGES,
    SKIP_REASONS,
    Figure,
    Gauge,
    Metric,
    SystemHealth,
    Trend,
    percent,
)
from memdeck_core.text import one_line

_TITLE_MARGINS = 6
_CELLS_FOR_A_DATE = 14
_DATE_FORMATS = {"hour": "%d %H:00", "month": "%Y-%m"}
_MAX_REASON_CELLS = 21
_CELLS_FOR_A_BAR = 9


class MetricCard(Widget, can_focus=True):
    """Shows one metric's value, its place in its range, its sample, and a plainer figure."""

    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Metric"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "explain", "explain", id="metric.explain", tooltip="Explain this metric"),
    ]

    metric: reactive[Metric | None] = reactive(None)
    footnote = reactive("")

    @dataclass
    class ExplanationWanted(Message):
        """Asks the pane to explain a card's metric."""

        gauge: Gauge

    def __init__(self, gauge: Gauge) -> None:
        super().__init__(classes="box")
        self.gauge = gauge

    def on_resize(self) -> None:
        fits = len(self.gauge.title) + _TITLE_MARGINS <= self.outer_size.width
        self.border_title = self.gauge.title if fits else self.gauge.short_title

    def render(self) -> Content:
        metric = self.metric
        if metric is None:
            return Content()
        value = f"{percent(metric.value)}  " if metric.n else ""
        lines = [
            Content.styled(value, "bold") + _level_label(metric),
            _scale(metric, self.size.width),
            Content.styled(metric.qualified_sample if metric.n else "no events", "$text-muted"),
            Content(self.footnote),
        ]
        return Content("\n").join(lines)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_explain()

    def action_explain(self) -> None:
        """Ask the pane to explain this metric."""
        self.post_message(self.ExplanationWanted(self.gauge))


class TrendChart(Chart):
    """Draws a dot for each period, and a smoothed line that a quiet day cannot throw about."""

    trend: reactive[Trend | None] = reactive(None)
    gauge: reactive[Gauge] = reactive(GAUGES[0])

    def watch_trend(self) -> None:
        self._update_title()

    def watch_gauge(self) -> None:
        self._update_title()

    def empty_message(self) -> str | None:
        """Return what to say if no period has anything to count."""
        if self.trend and self.trend.of(self.gauge):
            return None
        return "Nothing to count in this period."

    def draw(self, plot: ModuleType) -> None:
        """Plot the two limits, the line and the dots."""
        if self.trend is None:
            return
        gauge = self.gauge
        metrics = self.trend.of(gauge)
        times = list(metrics)
        values = [metric.count / metric.n for metric in metrics.values()]
        smoothed = list(self.trend.smoothed(gauge).values())
        top = max(1.0, *values)
        padding = 1 if len(times) == 1 else 0  # An axis needs two distinct ends.
        ends = [times[0] - padding, times[-1] + padding]
        plot.xlim(*ends)
        plot.ylim(0, top)
        for limit, color in ((gauge.warning, "error"), (gauge.healthy, "success")):
            plot.plot(ends, [limit, limit], marker="┈", color=self.color(color))
        plot.plot(times, smoothed, marker="braille", color=self.color("primary"))
        plot.scatter(times, values, marker="•", color=self.color("primary"))
        self._label_values(plot, top)
        self._label_dates(plot, times, self.trend.period)

    def _label_values(self, plot: ModuleType, top: float) -> None:
        """Label the ends and the limits. Where two fall on one line, the limit wins."""
        line_count = self.size.height - 2
        values = (0, top, self.gauge.warning, self.gauge.healthy)
        by_line = {int(value / top * line_count + 0.5): value for value in values}
        plot.yticks(list(by_line.values()), [f"{value:.0%} " for value in by_line.values()])

    def _label_dates(self, plot: ModuleType, times: list[int], period: str) -> None:
        """Label as many evenly spaced moments as fit, showing no date twice."""
        gaps = max(1, self.size.width // _CELLS_FOR_A_DATE - 1)
        span = times[-1] - times[0]
        moments = [times[0] + span * number // gaps for number in range(gaps + 1)]
        date_format = _DATE_FORMATS.get(period, "%b %d")
        by_date = {to_datetime(moment).strftime(date_format): moment for moment in moments}
        plot.xticks(list(by_date.values()), list(by_date))

    def _update_title(self) -> None:
        title = self.gauge.title
        self.border_title = f"{title} by {self.trend.period}" if self.trend else title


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


def describe_gauge(gauge: Gauge) -> Content:
    """Return a metric's ranges, what a bad value means, and what to do about one."""
    return Content.assemble(
        (gauge.title, "bold"), f" is {gauge.range_text}. {gauge.meaning} ", (gauge.remedy, "italic")
    )


def explain_metric(gauge: Gauge, system: SystemHealth) -> Content:
    """Return a metric's value and meaning, how it misleads, and the figures that it hides."""
    metric = system.metric(gauge)
    value = f": {percent(metric.value)}, {metric.sample}." if metric.n else "."
    if metric.is_small_sample:
        value += " So few events say little."
    if gauge is CAPTURE_SUCCESS:
        details = [_describe_figure(system.automatic_capture)]
        for reason, count in system.skip_reasons.items():
            meaning = SKIP_REASONS.get(reason, "skipped")
            details.append(f"{count:,} {one_line(reason, 40)}: {meaning}")
    else:
        figures = (system.automatic_hits, system.automatic_injections, system.manual_hits)
        details = [_describe_figure(figure) for figure in figures]
    paragraphs = [
        _level_label(metric) + value,
        describe_gauge(gauge),
        Content(gauge.caveat),
        safe("\n".join(details)),
    ]
    return Content("\n\n").join(paragraphs)


def _level_label(metric: Metric) -> Content:
    return Content.styled(metric.level.label, LEVEL_STYLES[metric.level])


def _describe_figure(figure: Figure) -> str:
    text = f"{figure.title}: {percent(figure.value)}"
    return f"{text}, {figure.sample}" if figure.n else text


def _scale(metric: Metric, width: int) -> Content:
    """Return a scale from 0 to 100%, with a tick at each limit and a dot at the value."""
    if metric.value is None:
        return Content.styled("─" * width, "$text-muted")
    gauge = metric.gauge
    last = max(1, width - 1)
    cells = [("━", LEVEL_STYLES[gauge.judge(x / last)]) for x in range(last + 1)]
    dot = round(min(metric.value, 1) * last)
    for limit in (gauge.healthy, gauge.warning):
        tick = round(limit * last)
        cells[tick] = ("┃", "$text-muted")
        if dot == tick and metric.value != limit:  # The dot must show which side the value is on.
            dot += 1 if metric.value > limit else -1
    cells[min(max(dot, 0), last)] = ("●", "bold $foreground")
    return Content.assemble(*cells)
