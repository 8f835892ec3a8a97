"""Drawing one step of an audit, which is a turn, a skip or a retrieval, on one screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.text import SafeText, as_content, safe, stylesheet
from memdeck_core.audit import (
    STEP_NOUNS,
    Item,
    ItemKind,
    Label,
    LabellingSession,
    Passage,
    ShownMemory,
    StepEvidence,
    step_title,
)
from memdeck_core.clock import format_time
from memdeck_core.text import one_line

DIRECT_KEYS = "abcd"
"""Each of a turn's first memories has one of these keys. The digits belong to the panes."""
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

_HEADINGS = {
    ItemKind.RECALL: "Injected",
    ItemKind.PASSED_OVER: "Passed over",
    ItemKind.RETRIEVAL: "Retrieved",
}
_ABSENT_STYLE = "italic $text-muted"
_HEADER_AND_KEY_BAR_HEIGHT = 3
_BADGE_WIDTH = 11
_MAX_MEMORY_LENGTH = 3000
_MAX_PASSAGE_LENGTH = 6000


class StepView(Widget):
    """The view shows a step's message and reply, and the memories that are to be labelled.

    It takes its sizes from the app, because it may be drawn before it has been laid out.
    """

    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self, *, read_only: bool) -> None:
        super().__init__()
        self._read_only = read_only
        self._title = SafeText(id="title")
        self._progress = SafeText(id="progress")
        self._message = PassageBox(id="message")
        self._reply = PassageBox(id="reply")
        self._cards = CardList()
        self._nearest = PassageBox(id="nearest")

    def compose(self) -> ComposeResult:
        """Show the title and the texts. Below come a turn's cards, or a skip's nearest memory."""
        yield HorizontalGroup(self._title, self._progress)
        yield self._message
        yield self._reply
        yield self._cards
        yield self._nearest

    def draw(self, session: LabellingSession, evidence: StepEvidence, cursor: int) -> None:
        """Draw the session's current step, with the cursor on one of its memories."""
        step = session.step
        title = safe(step_title(session.audit, step), "bold")
        self._title.show(title + safe(f"  {format_time(step.items[0].timestamp)}", "$text-muted"))
        self._progress.show(self._progress_bar(session))
        asker = "Query" if step.kind is ItemKind.RETRIEVAL else "User"
        self._message.show_passage(asker, evidence.message)
        is_skip = step.kind is ItemKind.SKIP
        self._cards.display = not is_skip
        self._nearest.display = is_skip
        if is_skip:
            self._draw_skip(session, evidence)
        else:
            self._draw_turn(session, evidence, cursor)
        self._reply.shrink_to_text(self.app.size.width)

    def scroll_reply(self, pages: int) -> None:
        """Scroll the reply by whole pages."""
        self._reply.scroll_relative(y=pages * self._reply.size.height, animate=False)

    def _draw_turn(self, session: LabellingSession, evidence: StepEvidence, cursor: int) -> None:
        step = session.step
        default_keys = DIRECT_KEYS[: len(step.items)]
        yes_keys = self._direct_keys("yes", default_keys)
        cards = []
        for index, item in enumerate(step.items):
            key = yes_keys[index] if index < len(yes_keys) else ""
            text = memory_text(evidence.memories[item.id], _model_remarks(session, item))
            cards.append(MemoryLabelCard(key, session.label(item), text))
        self._reply.show_passage("Reply", evidence.reply)
        self._cards.show(cards, cursor, (self.app.size.height - _HEADER_AND_KEY_BAR_HEIGHT) // 2)

        next_key = key_for(self.app, "audit.next", "enter")
        is_passed_over = step.kind is ItemKind.PASSED_OVER
        if is_passed_over:
            hints = [(" ".join(yes_keys), "should have been recalled"), (next_key, "the rest: no")]
        else:
            no_keys = self._direct_keys("no", default_keys.upper())
            hints = [
                (" ".join(yes_keys), "relevant"),
                (" ".join(no_keys), "misleading"),
                (next_key, "the rest: noise"),
            ]
        heading = safe(_HEADINGS[step.kind], "bold")
        self._cards.set_class(is_passed_over, "-passed-over")
        self._cards.border_title = heading + safe(f" ({evidence.basis})", "$text-muted")
        self._cards.border_subtitle = self._draw_hints(hints)

    def _draw_skip(self, session: LabellingSession, evidence: StepEvidence) -> None:
        item = session.step.items[0]
        label = session.label(item)
        remarks = [evidence.skip.reason] if evidence.skip else []
        remarks += _model_remarks(session, item)
        title = safe("Skipped reply", "bold")
        if remarks:
            title += safe(f" ({', '.join(remarks)})", "$text-muted")
        if label:
            title += safe(": ") + BADGES[label]
        self._reply.show_passage(title, evidence.reply)

        if evidence.nearest:
            nearest = memory_text(evidence.nearest)
        else:
            nearest = safe("No stored memory is like it.", _ABSENT_STYLE)
        basis = f" ({evidence.basis})" if evidence.basis else ""
        self._nearest.show(f"Nearest stored memory{basis}", nearest)

        next_key = key_for(self.app, "audit.next", "enter")
        hints = [(key_for(self.app, "audit.missed", "m"), "missed")]
        if label:  # Going on leaves a label as it is, so changing it takes a key of its own.
            hints.append((key_for(self.app, "audit.usual", "n"), "rightly skipped"))
            hints.append((next_key, "next"))
        else:
            hints.append((next_key, "rightly skipped"))
        self._nearest.border_subtitle = self._draw_hints(hints)

    def _progress_bar(self, session: LabellingSession) -> Content:
        counts = []
        for kind, noun in STEP_NOUNS.items():
            steps = session.audit.steps_of(kind)
            if steps:
                done = [step for step in steps if session.is_done(step)]
                counts.append(f"{len(done)}/{len(steps)} {noun}s")
        all_done = [step for step in session.audit.steps if session.is_done(step)]
        width = max(4, self.app.size.width // 8)
        filled = width * len(all_done) // len(session.audit.steps)
        bar = safe("█" * filled, "$primary") + safe("░" * (width - filled), "$border-blurred")
        return safe(f"{'  '.join(counts)} ") + bar

    def _direct_keys(self, answer: str, defaults: str) -> list[str]:
        """Return the keys that give each memory the answer "yes" or "no"."""
        return [
            key_for(self.app, f"audit.{answer}-{number}", default)
            for number, default in enumerate(defaults, 1)
        ]

    def _draw_hints(self, hints: list[tuple[str, str]]) -> Content:
        """Return the keys, each with its meaning. In read-only mode the user can only go on."""
        if self._read_only:
            hints = [(key_for(self.app, "audit.next", "enter"), "next")]
        return safe(" · ").join(
            safe(keys, "bold $accent") + safe(f" {meaning}", "$foreground")
            for keys, meaning in hints
        )


class PassageBox(VerticalScroll, can_focus=False):
    """The box shows one text, such as a user's message or a reply."""

    DEFAULT_CLASSES = "box"

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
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

    def show_passage(self, title: str | Content, passage: Passage) -> None:
        """Show the passage and where it came from, or say why there is none."""
        text = passage.text
        if text is None:
            self.show(title, safe("Unknown: no record of it is left.", _ABSENT_STYLE))
        elif not text:
            self.show(title, safe("It had no text.", _ABSENT_STYLE), passage.source)
        else:
            if len(text) > _MAX_PASSAGE_LENGTH:
                text = text[:_MAX_PASSAGE_LENGTH] + "…"
            self.show(title, safe(text), f"from {passage.source}")

    def shrink_to_text(self, width: int) -> None:
        """Take no more lines than the text needs when the box is this wide."""
        frame = self.styles.gutter
        lines = self._shown_text.wrap(max(1, width - frame.width))
        self.styles.max_height = max(1, len(lines)) + frame.height


@dataclass(frozen=True)
class MemoryLabelCard:
    """A card shows one memory of a turn, with its key and its label."""

    key: str
    label: Label | None
    text: Content


class CardList(VerticalScroll, can_focus=False, inherit_bindings=False):
    """The list shares its lines evenly among the cards, so that no memory is labelled unseen."""

    @dataclass
    class CardClicked(Message):
        """The user has clicked the card at this index."""

        index: int
        is_double_click: bool

    def show(self, cards: Sequence[MemoryLabelCard], cursor: int, line_count: int) -> None:
        """Show the cards in at most this many lines. Rows are reused, which avoids flicker."""
        rows = list(self.query(CardRow))
        new_rows = [CardRow(index) for index in range(len(rows), len(cards))]
        rows += new_rows
        for row in rows:
            row.display = row.index < len(cards)
            if row.display:
                row.show(cards[row.index], max_lines=max(1, line_count // len(cards)))
                row.set_class(row.index == cursor, "-cursor")
        self.mount_all(new_rows)
        if cards:
            self.call_after_refresh(self.scroll_to_widget, rows[cursor], animate=False)


class CardRow(Widget):
    """The row draws one card, with its text wrapped beside the key and the label."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index
        self._card = MemoryLabelCard("", None, Content())
        self._max_lines = 1

    def show(self, card: MemoryLabelCard, *, max_lines: int) -> None:
        """Show the card, cut to this many lines."""
        self._card = card
        self._max_lines = max_lines
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Return the number of lines that the card takes at this width."""
        return len(self._wrap(width))

    def render(self) -> Content:
        """Draw the card."""
        return Content("\n").join(self._wrap(self.size.width))

    def on_click(self, event: events.Click) -> None:
        """Report the click."""
        self.post_message(CardList.CardClicked(self.index, is_double_click=event.chain > 1))

    def _wrap(self, width: int) -> list[Content]:
        badge = BADGES[self._card.label]
        key = safe(f"{self._card.key:1} ", "bold $accent")
        gutter = key + badge.pad_right(_BADGE_WIDTH - badge.cell_length)
        room = max(8, width - gutter.cell_length)
        lines = [line.rstrip() for line in self._card.text.wrap(room)]
        if len(lines) > self._max_lines:
            lines = lines[: self._max_lines]
            lines[-1] = lines[-1].truncate(room - 2) + safe(" …", "bold $accent")
        indented = [line.pad_left(gutter.cell_length) for line in lines[1:]]
        return [gutter + lines[0], *indented]


def memory_text(memory: ShownMemory, remarks: Sequence[str] = ()) -> Content:
    """Return a memory's text on one line, after these remarks and its own in brackets."""
    prefix = "".join(f"[{remark}] " for remark in (*remarks, *memory.remarks))
    if memory.text is None:
        return safe(f"{prefix}Its text is no longer in the store.", _ABSENT_STYLE)
    return safe(prefix, "italic $accent") + safe(one_line(memory.text, _MAX_MEMORY_LENGTH))


def whole_step_dialog(title: str, evidence: StepEvidence) -> NoticeDialog:
    """Return a dialog that shows all the texts of a step in full."""
    texts = [("User", evidence.message.text), ("Reply", evidence.reply.text)]
    texts += [(f"Memory {memory.id}", memory.text) for memory in evidence.memories.values()]
    if evidence.nearest:
        texts.append((f"Nearest memory {evidence.nearest.id}", evidence.nearest.text))
    sections = [
        safe(f"{heading}\n", "bold $primary") + safe("Unknown." if text is None else text)
        for heading, text in texts
    ]
    return NoticeDialog(title, Content("\n\n").join(sections))


def _model_remarks(session: LabellingSession, item: Item) -> list[str]:
    """Return the remark that names a model's label for the item, if a model has proposed one."""
    proposal = session.audit.proposals.get(item.id)
    return [f"model-labelled: {BADGES[proposal.label].plain}"] if proposal else []
