"""The Index pane: the store as it lies on disk, its problems, and its upkeep."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from memdeck.tui.commands import FILES
from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.doctor import open_doctor
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog, PromptDialog
from memdeck.tui.flows import flow, pick_path, pick_scope, run_change, run_write
from memdeck.tui.keys import NO_KEY, binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.blocks import FieldGrid, draw_status
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import actions
from memdeck_core.adapter import IndexLoad, Todo
from memdeck_core.deck import Deck
from memdeck_core.episodes import QueueStatus, queue_status, retry_now
from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.health import IndexHealth, damaged_tables, index_health
from memdeck_core.reports import (
    FieldList,
    embedding_facts,
    load_cells,
    load_facts,
    table_facts,
    todo_line,
)
from memdeck_core.store import MEMORIES, Row, TableLayout, layouts
from memdeck_core.text import counted, format_bytes, one_line

_BORDER_AND_HEADER_ROWS = 3
_COLUMNS = (
    Column("name", "Table"),
    Column("rows", "Rows", 7, lambda row: _short_count(row["rows"]), right=True),
    Column("fragments", "Fragments", 9, lambda row: f"{row['fragments']:,}", right=True),
    Column("versions", "Versions", 8, lambda row: f"{row['versions']:,}", right=True),
    Column("size", "Disk", 8, lambda row: format_bytes(row["size"]), right=True),
    Column(
        "reclaimable", "Reclaimable", 11, lambda row: format_bytes(row["reclaimable"]), right=True
    ),
)
_LOAD_COLUMNS = (
    Column("Scope", "Scope"),
    Column("lines", "Lines loaded", 14, lambda row: row["Lines loaded"], right=True),
    Column("fullness", "Of limit", 9, lambda row: row["Of limit"], right=True),
    Column("Cut at", "Cut at", 10, right=True),
    Column("memories", "Reachable", 14, lambda row: row["Reachable"], right=True),
)
_LOCAL_EMBEDDER = "local"
_RUN_LOCALLY_CHOICES = (
    Choice(False, "The usual embedder", "as configured: Ollama, OpenAI or another"),
    Choice(True, "A local model", "runs inside memdeck, with no server"),
)

_key = partial(binding_in, "index")


@dataclass(frozen=True)
class IndexData:
    """What the Index pane shows. The tables' sizes are known even if the rest cannot be read."""

    tables: list[TableLayout]
    health: IndexHealth | StoreError
    queue: QueueStatus | None
    loads: dict[str, IndexLoad]
    """By scope, the indexes through which the agent finds its memories, if it has any."""
    load_rows: list[Row]

    @property
    def problems(self) -> list[Todo]:
        """The damaged tables, and then the problems with vectors and rows."""
        damaged = damaged_tables(self.tables)
        if isinstance(self.health, StoreError):
            return damaged or [Todo(self.health.cause, "Run the doctor.", kind="unreadable")]
        return [*damaged, *self.health.problems]


class QueueBox(SafeText):
    """Describes the queue of messages and its jobs. It is hidden until there has been one."""

    def __init__(self) -> None:
        super().__init__(id="queue", classes="box")
        self.display = False

    def show_queue(self, queue: QueueStatus | None, *, read_only: bool) -> None:
        """Show the counts and the first failing job, with the keys that deal with them."""
        self.display = queue is not None and not queue.is_unused
        if queue is None:
            return
        phrases = queue.phrases()
        lines = [safe(f"Queued: {phrases['Queue']}. Jobs: {phrases['Jobs']}.")]
        hints = [f"{key_for(self.app, 'pane.episodes', '9')} opens them"]
        if queue.failing:
            job, state = next(iter(queue.failing.items()))
            failure = f"{job.kind}, {counted(state.attempts, 'attempt')}: {state.error}"
            lines.append(safe(one_line(failure, 150), "$error" if state.has_failed else "$warning"))
            if not read_only:
                hints.append(f"{key_for(self.app, 'index.retry', NO_KEY)} retries now")
        self.border_title = safe(f"{phrases['Stored']}; tokens: {phrases['Tokens']}")
        self.border_subtitle = safe(", ".join(hints))
        self.show(Content("\n").join(lines))


class IndexPane(Pane[IndexData]):
    """Shows the tables, the embedding models, the queue and the problems of the whole store."""

    NAME = "index"
    FOCUS = "ArrowTable"
    HELP = """
    **Index** shows the whole store as it lies on disk, whatever the scope.

    An agent may write a file and a version for every row and never tidy up, so that most of the
    folder is *reclaimable*. Old versions are also the evidence for audits: compacting saves the
    recalls that it rebuilds from them first.

    *Problems* lists damage, bad vectors, and memories that the agent can no longer recall.
    Enter shows its evidence, and `f` its fix. A missing index is not a problem.

    Some agents give each session a list of their memories, up to a limit. The pane then shows how
    much of each list is loaded, and where its cut falls. A memory is *reachable* if a loaded line
    points to it. Enter on a list opens the findings about those that are not.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Index"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("f", "fix", "fix", "Fix the highlighted problem"),
        _key(NO_KEY, "compact", "compact", "Compact the store, to win back space"),
        _key(NO_KEY, "reindex", "reindex", "Build the vector and text indexes"),
        _key(NO_KEY, "doctor", "doctor", "Run the doctor's checks"),
        # This command works everywhere, but only here does it earn a place on the key bar.
        replace(FILES.binding, action=f"screen.{FILES.binding.action}", show=True),
        _key(NO_KEY, "history", "keep history", "Set how long history is kept"),
        _key(
            NO_KEY,
            "reembed",
            "reembed",
            "Reembed: move to another embedding model, or mend vectors",
        ),
        _key(NO_KEY, "repair", "repair", "Repair damaged tables"),
        _key(NO_KEY, "expire", "expire", "Expire a scope's old events into an archive"),
        _key(NO_KEY, "retry", "retry", "Try the failing episode jobs again now", show=False),
    ]
    WRITING_ACTIONS = frozenset(
        {"compact", "reindex", "history", "reembed", "repair", "expire", "retry", "fix"}
    )
    PALETTE_ACTIONS = frozenset(
        {"compact", "reindex", "history", "reembed", "repair", "expire", "doctor"}
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._layouts: dict[str, TableLayout] = {}
        self._problems: dict[str, Todo] = {}
        self._loads: dict[str, IndexLoad] = {}
        self._load_table = ArrowTable(_LOAD_COLUMNS, id="loads", classes="box")
        self._load_table.border_title = "What each session is given"
        self._load_table.border_subtitle = "⏎ lists what is out of reach"
        self._load_facts = FieldGrid("File", "Size", "Cut", id="load")
        self._tables = ArrowTable(_COLUMNS, key="name", id="tables", classes="box")
        self._table_facts = FieldGrid("History", "Indexes", id="table")
        self._embedding_facts = FieldGrid("Stored", "Agent", id="vectors")
        self._queue = QueueBox()
        self._problem_list = ActionList(id="problems", classes="box")
        self._problem_list.border_title = "Problems"

    def compose(self) -> ComposeResult:
        yield self._load_table
        yield self._load_facts
        yield self._tables
        yield self._table_facts
        yield self._embedding_facts
        yield self._queue
        yield self._problem_list

    def load(self, context: Context) -> Iterator[IndexData]:
        """Measure the tables, with the memories first and memdeck's own last."""
        deck = context.deck
        tables = deck.agent.table_layouts() + layouts(deck.store.location)
        tables.sort(key=lambda each: (each.name != MEMORIES.name, each.name.startswith("memdeck_")))
        try:
            queue = queue_status(deck)
        except StoreError:  # The damaged table is among the problems.
            queue = None
        health: IndexHealth | StoreError
        try:
            health = index_health(deck)
        except StoreError as error:
            health = error
        loads = {load.scope: load for load in deck.agent.index_loads()}
        rows = [
            {"id": scope, **asdict(load), **load_cells(deck, load)} for scope, load in loads.items()
        ]
        yield IndexData(tables, health, queue, loads, rows)

    def show(self, data: IndexData) -> None:
        """Fill every box."""
        self._show_loads(data)
        self._show_tables(data.tables)
        self._show_embeddings(data.health)
        self._queue.show_queue(data.queue, read_only=self.context.read_only)
        self.set_class(self._queue.display, "-queueing")
        self._show_problems(data.problems)
        focused = self.screen.focused
        if focused and not focused.display:  # This agent has no use for that table.
            self.focus_content()

    def go_to(self, target: JumpTarget) -> None:
        """Focus the problems, and highlight the one whose kind is the target's topic."""
        if target.topic in self._problems:
            self._problem_list.highlighted = self._problem_list.get_option_index(target.topic)
        if target.topic:
            self._problem_list.focus()

    @flow
    async def action_compact(self) -> None:
        """Ask whether to keep the history, and then compact the store."""
        deck = self.context.deck
        agent = deck.agent.title
        choices = (
            Choice(False, "Free the space", f"removes old versions; close {agent} first"),
            Choice(True, "Keep history", f"only makes reads faster; {agent} may stay open"),
        )
        chosen = await self.app.push_screen_wait(ChoiceDialog("Compact", choices))
        if chosen:
            keep = chosen.value
            await run_change(
                self.app, deck, lambda _: actions.plan_compact(deck, keep_history=keep)
            )

    @flow
    async def action_reindex(self) -> None:
        """Build the vector and text indexes."""
        deck = self.context.deck
        await run_change(self.app, deck, lambda _: actions.plan_reindex(deck))

    @flow
    async def action_doctor(self) -> None:
        """Run the doctor's checks, and show them."""
        await open_doctor(self.app, self.context.deck)

    @flow
    async def action_history(self) -> None:
        """Ask how long to keep old versions, and set that."""
        deck = self.context.deck
        advice = "Audits rebuild recalls from old versions. The next step shows the cost in disk."
        days = await self._ask_for_days("Days of history to keep", advice)
        if days is not None:
            await run_change(self.app, deck, lambda _: actions.plan_history_length(deck, days))

    @flow
    async def action_reembed(self) -> None:
        """Ask for an embedder and a model, and embed the memories again."""
        deck = await self._ask_for_embedder()
        if deck is None:
            return
        advice = "Its name, as the server has it."
        if deck.settings.embedder == _LOCAL_EMBEDDER:
            advice = "A Hugging Face repository, or a folder."
        advice += " Leave it empty for the model that is configured now."
        dialog = PromptDialog("Embed with which model?", advice, optional=True)
        model = await self.app.push_screen_wait(dialog)
        if model is not None:
            await run_change(
                self.app,
                deck,
                lambda progress: actions.plan_reembed(deck, model or None, progress=progress),
            )

    @flow
    async def action_repair(self) -> None:
        """Repair the damaged tables."""
        deck = self.context.deck
        await run_change(self.app, deck, lambda progress: actions.plan_repair(deck, progress))

    @flow
    async def action_expire(self) -> None:
        """Ask for a scope, an age and a file, and move the older events into that file."""
        context = self.context
        deck = context.deck
        scope = context.scope or await pick_scope(self.app, context, "Archive the old events of")
        if scope is None:
            return
        advice = f"Older events of {context.name_of(scope)} move out of the store, into a file."
        days = await self._ask_for_days("Days of events to keep", advice)
        if days is None:
            return
        path = await pick_path(self.app, deck, "Archive to", "", "~/memdeck-events-{now}.jsonl")
        if path:
            await run_change(
                self.app, deck, lambda _: actions.plan_retention(deck, scope, days, path)
            )

    @flow
    async def action_retry(self) -> None:
        """Make the failing episode jobs due again."""
        deck = self.context.deck
        count = await run_write(self.app, "Retrying", lambda _: retry_now(deck))
        self.notify(f"Jobs that are due again: {count:,}. `serve` or `worker` runs them.")

    def _show_loads(self, data: IndexData) -> None:
        """Show the agent's indexes, if it has any, in place of the tables."""
        self._loads = data.loads
        for widget in (self._load_table, self._load_facts):
            widget.display = bool(data.loads)
        for widget in (self._tables, self._table_facts, self._embedding_facts):
            widget.display = not data.loads
        self._problem_list.display = bool(data.problems) or not data.loads
        if data.loads:
            self._load_table.set_rows(data.load_rows)
            self._show_load_facts()

    def _show_tables(self, tables: list[TableLayout]) -> None:
        self._layouts = {table.name: table for table in tables}
        size = format_bytes(sum(table.size for table in tables))
        reclaimable = format_bytes(sum(table.reclaimable for table in tables))
        rows = [{column.key: getattr(table, column.key) for column in _COLUMNS} for table in tables]
        self._tables.border_title = f"Tables: {size}, of which {reclaimable} is reclaimable"
        self._tables.set_rows(rows)
        self._tables.styles.height = len(tables) + _BORDER_AND_HEADER_ROWS

    def _show_embeddings(self, health: IndexHealth | StoreError) -> None:
        box = self._embedding_facts
        box.border_title = "Embeddings"
        if isinstance(health, StoreError):
            box.show(FieldList({"Stored": str(health), "Agent": "Unknown."}))
            return
        if health.width:
            box.border_title = f"Embeddings: the table holds {health.width} dimensions"
        box.show(embedding_facts(self.context.deck, health))

    def _show_problems(self, problems: list[Todo]) -> None:
        self._problems = {problem.kind: problem for problem in problems}
        entries = {problem.kind: draw_status(todo_line(problem)) for problem in problems}
        self._problem_list.set_entries(entries, "✔ No damage, no bad vectors and no broken rows.")

    @on(ArrowTable.Highlighted, "#loads")
    def _show_load_facts(self) -> None:
        row = self._load_table.current
        if row and row["id"] in self._loads:
            self._load_facts.border_title = safe(row["Scope"])
            self._load_facts.show(load_facts(self._loads[row["id"]]))

    @on(ArrowTable.Selected, "#loads")
    def _list_unreachable(self, selected: ArrowTable.Selected) -> None:
        target = JumpTarget(scope=selected.row["id"], topic="unreachable")
        tell_dashboard(self.app, Jump("findings", target))

    @on(ArrowTable.Highlighted, "#tables")
    def _show_table_facts(self) -> None:
        row = self._tables.current
        table = self._layouts.get(row["name"]) if row else None
        if table is None:
            return
        hint = ""
        if table.name == MEMORIES.name and not self.context.read_only:
            hint = f"{key_for(self.app, 'index.history', NO_KEY)} sets how long history is kept"
        self._table_facts.border_title = safe(table.name)
        self._table_facts.border_subtitle = safe(hint)
        self._table_facts.show(table_facts(table, self.context.deck.now()))

    @property
    def _highlighted_problem(self) -> Todo | None:
        return self._problems.get(self._problem_list.current or "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer a fix only for a problem that has one."""
        problem = self._highlighted_problem
        if action == "fix" and not (problem and problem.fix):
            return False
        return super().check_action(action, parameters)

    @flow
    async def action_fix(self) -> None:
        """Plan the fix of the highlighted problem."""
        deck = self.context.deck
        problem = self._highlighted_problem
        if problem and problem.fix:
            await run_change(self.app, deck, partial(problem.fix, deck))

    @on(ActionList.OptionSelected)
    @flow
    async def _show_evidence(self) -> None:
        """Show the highlighted problem's first memory, or else ask the doctor."""
        problem = self._highlighted_problem
        if problem and problem.ids:
            tell_dashboard(self.app, Jump("scopes", JumpTarget(memory_id=problem.ids[0])))
        elif problem:
            await open_doctor(self.app, self.context.deck)

    @on(ActionList.OptionHighlighted)
    def _offer_fix(self) -> None:
        self.refresh_bindings()

    async def _ask_for_embedder(self) -> Deck | None:
        """Return a deck with the embedder that the operator chooses, or None if they cancel."""
        deck = self.context.deck
        if deck.settings.embedder == _LOCAL_EMBEDDER:
            return deck
        dialog = ChoiceDialog("Embed with what?", _RUN_LOCALLY_CHOICES)
        run_locally = await self.app.push_screen_wait(dialog)
        if run_locally is None:
            return None
        if not run_locally.value:
            return deck
        settings = replace(deck.settings, embedder=_LOCAL_EMBEDDER)
        return Deck(settings, clock=deck.now, actor=deck.actor, store=deck.store)

    async def _ask_for_days(self, heading: str, advice: str) -> int | None:
        typed = await self.app.push_screen_wait(PromptDialog(heading, advice))
        if typed is None:
            return None
        try:
            return int(typed)
        except ValueError:
            cause = f"'{one_line(typed, 40)}' is not a number of days."
            raise BadInputError(cause, "Give a whole number, such as 30.") from None


def _short_count(count: int) -> str:
    return f"{count:,}" if count < 1_000_000 else f"{count / 1e6:.1f} M"
