"""One system metric: its value, verdict, place in its range, sample, and a plainer figure."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from memdeck.tui.widgets.verdicts import VERDICT_STYLES
from memdeck_core.health import Gauge, Metric, percent

_TITLE_MARGINS = 6


class MetricCard(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDING_GROUP_TITLE = "Metric"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "explain", "explain", id="metric.explain", tooltip="Explain this metric"),
    ]

    metric: reactive[Metric | None] = reactive(None)
    beside = reactive("")

    @dataclass
    class Opened(Message):
        gauge: Gauge

    def __init__(self, gauge: Gauge) -> None:
        super().__init__(classes="box")
        self.gauge = gauge

    def on_resize(self) -> None:
        gauge = self.gauge
        fits = len(gauge.title) + _TITLE_MARGINS <= self.outer_size.width
        self.border_title = gauge.title if fits else gauge.short_title

    def render(self) -> Content:
        if (metric := self.metric) is None:
            return Content()
        value = f"{percent(metric.value)}  " if metric.n else ""
        sample = metric.sample + " (few)" * metric.small_sample if metric.n else "no events"
        return Content("\n").join(
            [
                Content.assemble(
                    (value, "bold"), (metric.verdict.label, VERDICT_STYLES[metric.verdict])
                ),
                _scale(metric, self.size.width),
                Content.styled(sample, "$text-muted"),
                Content(self.beside),
            ]
        )

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_explain()

    def action_explain(self) -> None:
        self.post_message(self.Opened(self.gauge))


def _scale(metric: Metric, width: int) -> Content:
    """From 0 to 100%, with a tick at each limit of the range and a dot at the value."""
    gauge, last = metric.gauge, max(1, width - 1)
    if metric.value is None:
        return Content.styled("─" * width, "$text-muted")
    cells = [("━", VERDICT_STYLES[gauge.judge(x / last)]) for x in range(last + 1)]
    ticks = {limit: round(limit * last) for limit in (gauge.healthy, gauge.warning)}
    dot = round(min(metric.value, 1) * last)
    for limit, x in ticks.items():
        cells[x] = ("┃", "$text-muted")
        if dot == x and metric.value != limit:  # It must fall on the side that it is on.
            dot += 1 if metric.value > limit else -1
    cells[min(max(dot, 0), last)] = ("●", "bold $foreground")
    return Content.assemble(*cells)
