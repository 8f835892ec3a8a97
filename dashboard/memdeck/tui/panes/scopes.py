"""The Memories pane, which shows what the agent remembers about each project."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import pyarrow.compute as pc
from rich.cells import cell_len
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import clamp
from textual.reactive import var
from textual.widgets import Input

from memdeck.tui.context import ALL_SCOPES, Context, JumpTarget, ScopeChosen
from memdeck.tui.dialogs.memory import MemoryCard, show_memory
from memdeck.tui.flows import flow
from memdeck.tui.keys import NO_KEY, binding_in, key_for
from memdeck.tui.pane import DetailReader, Pane
from memdeck.tui.widgets.filter_field import FilterInput
from memdeck.tui.widgets.table import ArrowTable, Column, SortOrder
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import verdict
from memdeck_core.actions import global_warning
from memdeck_core.adapter import Capability
from memdeck_core.clock import format_time
from memdeck_core.config import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.scopes import FilteredMemories, MemoryFilter, ScopeInfo, browse, list_scopes
from memdeck_core.store import ACTIVE, Row
from memdeck_core.text import counted

_ALL_SCOPES_KEY = "\0all"
"""The key of the row that stands for all scopes. No real scope has this id."""
_NEARLY_FULL = 0.9
_BORDER_AND_HEADER_HEIGHT = 3
_MAX_PREVIEW_LENGTH = 1500


@dataclass(frozen=True)
class ScopesData:
    """The pane's data is every scope, and the chosen scope's memories under one filter."""

    scopes: list[ScopeInfo]
    memory_filter: MemoryFilter
    memories: FilteredMemories
    last_visit: int | None
    """The time of the operator's last visit. What was stored since is marked as new."""


class ScopesPane(Pane[ScopesData]):
    """The pane lists the scopes above the chosen one's memories, and previews one memory."""

    NAME = "scopes"
    FOCUS = "#memory-list"
    HELP = """
    **Memories** shows what the agent remembers. Each project has a scope, and `global` is shared
    by all. Choose one in the upper table (Tab moves there). A command acts on the marked
    memories, or else on the highlighted one, and shows what it would change before it does.

    *Of cap* is a scope's size against the most that the agent keeps. Past that, it deletes the
    oldest memories for good. *Hidden* memories are merged or disabled, and never recalled.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Memories"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", id="scopes.filter", tooltip="Filter the memories"),
        Binding("escape", "reset", "reset", id="scopes.reset", tooltip="Drop marks, then filter"),
        Binding("h", "hidden", id="scopes.hidden", tooltip="Show merged and disabled ones, or not"),
        binding_in("scopes", NO_KEY, "unused", "", "Show only unused memories, or all"),
    ]

    memory_filter = var(MemoryFilter(), init=False)
    selection_size = var(0, init=False, bindings=True)
    """The number of selected memories, which decides what commands apply."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._scope_list = ScopeList()
        self._memory_box = Vertical(id="memories", classes="box")
        self._global_warning = SafeText(classes="warning")
        self._filter_field = FilterInput("Filter by words, an id or a category")
        self._memory_list = MemoryList()
        self._preview = MemoryPreview()

    def compose(self) -> ComposeResult:
        """Show the two lists, with the preview below or beside them."""
        with Vertical(id="lists"):
            yield self._scope_list
            with self._memory_box:
                yield self._global_warning
                yield self._filter_field
                yield self._memory_list
        yield self._preview

    def load(self, context: Context) -> Iterator[ScopesData]:
        """Read the scopes, and the memories that pass the filter."""
        memory_filter = self.memory_filter
        memories = browse(context.deck, context.scope, memory_filter)
        yield ScopesData(
            list_scopes(context.deck), memory_filter, memories, verdict.last_visit(context.deck)
        )

    def empty_message(self, data: ScopesData) -> str | None:
        """Say how to get memories, if the store has none."""
        if data.scopes:
            return None
        agent = self.context.deck.agent
        return (
            "This store holds no memories yet.\n\n"
            f"Work in {agent.title} and {agent.component} captures some, or add yours with "
            "`memdeck import`."
        )

    def show(self, data: ScopesData) -> None:
        """Fill both lists."""
        context = self.context
        self._scope_list.show(data.scopes, context.deck)
        if not self._scope_list.move_to_scope(context.scope):  # Its last memory and event are gone.
            self.post_message(ScopeChosen(None))
        self._memory_list.show(data, context)
        self._global_warning.display = context.scope == GLOBAL
        self._global_warning.show(f"▲ {global_warning(context.deck)}")
        self._memory_box.border_title = safe(_memories_title(data, context))

    def go_to(self, target: JumpTarget) -> None:
        """Go to the target's memory, or else list those of its topic, `unused` or `hidden`."""
        if target.memory_id is None:
            hidden = target.topic == "hidden"
            unused = target.topic == "unused"
            self._set_filter(MemoryFilter(hidden=hidden, unused=unused))
        elif not self._memory_list.move_to(target.memory_id):
            self._widen_list_for(target)
        self._memory_list.drop_marks()
        self._memory_list.focus()

    def selected_memories(self) -> list[str]:
        """Return the selected memories, but only while their list has the focus."""
        return self._memory_list.selection if self.screen.focused is self._memory_list else []

    def selected_scope(self) -> str | None:
        """Return the scope that is shown."""
        return self.context.scope

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer the filter unless it is being typed, and a reset if there is something to drop."""
        is_typing = self.screen.focused is self._filter_field
        can_reset = is_typing or self.memory_filter.words or self._memory_list.marked
        if action == "filter" and is_typing:
            return False
        if action == "reset" and not can_reset:
            return False
        return super().check_action(action, parameters)

    # The filter

    def watch_memory_filter(self) -> None:
        """Load the memories that pass the new filter."""
        self.reload()

    def action_filter(self) -> None:
        """Show the filter's field, and go there."""
        self._filter_field.open()

    def action_reset(self) -> None:
        """Drop the marks, or if there are none, the filter's words."""
        if self._memory_list.marked and not self._filter_field.has_focus:
            self._memory_list.drop_marks()
        else:
            self._set_filter(replace(self.memory_filter, words=""))

    def action_hidden(self) -> None:
        """Show merged and disabled memories too, or stop showing them."""
        self.memory_filter = replace(self.memory_filter, hidden=not self.memory_filter.hidden)

    def action_unused(self) -> None:
        """Show only the unused memories, or all again."""
        self.memory_filter = replace(self.memory_filter, unused=not self.memory_filter.unused)

    @on(Input.Changed)
    def _filter_by_words(self, changed: Input.Changed) -> None:
        self.memory_filter = replace(self.memory_filter, words=changed.value)

    @on(Input.Submitted)
    def _leave_filter_field(self) -> None:
        self._filter_field.leave_for(self._memory_list)

    def _set_filter(self, memory_filter: MemoryFilter) -> None:
        self._filter_field.value = memory_filter.words
        self.memory_filter = memory_filter
        self._leave_filter_field()

    def _widen_list_for(self, target: JumpTarget) -> None:
        """Lift one restriction and try the jump again, until the memory is in the list."""
        if self.memory_filter.words or self.memory_filter.unused:
            self._set_filter(MemoryFilter())
        elif not self.memory_filter.hidden:
            self._set_filter(MemoryFilter(hidden=True))
        elif self.context.scope is not None:
            self.context = replace(self.context, scope=None)
            self.post_message(ScopeChosen(None))
        else:
            self.notify("That memory is no longer in the store.", severity="warning")
            return
        self.reload(target)

    # The lists

    @on(ArrowTable.Moved, "#scope-list")
    def _choose_scope(self) -> None:
        self.post_message(ScopeChosen(self._scope_list.scope))

    @on(ArrowTable.Selected, "#scope-list")
    def _focus_memories(self) -> None:
        self._memory_list.focus()

    @on(ArrowTable.Highlighted, "#memory-list")
    def _follow_cursor(self) -> None:
        memories = self._memory_list
        self._preview.follow(self.context, memories.current_key)
        self.selection_size = len(memories.selection)
        if memories.marked:
            self._memory_box.border_subtitle = f"● {self.selection_size:,} marked"
        elif memories.current:
            self._memory_box.border_subtitle = f"{memories.cursor + 1:,} of {memories.row_count:,}"
        else:
            self._memory_box.border_subtitle = ""

    @on(ArrowTable.Selected, "#memory-list")
    @flow
    async def _show_memory(self, selected: ArrowTable.Selected) -> None:
        await show_memory(self.app, self.context, selected.row["id"])


class ScopeList(ArrowTable):
    """The table lists the scopes, below one row that stands for all of them."""

    def __init__(self) -> None:
        columns = (
            Column("name", "Scope"),
            Column("directory", "Folder", min_table_width=88),
            Column("active", "Active", 7, lambda row: f"{row['active']:,}", right=True),
            Column("hidden", "Hidden", 7, lambda row: f"{row['hidden']:,}", right=True),
            Column("fullness", "Of cap", 7, _fullness_cell, right=True),
            Column("last", "Last activity", 16, lambda row: format_time(row["last"])),
        )
        super().__init__(columns, id="scope-list", classes="box")

    @property
    def scope(self) -> str | None:
        """Return the highlighted scope, or None for all of them."""
        return None if self.current_key == _ALL_SCOPES_KEY else self.current_key

    def show(self, scopes: Sequence[ScopeInfo], deck: Deck) -> None:
        """List the scopes, each with its size against the agent's cap."""
        cap = deck.settings.agent.max_entries_per_scope
        has_cap = Capability.CAP in deck.agent.capabilities
        rows: list[Row] = [
            {
                "id": info.scope,
                "name": info.name.strip() or "(no scope)",
                "directory": info.directory or "",
                "active": info.active,
                "hidden": info.total - info.active,
                "fullness": info.active / cap if has_cap else None,
                "last": float(info.last_activity),
            }
            for info in scopes
        ]
        totals = {
            "id": _ALL_SCOPES_KEY,
            "name": ALL_SCOPES,
            "directory": "",
            "active": sum(row["active"] for row in rows),
            "hidden": sum(row["hidden"] for row in rows),
            "fullness": None,
            "last": max((row["last"] for row in rows), default=0.0),
        }
        self.set_rows([totals, *rows])
        self.styles.height = self.row_count + _BORDER_AND_HEADER_HEIGHT
        self.border_title = f"Scopes: {len(scopes):,}"
        self.border_subtitle = (
            f"{deck.agent.component} keeps at most {cap:,} in each" if has_cap else ""
        )

    def move_to_scope(self, scope: str | None) -> bool:
        """Put the cursor on the scope, and return whether it is listed."""
        return self.move_to(_ALL_SCOPES_KEY if scope is None else scope)


class MemoryList(ArrowTable):
    """The table lists memories, newest first until the user sorts it."""

    def __init__(self) -> None:
        newest_first = SortOrder("timestamp", descending=True)
        columns = [Column("text", "Memory")]
        super().__init__(columns, sort=newest_first, markable=True, id="memory-list")

    def show(self, data: ScopesData, context: Context) -> None:
        """List the memories. Newness, scope and status get a column only where they can differ."""
        memories = data.memories
        memory_filter = data.memory_filter
        columns = [Column("text", "Memory")]
        newest = pc.max(memories.rows["timestamp"]).as_py() or 0
        if data.last_visit is not None and newest > data.last_visit:
            columns.append(_new_column(data.last_visit))
        if context.scope is None:
            columns.append(_scope_column(context))
        if memory_filter.hidden:
            columns.append(Column("status", "Status", 8, _status_cell))
        use = (
            Column(
                "recallCount", "Recalls", 8, lambda row: f"{row['recallCount']:,.0f}", right=True
            ),
            _date_column("lastRecalled", "Recalled", min_table_width=110),
        )
        self.columns = [
            *columns,
            Column("category", "Category", 10, min_table_width=96),
            *(use if memories.counts_recalls else ()),
            _date_column("timestamp", "Stored"),
        ]
        self.empty = self._why_empty(memory_filter)
        self.set_rows(memories.rows, only=memories.wanted)

    def _why_empty(self, memory_filter: MemoryFilter) -> str:
        if memory_filter.words.strip():
            key = key_for(self.app, "scopes.reset", "escape")
            return f"Nothing matches. {key} drops the filter."
        if memory_filter.unused:
            key = key_for(self.app, "scopes.unused", NO_KEY)
            return f"None is unused. To see them all, press {key}."
        if memory_filter.hidden:
            return "This scope has events, but no memories."
        key = key_for(self.app, "scopes.hidden", "h")
        return f"No active memories. {key} shows merged and disabled ones."


class MemoryPreview(VerticalScroll, can_focus=False):
    """The preview shows the start of the highlighted memory, and what is known of it."""

    def __init__(self) -> None:
        super().__init__()
        self._text = SafeText()
        self._reader = DetailReader()
        self._request: tuple[Context, str | None] | None = None

    def compose(self) -> ComposeResult:
        """Show the text."""
        yield self._text

    def follow(self, context: Context, memory_id: str | None) -> None:
        """Show this memory once it has been read, unless it is shown already."""
        if self._request != (context, memory_id):
            self._request = (context, memory_id)
            self._show_memory(context, memory_id)

    @work(exclusive=True)
    async def _show_memory(self, context: Context, memory_id: str | None) -> None:
        if memory_id is None:
            self._text.show("")
        else:
            self._text.show(await self._reader.read(_read_preview, context, memory_id))


def _read_preview(context: Context, memory_id: str) -> Content:
    try:
        return MemoryCard.read(context, memory_id).content(limit=_MAX_PREVIEW_LENGTH)
    except MemdeckError as error:
        return safe(error.cause, "$text-muted")


def _memories_title(data: ScopesData, context: Context) -> str:
    title = f"{context.name_of(context.scope)}: {counted(data.memories.count, 'memory')}"
    if data.memory_filter.words.strip():
        title += ", filtered"
    if data.memory_filter.hidden:
        title += ", hidden ones too"
    if data.memory_filter.unused:
        days = context.deck.settings.agent.unused_days_threshold
        title += f", unused for {counted(days, 'day')}"
    return title


def _scope_column(context: Context) -> Column:
    longest = max((cell_len(name) for name in context.scope_names.values()), default=0)
    width = clamp(longest, 6, 16)
    return Column("scope", "Scope", width, lambda row: context.name_of(row["scope"]))


def _new_column(last_visit: int) -> Column:
    def new_cell(row: Row) -> Content:
        return safe("new" if row["timestamp"] > last_visit else "", "bold $accent")

    return Column("new", "", 3, new_cell)


def _date_column(key: str, title: str, min_table_width: int = 0) -> Column:
    def date_cell(row: Row) -> str:
        return format_time(row[key]).split()[0]

    return Column(key, title, 10, date_cell, min_table_width=min_table_width)


def _status_cell(row: Row) -> Content:
    return safe(row["status"], "" if row["status"] == ACTIVE else "$warning")


def _fullness_cell(row: Row) -> str | Content:
    fullness = row["fullness"]
    if fullness is None:
        return ""
    if 0 < fullness < 0.01:
        return "<1%"
    if fullness >= _NEARLY_FULL:
        return safe(f"▲ {fullness:.0%}", "$warning")
    return f"{fullness:.0%}"
