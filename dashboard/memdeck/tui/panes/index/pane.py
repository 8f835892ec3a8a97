"""The Index pane."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from memdeck.tui.commands import FILES
from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.doctor import open_doctor
from memdeck.tui.flows import flow, run_change, run_write
from memdeck.tui.keys import binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.panes.index import facts, upkeep
from memdeck.tui.panes.index.queue import QueueBox
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck.tui.widgets.verdicts import VERDICT_STYLES
from memdeck_core.actions import plan_reindex, plan_repair
from memdeck_core.episodes import Status, retry_now
from memdeck_core.episodes.status import status
from memdeck_core.errors import StoreError
from memdeck_core.health import IndexHealth, Problem, Verdict, index_health, remedy_for
from memdeck_core.store import MEMORIES, TableLayout, layouts
from memdeck_core.text import format_bytes

_UNREADABLE = "unreadable memories"
_COLUMNS = (
    Column("name", "Table"),
    Column("rows", "Rows", 7, lambda row: facts.short_count(row["rows"]), right=True),
    Column("fragments", "Fragments", 9, lambda row: f"{row['fragments']:,}", right=True),
    Column("versions", "Versions", 8, lambda row: f"{row['versions']:,}", right=True),
    Column("size", "Disk", 8, lambda row: format_bytes(row["size"]), right=True),
    Column("reclaimable", "Reclaimable", 11, lambda r: format_bytes(r["reclaimable"]), right=True),
)


_key = partial(binding_in, "index")


@dataclass(frozen=True)
class Survey:
    tables: list[TableLayout]
    health: IndexHealth | StoreError
    """The error if the memories cannot be read, when the tables' sizes still can."""
    queue: Status | None


class IndexPane(Pane[Survey]):
    NAME = "index"
    FOCUS = "#tables"
    HELP = """
    **Index** shows the whole store as it lies on disk, whatever the scope.

    The plugin writes a file and a version for every row and never tidies up, so most of the
    folder is usually *reclaimable*. Old versions are also the evidence for audits: compacting
    saves the recalls that it rebuilds from them first.

    *Problems* lists damage, bad vectors, and memories that the plugin can no longer recall.
    Enter on one plans its remedy. A missing index is not a problem.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Index"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("c", "compact", "compact", "Compact the store, to win back space"),
        _key("r", "reindex", "reindex", "Build the vector and text indexes"),
        _key("D", "doctor", "doctor", "Run the doctor's checks"),
        # It works everywhere, but only here does it earn a place on the key bar.
        replace(FILES.binding, action=f"screen.{FILES.binding.action}", show=True),
        _key("h", "history", "keep history", "Set how long history is kept"),
        _key(
            "e", "reembed", "reembed", "Reembed: move to another embedding model, or mend vectors"
        ),
        _key("R", "repair", "repair", "Repair damaged tables"),
        _key("x", "expire", "expire", "Expire a scope's old events into an archive"),
        _key("t", "retry", "retry", "Try the failing episode jobs again now", show=False),
    ]
    WRITING_ACTIONS = frozenset(
        {"compact", "reindex", "history", "reembed", "repair", "expire", "retry"}
    )
    PALETTE_ACTIONS = WRITING_ACTIONS - {"retry"} | {"doctor"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._layouts: dict[str, TableLayout] = {}
        self._found: dict[str, Problem] = {}
        self._tables = ArrowTable(_COLUMNS, key="name", id="tables", classes="box")
        self._table = facts.Facts("History", "Indexes", id="table")
        self._vectors = facts.Facts("Stored", "Plugin", id="vectors")
        self._queue = QueueBox()
        self._problems = ActionList(id="problems", classes="box")
        self._problems.border_title = "Problems"

    def compose(self) -> ComposeResult:
        yield from (self._tables, self._table, self._vectors, self._queue, self._problems)

    def load(self, context: Context) -> Survey:
        tables = layouts(context.deck.store.location)
        tables.sort(key=lambda t: (t.name != MEMORIES.name, t.name.startswith("memdeck_")))
        try:
            queue = status(context.deck)
        except StoreError:  # The damaged table is among the problems.
            queue = None
        try:
            return Survey(tables, index_health(context.deck), queue)
        except StoreError as error:
            return Survey(tables, error, queue)

    def show(self, data: Survey) -> None:
        self._layouts = {table.name: table for table in data.tables}
        size, spare = (sum(getattr(t, key) for t in data.tables) for key in ("size", "reclaimable"))
        self._tables.border_title = (
            f"Tables: {format_bytes(size)}, of which {format_bytes(spare)} is reclaimable"
        )
        self._tables.set_rows([{c.key: getattr(t, c.key) for c in _COLUMNS} for t in data.tables])
        self._tables.styles.height = len(data.tables) + 3
        self._show_vectors(data.health)
        retry_key = None if self.context.read_only else key_for(self.app, "index.retry", "t")
        self._queue.show_status(data.queue, key_for(self.app, "pane.episodes", "8"), retry_key)
        self.set_class(self._queue.display, "-queueing")
        entries = {
            f"table {table.name}": _entry(
                Verdict.WARNING,
                f"The table {table.name} is damaged: {table.damage}.",
                "Repair it, which keeps whatever it sets aside (`memdeck repair`).",
            )
            for table in data.tables
            if table.damage
        }
        if isinstance(data.health, StoreError) and not entries:
            entries[_UNREADABLE] = _entry(Verdict.WARNING, data.health.cause, "Run the doctor.")
        entries |= {p.kind: _entry(p.verdict, p.summary, p.remedy) for p in self._found.values()}
        self._problems.border_subtitle = "⏎ goes to the remedy" if entries else ""
        self._problems.set_entries(entries, "✔ No damage, no bad vectors and no broken rows.")

    def go_to(self, target: JumpTarget) -> None:
        if target.topic in self._found:
            self._problems.highlighted = self._problems.get_option_index(target.topic)
        if target.topic:
            self._problems.focus()

    @flow
    async def action_compact(self) -> None:
        await upkeep.compact(self.app, self.context.deck)

    @flow
    async def action_reindex(self) -> None:
        deck = self.context.deck
        await run_change(self.app, deck, lambda _: plan_reindex(deck))

    @flow
    async def action_doctor(self) -> None:
        await open_doctor(self.app, self.context.deck)

    @flow
    async def action_history(self) -> None:
        await upkeep.set_history_length(self.app, self.context.deck)

    @flow
    async def action_reembed(self) -> None:
        await upkeep.reembed(self.app, self.context.deck)

    @flow
    async def action_repair(self) -> None:
        deck = self.context.deck
        await run_change(self.app, deck, lambda progress: plan_repair(deck, progress))

    @flow
    async def action_expire(self) -> None:
        await upkeep.expire_events(self.app, self.context)

    @flow
    async def action_retry(self) -> None:
        deck = self.context.deck
        count = await run_write(self.app, "Retrying", lambda _: retry_now(deck))
        self.notify(f"Jobs that are due again: {count:,}. `serve` or `worker` runs them.")

    def _show_vectors(self, health: IndexHealth | StoreError) -> None:
        if isinstance(health, StoreError):
            self._found = {}
            self._vectors.border_title = "Embeddings"
            self._vectors.show(str(health), "Unknown.")
        else:
            self._found = {problem.kind: problem for problem in health.problems}
            width = f": the table holds {health.width} dimensions" if health.width else ""
            self._vectors.border_title = f"Embeddings{width}"
            self._vectors.show(facts.models_text(health), facts.plugin_text(health))

    @on(ArrowTable.Highlighted)
    def _show_table(self) -> None:
        if (row := self._tables.current) and (table := self._layouts.get(row["name"])):
            history = facts.history_text(table.history, self.context.deck.now())
            self._table.border_title = safe(table.name)
            settable = table.name == MEMORIES.name and not self.context.read_only
            key = key_for(self.app, "index.history", "h")
            self._table.border_subtitle = safe(f"{key} sets how long history is kept" * settable)
            self._table.show(history, facts.indexes_text(table))

    @on(ActionList.OptionSelected)
    def _mend_highlighted(self) -> None:
        if problem := self._found.get(self._problems.current or ""):
            self._mend(problem)
        elif self._problems.current == _UNREADABLE:
            self.action_doctor()
        else:
            self.action_repair()

    @flow
    async def _mend(self, problem: Problem) -> None:
        deck = self.context.deck
        if plan := remedy_for(deck, problem):
            await run_change(self.app, deck, plan)
        else:
            target = JumpTarget(memory_id=problem.ids[0])
            tell_dashboard(self.app, Jump("scopes", target))


def _entry(verdict: Verdict, summary: str, remedy: str) -> Content:
    return Content.assemble(
        (f"{verdict.symbol} ", VERDICT_STYLES[verdict]), safe(summary), " ", safe(remedy, "italic")
    )
