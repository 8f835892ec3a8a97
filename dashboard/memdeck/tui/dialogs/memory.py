"""One memory in full."""

from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.reactive import var

from memdeck.tui.context import Context
from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.flows import run_read
from memdeck.tui.widgets.memory_card import MemoryCard
from memdeck.tui.widgets.text import SafeText


async def show_memory(
    app: App[Any], context: Context, memory_id: str, *, reveal: bool = False
) -> None:
    """Await it in a flow."""

    def read() -> MemoryDialog.Faces:
        card = MemoryCard.read(context, memory_id)
        return card.content(), card.content(reveal=True)

    faces = await run_read(app, "Reading the memory", lambda _: read())
    await app.push_screen_wait(MemoryDialog(f"Memory {memory_id[:8]}", faces, revealed=reveal))


class MemoryDialog(NoticeDialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "reveal", "reveal or hide secrets", id="memory.reveal"),
    ]

    Faces = tuple[Content, Content]
    """With its secrets masked, and as it is."""

    revealed = var(False, init=False)

    def __init__(self, heading: str, faces: Faces, *, revealed: bool) -> None:
        super().__init__(heading, faces[revealed])
        self.set_reactive(MemoryDialog.revealed, revealed)
        self._faces = faces

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "reveal" or self._faces[0].plain != self._faces[1].plain

    def action_reveal(self) -> None:
        self.revealed = not self.revealed

    def watch_revealed(self, revealed: bool) -> None:
        self._text = self._faces[revealed]
        self.query_one(SafeText).show(self._text)
