"""The first step of decommissioning: what the scope holds, and what of it is worth keeping."""

from enum import Enum, auto
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.flows import flow
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.columns import Column
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText
from memdeck_core.actions import Survey

_COLUMNS = (
    Column("recallCount", "Recalls", 9, lambda row: f"{row['recallCount']:.0f}", right=True),
    Column("category", "Category", 10),
    Column("text", "Memory"),
)


class Next(Enum):
    PROMOTE = auto()
    MOVE = auto()
    RETIRE = auto()


class DecommissionDialog(Dialog[tuple[Next, list[str]]]):
    """Answers with what to do next, and the memories that are selected."""

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "keep('PROMOTE')", "promote", id="decommission.promote"),
        Binding("m", "keep('MOVE')", "move", id="decommission.move"),
        Binding("X", "retire", "archive and erase", id="decommission.retire"),
    ]

    def __init__(self, context: Context, survey: Survey) -> None:
        super().__init__(f"Decommission {survey.name}")
        self._about, self._survey = context, survey
        self._table = ArrowTable(
            _COLUMNS, sort=("recallCount", True), markable=True, empty="It has no active memory."
        )

    def compose_body(self) -> ComposeResult:
        advice = "Promote or move what is worth keeping. Nothing is erased until you confirm."
        yield SafeText("\n".join([*self._survey.sentences(), advice]))
        yield self._table

    def on_mount(self) -> None:
        self._table.set_rows(self._survey.memories)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "keep" or self._survey.memories.num_rows > 0

    def action_keep(self, how: str) -> None:
        self.answer((Next[how], self._table.selection))

    def action_retire(self) -> None:
        self.answer((Next.RETIRE, []))

    @on(ArrowTable.Selected)
    @flow
    async def _show_memory(self, selected: ArrowTable.Selected) -> None:
        await show_memory(self.app, self._about, selected.row["id"])
