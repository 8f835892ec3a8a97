"""The first frame. Lance, Arrow and the panes are imported behind it, in a thread."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.reactive import reactive
from textual.screen import Screen

from memdeck.tui.keys import key_for
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.key_bar import KeyBar
from memdeck.tui.widgets.text import SafeText, explain, safe
from memdeck_core.errors import NoStoreError

if TYPE_CHECKING:
    from memdeck.tui.status import Status
    from memdeck_core.deck import Deck


class OpeningScreen(Screen[None]):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """
    memdeck opens the store that the OpenCode plugin `lancedb-opencode-pro` writes. It looks
    where `--store` says, or else where the plugin's settings say.
    """
    BINDING_GROUP_TITLE = "No store"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "demo", "demo", id="opening.demo", tooltip="Open a sample store"),
        Binding("r", "retry", "look again", id="opening.retry", tooltip="Look for the store again"),
    ]

    failure: reactive[Exception | None] = reactive(None, init=False, bindings=True)

    @dataclass
    class Opened(Message):
        deck: "Deck"
        status: "Status"
        scope: str | None
        demo: bool

    @dataclass
    class Failed(Message):
        error: Exception

    def __init__(self, open_deck: Callable[[], "Deck"], *, demo: bool) -> None:
        super().__init__()
        self._open_deck = open_deck
        self._demo = demo
        self._cleanup = ExitStack()

    def compose(self) -> ComposeResult:
        yield SafeText("Building the demo…" if self._demo else "Opening the store…")
        yield KeyBar()

    def on_mount(self) -> None:
        self.call_after_refresh(self._open, self._open_deck, self._demo)

    def on_unmount(self) -> None:
        self._cleanup.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.failure is not None or action not in ("demo", "retry")

    def action_retry(self) -> None:
        self._begin("Opening the store…", self._open_deck, self._demo)

    def action_demo(self) -> None:
        folder = TemporaryDirectory(prefix="memdeck-demo-", ignore_cleanup_errors=True)
        path = Path(self._cleanup.enter_context(folder))

        def build() -> "Deck":
            from memdeck_core.demo import open_demo

            return open_demo(path)

        self._begin("Building the demo…", build, True)

    def _begin(self, text: str, open_deck: Callable[[], "Deck"], demo: bool) -> None:
        self.failure = None
        self.query_one(SafeText).show(text)
        self._open(open_deck, demo)

    @work(thread=True)
    def _open(self, open_deck: Callable[[], "Deck"], demo: bool) -> None:
        from memdeck_core.store import read_first_look

        try:
            deck = open_deck()
            read_first_look(deck.store)
            # Here the imports cannot block the screen, and Lance reads meanwhile.
            from memdeck.tui.panes import overview  # noqa: F401
            from memdeck.tui.screens import dashboard  # noqa: F401
            from memdeck.tui.status import first_status, starting_scope

            status = first_status(deck)
            self.post_message(self.Opened(deck, status, starting_scope(deck, status), demo))
        except Exception as error:  # noqa: BLE001 - the demo and a retry are still on offer
            self.post_message(self.Failed(error))

    @on(Failed)
    def _explain(self, failed: Failed) -> None:
        self.failure = failed.error
        missing = isinstance(failed.error, NoStoreError)
        heading = "No memory store was found" if missing else "The store cannot be opened"
        demo_key = key_for(self.app, "opening.demo", "d")
        offer = f"Press {demo_key} to try memdeck on a sample store."
        self.query_one(SafeText).show(
            safe(heading, "bold")
            + safe(f"\n\n{explain(failed.error)}\n\n")
            + safe(offer, "$accent")
        )
