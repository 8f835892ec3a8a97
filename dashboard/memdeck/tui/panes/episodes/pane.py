"""The Episodes pane: a list of episodes or of facts, and below it the highlighted one in full."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import pyarrow as pa
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import ContentSwitcher

from memdeck.tui.changes import run_change
from memdeck.tui.command import Invocation
from memdeck.tui.commands.erase import ERASE
from memdeck.tui.context import Context
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import flow, run_write
from memdeck.tui.keys import binding_in
from memdeck.tui.messages import Target
from memdeck.tui.pane import Pane
from memdeck.tui.panes.episodes.listing import episode_columns, fact_columns
from memdeck.tui.panes.episodes.story import Story
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import safe
from memdeck_core.episodes import (
    Label,
    give_label,
    list_episodes,
    list_facts,
    plan_delete,
    plan_validity,
)
from memdeck_core.text import counted, one_line

_NO_FACTS = "None. Facts are learned from episodes once MEMDECK_CHAT_MODEL is set."

_key = partial(binding_in, "episodes")


def _label_key(key: str, label: str) -> Binding:
    return replace(_key(key, label, label, f"Label as {label}"), action=f"label('{label}')")


@dataclass(frozen=True)
class Listing:
    query: str
    episodes: pa.Table
    facts: pa.Table


class EpisodesPane(Pane[Listing]):
    NAME = "episodes"
    FOCUS = "ArrowTable"
    HELP = """
    An **episode** is a stretch of conversation. It fades, and *Recall* is how much of its score
    it still gets. *Asked* counts the retrievals that wait for a review. Labelling it relevant
    strengthens it; noise and misleading weaken it. For rates, draw a sample in Audit.

    A **fact** does not fade. It holds until a later episode corrects it, or you invalidate it.

    Tab goes to the text below, to scroll it. Searching here queues no review.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Episodes and facts"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("escape", "reset", "reset", "Drop the marks, then the search"),
        _key("f", "other", "episodes/facts", "Go from episodes to facts, or back"),
        _key("slash", "search", "filter", "Search them"),
        _key("d", "delete", "delete", "Delete them"),
        _key("x", "validity", "invalidate", "Invalidate the facts, or reinstate them"),
        _label_key("r", "relevant"),
        _label_key("n", "noise"),
        _label_key("m", "misleading"),
        _key("E", "erase", "erase", "Erase them and every copy, for good"),
    ]
    CHANGES = frozenset({"label", "delete", "validity", "erase"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._query = self._query_shown = ""
        self._episodes, self._facts = (
            ArrowTable(columns(self._name_of), markable=True, id=name, classes="box")
            for name, columns in (("episode-list", episode_columns), ("fact-list", fact_columns))
        )
        self._lists = ContentSwitcher(self._episodes, self._facts, initial=self._episodes.id)
        self._story = Story()

    def compose(self) -> ComposeResult:
        yield from (self._lists, self._story)

    def load(self, context: Context) -> Listing:
        deck, query = context.deck, self._query
        return Listing(
            query,
            list_episodes(deck, query, scope=context.scope),
            list_facts(deck, query, ended=True, scope=context.scope),
        )

    def empty_message(self, data: Listing) -> str | None:
        if data.query or data.episodes.num_rows or data.facts.num_rows:
            return None
        scope = self.context.scope
        return (
            f"No episodes or facts{f' in {self._name_of(scope)}' if scope else ''} yet.\n\n"
            "An episode is a stretch of conversation, and a fact is what was learned from one.\n\n"
            "`memdeck backfill SCOPE` makes them of a project's past OpenCode conversations."
        )

    def show(self, data: Listing) -> None:
        asked = f' for "{one_line(data.query, 40)}"' if data.query else ""
        episodes = safe(counted(data.episodes.num_rows, "episode"))
        facts = safe(counted(data.facts.num_rows, "fact"))
        for table, rows, own, other, none in (
            (self._episodes, data.episodes, episodes, facts, "None."),
            (self._facts, data.facts, facts, episodes, _NO_FACTS),
        ):
            table.empty = "Nothing matches." if data.query else none
            table.border_title, table.border_subtitle = own + safe(asked), safe("also ") + other
            table.set_rows(rows)
            if data.query != self._query_shown:
                table.cursor = 0
        self._query_shown = data.query

    def go_to(self, target: Target) -> None:
        """`memory_id` names an episode or a fact."""
        if target.memory_id is None:
            return
        if self._query:
            self._query = ""
            self.reload(target)
            return
        for table in (self._episodes, self._facts):
            if table.move_to(target.memory_id):
                self._turn_to(table)

    def selected_scope(self) -> str | None:
        return row["scope"] if (row := self._table.current) else self.context.scope

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        applies = {
            "reset": bool(self._query or self._table.marked),
            "validity": self._table is self._facts and self._facts.current is not None,
        }.get(action, action not in self.CHANGES or self._table.current is not None)
        return applies and super().check_action(action, parameters)

    def action_other(self) -> None:
        self._turn_to(self._episodes if self._table is self._facts else self._facts)

    def action_reset(self) -> None:
        if self._table.marked:
            self._table.drop_marks()
        else:
            self._search_for("")

    @flow
    async def action_search(self) -> None:
        hint = "By words and by meaning. Leave it empty to list them all."
        prompt = PromptDialog("Search episodes and facts", hint, optional=True)
        if (typed := await self.app.push_screen_wait(prompt)) is not None:
            self._search_for(typed)

    @flow
    async def action_label(self, label: Label) -> None:
        deck, ids = self.context.deck, self._table.selection
        await run_write(self.app, "Labelling", lambda _: give_label(deck, ids, label))
        self._table.drop_marks()

    @flow
    async def action_delete(self) -> None:
        deck, ids = self.context.deck, self._table.selection
        await run_change(self.app, deck, lambda _: plan_delete(deck, ids))

    @flow
    async def action_validity(self) -> None:
        deck, ids, row = self.context.deck, self._facts.selection, self._facts.current
        holds = row is not None and row["invalidAt"] is not None
        await run_change(self.app, deck, lambda _: plan_validity(deck, ids, holds=holds))

    @flow
    async def action_erase(self) -> None:
        await ERASE.run(Invocation(self.app, self.context, self._table.selection, None))

    @property
    def _table(self) -> ArrowTable:
        return self._facts if self._lists.current == self._facts.id else self._episodes

    def _name_of(self, scope: str) -> str:
        return self.context.name_of(scope)

    def _search_for(self, query: str) -> None:
        self._query = query
        self.reload()

    def _turn_to(self, table: ArrowTable) -> None:
        self._lists.current = table.id
        self.screen.set_focus(table)
        self._follow_cursor()

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        self.refresh_bindings()
        self._story.follow(self.context.deck, row["id"] if (row := self._table.current) else None)
