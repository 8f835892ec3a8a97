"""The Recalls pane, which lists the agent's turns and manual searches, newest first."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import clamp
from textual.widgets import Input

from memdeck.tui.context import Context, JumpTarget
from memdeck.tui.keys import binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.panes.recalls.turn import OpenTurn
from memdeck.tui.widgets.filter_field import FilterInput
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core import audit, recalls
from memdeck_core.adapter import Call
from memdeck_core.audit import Label, TurnLabels
from memdeck_core.clock import format_time
from memdeck_core.config import DashboardSettings
from memdeck_core.store import Row
from memdeck_core.text import counted, masked_start, one_line

_FIRST_ROWS = 100
"""This many turns are shown while the conversations of the older ones are being read."""
_OUTCOMES = {
    Label.MISLEADING: ("misled", "$error"),
    Label.RELEVANT: ("helped", "$success"),
    Label.SHOULD_RECALL: ("missed", "$warning"),
    Label.NOISE: ("noise", "$text-muted"),
}
"""A turn is summed up by the first of these labels that any of its memories has."""
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "timestamp": pa.int64(),
        "project": pa.string(),
        "count": pa.int64(),
        "outcome": pa.string(),
        "question": pa.string(),
        "words": pa.string(),
    }
)

_key = partial(binding_in, "recalls")


@dataclass(frozen=True)
class RecallsData:
    """The pane's data is the turns and searches, with a row and the labels for each."""

    calls: dict[str, Call]
    rows: pa.Table
    labels: TurnLabels
    memories: object
    """The version of the memories. While it stays the same, a turn need not be read again."""
    memory_id: str | None
    memory_text: str
    """The start of the memory with `memory_id`, if only the turns that got it are listed."""


class RecallsPane(Pane[RecallsData]):
    """The pane lists the turns above the highlighted one."""

    NAME = "recalls"
    FOCUS = "#turn-list"
    HELP = """
    **Recalls** lists every turn, and every search that the agent made itself. Below is the
    highlighted one: the question, the reply, what the agent was **given**, and the closest
    memories that it **passed over**, each with the reason.

    Enter opens the turn. There you can label a memory, correct it or disable it. These labels
    enter no rate, since you chose the turn: an audit draws a fair sample.

    The filter matches questions, replies, projects, and the words in the Label column.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Recalls"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", priority=True, id="recalls.open", tooltip="Open the turn"),
        _key("escape", "back", "back", "Go back to the list, then to all turns"),
        _key("slash", "filter", "filter", "Filter the turns"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._data: RecallsData | None = None
        self._memory_id: str | None = None
        self._transcripts: object = None
        self._box = Vertical(id="turns", classes="box")
        self._filter_field = FilterInput("Filter by words of the question or the reply")
        self._table = ArrowTable([], id="turn-list")
        self._turn = OpenTurn(context)

    def compose(self) -> ComposeResult:
        """Show the list above the turn."""
        with self._box:
            yield self._filter_field
            yield self._table
        yield self._turn

    def on_mount(self) -> None:
        """Follow the conversations too, since they can grow while the store stays the same."""
        seconds = self.context.deck.settings.own(DashboardSettings).refresh_seconds
        if seconds:
            self.set_interval(seconds, self._look_for_new_turns)

    @work(exclusive=True, group="transcripts")
    async def _look_for_new_turns(self) -> None:
        agent = self.context.deck.agent
        if self.display and not self.is_loading_data:
            transcripts = await asyncio.to_thread(lambda: agent.transcripts)
            if transcripts is not self._transcripts:
                self.reload()

    # Loading

    def load(self, context: Context) -> Iterator[RecallsData]:
        """Read the turns, the newest first if none is on screen yet."""
        deck = context.deck
        memory_id = self._memory_id
        self._transcripts = deck.agent.transcripts
        if memory_id:
            given = recalls.recalls_of_memory(deck, memory_id, context.since, self.report_progress)
            yield _as_data(context, given, memory_id)
            return
        newest_first = recalls.recent_calls(
            deck, context.scope, context.since, self.report_progress
        )
        calls = list(islice(newest_first, _FIRST_ROWS))
        if self._data is None and len(calls) == _FIRST_ROWS:
            yield _as_data(context, calls, None)
        for call in newest_first:
            self.report_progress("Reading conversations", len(calls), 0)
            calls.append(call)
        yield _as_data(context, calls, None)

    def empty_message(self, data: RecallsData) -> str | None:
        """Say why there is no turn, if there is none."""
        if data.calls:
            return None
        context = self.context
        agent = context.deck.agent
        period = f" in the {context.window.label}" if context.window.days else ""
        if data.memory_id:
            key = key_for(self.app, "recalls.back", "escape")
            return (
                f"No turn on record{period} was given this memory:\n\n{data.memory_text}\n\n"
                f"{key} lists all turns."
            )
        if agent.recall_history is None:
            return agent.not_available("The history of recalls")
        where = f" of {context.name_of(context.scope)}" if context.scope else ""
        return f"No turn{where}{period}.\n\nAsk {agent.title} something, and it appears here."

    def show(self, data: RecallsData) -> None:
        """Fill the list. A cursor on the newest turn stays on the newest, unless that is open."""
        if data.memory_id != self._memory_id:
            return
        follows_newest = self._table.cursor == 0 and not self._turn.has_focus
        is_other_list = self._data is not None and self._data.memory_id != data.memory_id
        self._data = data
        self._table.columns = _columns(self.context, data)
        self._fill_table()
        if follows_newest or is_other_list:
            self._table.cursor = 0

    def go_to(self, target: JumpTarget) -> None:
        """List the turns that got the target's memory. Its topic is words to filter by."""
        self._filter_field.value = target.topic or ""
        self._filter_field.leave_for(self._table)
        self._table.cursor = 0
        self._list_turns_of(target.memory_id)

    def selected_memories(self) -> list[str]:
        """Return the highlighted memory of the open turn."""
        memory_id = self._turn.selected_memory if self._turn.has_focus else None
        return [memory_id] if memory_id else []

    def focus_content(self) -> None:
        """Focus the list, even if the pane was left with a turn open."""
        self.remove_class("-reading")
        super().focus_content()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer each action only where it leads somewhere."""
        focused = self.screen.focused
        is_narrowed = bool(self._filter_field.value or self._memory_id)
        applies = {
            "open": focused is self._table and self._table.current is not None,
            "back": is_narrowed or focused in (self._turn, self._filter_field),
            "filter": focused is self._table,
        }
        return applies.get(action, True) and super().check_action(action, parameters)

    # Going between the list and the turn

    @on(ArrowTable.Selected)
    def action_open(self) -> None:
        """Go to the highlighted turn."""
        self.screen.set_focus(self._turn)

    def action_filter(self) -> None:
        """Show the filter's field, and go there."""
        self._filter_field.open()

    def action_back(self) -> None:
        """Leave the open turn, or else drop the filter, or else list all turns again."""
        if self.screen.focused is self._turn:
            self.focus_content()
        elif self._filter_field.value or self.screen.focused is self._filter_field:
            self._filter_field.value = ""
            self._filter_field.leave_for(self._table)
        else:
            self._list_turns_of(None)

    @on(events.DescendantFocus)
    def _make_room(self) -> None:
        self.set_class(self.screen.focused is self._turn, "-reading")

    @on(Input.Submitted)
    def _leave_filter_field(self) -> None:
        self._filter_field.leave_for(self._table)

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        data = self._data
        call = data.calls.get(self._table.current_key or "") if data else None
        self._turn.display = call is not None
        self._box.border_subtitle = ""
        if data and call:
            self._turn.follow(self.context, call, data.labels, data.memories)
            self._box.border_subtitle = f"{self._table.cursor + 1:,} of {self._table.row_count:,}"
        self.refresh_bindings()

    def _list_turns_of(self, memory_id: str | None) -> None:
        if memory_id != self._memory_id:
            self._memory_id = memory_id
            self.reload()

    @on(Input.Changed)
    def _fill_table(self) -> None:
        if self._data is None:
            return
        key = key_for(self.app, "recalls.back", "escape")
        self._table.empty = f"Nothing matches. {key} drops the filter."
        self._table.set_rows(self._data.rows, _matching(self._data.rows, self._filter_field.value))
        self._box.border_title = safe(_title(self._data))


def _as_data(context: Context, calls: Sequence[Call], memory_id: str | None) -> RecallsData:
    labels = audit.turn_labels(context.deck)
    rows = [_row_of(context, call, labels.get(call.event_id, {}).values()) for call in calls]
    memories = context.deck.memories()
    memory = memories.get(memory_id) if memory_id else None
    return RecallsData(
        calls={call.event_id: call for call in calls},
        rows=pa.Table.from_pylist(rows, _SCHEMA),
        labels=labels,
        memories=memories,
        memory_id=memory_id,
        memory_text=one_line(masked_start(memory.text, 200), 200) if memory else "(deleted)",
    )


def _row_of(context: Context, call: Call, labels: Collection[Label]) -> Row:
    project = context.name_of(call.scope)
    outcome = next((word for label, (word, _) in _OUTCOMES.items() if label in labels), "")
    question = call.query or "(unknown)"
    if call.is_manual:
        question = f"Search: {question}"
    return {
        "id": call.event_id,
        "timestamp": call.timestamp,
        "project": project,
        "count": call.count,
        "outcome": outcome,
        "question": question,
        "words": " ".join((call.event_id, project, outcome, question, call.reply or "")),
    }


def _matching(rows: pa.Table, words: str) -> NDArray[np.bool_]:
    """Return which rows have all of the words, in any case."""
    matches = np.ones(rows.num_rows, np.bool_)
    for word in words.split():
        matches &= pc.match_substring(rows["words"], word, ignore_case=True).to_numpy()
    return matches


def _columns(context: Context, data: RecallsData) -> list[Column]:
    """Return the columns. The project and the label get one only where they can differ."""
    columns = [
        Column("timestamp", "When", 11, lambda row: format_time(row["timestamp"])[-11:]),
        Column("question", "Question"),
    ]
    if context.scope is None or data.memory_id:
        longest = pc.max(pc.utf8_length(data.rows["project"])).as_py() or 0
        columns.append(Column("project", "Project", clamp(longest, 7, 14)))
    if data.labels:
        columns.append(Column("outcome", "Label", 6, _outcome_cell))
    return [*columns, Column("count", "Given", 5, right=True)]


def _outcome_cell(row: Row) -> Content:
    return safe(row["outcome"], dict(_OUTCOMES.values()).get(row["outcome"], ""))


def _title(data: RecallsData) -> str:
    search_count = sum(call.is_manual for call in data.calls.values())
    title = counted(len(data.calls) - search_count, "turn")
    if search_count:
        title += f" and {counted(search_count, 'search', 'searches')}"
    return f"{title} given “{data.memory_text}”" if data.memory_id else title
