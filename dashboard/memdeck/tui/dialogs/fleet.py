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
from memdeck.tui.widgets.blocks import LEVEL_STYLES, draw_blocks
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core.errors import CancelledError
from memdeck_core.health import GAUGES, Gauge, percent
from memdeck_core.reports import store_view
from memdeck_core.store import Row
from memdeck_core.text import counted
from memdeck_core.verdict import StoreCondition, StoreStatus, short_names, survey


class FleetDialog(TableDialog[str]):
    """Lists the stores, and answers with the one that the operator chooses to open."""

    HELP = """
    **The fleet** is every store on this machine and in the setting `fleet.stores`, worst first.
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
    class StoreAnswered(Message, bubble=False):
        """Carries one store's status from the worker that asked for it."""

        worker: Worker[None]
        status: StoreStatus

    def __init__(self, context: Context, stores: list[str]) -> None:
        columns = (
            Column("rank", "Verdict", 13, _condition_cell),
            Column("agent", "Agent", 18),
            Column("name", "Store"),
            Column("memories", "Memories", 9, _memories_cell, right=True),
            *map(_rate_column, GAUGES),
            Column("cause", "Why", min_table_width=90),
        )
        super().__init__("Fleet", ArrowTable(columns, key="store"))
        self._deck = context.deck
        self._viewed = context
        self._names = short_names(stores, context.deck.settings.places.home.resolve())
        self._statuses: dict[str, StoreStatus] = {}
        self._cursor_follows_worst = True

    def on_mount(self) -> None:
        self.action_again()

    def action_again(self) -> None:
        """Forget the answers, and ask every store again."""
        self._statuses = {}
        self._show_stores()
        self._ask_stores()

    @on(ArrowTable.Selected)
    def action_open(self) -> None:
        """Close the dialog with the highlighted store as its answer."""
        row = self._table.current
        if row:
            self.answer(row["store"])

    @work(thread=True, exclusive=True)
    def _ask_stores(self) -> None:
        worker = get_current_worker()

        def stop_if_cancelled(stage: str, done: int, total: int) -> None:
            if worker.is_cancelled:
                raise CancelledError

        statuses = survey(self._deck, list(self._names), self._viewed.since, stop_if_cancelled)
        with suppress(CancelledError):
            for status in statuses:
                self.post_message(self.StoreAnswered(worker, status))

    @on(StoreAnswered)
    def _add_answer(self, message: StoreAnswered) -> None:
        if not message.worker.is_cancelled:
            self._statuses[message.status.store] = message.status
            self._show_stores()

    @on(ArrowTable.Moved)
    def _leave_cursor_alone(self) -> None:
        self._cursor_follows_worst = False

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        row = self._table.current
        if row is None:
            return
        text = draw_blocks(store_view(row["store"], self._statuses.get(row["store"])))
        if len(self._names) == 1:
            text = (
                safe(
                    "No other store was found. To add one, list it in the setting fleet.stores.\n\n"
                )
                + text
            )
        self._text.show(text)

    def _show_stores(self) -> None:
        worst_first = sorted(self._statuses.values(), key=lambda status: status.sort_key)
        answered = [status.store for status in worst_first]
        waiting = [store for store in self._names if store not in self._statuses]
        self._table.set_rows([self._row_of(store) for store in answered + waiting])
        if self._cursor_follows_worst:
            self._table.cursor = 0
        count = counted(len(self._names), "store")
        if waiting:
            count += f", {len(waiting)} to answer"
        self.set_heading(f"Fleet: {count}, {self._viewed.window.label}")

    def _row_of(self, store: str) -> Row:
        name = self._names[store]
        row: Row = dict.fromkeys(("rank", "memories", "cause", *(gauge.name for gauge in GAUGES)))
        row["store"] = store
        row["agent"] = ""
        row["name"] = f"(open) {name}" if store == self._deck.settings.store else name
        status = self._statuses.get(store)
        if status:
            row["rank"] = status.condition.rank
            row["agent"] = status.agent or ""
            row["memories"] = status.memories
            row["cause"] = status.problem.cause
            row.update({metric.name: metric.value for metric in status.metrics})
        return row


def _condition_cell(row: Row) -> Content:
    """Return the verdict. The row holds its rank, so that the column sorts worst first."""
    if row["rank"] is None:
        return safe("… asking", "$text-muted")
    condition = list(StoreCondition)[row["rank"]]
    return safe(condition.label, LEVEL_STYLES[condition.level])


def _memories_cell(row: Row) -> str:
    return "-" if row["memories"] is None else f"{row['memories']:,}"


def _rate_column(gauge: Gauge) -> Column:
    def cell(row: Row) -> Content:
        value = row[gauge.name]
        if value is None:
            return safe("-", "$text-muted")
        level = gauge.judge(value)
        return safe(f"{percent(value)} {level.symbol}", LEVEL_STYLES[level])

    title = gauge.column
    return Column(gauge.name, title, max(6, len(title) + 1), cell, right=True, min_table_width=110)
