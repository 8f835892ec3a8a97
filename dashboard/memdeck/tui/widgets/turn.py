"""Drawing a turn on one screen: the question, the reply, and the memories with their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textual import events, on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.widgets.text import SafeText, as_content, safe, stylesheet
from memdeck_core.audit import Item, ItemKind, Label, Passage, ShownMemory, StepEvidence
from memdeck_core.text import one_line

BADGES = {
    None: safe("·", "$text-muted"),
    Label.RELEVANT: safe("relevant", "bold $success"),
    Label.NOISE: safe("noise", "$text-muted"),
    Label.MISLEADING: safe("misleading", "bold $error"),
    Label.SHOULD_RECALL: safe("needed", "bold $warning"),
    Label.RIGHTLY_PASSED: safe("not needed", "$text-muted"),
    Label.MISSED: safe("missed", "bold $warning"),
    Label.RIGHTLY_SKIPPED: safe("rightly skipped", "$text-muted"),
    Label.UNSURE: safe("unsure", "italic"),
}
ABSENT_STYLE = "italic $text-muted"

_ASKERS = {ItemKind.SEARCH: "Search", ItemKind.RETRIEVAL: "Query"}
_HEADINGS = {ItemKind.SEARCH: "Found", ItemKind.RETRIEVAL: "Retrieved"}
_MAX_MEMORY_LENGTH = 3000
_MAX_PASSAGE_LENGTH = 6000
_MIN_TEXT_WIDTH = 8
_MIN_CARD_LINES = 5
_MAX_QUESTION_LINES = 3
_PADDING = 2
_LINES_FOR_THE_CURSOR = 4
"""When lines are short, the highlighted card gets this many before any other gets a second."""


@dataclass(frozen=True)
class MemoryLabelCard:
    """A card shows one memory of a turn with its label, and perhaps why it was passed over."""

    text: Content
    label: Label | None = None
    is_passed_over: bool = False
    reason: str = ""


class TurnView(Widget):
    """The view shows a question and its reply above the memories that were or were not given."""

    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__()
        self._question = SafeText(id="question")
        self._question_text = Content()
        self._reply = PassageBox(id="reply")
        self.cards = CardList()

    def compose(self) -> ComposeResult:
        """Show the two texts and the cards."""
        yield self._question
        yield self._reply
        yield self.cards

    def show_texts(
        self, kind: ItemKind, evidence: StepEvidence, reply_title: str | Content = "Reply"
    ) -> None:
        """Show the question and the reply."""
        asker = safe(f"{_ASKERS.get(kind, 'User')}  ", "bold $primary")
        self._question_text = asker + passage_text(evidence.message, on_one_line=True)
        self._question.show(self._question_text)
        self._reply.show(reply_title, passage_text(evidence.reply))
        self._share_height()

    @on(events.Resize)
    def _share_height(self) -> None:
        """Give the cards all the lines but those of the question and of the reply's start."""
        width, height = self.size
        question_lines = len(self._question_text.wrap(max(1, width - _PADDING)))
        reply_lines = self._reply.shrink_to_text(width)
        reserved = min(question_lines, _MAX_QUESTION_LINES) + min(reply_lines, max(3, height // 4))
        self.cards.styles.max_height = max(_MIN_CARD_LINES, height - reserved)

    def show_cards(
        self, kind: ItemKind, cards: Sequence[MemoryLabelCard], cursor: int | None, caution: str
    ) -> None:
        """Show the memories of a turn, a search or a retrieval. `caution` follows their title."""
        title = safe(_HEADINGS.get(kind, "Given"), "bold")
        if caution:
            title += safe(f" ({caution})", "$warning")
        elif all(card.is_passed_over for card in cards):
            title += safe(": nothing")
        self.cards.show(title, cards, cursor)

    def scroll_reply(self, pages: int) -> None:
        """Scroll the reply by whole pages."""
        self._reply.scroll_relative(y=pages * self._reply.size.height, animate=False)


class PassageBox(VerticalScroll, can_focus=False):
    """The box shows one text, such as a reply."""

    def __init__(self, *, id: str, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._text = SafeText()
        self._shown_text = Content()

    def compose(self) -> ComposeResult:
        """Show the text."""
        yield self._text

    def show(self, title: str | Content, text: Content, subtitle: str = "") -> None:
        """Show the text. If it is the one on screen, the reader keeps their place in it."""
        self.border_title = as_content(title)
        self.border_subtitle = safe(subtitle)
        if not text.is_same(self._shown_text):
            self._shown_text = text
            self._text.show(text)
            self.scroll_home(animate=False)

    def shrink_to_text(self, width: int) -> int:
        """Take no more lines than the text needs when the box is this wide, and return them."""
        frame = self.styles.gutter
        lines = self._shown_text.wrap(max(1, width - frame.width))
        height = max(1, len(lines)) + frame.height
        self.styles.max_height = height
        return height


class CardList(Widget):
    """The list shares its lines among the cards, so that all are in sight if they can be."""

    ALLOW_SELECT = False

    @dataclass
    class CardClicked(Message):
        """The user has clicked the card at this index."""

        index: int
        is_double_click: bool

    def __init__(self) -> None:
        super().__init__()
        self._cards: Sequence[MemoryLabelCard] = ()
        self._cursor: int | None = None
        self._card_of_line: list[int | None] = []

    def show(self, title: Content, cards: Sequence[MemoryLabelCard], cursor: int | None) -> None:
        """Show the cards, and highlight the one at `cursor`, if any."""
        self.border_title = title
        self._cards = cards
        self._cursor = cursor
        self.refresh(layout=True)

    def show_hints(self, hints: Sequence[tuple[str, str]]) -> None:
        """Show these keys, each with its meaning, in the lower border."""
        self.border_subtitle = safe(" · ").join(
            safe(key, "bold $accent") + safe(f" {meaning}", "$foreground") for key, meaning in hints
        )

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Ask for enough lines to show every card whole."""
        whole = sum(len(self._card_lines(card, width)) for card in self._cards)
        return whole + self._divider_count

    def render(self) -> Content:
        """Draw the cards, with a line above the first that was passed over."""
        width, height = self.size
        wanted = [len(self._card_lines(card, width)) for card in self._cards]
        shares = _share_lines(wanted, height - self._divider_count, self._cursor)
        lines: list[tuple[int | None, Content]] = []
        has_divider = False
        for index, card in enumerate(self._cards):
            if card.is_passed_over and not has_divider:
                lines.append((None, safe(" Passed over ".ljust(width, "╌"), "$warning")))
                has_divider = True
            for line in self._card_lines(card, width, shares[index]):
                lines.append((index, _with_cursor(line, width, is_cursor=index == self._cursor)))
        lines = self._visible(lines, height)
        self._card_of_line = [index for index, _ in lines]
        return Content("\n").join(line for _, line in lines)

    def on_click(self, event: events.Click) -> None:
        """Report a click on a card."""
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._card_of_line):
            index = self._card_of_line[offset.y]
            if index is not None:
                self.post_message(self.CardClicked(index, is_double_click=event.chain > 1))

    @property
    def _divider_count(self) -> int:
        return int(any(card.is_passed_over for card in self._cards))

    def _visible(
        self, lines: list[tuple[int | None, Content]], height: int
    ) -> list[tuple[int | None, Content]]:
        """Return the lines that fit around the cursor. The last says how many cards do not."""
        if len(lines) <= height:
            return lines
        room = max(1, height - 1)
        indices = [index for index, _ in lines]
        cursor_line = 0 if self._cursor is None else indices.index(self._cursor)
        start = clamp(cursor_line - room + 1, 0, len(lines) - room)
        shown = lines[start : start + room]
        hidden_count = len(self._cards) - sum(index is not None for index, _ in shown)
        return [*shown, (None, safe(f" … and {hidden_count} more", "bold $accent"))]

    def _card_lines(
        self, card: MemoryLabelCard, width: int, max_lines: int | None = None
    ) -> list[Content]:
        """Return a card's text beside its label. A reason goes below, or else ends the line."""
        gutter_width = max(BADGES[each.label].cell_length for each in self._cards) + 1
        if self._cursor is not None:  # Labelling must not make the texts jump.
            gutter_width = BADGES[Label.MISLEADING].cell_length + 1
        room = max(_MIN_TEXT_WIDTH, width - gutter_width - 1)
        lines = [line.rstrip() for line in card.text.wrap(room)] or [Content()]
        reason = safe(f"↳ {card.reason}", "$warning").truncate(room, ellipsis=True)
        if card.reason and max_lines == 1:
            reason = reason.truncate(room // 2, ellipsis=True)
            text = card.text.truncate(room - reason.cell_length - 1, ellipsis=True, pad=True)
            lines = [text + " " + reason]
        else:
            text_lines = max_lines and max_lines - bool(card.reason)
            if text_lines and len(lines) > text_lines:
                lines = lines[:text_lines]
                lines[-1] = lines[-1].truncate(room - 2) + safe(" …", "bold $accent")
            if card.reason:
                lines.append(reason)
        badge = BADGES[card.label].truncate(gutter_width, pad=True)
        return [badge + lines[0], *(line.pad_left(gutter_width) for line in lines[1:])]


def _share_lines(wanted: Sequence[int], total: int, cursor: int | None) -> list[int]:
    """Give each card one line, the highlighted one a few more, and then the rest in turn."""
    shares = [1] * len(wanted)
    spare = total - len(wanted)
    if cursor is not None and spare > 0:
        shares[cursor] = min(wanted[cursor], _LINES_FOR_THE_CURSOR, spare + 1)
    while sum(shares) < total:
        short = [index for index, share in enumerate(shares) if share < wanted[index]]
        if not short:
            break
        shares[min(short, key=shares.__getitem__)] += 1
    return shares


def _with_cursor(line: Content, width: int, *, is_cursor: bool) -> Content:
    if not is_cursor:
        return line.pad_left(1)
    return (safe("▌", "$primary") + line).truncate(width, pad=True).stylize_before("on $panel")


def cards_of(
    items: Sequence[Item], memories: Mapping[str, ShownMemory], labels: Sequence[Label | None]
) -> list[MemoryLabelCard]:
    """Return a card for each item, with the label at the same index."""
    return [
        MemoryLabelCard(memory_text(memories[item.id]), label, item.kind is ItemKind.PASSED_OVER)
        for item, label in zip(items, labels, strict=True)
    ]


def memory_text(memory: ShownMemory) -> Content:
    """Return a memory's text on one line, after its remarks in brackets."""
    prefix = "".join(f"[{remark}] " for remark in memory.remarks)
    if memory.text is None:
        return safe(f"{prefix}Its text is no longer in the store.", ABSENT_STYLE)
    return safe(prefix, "italic $accent") + safe(one_line(memory.text, _MAX_MEMORY_LENGTH))


def passage_text(passage: Passage, *, on_one_line: bool = False) -> Content:
    """Return the start of a passage, or say why there is none."""
    text = passage.text
    if not text:
        return safe(passage.or_why_not, ABSENT_STYLE)
    if on_one_line:
        return safe(one_line(text, _MAX_PASSAGE_LENGTH))
    return safe(text[:_MAX_PASSAGE_LENGTH] + "…" if len(text) > _MAX_PASSAGE_LENGTH else text)


def whole_turn_dialog(title: str, evidence: StepEvidence) -> NoticeDialog:
    """Return a dialog that shows all the texts of a turn in full."""
    texts = [("Question", evidence.message.text), ("Reply", evidence.reply.text)]
    texts += [(f"Memory {memory.id}", memory.text) for memory in evidence.memories.values()]
    if evidence.nearest:
        texts.append((f"Nearest memory {evidence.nearest.id}", evidence.nearest.text))
    sections = [
        safe(f"{heading}\n", "bold $primary") + safe("Unknown." if text is None else text)
        for heading, text in texts
    ]
    return NoticeDialog(title, Content("\n\n").join(sections))
