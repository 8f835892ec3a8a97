"""The History pane, which lists every change that memdeck made, and undoes any of them."""

from collections.abc import Iterator
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.flows import flow, run_change
from memdeck.tui.pane import DetailReader, Pane
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core.actions import affected_rows
from memdeck_core.clock import format_time
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Action, history, plan_undo
from memdeck_core.store import MEMORIES, Row
from memdeck_core.text import counted

_STATE_STYLES = {"unfinished": "$warning", "undone": "$text-muted", "final": "$text-muted"}


def _state_cell(row: Row) -> Content:
    return safe(row["state"], _STATE_STYLES.get(row["state"], ""))


def _old_text_cell(row: Row) -> str | Content:
    if row["text"] is not None:
        return str(row["text"])
    if row["table"] == MEMORIES.name:
        return safe("(text not kept)", "$text-muted")
    return safe(f"a row of {row['table']}", "$text-muted")


_ACTION_COLUMNS = (
    Column("number", "No.", 4, right=True),
    Column("timestamp", "When", 16, lambda row: format_time(row["timestamp"])),
    Column("summary", "Change"),
    Column("actor", "By", 12, min_table_width=90),
    Column("state", "State", 10, _state_cell),
)
_CHANGED_ROW_COLUMNS = (
    Column("change", "Change", 10),
    Column("id", "Id", 8, lambda row: row["id"][:8]),
    Column("text", "Text before", format=_old_text_cell),
)


class HistoryPane(Pane[list[Action]]):
    """The pane lists the journal's actions above the rows that the highlighted one changed."""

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
    WRITING_ACTIONS = frozenset({"undo"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._actions: dict[str, Action] = {}
        self._action_list = ArrowTable(_ACTION_COLUMNS, id="actions", classes="box")
        self._changed_rows = ArrowTable(_CHANGED_ROW_COLUMNS, id="rows", classes="box")
        self._reader = DetailReader()

    def compose(self) -> ComposeResult:
        """Show the actions above the changed rows."""
        yield self._action_list
        yield self._changed_rows

    def load(self, context: Context) -> Iterator[list[Action]]:
        """Read the journal, newest action first."""
        yield history(context.deck)

    def empty_message(self, data: list[Action]) -> str | None:
        """Say what the pane is for, if nothing was ever changed."""
        if data:
            return None
        return (
            "memdeck has not changed this store.\n\n"
            "Whatever you delete, edit, move or merge is listed here, and can be undone."
        )

    def show(self, data: list[Action]) -> None:
        """List the actions. A cursor on the newest moves on to a newer one."""
        was_at_top = self._action_list.cursor == 0
        has_new_action = bool(data) and data[0].id not in self._actions
        self._actions = {action.id: action for action in data}
        self._action_list.border_title = counted(len(data), "change")
        self._action_list.set_rows([_action_row(action) for action in data])
        if was_at_top and has_new_action:
            self._action_list.move_to(data[0].id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer to undo only if there is an action."""
        return super().check_action(action, parameters) and bool(self._actions)

    @flow
    async def action_undo(self) -> None:
        """Undo the highlighted action."""
        deck = self.context.deck
        action_id = self._action_list.current_key
        if action_id:
            await run_change(self.app, deck, lambda _: plan_undo(deck, action_id))

    @on(ArrowTable.Selected, "#actions")
    def _focus_changed_rows(self) -> None:
        self._changed_rows.focus()

    @on(ArrowTable.Highlighted, "#actions")
    def _follow_cursor(self) -> None:
        action_id = self._action_list.current_key
        if action_id:
            self._show_changed_rows(self._actions[action_id])

    @work(exclusive=True, group="details")
    async def _show_changed_rows(self, action: Action) -> None:
        table = self._changed_rows
        try:
            table.set_rows(await self._reader.read(affected_rows, self.context.deck, action))
            table.empty = "It changed no row."
        except MemdeckError as error:
            table.set_rows([])
            table.empty = str(error)
        row_count = counted(table.row_count, "row")
        table.border_title = safe(f"No. {action.id}, by {action.actor}: {row_count}")


def _action_row(action: Action) -> Row:
    return {
        "id": action.id,
        "number": int(action.id),
        "timestamp": action.timestamp,
        "summary": action.summary,
        "actor": action.actor,
        "state": action.status,
    }
