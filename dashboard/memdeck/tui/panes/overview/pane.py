"""The Overview pane. It is the first, so it imports little until its figures are on screen."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content

from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.flows import flow
from memdeck.tui.pane import Pane
from memdeck.tui.panes.overview import wording
from memdeck.tui.panes.overview.assessor import Assessor, view_of
from memdeck.tui.panes.overview.cards import MetricCard
from memdeck.tui.panes.overview.charts import SkipChart, TrendChart
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.text import SafeText, describe_error, safe, stylesheet
from memdeck_core.health import (
    CAPTURE_SUCCESS,
    GAUGES,
    HIT_RATE,
    Fix,
    Gauge,
    Place,
    Step,
    SystemHealth,
    Trend,
    system_health,
)
from memdeck_core.health.trend import trend

if TYPE_CHECKING:
    from memdeck_core.health import Assessment

_ROWS_FOR_TWO_LINE_STEPS = 30


@dataclass(frozen=True)
class Glance:
    """What the events alone tell, which is quick at any size."""

    context: Context
    system: SystemHealth
    trend: Trend
    is_unused: bool


class OverviewPane(Pane[Glance]):
    NAME = "overview"
    FOCUS = "#steps"
    HELP = """
    **Overview** says whether memory is working, and what to fix first.

    The four cards are the plugin's own metrics, each on a scale with the limits of its range.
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
        self._glance: Glance | None = None
        self._outcome: Assessment | Exception | None = None
        self._next: dict[str, Step] = {}
        self._cards = [MetricCard(gauge) for gauge in GAUGES]
        self._about = SafeText(id="about")
        self._trend = TrendChart(classes="box")
        self._skips = SkipChart(classes="box")
        self._steps = ActionList(id="steps", classes="box")
        self._quality = ActionList(id="quality", classes="box")
        self._assessor = Assessor()
        self._quality.border_title, self._quality.border_subtitle = "Quality", "* heuristic"

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._cards, id="cards")
        yield self._about
        with Horizontal(id="body"):
            yield Vertical(self._trend, self._skips, id="charts")
            yield Vertical(self._steps, self._quality, id="lists")
        yield self._assessor

    def load(self, context: Context) -> Glance:
        importlib.import_module("plotext")  # Here it cannot hold up the screen.
        deck, scope, since = context.deck, context.scope, context.since
        system = system_health(deck, scope, since)
        unused = not (
            system.events or system_health(deck).events or deck.memories().snapshot.count()
        )
        return Glance(context, system, trend(deck, scope, since), unused)

    def empty_message(self, data: Glance) -> str | None:
        if not data.is_unused:
            return None
        return (
            "This store has no memories and no events yet.\n\n"
            "Work in OpenCode with the plugin on, and its figures appear here as they come."
        )

    def show(self, data: Glance) -> None:
        if self._glance is None or view_of(self._glance.context) != view_of(data.context):
            self._outcome = None
        self._glance = data
        for card in self._cards:
            card.metric = data.system.metric(card.gauge)
        self._trend.trend, self._skips.reasons = data.trend, data.system.skip_reasons
        self._follow(self._trend.gauge)
        self._show_outcome()
        self.call_after_refresh(self._assessor.request, data.context)

    def action_card(self, step: int) -> None:
        place = GAUGES.index(self._trend.gauge) + step * self._cards_have_focus
        self._cards[place % len(GAUGES)].focus()

    def action_leave_cards(self) -> None:
        self._steps.focus()

    @property
    def _cards_have_focus(self) -> bool:
        return isinstance(self.screen.focused, MetricCard)

    @property
    def _assessment(self) -> Assessment | None:
        return None if isinstance(self._outcome, Exception) else self._outcome

    @on(events.DescendantFocus)
    def _follow_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, MetricCard):
            self._follow(event.widget.gauge)

    def _follow(self, gauge: Gauge) -> None:
        self._trend.gauge = gauge
        if self._glance:
            self._about.show(wording.about(self._glance.system.metric(gauge)))

    @on(Assessor.Assessed)
    def _take_outcome(self, assessed: Assessor.Assessed) -> None:
        if assessed.is_final or self._assessment is None:  # A whole one stays until the next is.
            self._outcome = assessed.outcome
            self._show_outcome()

    @on(events.Resize)
    def _show_outcome(self) -> None:
        if self._glance is None:
            return
        found = self._assessment
        for card, text in zip(
            self._cards, wording.beside(self._glance.system, found).values(), strict=True
        ):
            card.beside = text
        waiting = Content("Reading…")
        if isinstance(self._outcome, Exception):
            waiting = safe(f"✖ {describe_error(self._outcome)}")
        self._next = {repr((s.fix, s.action)): s for s in found.steps} if found else {}
        roomy = self.size.height >= _ROWS_FOR_TWO_LINE_STEPS
        self._steps.border_title = f"Do next ({len(self._next)})" if self._next else "Do next"
        self._steps.set_entries(
            {key: wording.step_entry(step, with_action=roomy) for key, step in self._next.items()},
            Content("✔ Nothing needs attention.") if found else waiting,
        )
        width = self.size.width * 11 // 20 - 5
        self._quality.set_entries(wording.quality_entries(found, width) if found else {}, waiting)
        self._name_the_action()

    @on(ActionList.OptionHighlighted, "#steps")
    def _name_the_action(self) -> None:
        step = self._next.get(self._steps.current or "")
        cramped = self.size.height < _ROWS_FOR_TWO_LINE_STEPS
        self._steps.border_subtitle = f"⏎ {step.action}" if step and cramped else ""

    @on(MetricCard.Opened)
    def _explain_card(self, opened: MetricCard.Opened) -> None:
        self._explain(opened.gauge)

    def _explain(self, gauge: Gauge) -> None:
        if self._glance:
            system = self._glance.system
            text = wording.explanation(system.metric(gauge), system)
            self.app.push_screen(NoticeDialog(gauge.title, text))

    @on(ActionList.OptionSelected, "#steps")
    def _take_step(self) -> None:
        if step := self._next.get(self._steps.current or ""):
            self._go(step.fix)

    @on(ActionList.OptionSelected, "#quality")
    def _open_figure(self) -> None:
        from memdeck.tui.panes.overview.turns import dialog_for

        name, found = self._quality.current, self._assessment
        if found is None:
            return
        if proxy := next((proxy for proxy in found.proxies if proxy.name == name), None):
            self.app.push_screen(dialog_for(self.context, proxy))
        elif name == wording.DUPLICATES:
            self._go(Fix(Place.FINDINGS, topic="duplicate"))
        elif name == wording.FEEDBACK:
            self.app.push_screen(NoticeDialog("Feedback", wording.feedback(found.system)))
        else:
            self._explain(
                CAPTURE_SUCCESS if name == found.system.automatic_capture.name else HIT_RATE
            )

    @flow
    async def _go(self, fix: Fix) -> None:
        from memdeck.tui.dialogs.doctor import open_doctor

        if fix.place is Place.DOCTOR:
            await open_doctor(self.app, self.context.deck)
        else:
            tell_dashboard(self.app, Jump(fix.place, JumpTarget(scope=fix.scope, topic=fix.topic)))
