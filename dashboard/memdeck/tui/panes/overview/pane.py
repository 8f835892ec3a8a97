"""The Overview pane.

It is the first pane to open, so it shows the figures from the events at once, and only then
loads the code and the data for the rest of the assessment.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content

from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.doctor import open_doctor
from memdeck.tui.flows import flow, run_change
from memdeck.tui.keys import NO_KEY, binding_in
from memdeck.tui.pane import Pane
from memdeck.tui.panes.overview.charts import SkipChart, TrendChart, metric_series, score_series
from memdeck.tui.panes.overview.metrics import MetricCard, explain_metric
from memdeck.tui.panes.overview.quality import FiguresDialog
from memdeck.tui.panes.overview.todos import EvidenceChoice, EvidenceDialog, TodoList, draw_evidence
from memdeck.tui.widgets.blocks import LEVEL_STYLES
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import health, verdict
from memdeck_core.adapter import Area, Capability, Todo
from memdeck_core.health import GAUGES

_FIXES_SHOWN_WHEN_TALL = 3

_key = partial(binding_in, "overview")


@dataclass(frozen=True)
class OverviewData:
    """The figures from the events, which are quick at any size, and the assessment so far."""

    context: Context
    system: health.SystemHealth
    trend: health.Trend
    is_unused: bool
    """Whether the whole store has neither memories nor events."""
    assessment: verdict.Assessment | None = None

    @property
    def is_complete(self) -> bool:
        """Whether every part of the assessment has been read."""
        return self.assessment is not None and not self.assessment.pending


class OverviewPane(Pane[OverviewData]):
    """Shows whether memory helps, what to do next, whether a fix worked, and the four metrics."""

    NAME = "overview"
    FOCUS = "#todos"
    HELP = """
    **Overview** says whether memory helps, and what to fix first.

    *Do next* lists every known problem, the most harmful first. Enter shows the evidence, and
    `f` previews the fix, or leads to the place where you make it.

    A change of the agent's settings is marked on the trend, with the turns before and after it.
    An estimate can predict a gain. Only your labels, given in an audit, can show one.

    The four cards say whether capture and recall run at all. With a time window, each shows its
    change from the window before. Left and right choose a card for the trend, and Enter
    explains it.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Overview"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("f", "fix", "fix", "Fix the highlighted problem"),
        Binding(
            "right",
            "card(1)",
            "metrics",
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
        Binding(
            "up,down", "leave_cards", show=False, id="overview.steps", tooltip="Go back to the list"
        ),
        _key(NO_KEY, "figures", "figures", "Show further figures, and the turns behind them"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._data: OverviewData | None = None
        self._charted_gauge: health.Gauge | None = None
        """The metric that the trend follows. With None, it shows whether memory helps."""
        self._wanted_topic: str | None = None
        """The topic of a jump whose to-do has yet to arrive."""
        self._symbol = SafeText(id="symbol")
        self._summary = SafeText(id="summary")
        self._todo_list = TodoList(id="todos", classes="box")
        self._evidence = SafeText()
        self._trend_chart = TrendChart(classes="box")
        self._skip_chart = SkipChart(classes="box")
        self._fixes = SafeText(id="fixes", classes="box")
        self._cards = {gauge: MetricCard(gauge) for gauge in GAUGES}

    def compose(self) -> ComposeResult:
        yield Horizontal(self._symbol, self._summary, id="verdict")
        with Horizontal(id="body"):
            with Vertical(id="left"):
                yield self._todo_list
                with VerticalScroll(id="evidence", classes="box") as evidence:
                    evidence.border_title = "Evidence"
                    yield self._evidence
            yield Vertical(self._trend_chart, self._skip_chart, id="charts")
        yield self._fixes
        yield Horizontal(*self._cards.values(), id="cards")

    def load(self, context: Context) -> Iterator[OverviewData]:
        """Yield the metrics, and then the assessment as each of its parts arrives."""
        importlib.import_module("plotext")  # In this thread, its import cannot hold up the screen.
        deck = context.deck
        since = context.since
        system = health.system_health(deck, context.scope, since)
        trend = health.measure_trend(deck, context.scope, since)
        has_events = system.events or health.system_health(deck).events
        is_unused = not has_events and not deck.memories().snapshot.count()
        data = OverviewData(context, system, trend, is_unused)
        yield data
        assessment = verdict.Assessment(deck, context.scope, since, system, verdict.PARTS)
        while assessment.pending:
            # Drawing takes longer than most parts, so it waits for those that may be slow.
            if assessment.pending[0].may_be_slow:
                yield replace(data, assessment=assessment)
            self.report_progress(assessment.pending[0].subject, 0, 0)
            assessment = assessment.read_next(self.report_progress)
        yield replace(data, assessment=assessment)
        verdict.record_visit(deck, context.scope, assessment.findings)

    def empty_message(self, data: OverviewData) -> str | None:
        """Return what to do about a store that has never been used."""
        has_warning = data.assessment and data.assessment.level.needs_attention
        if has_warning or not data.is_unused:
            return None
        agent = data.context.deck.agent
        return (
            "This store has no memories and no events yet.\n\n"
            f"Work in {agent.title} with {agent.component} on, and its figures appear here as "
            "they come."
        )

    def show(self, data: OverviewData) -> None:
        """Show what is known. After a commit, the last assessment stays until the next is whole."""
        earlier = self._data
        is_refresh = earlier is not None and earlier.context.view == data.context.view
        if earlier and earlier.is_complete and is_refresh and not data.is_complete:
            data = replace(data, assessment=earlier.assessment)
        self._data = data
        logs_events = Capability.EVENTS in data.context.deck.agent.capabilities
        self.set_class(not logs_events and not data.system.events, "-no-metrics")
        for gauge, card in self._cards.items():
            card.metric = data.system.metric(gauge)
            card.is_available = not self.has_class("-no-metrics")
        self._skip_chart.reasons = data.system.skip_reasons
        self._show_summary(data.assessment)
        self._todo_list.show(data.assessment)
        self._show_fixes()
        self._show_trend()
        self._highlight_wanted()

    def show_later_progress(self, text: str) -> None:
        """Say under the list how far the pending part has come."""
        self._todo_list.show_progress(text)

    def go_to(self, target: JumpTarget) -> None:
        """Put the cursor on the to-do with the target's topic, once it has arrived."""
        self._wanted_topic = target.topic
        self._todo_list.highlight_first()
        self._highlight_wanted()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer to fix only the highlighted to-do, and the figures only once they are read."""
        todo = self._todo_list.todo
        applies = {
            "fix": todo is not None and not (todo.fix and self.context.read_only),
            "figures": self._data is not None and self._data.is_complete,
        }
        return super().check_action(action, parameters) and applies.get(action, True)

    # Drawing

    def _show_summary(self, assessment: verdict.Assessment | None) -> None:
        if assessment is None:
            self._symbol.show("")
            self._summary.show(safe("Checking whether memory helps…", "bold"))
            return
        summary = verdict.summarize(assessment)
        style = LEVEL_STYLES[summary.level]
        parts = [safe(summary.answer, "bold"), safe(summary.evidence), safe(summary.problem)]
        self._symbol.show(safe(summary.level.symbol, f"bold {style}"))
        self._summary.show(Content(" ").join(part for part in parts if part))

    @on(events.Resize)
    def _show_fixes(self) -> None:
        assessment = self._data.assessment if self._data else None
        fixes = assessment.fixes if assessment else []
        shown = fixes[: _FIXES_SHOWN_WHEN_TALL if self.has_class("-tall") else 1]
        lines = []
        for fix in shown:
            lines.append(safe("◆ ", "$accent") + safe(fix.heading, "bold"))
            lines.append(safe(f"  {fix.comparison}"))
            lines.append(safe(f"  {fix.conclusion}", LEVEL_STYLES[fix.level]))
        self._fixes.display = bool(fixes)
        self._fixes.border_title = "Fixed"
        earlier = len(fixes) - len(shown)
        self._fixes.border_subtitle = f"{earlier} earlier, in History" if earlier else ""
        self._fixes.show(Content("\n").join(lines))

    def _show_trend(self) -> None:
        if self._data is None:
            return
        assessment = self._data.assessment
        if self._charted_gauge:
            series = metric_series(self._data.trend, self._charted_gauge)
        else:
            series = score_series(assessment)
        marks = [fix.action.timestamp for fix in assessment.fixes] if assessment else []
        since = self._data.context.since or 0
        self._trend_chart.series = replace(series, marks=[time for time in marks if time >= since])

    @on(TodoList.OptionHighlighted)
    def _show_evidence(self) -> None:
        todo = self._todo_list.todo
        self._evidence.show(draw_evidence(todo) if todo else "")
        self.refresh_bindings()

    def _highlight_wanted(self) -> None:
        if self._wanted_topic and self._data:
            is_found = self._todo_list.highlight_topic(self._wanted_topic)
            if is_found or self._data.is_complete:
                self._wanted_topic = None

    # The metrics

    def action_card(self, step: int) -> None:
        """Move among the list and the cards."""
        stops = [self._todo_list, *self._cards.values()]
        position = next((number for number, stop in enumerate(stops) if stop.has_focus), 0)
        stops[(position + step) % len(stops)].focus()

    def action_leave_cards(self) -> None:
        """Go back to the list."""
        self._todo_list.focus()

    def action_figures(self) -> None:
        """Show the further figures."""
        if self._data and self._data.assessment:
            self.app.push_screen(FiguresDialog(self.context, self._data.assessment))

    @on(events.DescendantFocus)
    def _follow_focus(self, event: events.DescendantFocus) -> None:
        self._charted_gauge = event.widget.gauge if isinstance(event.widget, MetricCard) else None
        self._show_trend()

    @on(MetricCard.ExplanationWanted)
    def _explain_card(self, message: MetricCard.ExplanationWanted) -> None:
        if self._data:
            text = explain_metric(message.gauge, self._data.system)
            self.app.push_screen(NoticeDialog(message.gauge.title, text))

    # The to-dos

    @flow
    async def action_fix(self) -> None:
        """Fix the highlighted problem, or go to where a person can."""
        todo = self._todo_list.todo
        if todo:
            await self._fix(todo)

    @on(TodoList.OptionSelected)
    @flow
    async def _open_evidence(self) -> None:
        todo = self._todo_list.todo
        if todo is None:
            return
        choice = await self.app.push_screen_wait(EvidenceDialog(self.context, todo))
        if choice is EvidenceChoice.FIX:
            await self._fix(todo)
        elif choice is EvidenceChoice.OPEN:
            await self._open_link(todo)

    async def _fix(self, todo: Todo) -> None:
        deck = self.context.deck
        if todo.fix:
            await run_change(self.app, deck, partial(todo.fix, deck))
        else:
            await self._open_link(todo)

    async def _open_link(self, todo: Todo) -> None:
        link = todo.link
        if link.area is Area.DOCTOR:
            await open_doctor(self.app, self.context.deck, todo.id)
        else:
            target = JumpTarget(scope=link.scope, topic=link.topic, moment=link.moment)
            tell_dashboard(self.app, Jump(link.area, target))
