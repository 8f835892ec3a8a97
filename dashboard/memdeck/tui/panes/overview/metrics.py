"""The Overview's system metrics: their cards and their explanations."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from memdeck.tui.widgets.blocks import LEVEL_STYLES
from memdeck.tui.widgets.text import safe
from memdeck_core.health import (
    CAPTURE_SUCCESS,
    HIT_RATE,
    SKIP_REASONS,
    Figure,
    Gauge,
    Metric,
    SystemHealth,
    percent,
)
from memdeck_core.text import one_line

_ROWS_FOR_A_SCALE = 3


class MetricCard(Widget, can_focus=True):
    """Shows one metric's value, its change, its sample and, with room, its place in its range."""

    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Metric"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "explain", "explain", id="metric.explain", tooltip="Explain this metric"),
    ]

    metric: reactive[Metric | None] = reactive(None)
    is_available = reactive(True)
    """False for an agent that logs no events."""

    @dataclass
    class ExplanationWanted(Message):
        """Asks the pane to explain a card's metric."""

        gauge: Gauge

    def __init__(self, gauge: Gauge) -> None:
        super().__init__(classes="box")
        self.gauge = gauge
        self.border_title = gauge.title
        self.set_class(gauge is HIT_RATE, "-short-title")

    def render(self) -> Content:
        metric = self.metric
        if metric is None:
            return Content()
        if not self.is_available:
            return Content.styled("not available", "$text-muted")
        value = f"{percent(metric.value)} " if metric.n else ""
        lines = [Content.styled(value, "bold") + _level_label(metric)]
        if self.size.height >= _ROWS_FOR_A_SCALE:
            lines.append(_scale(metric, self.size.width))
        sample = metric.qualified_sample if metric.n else "nothing to count"
        lines.append(Content.styled(sample, "$text-muted"))
        return Content("\n").join(lines)

    def watch_metric(self, metric: Metric | None) -> None:
        self.border_subtitle = f"{metric.change} points" if metric and metric.change else ""

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_explain()

    def action_explain(self) -> None:
        """Ask the pane to explain this metric."""
        self.post_message(self.ExplanationWanted(self.gauge))


def _describe_gauge(gauge: Gauge) -> Content:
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
    if metric.previous is not None:
        value += f" In the window before, it was {percent(metric.previous)}."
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
        _describe_gauge(gauge),
        Content(gauge.caveat),
        safe("\n".join(details)),
    ]
    return Content("\n\n").join(paragraphs)


def _level_label(metric: Metric) -> Content:
    return Content.styled(metric.label, LEVEL_STYLES[metric.level])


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
