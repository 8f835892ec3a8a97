"""The highlighted episode or fact in full, and an episode's forgetting curve."""

from types import ModuleType

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content

from memdeck.tui.widgets.chart import Chart
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.clock import DAY
from memdeck_core.episodes.fading import Strength, forgetting_curve
from memdeck_core.episodes.telling import Section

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
    def __init__(self) -> None:
        super().__init__()
        self._text = SafeText()
        self._scroll = VerticalScroll(self._text, classes="box")
        self._curve = ForgettingCurve(classes="box")
        self._curve.border_title = "Forgetting curve"

    def compose(self) -> ComposeResult:
        yield from (self._scroll, self._curve)

    def show(
        self, title: str, sections: list[Section], history: tuple[Strength, ...] = (), now: int = 0
    ) -> None:
        lines = (
            part for heading, each in sections for part in (safe(heading, "bold"), *map(safe, each))
        )
        self._scroll.border_title = safe(title)
        self._text.show(Content("\n").join(lines))
        self._scroll.scroll_home(animate=False)
        self._curve.show(history, now)
