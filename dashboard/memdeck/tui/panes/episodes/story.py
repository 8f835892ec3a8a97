"""The highlighted episode or fact in full, and an episode's forgetting curve."""

from dataclasses import dataclass
from types import ModuleType

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.worker import Worker, get_current_worker

from memdeck.tui.widgets.chart import Chart
from memdeck.tui.widgets.text import SafeText, explain, safe
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes import (
    EpisodeStory,
    Section,
    Strength,
    forgetting_curve,
    sections,
    story_of,
)
from memdeck_core.errors import MemdeckError

_DAYS_AHEAD = 30
_POINTS = 120


class ForgettingCurve(Chart):
    _history: tuple[Strength, ...] = ()
    _now = 0

    def show(self, history: tuple[Strength, ...], now: int) -> None:
        self._history, self._now = history, now
        self.display = bool(history)
        self.refresh()

    def empty_message(self) -> str | None:
        return None if self._history else ""

    def draw(self, plot: ModuleType) -> None:
        first = min(0.0, (self._history[0].reviewed_at - self._now) / DAY)
        last = max(_DAYS_AHEAD, -first / 2)
        days = [first + (last - first) * n / _POINTS for n in range(_POINTS + 1)]
        moments = [self._now + round(day * DAY) for day in (*days, 0)]
        *values, today = forgetting_curve(self._history, moments)
        plot.xlim(first, last)
        plot.ylim(0, 1)
        plot.plot(days, values, marker="braille", color=self.color("primary"))
        plot.scatter([0], [today], marker="●", color=self.color("accent"))
        plot.yticks([0, 0.5, 1], ["0% ", "50% ", "100% "])
        plot.xticks([0, last], ["now", f"+{last:.0f}d"])


class Story(Horizontal):
    @dataclass
    class Told(Message, bubble=False):
        """From the worker. That of a row which the cursor has since left is dropped."""

        worker: Worker[None]
        id: str
        sections: list[Section]
        history: tuple[Strength, ...] = ()
        now: int = 0

    def __init__(self) -> None:
        super().__init__()
        self._text = SafeText()
        self._scroll = VerticalScroll(self._text, classes="box")
        self._curve = ForgettingCurve(classes="box")
        self._curve.border_title = "Forgetting curve"
        self._latest: Worker[None] | None = None
        self._shown = ""

    def compose(self) -> ComposeResult:
        yield from (self._scroll, self._curve)

    def follow(self, deck: Deck, id_: str | None) -> None:
        """Show this episode or fact, once it has been read."""
        self._latest = None if id_ is None else self._read(deck, id_)
        if id_ is None:
            self._show("", [])

    @work(thread=True, exclusive=True)
    def _read(self, deck: Deck, id_: str) -> None:
        worker, now = get_current_worker(), deck.now()
        try:
            story = story_of(deck, id_)
        except MemdeckError as error:
            self.post_message(self.Told(worker, id_, [("It cannot be read", [explain(error)])]))
        else:
            history = story.history if isinstance(story, EpisodeStory) else ()
            self.post_message(self.Told(worker, id_, sections(story, now), history, now))

    @on(Told)
    def _tell(self, told: Told) -> None:
        if told.worker is self._latest:
            self._show(told.id, told.sections, told.history, told.now)

    def _show(
        self, id_: str, told: list[Section], history: tuple[Strength, ...] = (), now: int = 0
    ) -> None:
        lines = (part for head, each in told for part in (safe(head, "bold"), *map(safe, each)))
        self._scroll.border_title = safe(id_[:8])
        self._text.show(Content("\n").join(lines))
        self._curve.show(history, now)
        if id_ != self._shown:  # A commit elsewhere must not lose the reader's place.
            self._shown = id_
            self._scroll.scroll_home(animate=False)
