"""History: every change that memdeck made, with undo."""

import asyncio
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from memdeck.tui.changes import run_change
from memdeck.tui.context import Context
from memdeck.tui.flows import flow
from memdeck.tui.pane import Pane
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import safe
from memdeck_core.actions.recap import recap
from memdeck_core.clock import format_time
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Action, history, plan_undo
from memdeck_core.store import MEMORIES
from memdeck_core.text import counted

_STATE_STYLES = {"unfinished": "$warning", "undone": "$text-muted", "final": "$text-muted"}


def _state(row: Row) -> Content:
    return safe(row["state"], _STATE_STYLES.get(row["state"], ""))


def _touched(row: Row) -> str | Content:
    if row["text"] is not None:
        return str(row["text"])
    is_memory = row["table"] == MEMORIES.name
    return safe("(text not kept)" if is_memory else f"a row of {row['table']}", "$text-muted")


_ACTIONS = (
    Column("number", "No.", 4, right=True),
    Column("timestamp", "When (UTC)", 16, lambda row: format_time(row["timestamp"])),
    Column("summary", "Change"),
    Column("actor", "By", 12, needs=90),
    Column("state", "State", 10, _state),
)
_ROWS = (
    Column("change", "Change", 10),
    Column("id", "Id", 8, lambda row: row["id"][:8]),
    Column("text", "Text before", format=_touched),
)


class HistoryPane(Pane[list[Action]]):
    NAME = "history"
    HELP = """
    **History** lists every change that memdeck made to this store, in any scope, from here or
    from a shell. Undo writes the rows back as they were, even after a restart, and undoing an
    undo makes the change again. Erasing and decommissioning are *final*.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "History"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "undo", "undo", id="history.undo", tooltip="Undo the highlighted change"),
    ]
    CHANGES = frozenset({"undo"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._actions: dict[str, Action] = {}
        self._list = ArrowTable(_ACTIONS, id="actions", classes="box")
        self._rows = ArrowTable(_ROWS, id="rows", classes="box")

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._rows

    def load(self, context: Context) -> list[Action]:
        return history(context.deck)

    def empty_message(self, data: list[Action]) -> str | None:
        if data:
            return None
        return (
            "memdeck has not changed this store.\n\n"
            "Whatever you delete, edit, move or merge is listed here, and can be undone."
        )

    def show(self, data: list[Action]) -> None:
        newest = data[0].id if data and data[0].id not in self._actions else None
        at_top = self._list.cursor == 0
        self._actions = {action.id: action for action in data}
        self._list.border_title = counted(len(data), "change")
        self._list.set_rows([_as_row(action) for action in data])
        if newest and at_top:
            self._list.move_to(newest)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and bool(self._actions)

    @flow
    async def action_undo(self) -> None:
        deck, action = self.context.deck, self._highlighted
        if action:
            await run_change(self.app, deck, lambda _: plan_undo(deck, action.id))

    @property
    def _highlighted(self) -> Action | None:
        return self._actions.get(row["id"]) if (row := self._list.current) else None

    @on(ArrowTable.Highlighted, "#actions")
    def _follow_cursor(self) -> None:
        if action := self._highlighted:
            self._recap(action)

    @on(ArrowTable.Selected, "#actions")
    def _enter_rows(self) -> None:
        self._rows.focus()

    @work(exclusive=True, group="recap")
    async def _recap(self, action: Action) -> None:
        try:
            self._rows.set_rows(await asyncio.to_thread(recap, self.context.deck, action))
            self._rows.empty = "It changed no row."
        except MemdeckError as error:
            self._rows.set_rows([])
            self._rows.empty = str(error)
        count = counted(self._rows.row_count, "row")
        self._rows.border_title = safe(f"No. {action.id}, by {action.actor}: {count}")


def _as_row(action: Action) -> Row:
    return {
        "id": action.id,
        "number": int(action.id),
        "timestamp": action.timestamp,
        "summary": action.summary,
        "actor": action.actor,
        "state": action.standing,
    }
