"""Searching from the dashboard: memdeck's ranking beside what the agent would get."""

from dataclasses import dataclass, replace
from typing import ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input
from textual.worker import Worker, get_current_worker

from memdeck.tui.context import Context
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.dialogs.search.sides import Conversed, OwnSide, PluginSide
from memdeck.tui.flows import flow, run_task
from memdeck.tui.messages import Jump, Target, tell_dashboard
from memdeck.tui.pickers import scope_choices
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText, explain, safe
from memdeck_core.config import Stages
from memdeck_core.episodes import search_both
from memdeck_core.errors import CancelledError, NotFoundError
from memdeck_core.search import LIMIT, Comparison, look_up
from memdeck_core.search.compare import compare
from memdeck_core.store import ACTIVE, Memory, Row
from memdeck_core.text import masked_start, one_line

_HINT = "Ask, then Enter. Filters: kind: label: status: since: until:"
_EXCERPT = 300
_CHARS_READ = 2000
"""More than is shown, since runs of white space shrink."""


def _key(key: str, action: str, label: str, about: str) -> Binding:
    # With priority it acts before the next key is delivered, which may be meant for a new focus.
    return Binding(key, action, label, priority=True, id=f"search.{action}", tooltip=about)


class SearchView(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    HELP = """\
On the left is memdeck's ranking; on the right, what the plugin would give the agent. Below each
are the factors of the highlighted memory's score. Enter on a result goes to that memory.
If the scope has episodes or facts, those that match are listed underneath.

Words such as `kind:decision`, `label:ops`, `status:disabled`, `since:30d` and `until:2026-03-01`
in the query filter memdeck's side. An empty query lists the newest memories.
"""
    BINDING_GROUP_TITLE = "Search"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "close", id="search.close"),
        _key("slash,ctrl+f", "query", "query", "Edit the query"),
        _key("left,right", "side", "side", "Go to the next list"),
        _key("w", "why", "why", "Say why some memory was not returned"),
        _key("r", "rerank", "rerank", "Turn the reranker on or off"),
        _key("s", "scope", "scope", "Search another scope"),
        _key("i", "details", "details", "Show the memory in full"),
    ]

    @dataclass
    class News(Message):
        """From the worker. That of a search which has since been replaced is dropped."""

        worker: Worker[None]
        notice: str
        comparison: Comparison | None = None
        conversed: list[Row] | None = None

    def __init__(self, context: Context, scope: str | None) -> None:
        super().__init__(f"Search {context.name_of(scope)}")
        self._about, self._scope = context, scope
        self._stages = context.deck.settings.own(Stages)
        self._comparison: Comparison | None = None
        self._subject: Memory | None = None
        self._latest: Worker[None] | None = None
        self._input = Input(placeholder=_HINT)
        self._sides = (OwnSide(), PluginSide())
        self._conversed = Conversed()

    def compose_body(self) -> ComposeResult:
        yield self._input
        yield SafeText(id="notice")
        yield Horizontal(*self._sides)
        yield self._conversed
        yield SafeText(id="subject")

    def on_mount(self) -> None:
        self._start()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("query", "side", "why", "rerank", "scope", "details"):
            return self.focused is not self._input
        return True

    def action_query(self) -> None:
        self.set_focus(self._input)

    def action_side(self) -> None:
        own, plugins = (side.table for side in self._sides)
        last = self._conversed if self._conversed.row_count else own
        self.set_focus(plugins if self.focused is own else last if self.focused is plugins else own)

    def action_rerank(self) -> None:
        self._stages = replace(self._stages, rerank=not self._stages.rerank)
        self._start()

    @flow
    async def action_scope(self) -> None:
        choices = [Choice[str | None](None, self._about.name_of(None)), *scope_choices(self._about)]
        dialog = ChoiceDialog("Search which scope?", choices, current=self._scope)
        if chosen := await self.app.push_screen_wait(dialog):
            self._scope = chosen.value
            self.query_one("#frame").border_title = safe(f"Search {chosen.label}")
            self._start()

    @flow
    async def action_why(self) -> None:
        prompt = PromptDialog("Why not this memory?", "Give some of its words, or its id.")
        if (typed := await self.app.push_screen_wait(prompt)) is None:
            return
        deck = self._about.deck
        if not (memories := await run_task(self.app, "Looking", lambda _: look_up(deck, typed))):
            raise NotFoundError("No memory has those words, or that id.")
        choices = [
            Choice(
                memory,
                one_line(masked_start(memory.text, _CHARS_READ), 60),
                self._about.name_of(memory.scope),
            )
            for memory in memories
        ]
        if len(choices) == 1:
            self._explain(memories[0])
        elif chosen := await self.app.push_screen_wait(ChoiceDialog("Which one?", choices)):
            self._explain(chosen.value)

    @flow
    async def action_details(self) -> None:
        if self._subject:
            await show_memory(self.app, self._about, self._subject.id)

    @on(Input.Submitted)
    def _submit(self) -> None:
        self.set_focus(self._sides[0].table)
        self._start()

    @on(ArrowTable.Selected)
    def _go_there(self, selected: ArrowTable.Selected) -> None:
        if selected.table is self._conversed:
            self.answer(None)
            target = Target(selected.row["scope"], selected.row["id"])
            tell_dashboard(self.app, Jump("episodes", target))
        elif memory := self._subject:
            topic = None if memory.status == ACTIVE else "hidden"
            self.answer(None)
            tell_dashboard(self.app, Jump("scopes", Target(memory.scope, memory.id, topic)))

    @on(ArrowTable.Moved)
    def _follow_cursor(self) -> None:
        table = self.focused if isinstance(self.focused, ArrowTable) else self._sides[0].table
        if self._comparison:
            memories, row = self._comparison.own.ranking.corpus.memories, table.current
            self._explain(memories.get(row["id"]) if row else None)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, ArrowTable) and event.widget.current:
            self._follow_cursor()

    @on(News)
    def _show(self, news: News) -> None:
        if news.worker is not self._latest:
            return
        self._say(news.notice)
        if news.conversed is not None:
            self._conversed.show(news.conversed)
        if news.comparison:
            self._comparison = news.comparison
            for side in self._sides:
                side.show(news.comparison)
            self._follow_cursor()

    def _say(self, notice: str) -> None:
        line = self.query_one("#notice", SafeText)
        line.show(notice)
        line.display = bool(notice)

    def _explain(self, memory: Memory | None) -> None:
        self._subject, line = memory, ""
        if memory:
            text = one_line(masked_start(memory.text, _CHARS_READ), _EXCERPT)
            line = f"{one_line(memory.id[:8])} ({self._about.name_of(memory.scope)}) {text}"
        self.query_one("#subject", SafeText).show(line)
        for side in self._sides:
            if self._comparison:
                side.explain(self._comparison, memory)

    def _start(self) -> None:
        self._say("Searching…")
        self._latest = self._search(self._input.value, self._scope, self._stages)

    @work(thread=True, exclusive=True)
    def _search(self, typed: str, scope: str | None, stages: Stages) -> None:
        worker, deck = get_current_worker(), self._about.deck

        def report(stage: str, done: int, total: int) -> None:
            if worker.is_cancelled:
                raise CancelledError
            self.post_message(self.News(worker, f"{stage}… {done / total:.0%}" if total else stage))

        try:
            for stage, comparison in enumerate(compare(deck, typed, scope, stages, report)):
                notice = " ".join(comparison.notices)
                self.post_message(self.News(worker, notice, comparison))
                if stage == 0:
                    conversed = search_both(deck, comparison.own.query, scope, LIMIT)
                    self.post_message(self.News(worker, notice, conversed=conversed))
                if worker.is_cancelled:
                    return
        except Exception as error:  # noqa: BLE001 - the view stays, so that the query can be mended
            self.post_message(self.News(worker, explain(error)))
