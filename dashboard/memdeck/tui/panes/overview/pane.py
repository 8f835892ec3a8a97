"""The Overview pane.

It is the first pane to open, so it shows the figures from the events at once, and only then
loads the code and the data for the rest of the assessment.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content

from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.doctor import open_doctor
from memdeck.tui.flows import flow
from memdeck.tui.pane import Pane
from memdeck.tui.panes.overview import quality
from memdeck.tui.panes.overview.metrics import (
    MetricCard,
    SkipChart,
    TrendChart,
    describe_gauge,
    explain_metric,
)
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.blocks import draw_status
from memdeck.tui.widgets.text import SafeText, describe_error, safe, stylesheet
from memdeck_core import health
from memdeck_core.adapter import Area, Todo, TodoLink
from memdeck_core.errors import CancelledError
from memdeck_core.health import CAPTURE_SUCCESS, GAUGES, HIT_RATE, INJECTION_RATE, MANUAL_RESCUE
from memdeck_core.reports import StatusLine

_ROWS_FOR_TWO_LINE_STEPS = 30
_LISTS_PERCENT = 55
"""The share of the pane's width that the stylesheet leaves to the two lists."""
_LIST_MARGINS = 5


@dataclass(frozen=True)
class OverviewData:
    """The figures from the events, which are quick at any size, and the slower assessment."""

    context: Context
    system: health.SystemHealth
    trend: health.Trend
    is_unused: bool
    """Whether the whole store has neither memories nor events."""
    assessment: health.Assessment | None = None
    error: Exception | None = None
    """Why the assessment failed, if it did."""
    is_complete: bool = False


class OverviewPane(Pane[OverviewData]):
    """Shows the four metrics, their trend, what to do next, and the signs of quality."""

    NAME = "overview"
    FOCUS = "#steps"
    HELP = """
    **Overview** says whether memory is working, and what to fix first.

    The four cards are the system metrics, each on a scale with the limits of its range.
    They flatter, so a card's last line gives the figure that it hides. Left and right choose
    the card that the trend follows, and Enter on one explains it.

    In the trend each dot is one period, and the line pools enough of them to be steady.

    *Do next* leads to the place where each thing is fixed. *Quality* says whether the memories
    help: Enter opens the turns that a figure counted, and a star marks a heuristic.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Overview"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "right",
            "card(1)",
            "metric",
            key_display="←→",
            priority=True,
            id="overview.next",
            tooltip="Go to the next metric",
        ),
        Binding(
            "left",
            "card(-1)",
            priority=True,
            id="overview.previous",
            tooltip="Go to the previous metric",
        ),
        Binding("down", "leave_cards", id="overview.steps", tooltip="Go to the next steps"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._data: OverviewData | None = None
        self._steps: dict[str, Todo] = {}
        self._cards = {gauge: MetricCard(gauge) for gauge in GAUGES}
        self._about = SafeText(id="about")
        self._trend_chart = TrendChart(classes="box")
        self._skip_chart = SkipChart(classes="box")
        self._step_list = ActionList(id="steps", classes="box")
        self._quality_list = ActionList(id="quality", classes="box")
        self._quality_list.border_title = "Quality"
        self._quality_list.border_subtitle = "* heuristic"

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._cards.values(), id="cards")
        yield self._about
        with Horizontal(id="body"):
            yield Vertical(self._trend_chart, self._skip_chart, id="charts")
            yield Vertical(self._step_list, self._quality_list, id="lists")

    def load(self, context: Context) -> Iterator[OverviewData]:
        """Yield the metrics, then the assessment without the findings, and then all of it."""
        importlib.import_module("plotext")  # In this thread, its import cannot hold up the screen.
        deck = context.deck
        system = health.system_health(deck, context.scope, context.since)
        trend = health.measure_trend(deck, context.scope, context.since)
        has_events = system.events or health.system_health(deck).events
        is_unused = not has_events and not deck.memories().snapshot.count()
        data = OverviewData(context, system, trend, is_unused)
        yield data
        try:
            stages = health.stream_assessment(
                deck, context.scope, context.since, self.report_progress
            )
            yield replace(data, assessment=next(stages))
            yield replace(data, assessment=next(stages), is_complete=True)
        except CancelledError:
            raise
        except Exception as error:  # noqa: BLE001 - the metrics can still be shown
            yield replace(data, error=error, is_complete=True)

    def empty_message(self, data: OverviewData) -> str | None:
        """Return what to do about a store that has never been used."""
        if not data.is_unused:
            return None
        agent = data.context.deck.agent
        return (
            "This store has no memories and no events yet.\n\n"
            f"Work in {agent.title} with {agent.component} on, and its figures appear here as "
            "they come."
        )

    def show(self, data: OverviewData) -> None:
        """Show the figures. After a commit, the last assessment stays until the next is whole."""
        earlier = self._data
        is_refresh = earlier is not None and earlier.context.view == data.context.view
        if earlier and earlier.assessment and is_refresh and not data.is_complete:
            data = replace(data, assessment=earlier.assessment)
        self._data = data
        for gauge, card in self._cards.items():
            card.metric = data.system.metric(gauge)
            card.footnote = _footnote(gauge, data)
        self._trend_chart.trend = data.trend
        self._skip_chart.reasons = data.system.skip_reasons
        self._follow(self._trend_chart.gauge)
        self._fill_lists()

    def action_card(self, step: int) -> None:
        """Move among the cards. From elsewhere, go to the card that the trend follows."""
        position = GAUGES.index(self._trend_chart.gauge)
        if isinstance(self.screen.focused, MetricCard):
            position = (position + step) % len(GAUGES)
        self._cards[GAUGES[position]].focus()

    def action_leave_cards(self) -> None:
        """Go to the next steps."""
        self._step_list.focus()

    @property
    def _has_room_for_remedies(self) -> bool:
        return self.size.height >= _ROWS_FOR_TWO_LINE_STEPS

    @property
    def _highlighted_step(self) -> Todo | None:
        return self._steps.get(self._step_list.current or "")

    @on(events.DescendantFocus)
    def _follow_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, MetricCard):
            self._follow(event.widget.gauge)

    def _follow(self, gauge: health.Gauge) -> None:
        """Make the trend and the description show this metric."""
        self._trend_chart.gauge = gauge
        self._about.show(describe_gauge(gauge))

    @on(events.Resize)
    def _fill_lists(self) -> None:
        if self._data is None:
            return
        assessment = self._data.assessment
        if assessment is None:
            error = self._data.error
            placeholder = safe(f"✖ {describe_error(error)}" if error else "Reading…")
            self._show_steps([], placeholder)
            self._quality_list.set_entries({}, placeholder)
        else:
            self._show_steps(assessment.steps, Content("✔ Nothing needs attention."))
            width = self.size.width * _LISTS_PERCENT // 100 - _LIST_MARGINS
            self._quality_list.set_entries(quality.quality_entries(assessment, width))

    def _show_steps(self, steps: list[Todo], placeholder: Content) -> None:
        self._steps = {f"{step.kind} {step.link.scope}": step for step in steps}
        entries = {}
        for key, step in self._steps.items():
            remedy = step.remedy if self._has_room_for_remedies else ""
            line = StatusLine(step.level, step.cause, remedy)
            entries[key] = draw_status(line, before_remedy="\n  ")
        self._step_list.border_title = f"Do next ({len(steps)})" if steps else "Do next"
        self._step_list.set_entries(entries, placeholder)
        self._show_remedy_in_border()

    @on(ActionList.OptionHighlighted, "#steps")
    def _show_remedy_in_border(self) -> None:
        step = self._highlighted_step
        is_needed = not self._has_room_for_remedies
        self._step_list.border_subtitle = f"⏎ {step.remedy}" if step and is_needed else ""

    @on(MetricCard.ExplanationWanted)
    def _explain_card(self, message: MetricCard.ExplanationWanted) -> None:
        self._explain(message.gauge)

    def _explain(self, gauge: health.Gauge) -> None:
        if self._data:
            text = explain_metric(gauge, self._data.system)
            self.app.push_screen(NoticeDialog(gauge.title, text))

    @on(ActionList.OptionSelected, "#steps")
    def _take_step(self) -> None:
        step = self._highlighted_step
        if step:
            self._open_link(step.link)

    @on(ActionList.OptionSelected, "#quality")
    def _open_figure(self) -> None:
        assessment = self._data.assessment if self._data else None
        if assessment is None:
            return
        name = self._quality_list.current or ""
        proxies = {proxy.definition.name: proxy for proxy in assessment.proxies}
        if name in proxies:
            self.app.push_screen(quality.proxy_dialog(self.context, proxies[name]))
        elif name == quality.DUPLICATES_ENTRY:
            self._open_link(TodoLink(Area.FINDINGS, topic="duplicate"))
        elif name == quality.FEEDBACK_ENTRY:
            self.app.push_screen(quality.feedback_dialog(assessment.system.feedback))
        elif name == assessment.system.automatic_capture.name:
            self._explain(CAPTURE_SUCCESS)
        else:
            self._explain(HIT_RATE)

    @flow
    async def _open_link(self, link: TodoLink) -> None:
        if link.area is Area.DOCTOR:
            await open_doctor(self.app, self.context.deck)
        else:
            tell_dashboard(
                self.app, Jump(link.area, JumpTarget(scope=link.scope, topic=link.topic))
            )


def _footnote(gauge: health.Gauge, data: OverviewData) -> str:
    """Return the last line of a card, which gives the figure that its metric hides."""
    if gauge is HIT_RATE:
        if data.assessment is None:
            return "relevant …"
        relevant = data.assessment.relevant_hits
        return f"relevant {health.percent(relevant.value)}" if relevant.n else "relevant unknown"
    label, figure = {
        CAPTURE_SUCCESS: ("automatic", data.system.automatic_capture),
        INJECTION_RATE: ("automatic", data.system.automatic_injections),
        MANUAL_RESCUE: ("manual hits", data.system.manual_hits),
    }[gauge]
    return f"{label} {health.percent(figure.value)}" if figure.n else ""
