"""A user's message or a reply in a box, and a whole step in a dialog."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.audit import Passage, StepEvidence

_LONGEST_IN_A_BOX = 6000


class PassageBox(VerticalScroll, can_focus=False):
    DEFAULT_CLASSES = "box"

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._text = SafeText()
        self._shown: Content | None = None

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, title: str | Content, text: Content, source: str = "") -> None:
        self.border_title = safe(title) if isinstance(title, str) else title
        self.border_subtitle = safe(source)
        if self._shown is None or not text.is_same(self._shown):
            self._shown = text
            self._text.show(text)
            self.scroll_home(animate=False)

    def shrink_to_text(self, width: int) -> None:
        """Take no more lines than the text needs when the box is this wide."""
        frame = self.styles.gutter
        lines = (self._shown or Content()).wrap(max(1, width - frame.width))
        self.styles.max_height = max(1, len(lines)) + frame.height

    def show_passage(self, title: str | Content, passage: Passage) -> None:
        if passage.text is None:
            self.show(title, safe("Unknown: no record of it is left.", "italic $text-muted"))
        elif not passage.text:
            self.show(title, safe("It had no text.", "italic $text-muted"), passage.source)
        else:
            cut = "…" if len(passage.text) > _LONGEST_IN_A_BOX else ""
            self.show(title, safe(passage.text[:_LONGEST_IN_A_BOX] + cut), f"from {passage.source}")


def whole_step(title: str, exhibit: StepEvidence) -> NoticeDialog:
    parts = [("User", exhibit.message.text), ("Reply", exhibit.reply.text)]
    parts += [(f"Memory {memory.id}", memory.text) for memory in exhibit.memories.values()]
    if exhibit.nearest:
        parts.append((f"Nearest memory {exhibit.nearest.id}", exhibit.nearest.text))
    sections = (
        safe(f"{heading}\n", "bold $primary") + safe("Unknown." if text is None else text)
        for heading, text in parts
    )
    return NoticeDialog(title, Content("\n\n").join(sections))
