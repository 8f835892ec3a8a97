"""The Scopes pane: the scopes above, the chosen one's memories below."""

from dataclasses import dataclass, replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.reactive import var
from textual.widgets import Input

from memdeck.tui.context import Context
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.flows import flow
from memdeck.tui.messages import ScopeChosen, Target
from memdeck.tui.pane import Pane
from memdeck.tui.panes.scopes.detail import Detail
from memdeck.tui.panes.scopes.memory_list import MemoryList
from memdeck.tui.panes.scopes.scope_list import ScopeList
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.actions import global_warning
from memdeck_core.config import GLOBAL
from memdeck_core.scopes import Browsed, Narrowing, ScopeInfo, list_scopes
from memdeck_core.scopes.browse import browse
from memdeck_core.text import counted


@dataclass(frozen=True)
class Listing:
    scopes: list[ScopeInfo]
    narrowing: Narrowing
    memories: Browsed


class _Filter(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,down", "submit", "go to the list", id="scopes.leave-filter"),
    ]


class ScopesPane(Pane[Listing]):
    NAME = "scopes"
    FOCUS = "#memory-list"
    HELP = """
    **Scopes** shows what the agent remembers. Each project has a scope, and `global` is shared
    by all. Choose one in the upper table (Tab moves there). A command acts on the marked
    memories, or else on the highlighted one, and shows what it would change before it does.

    *Of cap* is a scope's size against `maxEntriesPerScope`. Past that, the plugin deletes the
    oldest memories for good. *Hidden* memories are merged or disabled, and never recalled.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Scopes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", id="scopes.filter", tooltip="Filter the memories"),
        Binding("escape", "reset", "reset", id="scopes.reset", tooltip="Drop marks, then filter"),
        Binding("h", "hidden", id="scopes.hidden", tooltip="Show merged and disabled ones, or not"),
        Binding("U", "unused", id="scopes.unused", tooltip="Show only unused ones, or all"),
    ]

    narrowing = var(Narrowing(), init=False)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._scopes = ScopeList()
        self._memories = MemoryList()
        self._filter = _Filter(placeholder="Filter by words, an id or a category", compact=True)
        self._note = SafeText(classes="warning")
        self._detail = Detail()
        self._selection_size = (False, 0)

    def compose(self) -> ComposeResult:
        with Vertical(id="lists"):
            yield self._scopes
            with Vertical(id="memories", classes="box"):
                yield self._note
                yield self._filter
                yield self._memories
        yield self._detail

    def load(self, context: Context) -> Listing:
        narrowing = self.narrowing
        memories = browse(context.deck, context.scope, narrowing)
        return Listing(list_scopes(context.deck), narrowing, memories)

    def empty_message(self, data: Listing) -> str | None:
        if data.scopes:
            return None
        return (
            "This store holds no memories yet.\n\n"
            "Work in OpenCode and the plugin captures some, or add yours with `memdeck import`."
        )

    def show(self, data: Listing) -> None:
        context, narrowing = self.context, data.narrowing
        self._scopes.show(data.scopes, context.deck.settings.agent.max_entries_per_scope)
        if not self._scopes.choose(context.scope):  # Its last memory and event have gone.
            self.post_message(ScopeChosen(None))
        self._memories.show(data.memories, narrowing, context)
        self._note.display = context.scope == GLOBAL
        self._note.show(f"▲ {global_warning(context.deck)}")
        self.query_one("#memories").border_title = safe(self._title(data))

    def go_to(self, target: Target) -> None:
        """Topics: `unused` and `hidden`."""
        wanted = Narrowing(hidden=target.topic == "hidden", unused=target.topic == "unused")
        if target.memory_id is None:
            self._narrow_to(wanted)
        elif not self._memories.move_to(target.memory_id):
            self._widen_for(target)
        self._memories.drop_marks()
        self._memories.focus()

    def selected_memories(self) -> list[str]:
        return self._memories.selection if self.screen.focused is self._memories else []

    def selected_scope(self) -> str | None:
        return self.context.scope

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        filtering = self.screen.focused is self._filter
        if action == "reset" and not (filtering or self.narrowing.words or self._memories.marked):
            return False
        return super().check_action(action, parameters) and not (action == "filter" and filtering)

    def watch_narrowing(self) -> None:
        self.reload()

    def action_filter(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter)

    @on(Input.Submitted)
    def _leave_filter(self) -> None:
        self.screen.set_focus(self._memories)
        self._filter.display = bool(self._filter.value.strip())

    def action_reset(self) -> None:
        if self._memories.marked and not self._filter.has_focus:
            self._memories.drop_marks()
        else:
            self._narrow_to(replace(self.narrowing, words=""))

    def action_hidden(self) -> None:
        self.narrowing = replace(self.narrowing, hidden=not self.narrowing.hidden)

    def action_unused(self) -> None:
        self.narrowing = replace(self.narrowing, unused=not self.narrowing.unused)

    @on(Input.Changed)
    def _filter_changed(self, changed: Input.Changed) -> None:
        self.narrowing = replace(self.narrowing, words=changed.value)

    @on(ArrowTable.Moved, "#scope-list")
    def _scope_moved(self) -> None:
        self.post_message(ScopeChosen(self._scopes.scope))

    @on(ArrowTable.Selected, "#scope-list")
    def _scope_selected(self) -> None:
        self._memories.focus()

    @on(ArrowTable.Highlighted, "#memory-list")
    def _memory_highlighted(self) -> None:
        row, marked = self._memories.current, len(self._memories.marked)
        self._detail.follow(self.context, row["id"] if row else None)
        place = f"{self._memories.cursor + 1:,} of {self._memories.row_count:,}" if row else ""
        self.query_one("#memories").border_subtitle = f"● {marked:,} marked" if marked else place
        if self._selection_size != (size := (row is not None, marked)):
            self._selection_size = size
            self.refresh_bindings()

    @on(ArrowTable.Selected, "#memory-list")
    @flow
    async def _memory_selected(self, selected: ArrowTable.Selected) -> None:
        await show_memory(self.app, self.context, selected.row["id"])

    def _narrow_to(self, narrowing: Narrowing) -> None:
        self._filter.value, self.narrowing = narrowing.words, narrowing
        self._leave_filter()

    def _widen_for(self, target: Target) -> None:
        """Lift one restriction after another, until the memory is in the list."""
        if self.narrowing != Narrowing(hidden=self.narrowing.hidden):
            self._narrow_to(Narrowing())
        elif not self.narrowing.hidden:
            self._narrow_to(Narrowing(hidden=True))
        elif self.context.scope is not None:
            self.context = replace(self.context, scope=None)
            self.post_message(ScopeChosen(None))
        else:
            self.notify("That memory is no longer in the store.", severity="warning")
            return
        self.reload(target)

    def _title(self, data: Listing) -> str:
        days = self.context.deck.settings.agent.unused_days_threshold
        parts = [
            f"{self.context.name_of(self.context.scope)}: "
            + counted(data.memories.count, "memory"),
            *(["filtered"] if data.narrowing.words.strip() else []),
            *(["hidden ones too"] if data.narrowing.hidden else []),
            *([f"unused for {counted(days, 'day')}"] if data.narrowing.unused else []),
        ]
        return ", ".join(parts)
