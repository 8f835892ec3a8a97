"""Searching from the dashboard, with memdeck's ranking beside what the agent would get."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input
from textual.worker import Worker, get_current_worker

from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog, PromptDialog
from memdeck.tui.flows import flow, pick_scope_or_all, run_task
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, describe_error, safe
from memdeck_core.config import Stages
from memdeck_core.episodes import search_conversations
from memdeck_core.errors import CancelledError, NotFoundError
from memdeck_core.search import COMPARISON_LIMIT, Comparison, compare, explain, look_up
from memdeck_core.store import ACTIVE, Memory, Row
from memdeck_core.text import masked_start, one_line

_QUERY_HINT = "Ask, then Enter. Filters: kind: label: status: since: until:"
_LIST_ACTIONS = ("query", "side", "why", "rerank", "scope", "details")
_MAX_MASKED_LENGTH = 2000
"""This is more than is shown, since runs of white space shrink."""


def _list_key(key: str, action: str, tooltip: str) -> Binding:
    # With priority it acts before the next key is delivered, which may be meant for a new focus.
    return Binding(key, action, action, priority=True, id=f"search.{action}", tooltip=tooltip)


class SearchDialog(Dialog[None]):
    """The dialog shows both rankings of a query, and explains the score of any memory."""

    DEFAULT_CLASSES = "-large"
    HELP = """
    On the left is memdeck's ranking; on the right, what the agent would be given. Below each
    are the factors of the highlighted memory's score. Enter on a result goes to that memory.
    If the scope has episodes or facts, those that match are listed underneath.

    Words such as `kind:decision`, `label:ops`, `status:disabled`, `since:30d` and
    `until:2026-03-01` in the query filter memdeck's side. An empty query lists the newest
    memories.
    """
    BINDING_GROUP_TITLE = "Search"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "close", id="search.close"),
        _list_key("slash,ctrl+f", "query", "Edit the query"),
        _list_key("left,right", "side", "Go to the next list"),
        _list_key("w", "why", "Say why some memory was not returned"),
        _list_key("r", "rerank", "Turn the reranker on or off"),
        _list_key("s", "scope", "Search another scope"),
        _list_key("i", "details", "Show the memory in full"),
    ]

    @dataclass
    class SearchUpdate(Message):
        """A search has progress, results or an error to show."""

        worker: Worker[None]
        notice: str
        comparison: Comparison | None = None
        episodes_and_facts: list[Row] | None = None

    def __init__(self, context: Context, scope: str | None) -> None:
        super().__init__(f"Search {context.name_of(scope)}")
        self.context = context
        self._scope = scope
        self._stages = context.deck.settings.own(Stages)
        self._comparison: Comparison | None = None
        self._explained_memory: Memory | None = None
        self._latest_search: Worker[None] | None = None
        self._query_field = Input(placeholder=_QUERY_HINT)
        self._own_box = MemdeckRankingBox()
        self._agent_box = AgentRankingBox(context.deck.agent.title)
        self._episodes = EpisodeMatches()

    def compose_body(self) -> ComposeResult:
        """Show the query above the lists, and the explained memory below them."""
        yield self._query_field
        yield SafeText(id="notice")
        yield Horizontal(self._own_box, self._agent_box)
        yield self._episodes
        yield SafeText(id="subject")

    def on_mount(self) -> None:
        """List the newest memories."""
        self._start_search()

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave the keys of the lists to the query while it is being typed."""
        return action not in _LIST_ACTIONS or self.focused is not self._query_field

    def action_query(self) -> None:
        """Edit the query."""
        self.set_focus(self._query_field)

    def action_side(self) -> None:
        """Go to the next list."""
        if self.focused is self._own_box.table:
            self.set_focus(self._agent_box.table)
        elif self.focused is self._agent_box.table and self._episodes.row_count:
            self.set_focus(self._episodes)
        else:
            self.set_focus(self._own_box.table)

    def action_rerank(self) -> None:
        """Search again with the reranker turned on, or off."""
        self._stages = replace(self._stages, rerank=not self._stages.rerank)
        self._start_search()

    @flow
    async def action_scope(self) -> None:
        """Ask for another scope, and search there."""
        choice = await pick_scope_or_all(self.app, self.context, "Search which scope?", self._scope)
        if choice:
            self._scope = choice.value
            self.set_heading(f"Search {choice.label}")
            self._start_search()

    @flow
    async def action_why(self) -> None:
        """Ask for any memory, and explain how both rankings treat it."""
        prompt = PromptDialog("Why not this memory?", "Give some of its words, or its id.")
        wanted = await self.app.push_screen_wait(prompt)
        if wanted is None:
            return
        memories = await run_task(self.app, "Looking", lambda _: look_up(self.context.deck, wanted))
        if not memories:
            raise NotFoundError("No memory has those words, or that id.")
        if len(memories) == 1:
            self._explain(memories[0])
            return
        choices = [
            Choice(memory, _excerpt(memory, 60), self.context.name_of(memory.scope))
            for memory in memories
        ]
        choice = await self.app.push_screen_wait(ChoiceDialog("Which one?", choices))
        if choice:
            self._explain(choice.value)

    @flow
    async def action_details(self) -> None:
        """Show the explained memory in full."""
        if self._explained_memory:
            await show_memory(self.app, self.context, self._explained_memory.id)

    @on(Input.Submitted)
    def _submit_query(self) -> None:
        self.set_focus(self._own_box.table)
        self._start_search()

    @on(ArrowTable.Selected)
    def _go_to_result(self, selected: ArrowTable.Selected) -> None:
        memory = self._explained_memory
        if selected.table is self._episodes:
            jump = Jump("episodes", JumpTarget(selected.row["scope"], selected.row["id"]))
        elif memory:
            topic = None if memory.status == ACTIVE else "hidden"
            jump = Jump("scopes", JumpTarget(memory.scope, memory.id, topic))
        else:
            return
        self.answer(None)
        tell_dashboard(self.app, jump)

    # Searching

    def _start_search(self) -> None:
        self._show_notice("Searching…")
        self._latest_search = self._search(self._query_field.value, self._scope, self._stages)

    @work(thread=True, exclusive=True)
    def _search(self, query: str, scope: str | None, stages: Stages) -> None:
        """Post the results of each stage as it ends, so that slow stages hold up no quick one."""
        worker = get_current_worker()
        deck = self.context.deck

        def report(stage: str, done: int, total: int) -> None:
            if worker.is_cancelled:
                raise CancelledError
            notice = f"{stage}… {done / total:.0%}" if total else stage
            self.post_message(self.SearchUpdate(worker, notice))

        try:
            for index, comparison in enumerate(compare(deck, query, scope, stages, report)):
                notice = " ".join(comparison.notices)
                self.post_message(self.SearchUpdate(worker, notice, comparison))
                if index == 0:
                    rows = search_conversations(deck, comparison.own.query, scope, COMPARISON_LIMIT)
                    self.post_message(self.SearchUpdate(worker, notice, episodes_and_facts=rows))
                if worker.is_cancelled:
                    return
        except Exception as error:  # noqa: BLE001 - the dialog stays, so the query can be mended
            self.post_message(self.SearchUpdate(worker, describe_error(error)))

    @on(SearchUpdate)
    def _show_update(self, update: SearchUpdate) -> None:
        if update.worker is not self._latest_search:
            return
        self._show_notice(update.notice)
        if update.episodes_and_facts is not None:
            self._episodes.show(update.episodes_and_facts)
            self.set_class(bool(update.episodes_and_facts), "-with-episodes")
        if update.comparison:
            self._comparison = update.comparison
            self._own_box.show(update.comparison)
            self._agent_box.show(update.comparison)
            self._explain_highlighted()

    def _show_notice(self, notice: str) -> None:
        line = self.query_one("#notice", SafeText)
        line.show(notice)
        line.display = bool(notice)

    # Explaining

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        """Explain the highlighted memory of the list that has gained the focus."""
        if isinstance(event.widget, ArrowTable) and event.widget.current:
            self._explain_highlighted()

    @on(ArrowTable.Moved)
    def _explain_highlighted(self) -> None:
        if self._comparison is None:
            return
        table = self.focused if isinstance(self.focused, ArrowTable) else self._own_box.table
        row = table.current
        memories = self._comparison.own.ranking.corpus.memories
        self._explain(memories.get(row["id"]) if row else None)

    def _explain(self, memory: Memory | None) -> None:
        self._explained_memory = memory
        subject = ""
        if memory:
            scope = self.context.name_of(memory.scope)
            subject = f"{one_line(memory.id[:8])} ({scope}) {_excerpt(memory, 300)}"
        self.query_one("#subject", SafeText).show(subject)
        if self._comparison:
            self._own_box.show_reasons(self._comparison, memory)
            self._agent_box.show_reasons(self._comparison, memory)


class RankingBox(Vertical):
    """The box lists one ranking, and below it the reasons for one memory's place."""

    TICK_MEANING: ClassVar[str]
    """What a tick beside a score means."""

    def __init__(self) -> None:
        super().__init__()
        columns = (
            Column("rank", "#", 2, right=True, min_table_width=50),
            Column("score", "Score", 7, _score_cell),
            Column("text", "Memory"),
        )
        # An agent can return one id twice, so rows are told apart by rank.
        self.table = ArrowTable(columns, key="rank", classes="box")
        self.table.border_subtitle = f"✔ {self.TICK_MEANING}"
        self._reasons = SafeText()

    def compose(self) -> ComposeResult:
        """Show the list above the reasons."""
        yield self.table
        yield VerticalScroll(self._reasons, can_focus=False)

    def show_reasons(self, comparison: Comparison, memory: Memory | None) -> None:
        """Say why this ranking put the memory where it did."""
        self._reasons.show(self._reasons_for(comparison, memory) if memory else "")

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        raise NotImplementedError

    def _list_hits(self, title: str, rows: list[Row], *, empty: str) -> None:
        self.table.border_title = title
        self.table.empty = empty
        self.table.set_rows([{"rank": rank, **row} for rank, row in enumerate(rows, 1)])
        self.table.cursor = 0


class MemdeckRankingBox(RankingBox):
    """The box shows memdeck's own ranking, in which the factors of a score add up."""

    TICK_MEANING = "relevant"

    def show(self, comparison: Comparison) -> None:
        """List memdeck's hits."""
        results = comparison.own
        method = ", ".join((results.mode, *results.stages)) if results.query else "newest first"
        rows = [
            {"id": hit.id, "score": hit.score, "ticked": hit.relevant, "text": hit.memory.text}
            for hit in results.hits
        ]
        self._list_hits(f"memdeck: {method}", rows, empty="No memory matches.")

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        explanation = explain(comparison.own, memory)
        hit = explanation.hit
        if hit is None or not hit.factors:
            is_listed_by_age = not comparison.own.query and explanation.rank is not None
            return safe("" if is_listed_by_age else explanation.reason)
        cosine = "no cosine" if hit.cosine is None else f"cosine {hit.cosine:.2f}"
        evidence = f"{cosine}, {hit.coverage:.0%} of the words"
        return _draw_reasons(explanation.reason, hit.score, "+", hit.factors, evidence)


class AgentRankingBox(RankingBox):
    """The box shows the agent's ranking, in which the factors of a score multiply."""

    TICK_MEANING = "injected"

    def __init__(self, agent_title: str) -> None:
        super().__init__()
        self._agent_title = agent_title

    def show(self, comparison: Comparison) -> None:
        """List the agent's hits, or say why there are none to list."""
        results = comparison.agent
        if results is None:
            self._list_hits(self._agent_title, [], empty=self._why_not_ranked(comparison))
            return
        injected = results.injected
        rows = [
            {"id": hit.id, "score": hit.score, "ticked": hit.id in injected, "text": hit.text}
            for hit in results.hits
        ]
        title = f"{self._agent_title}: {results.mode}"
        self._list_hits(title, rows, empty="The agent would get nothing.")

    def _why_not_ranked(self, comparison: Comparison) -> str:
        if comparison.unavailable:
            return comparison.unavailable
        if not comparison.own.query:
            return "It needs a query."
        return f"Press {key_for(self.app, 'search.scope', 's')} to choose a scope."

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        if comparison.agent is None:
            return Content()
        explanation = comparison.agent.explain(memory)
        hit = explanation.hit
        if hit is None:
            return safe(explanation.reason)
        ranks = {"by vector": hit.vector_rank, "by words": hit.word_rank}
        evidence = ", ".join(f"#{rank} {method}" for method, rank in ranks.items() if rank)
        return _draw_reasons(explanation.reason, hit.score, "×", hit.factors, evidence)


class EpisodeMatches(ArrowTable):
    """The table lists the episodes and facts that match. It is hidden while there are none."""

    BORDER_TITLE = "Episodes and facts"

    def __init__(self) -> None:
        super().__init__((Column("kind", "Kind", 7), Column("text", "Text")), classes="box")

    def show(self, rows: list[Row]) -> None:
        """List these matches, with the cursor on the best."""
        self.set_rows(rows)
        self.cursor = 0


def _excerpt(memory: Memory, length: int) -> str:
    return one_line(masked_start(memory.text, _MAX_MASKED_LENGTH), length)


def _score_cell(row: Row) -> Content:
    if row["ticked"]:
        return safe(f"{row['score']:5.2f} ✔", "$success")
    return safe(f"{row['score']:5.2f}", "$text-muted")


def _draw_reasons(
    reason: str, score: float, operator: str, factors: Mapping[str, float], evidence: str
) -> Content:
    # No-break spaces keep each factor on one line with its name.
    terms = [f"{name}\N{NO-BREAK SPACE}{value:.3f}" for name, value in factors.items()]
    formula = f" {operator} ".join(terms)
    lines = [safe(reason, "bold"), safe(f"{score:.3f} = {formula}"), safe(evidence, "$text-muted")]
    return Content("\n").join(lines)
