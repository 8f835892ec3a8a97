"""The Episodes pane, which shows what conversations left behind and the facts learned from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import ClassVar

import pyarrow as pa
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import ContentSwitcher

from memdeck.tui.context import Context, JumpTarget
from memdeck.tui.dialogs.questions import PromptDialog
from memdeck.tui.flows import flow, run_change, run_write
from memdeck.tui.keys import NO_KEY, binding_in
from memdeck.tui.pane import DetailReader, Pane
from memdeck.tui.widgets.chart import Chart
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, describe_error, safe, stylesheet
from memdeck_core import actions
from memdeck_core.clock import DAY, format_time
from memdeck_core.deck import Deck
from memdeck_core.episodes import (
    DetailSection,
    EpisodeDetails,
    Label,
    Strength,
    detail_sections,
    details_of,
    forgetting_curve,
    give_label,
    list_episodes,
    list_facts,
    plan_delete_episodes,
    plan_validity,
)
from memdeck_core.errors import MemdeckError
from memdeck_core.store import Row
from memdeck_core.text import counted, one_line

_NO_FACTS = "None. Facts are learned from episodes once MEMDECK_CHAT_MODEL is set."
_DATE_WIDTH = len("2026-01-31")
_MIN_DAYS_AHEAD = 30
_CURVE_STEPS = 120

_key = partial(binding_in, "episodes")


def _label_key(key: str, label: str) -> Binding:
    action = f"label({label!r})"
    return Binding(key, action, label, id=f"episodes.{label}", tooltip=f"Label as {label}")


@dataclass(frozen=True)
class EpisodesData:
    """The pane's data is the episodes and the facts that match a query, or all of them."""

    query: str
    episodes: pa.Table
    facts: pa.Table


class EpisodesPane(Pane[EpisodesData]):
    """The pane lists either episodes or facts, above the highlighted one in full."""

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
        _key("right,left", "other", "episodes/facts", "Go from episodes to facts, or back"),
        _key("slash", "search", "filter", "Search them"),
        _key("d", "delete", "delete", "Delete them"),
        _key("x", "validity", "invalidate", "Invalidate the facts, or reinstate them"),
        _label_key("r", "relevant"),
        _label_key("n", "noise"),
        _label_key("m", "misleading"),
        _key(NO_KEY, "erase", "erase", "Erase them and every copy, for good"),
    ]
    WRITING_ACTIONS = frozenset({"label", "delete", "validity", "erase"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._query = ""
        self._shown_query = ""
        label = Column("label", "Label", 10)
        scope = Column("scope", "Scope", 18, self._scope_cell, min_table_width=100)
        episode_columns = (
            _date_column("endAt", "When"),
            Column("title", "Episode"),
            Column("retrievability", "Recall", 7, _retrievability_cell, right=True),
            Column("waiting", "Asked", 6, lambda row: str(row["waiting"] or ""), right=True),
            label,
            scope,
        )
        fact_columns = (
            _date_column("validAt", "From"),
            _date_column("invalidAt", "Until"),
            Column("text", "Fact"),
            Column("category", "Category", 12, min_table_width=100),
            label,
            scope,
        )
        self._episodes = ArrowTable(
            episode_columns, markable=True, id="episode-list", classes="box"
        )
        self._facts = ArrowTable(fact_columns, markable=True, id="fact-list", classes="box")
        self._switcher = ContentSwitcher(self._episodes, self._facts, initial=self._episodes.id)
        self._story = StoryBox()

    def compose(self) -> ComposeResult:
        """Show one of the two lists above the story."""
        yield self._switcher
        yield self._story

    def load(self, context: Context) -> Iterator[EpisodesData]:
        """Read the episodes and the facts, including facts that no longer hold."""
        query = self._query
        episodes = list_episodes(context.deck, query, scope=context.scope)
        facts = list_facts(context.deck, query, ended=True, scope=context.scope)
        yield EpisodesData(query, episodes, facts)

    def empty_message(self, data: EpisodesData) -> str | None:
        """Say what episodes are and how to get some, if there are none."""
        if data.query or data.episodes.num_rows or data.facts.num_rows:
            return None
        context = self.context
        where = f" in {context.name_of(context.scope)}" if context.scope else ""
        return (
            f"No episodes or facts{where} yet.\n\n"
            "An episode is a stretch of conversation, and a fact is what was learned from one.\n\n"
            f"`memdeck backfill SCOPE` makes them of a project's past {context.deck.agent.title} "
            "conversations."
        )

    def show(self, data: EpisodesData) -> None:
        """Fill both lists. After a new search, their cursors go to the best match."""
        episode_count = counted(data.episodes.num_rows, "episode")
        fact_count = counted(data.facts.num_rows, "fact")
        for_query = f' for "{one_line(data.query, 40)}"' if data.query else ""

        self._episodes.border_title = safe(episode_count + for_query)
        self._episodes.border_subtitle = f"also {fact_count}"
        self._episodes.empty = "Nothing matches." if data.query else "None."
        self._episodes.set_rows(data.episodes)

        self._facts.border_title = safe(fact_count + for_query)
        self._facts.border_subtitle = f"also {episode_count}"
        self._facts.empty = "Nothing matches." if data.query else _NO_FACTS
        self._facts.set_rows(data.facts)

        if data.query != self._shown_query:
            self._shown_query = data.query
            self._episodes.cursor = 0
            self._facts.cursor = 0

    def go_to(self, target: JumpTarget) -> None:
        """Go to the episode or the fact that the target's `memory_id` names."""
        if target.memory_id is None:
            return
        if self._query:
            self._query = ""
            self.reload(target)
            return
        for table in (self._episodes, self._facts):
            if table.move_to(target.memory_id):
                self._switch_to(table)

    def selected_scope(self) -> str | None:
        """Return the scope of the highlighted row, or else the one that is shown."""
        row = self._table.current
        return row["scope"] if row else self.context.scope

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer changes only on a row, and a reset only if there is something to drop."""
        if action in self.WRITING_ACTIONS and self._table.current is None:
            return False
        if action == "validity" and self._table is not self._facts:
            return False
        if action == "reset" and not (self._query or self._table.marked):
            return False
        return super().check_action(action, parameters)

    # Browsing

    def action_other(self) -> None:
        """Go from the episodes to the facts, or back."""
        self._switch_to(self._episodes if self._table is self._facts else self._facts)

    def action_reset(self) -> None:
        """Drop the marks, or if there are none, the search."""
        if self._table.marked:
            self._table.drop_marks()
        else:
            self._search_for("")

    @flow
    async def action_search(self) -> None:
        """Ask for a query, and list what matches it."""
        hint = "By words and by meaning. Leave it empty to list them all."
        question = PromptDialog("Search episodes and facts", hint, optional=True)
        query = await self.app.push_screen_wait(question)
        if query is not None:
            self._search_for(query)

    @property
    def _table(self) -> ArrowTable:
        """Return the list that is on screen."""
        return self._facts if self._switcher.current == self._facts.id else self._episodes

    def _search_for(self, query: str) -> None:
        self._query = query
        self.reload()

    def _switch_to(self, table: ArrowTable) -> None:
        self._switcher.current = table.id
        self.screen.set_focus(table)
        self._follow_cursor()

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        self.refresh_bindings()
        self._story.follow(self.context.deck, self._table.current_key)

    def _scope_cell(self, row: Row) -> str:
        return self.context.name_of(row["scope"])

    # Changing

    @flow
    async def action_label(self, label: Label) -> None:
        """Give the selected rows a label."""
        deck = self.context.deck
        ids = self._table.selection
        await run_write(self.app, "Labelling", lambda _: give_label(deck, ids, label))
        self._table.drop_marks()

    @flow
    async def action_delete(self) -> None:
        """Delete the selected rows."""
        deck = self.context.deck
        ids = self._table.selection
        await run_change(self.app, deck, lambda _: plan_delete_episodes(deck, ids))

    @flow
    async def action_erase(self) -> None:
        """Erase the selected rows and every copy of them."""
        deck = self.context.deck
        ids = self._table.selection
        await run_change(self.app, deck, lambda _: actions.plan_erase(deck, ids, []))

    @flow
    async def action_validity(self) -> None:
        """Invalidate the selected facts, or reinstate them if the highlighted one is invalid."""
        deck = self.context.deck
        ids = self._facts.selection
        row = self._facts.current
        is_invalid = row is not None and row["invalidAt"] is not None
        await run_change(self.app, deck, lambda _: plan_validity(deck, ids, holds=is_invalid))


class StoryBox(Horizontal):
    """The box shows an episode or a fact in full, and beside an episode its forgetting curve."""

    def __init__(self) -> None:
        super().__init__()
        self._text = SafeText()
        self._text_box = VerticalScroll(self._text, classes="box")
        self._curve = ForgettingCurve(classes="box")
        self._reader = DetailReader()
        self._shown_id = ""

    def compose(self) -> ComposeResult:
        """Show the text beside the curve."""
        yield self._text_box
        yield self._curve

    @work(exclusive=True)
    async def follow(self, deck: Deck, row_id: str | None) -> None:
        """Show this episode or fact, once it has been read."""
        now = deck.now()
        if row_id is None:
            self._show_sections("", [])
            self._curve.show((), now)
            return
        story, history = await self._reader.read(_read_story, deck, row_id, now)
        self._show_sections(row_id, story)
        self._curve.show(history, now)

    def _show_sections(self, row_id: str, story: list[DetailSection]) -> None:
        lines = []
        for heading, paragraphs in story:
            lines.append(safe(heading, "bold"))
            lines += [safe(paragraph) for paragraph in paragraphs]
        self._text.show(Content("\n").join(lines))
        self._text_box.border_title = safe(row_id[:8])
        if row_id != self._shown_id:  # A commit elsewhere must not lose the reader's place.
            self._shown_id = row_id
            self._text_box.scroll_home(animate=False)


class ForgettingCurve(Chart):
    """The chart shows how much of its score an episode got in the past, and will get."""

    BORDER_TITLE = "Forgetting curve"

    _history: tuple[Strength, ...] = ()
    _now = 0

    def show(self, history: tuple[Strength, ...], now: int) -> None:
        """Draw the curve of this history. With no history, the chart takes no room."""
        self._history = history
        self._now = now
        self.display = bool(history)
        self.refresh()

    def empty_message(self) -> str | None:
        """Return an empty text while there is no history."""
        return None if self._history else ""

    def draw(self, plot: ModuleType) -> None:
        """Draw the curve from the first review into the future, with a dot at today."""
        first_day = min(0.0, (self._history[0].reviewed_at - self._now) / DAY)
        last_day = max(_MIN_DAYS_AHEAD, -first_day / 2)
        span = last_day - first_day
        days = [first_day + span * step / _CURVE_STEPS for step in range(_CURVE_STEPS + 1)]
        curve = forgetting_curve(self._history, [self._now + round(day * DAY) for day in days])
        today = forgetting_curve(self._history, [self._now])
        plot.xlim(first_day, last_day)
        plot.ylim(0, 1)
        plot.plot(days, curve, marker="braille", color=self.color("primary"))
        plot.scatter([0], today, marker="●", color=self.color("accent"))
        plot.yticks([0, 0.5, 1], ["0% ", "50% ", "100% "])
        plot.xticks([0, last_day], ["now", f"+{last_day:.0f}d"])


def _read_story(
    deck: Deck, row_id: str, now: int
) -> tuple[list[DetailSection], tuple[Strength, ...]]:
    """Return the sections that describe an episode or a fact, and an episode's history."""
    try:
        story = details_of(deck, row_id)
    except MemdeckError as error:
        return [("It cannot be read", [describe_error(error)])], ()
    history = story.history if isinstance(story, EpisodeDetails) else ()
    return detail_sections(story, now), history


def _date_column(key: str, title: str) -> Column:
    def date_cell(row: Row) -> str:
        return "" if row[key] is None else format_time(row[key])[:_DATE_WIDTH]

    return Column(key, title, _DATE_WIDTH, date_cell)


def _retrievability_cell(row: Row) -> str:
    return f"{row['retrievability']:.0%}"
