"""Browsing, searching, labelling and removing episodes and facts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pyarrow as pa
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import ContentSwitcher
from textual.worker import Worker, get_current_worker

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.commands.decommission import DECOMMISSION
from memdeck.tui.commands.erase import ERASE
from memdeck.tui.commands.undo import UNDO
from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.episodes.listing import episode_columns, fact_columns
from memdeck.tui.dialogs.episodes.story import Story
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import flow, run_task, run_write
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import explain, safe
from memdeck_core.episodes import browsing, changes
from memdeck_core.episodes.reviews import give_label
from memdeck_core.episodes.telling import sections
from memdeck_core.episodes.vocabulary import Label
from memdeck_core.errors import MemdeckError
from memdeck_core.progress import Progress
from memdeck_core.text.display import counted, one_line

_ON_A_ROW = frozenset({"label", "delete", "validity", "erase", "decommission"})
_NO_EPISODES = "None. `memdeck backfill` makes episodes of past conversations."
_NO_FACTS = "None. Facts are learned from episodes once MEMDECK_CHAT_MODEL is set."


def _key(key: str, name: str, about: str, label: str = "", action: str = "") -> Binding:
    return Binding(key, action or name, label, bool(label), id=f"episodes.{name}", tooltip=about)


class EpisodesView(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    HELP = """\
An **episode** is a stretch of conversation. It fades, and *Recall* is how much of its score it
still gets. *Asked* counts the retrievals that wait for a review: to audit one, read what it was
retrieved for, and label it. Relevant strengthens it; noise and misleading weaken it.

A **fact** does not fade. It holds until a later episode corrects it, or you invalidate it.

Tab goes to the text below, to scroll it. Searching here queues no review.
"""
    BINDING_GROUP_TITLE = "Episodes and facts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "close", id="episodes.close"),
        _key("f", "other", "Go from episodes to facts, or back", "episodes/facts"),
        _key("slash,ctrl+f", "search", "Search them", "search"),
        _key("r", "relevant", "Label as relevant", "relevant", "label('relevant')"),
        _key("n", "noise", "Label as noise", "noise", "label('noise')"),
        _key("m", "misleading", "Label as misleading", "misleading", "label('misleading')"),
        _key("d", "delete", "Delete them", "delete"),
        _key("x", "validity", "Invalidate the facts, or reinstate them", "invalidate"),
        _key("E", "erase", "Erase them and every copy, for good"),
        _key("X", "decommission", "Retire the highlighted row's scope"),
        _key("u", "undo", "Undo the last change"),
        _key("f5", "reload", "Read the store again"),
    ]

    @dataclass
    class Told(Message):
        """From the worker. That of a row which the cursor has since left is dropped."""

        worker: Worker[None]
        show: Callable[[], None]

    def __init__(self, context: Context, scope: str | None) -> None:
        super().__init__(f"Episodes and facts of {context.name_of(scope)}")
        self._about, self._deck, self._scope = context, context.deck, scope
        self._query = ""
        self._latest: Worker[None] | None = None
        self._episodes, self._facts = (
            ArrowTable(columns(context), markable=True, id=name, classes="box")
            for name, columns in (("episodes", episode_columns), ("facts", fact_columns))
        )
        self._lists = ContentSwitcher(self._episodes, self._facts, initial="episodes")
        self._story = Story()

    @property
    def _table(self) -> ArrowTable:
        return self._facts if self._lists.current == "facts" else self._episodes

    def compose_body(self) -> ComposeResult:
        yield from (self._lists, self._story)

    def on_mount(self) -> None:
        self.call_after_refresh(self.action_reload)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._about.read_only and action in (*_ON_A_ROW, "undo"):
            return False
        if action == "validity" and self._table is not self._facts:
            return False
        return action not in _ON_A_ROW or self._table.current is not None

    def action_other(self) -> None:
        self._lists.current = "episodes" if self._table is self._facts else "facts"
        self.set_focus(self._table)
        self._follow_cursor()

    @flow
    async def action_reload(self) -> None:
        await self._load()

    @flow
    async def action_search(self) -> None:
        hint = "By words and by meaning. Leave it empty to list them all."
        prompt = PromptDialog("Search episodes and facts", hint, optional=True)
        if (typed := await self.app.push_screen_wait(prompt)) is not None:
            self._query = typed
            await self._load()
            self._episodes.cursor = self._facts.cursor = 0

    @flow
    async def action_label(self, label: Label) -> None:
        ids = self._table.selection
        await run_write(self.app, "Labelling", lambda _: give_label(self._deck, ids, label))
        self._table.drop_marks()
        await self._load()

    @flow
    async def action_delete(self) -> None:
        ids = self._table.selection
        await run_change(self.app, self._deck, lambda _: changes.plan_delete(self._deck, ids))
        await self._load()

    @flow
    async def action_validity(self) -> None:
        ids, row = self._facts.selection, self._facts.current
        holds = row is not None and row["invalidAt"] is not None
        plan = partial(changes.plan_validity, self._deck, ids, holds=holds)
        await run_change(self.app, self._deck, lambda _: plan())
        await self._load()

    def action_erase(self) -> None:
        self._run(ERASE)

    def action_decommission(self) -> None:
        self._run(DECOMMISSION)

    def action_undo(self) -> None:
        self._run(UNDO)

    @flow
    async def _run(self, command: Command) -> None:
        scope = row["scope"] if (row := self._table.current) else None
        await command.run(Invocation(self.app, self._about, self._table.selection, scope))
        await self._load()

    async def _load(self) -> None:
        def read(_: Progress) -> tuple[pa.Table, pa.Table]:
            return (
                browsing.list_episodes(self._deck, self._query, scope=self._scope),
                browsing.list_facts(self._deck, self._query, ended=True, scope=self._scope),
            )

        episodes, facts = await run_task(self.app, "Reading episodes and facts", read)
        asked = f' for "{one_line(self._query, 40)}"' if self._query else ""
        for table, rows, noun, none in (
            (self._episodes, episodes, "episode", _NO_EPISODES),
            (self._facts, facts, "fact", _NO_FACTS),
        ):
            table.empty = "Nothing matches." if self._query else none
            table.border_title = safe(counted(rows.num_rows, noun) + asked)
            table.set_rows(rows)

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        self.refresh_bindings()
        if row := self._table.current:
            self._latest = self._read_story(row["id"])
        else:
            self._latest = None
            self._story.show("", [])

    @work(thread=True, exclusive=True, group="story")
    def _read_story(self, id_: str) -> None:
        now = self._deck.now()
        try:
            story = browsing.story_of(self._deck, id_)
            history = story.history if isinstance(story, browsing.EpisodeStory) else ()
            show = partial(self._story.show, id_[:8], sections(story, now), history, now)
        except MemdeckError as error:
            show = partial(self._story.show, id_[:8], [("It cannot be read", [explain(error)])])
        self.post_message(self.Told(get_current_worker(), show))

    @on(Told)
    def _tell(self, told: Told) -> None:
        if told.worker is self._latest:
            told.show()
