"""The highlighted memory, beside or below the list."""

from dataclasses import dataclass

from textual import on, work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message

from memdeck.tui.context import Context
from memdeck.tui.widgets.memory_card import MemoryCard
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.errors import MemdeckError

_LONGEST_TEXT = 1500


class Detail(VerticalScroll, can_focus=False):
    """It follows the cursor one read at a time, skipping the rows that it has already left."""

    @dataclass
    class Read(Message, bubble=False):
        asked: tuple[Context, str]
        content: Content

    def __init__(self) -> None:
        super().__init__()
        self._wanted: tuple[Context, str] | None = None
        self._busy = False

    def compose(self) -> ComposeResult:
        yield SafeText()

    def follow(self, context: Context, memory_id: str | None) -> None:
        wanted = None if memory_id is None else (context, memory_id)
        if wanted != self._wanted:
            self._wanted = wanted
            self._catch_up()

    def _catch_up(self) -> None:
        if self._wanted is None:
            self.query_one(SafeText).show("")
        elif not self._busy:
            self._busy = True
            self._read(self._wanted)

    @work(thread=True)
    def _read(self, asked: tuple[Context, str]) -> None:
        try:
            content = MemoryCard.read(*asked).content(limit=_LONGEST_TEXT)
        except MemdeckError as error:
            content = safe(error.cause, "$text-muted")
        self.post_message(self.Read(asked, content))

    @on(Read)
    def _show(self, read: Read) -> None:
        self._busy = False
        if read.asked == self._wanted:
            self.query_one(SafeText).show(read.content)
        else:
            self._catch_up()
