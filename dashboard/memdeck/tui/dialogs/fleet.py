"""The fleet: every store with its health, worst first, filled in as each one answers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from textual import on, work
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.worker import Worker, get_current_worker

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import CLOSE, SCROLL
from memdeck.tui.dialogs.tables import TableDialog
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck.tui.widgets.verdicts import VERDICT_STYLES
from memdeck_core.clock import format_time
from memdeck_core.errors import CancelledError
from memdeck_core.health import (
    GAUGES,
    Condition,
    Gauge,
    Standing,
    Verdict,
    percent,
    short_names,
    survey,
)
from memdeck_core.store import Row
from memdeck_core.text import counted, one_line

_CONDITIONS = list(Condition)


def _condition(row: Row) -> Content:
    if row["condition"] is None:
        return safe("… asking", "$text-muted")
    condition = _CONDITIONS[row["condition"]]
    return safe(condition.label, VERDICT_STYLES[condition.verdict])


def _rate_column(gauge: Gauge) -> Column:
    def cell(row: Row) -> Content:
        if (value := row[gauge.name]) is None:
            return safe("-", "$text-muted")
        verdict = gauge.judge(value)
        return safe(f"{percent(value)} {verdict.symbol}", VERDICT_STYLES[verdict])

    title = gauge.short_title.split()[0]
    return Column(gauge.name, title, max(6, len(title) + 1), cell, right=True, min_table_width=110)


_COLUMNS = (
    Column("condition", "Verdict", 13, _condition),
    Column("name", "Store"),
    Column(
        "memories",
        "Memories",
        9,
        lambda row: "-" if row["memories"] is None else f"{row['memories']:,}",
        right=True,
    ),
    *map(_rate_column, GAUGES),
    Column("cause", "Why"),
)


class FleetDialog(TableDialog[str]):
    """Answers with the store to open."""

    HELP = """
    **The fleet** is this store and those in the setting `fleet.stores`, worst health first.
    A store's verdict is the worst of its four metrics over the time window, or *warning* if its
    Overview has one under Do next. Enter opens a store in the dashboard.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Fleet"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", priority=True, id="fleet.open", tooltip="Open the store"),
        Binding("r", "again", "again", id="fleet.again", tooltip="Ask the stores again"),
        SCROLL,
        CLOSE,
    ]

    @dataclass
    class Answered(Message, bubble=False):
        survey: Worker[None]
        standing: Standing

    def __init__(self, context: Context, stores: list[str]) -> None:
        super().__init__("Fleet", ArrowTable(_COLUMNS, key="store"))
        self._viewed = context
        self._names = short_names(stores, context.deck.settings.places.home.resolve())
        self._standings: dict[str, Standing] = {}
        self._follows_worst = True

    def on_mount(self) -> None:
        self.action_again()

    def action_again(self) -> None:
        self._standings = {}
        self._show()
        self._ask()

    def action_open(self) -> None:
        if row := self._table.current:
            self.answer(row["store"])

    @work(thread=True, exclusive=True)
    def _ask(self) -> None:
        worker = get_current_worker()

        def stop_if_closed(stage: str, done: int, total: int) -> None:
            if worker.is_cancelled:
                raise CancelledError

        deck, since = self._viewed.deck, self._viewed.since
        with suppress(CancelledError):
            for standing in survey(deck, list(self._names), since, stop_if_closed):
                self.post_message(self.Answered(worker, standing))

    @on(Answered)
    def _add(self, answered: Answered) -> None:
        if not answered.survey.is_cancelled:
            self._standings[answered.standing.store] = answered.standing
            self._show()

    @on(ArrowTable.Moved)
    def _stay_with_the_operator(self) -> None:
        self._follows_worst = False

    @on(ArrowTable.Selected)
    def _open_clicked(self) -> None:
        self.action_open()

    def _show(self) -> None:
        answered = sorted(self._standings.values(), key=lambda standing: standing.urgency)
        waiting = [store for store in self._names if store not in self._standings]
        self._table.set_rows([self._row(s) for s in (*(a.store for a in answered), *waiting)])
        if self._follows_worst:
            self._table.cursor = 0
        count = counted(len(self._names), "store") + f", {len(waiting)} to answer" * bool(waiting)
        self.query_one("#frame").border_title = f"Fleet: {count}, {self._viewed.window.label}"

    def _row(self, store: str) -> Row:
        standing = self._standings.get(store)
        rates = {metric.name: metric.value for metric in standing.metrics} if standing else {}
        return {
            "store": store,
            "name": "(open) " * (store == self._viewed.deck.settings.store) + self._names[store],
            "condition": standing and _CONDITIONS.index(standing.condition),
            "memories": standing and standing.memories,
            "cause": standing and standing.cause,
            **{gauge.name: rates.get(gauge.name) for gauge in GAUGES},
        }

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        if row := self._table.current:
            standing = self._standings.get(row["store"])
            lines = [safe(one_line(row["store"], 4096), "bold")]
            lines += _describe(standing) if standing else [safe("It has not answered yet.")]
            if len(self._names) == 1:
                lines.insert(0, safe("To add stores, list them in the setting fleet.stores.\n"))
            self._text.show(Content("\n").join(lines))


def _describe(standing: Standing) -> list[Content]:
    def judged(verdict: Verdict, text: str) -> Content:
        return safe(f"{verdict.symbol} ", VERDICT_STYLES[verdict]) + safe(text)

    lines = [safe(f"{standing.cause.rstrip('.')}. {standing.remedy}")]
    if standing.metrics:
        lines.append(safe(f"Last event: {format_time(standing.last_event or 0)}\n", "$text-muted"))
    for metric in standing.metrics:
        sample = f" ({metric.sample})" * bool(metric.n)
        lines.append(judged(metric.verdict, f"{metric.title}: {percent(metric.value)}{sample}"))
    return lines + [judged(step.verdict, step.problem) for step in standing.steps]
