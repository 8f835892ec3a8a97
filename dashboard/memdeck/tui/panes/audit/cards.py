"""The memories of a turn, each with its key and its label."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import safe
from memdeck_core.audit import Label, ShownMemory
from memdeck_core.text import one_line

_LONGEST = 3000
_BADGE_WIDTH = 11
_BADGES = {
    None: ("·", "$text-muted"),
    Label.RELEVANT: ("relevant", "bold $success"),
    Label.NOISE: ("noise", "$text-muted"),
    Label.MISLEADING: ("misleading", "bold $error"),
    Label.SHOULD_RECALL: ("needed", "bold $warning"),
    Label.RIGHTLY_PASSED: ("not needed", "$text-muted"),
    Label.MISSED: ("missed", "bold $warning"),
    Label.RIGHTLY_SKIPPED: ("rightly skipped", "$text-muted"),
    Label.UNSURE: ("unsure", "italic"),
}


def badge(label: Label | None) -> Content:
    return safe(*_BADGES[label])


def proposal_remark(label: Label | None) -> tuple[str, ...]:
    return () if label is None else (f"model-labelled: {_BADGES[label][0]}",)


def memory_text(memory: ShownMemory, *remarks: str) -> Content:
    said = "".join(f"[{remark}] " for remark in (*remarks, *memory.remarks))
    if memory.text is None:
        return safe(f"{said}Its text is no longer in the store.", "italic $text-muted")
    return safe(said, "italic $accent") + safe(one_line(memory.text, _LONGEST))


@dataclass(frozen=True)
class Card:
    key: str
    label: Label | None
    text: Content


class _Row(Widget):
    """One card, wrapped beside its gutter and cut to a number of lines."""

    def __init__(self, place: int) -> None:
        super().__init__()
        self.place = place
        self.card, self.most_lines = Card("", None, Content()), 1

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def on_click(self, event: events.Click) -> None:
        self.post_message(Cards.Clicked(self.place, marks=event.chain > 1))

    def _lines(self, width: int) -> list[Content]:
        label = badge(self.card.label)
        gutter = safe(f"{self.card.key:1} ", "bold $accent") + label
        gutter = gutter.pad_right(_BADGE_WIDTH - label.cell_length)
        room = max(8, width - gutter.cell_length)
        lines = [line.rstrip() for line in self.card.text.wrap(room)]
        if len(lines) > self.most_lines:
            *lines, last = lines[: self.most_lines]
            lines.append(last.truncate(room - 2) + safe(" …", "bold $accent"))
        return [gutter + lines[0], *(line.pad_left(gutter.cell_length) for line in lines[1:])]


class Cards(VerticalScroll, can_focus=False, inherit_bindings=False):
    """It shares the lines that it is given, so that no memory is labelled unseen."""

    DEFAULT_CSS = stylesheet(__file__)

    @dataclass
    class Clicked(Message):
        place: int
        marks: bool

    def show(self, cards: Sequence[Card], cursor: int, lines: int) -> None:
        rows = list(self.query(_Row))
        added = [_Row(place) for place in range(len(rows), len(cards))]
        for row in (*rows, *added):
            row.display = row.place < len(cards)
            if row.display:
                row.card, row.most_lines = cards[row.place], max(1, lines // len(cards))
                row.set_class(row.place == cursor, "-cursor")
                row.refresh(layout=True)
        self.mount_all(added)
        if cards:
            self.call_after_refresh(self.scroll_to_widget, (*rows, *added)[cursor], animate=False)
