"""The first frame. Lance, Arrow and the dashboard are imported behind it, in a thread."""

import importlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.screen import Screen

from memdeck.tui.keys import KeyBar, key_for
from memdeck.tui.panes import TABS
from memdeck.tui.widgets.header import Header
from memdeck.tui.widgets.text import SafeText, describe_error, safe
from memdeck_core.adapter.finding import FoundStore, SeveralStoresError
from memdeck_core.errors import NoStoreError

if TYPE_CHECKING:
    from memdeck.tui.monitor import MonitorReport
    from memdeck_core.deck import Deck


class OpeningScreen(Screen[None]):
    """The screen opens the store. If that fails, it says why and offers the demo."""

    HELP = """
    memdeck opens the store in which your coding agent keeps its memory. It looks where
    `--store` says, or else where the agents' settings say. Among several, it asks.
    """
    BINDING_GROUP_TITLE = "No store"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "demo", "demo", id="opening.demo", tooltip="Open a sample store"),
        Binding("r", "retry", "look again", id="opening.retry", tooltip="Look for the store again"),
        *(tab.binding for tab in TABS),
    ]

    has_failed = reactive(False, init=False, bindings=True)

    @dataclass
    class Opened(Message):
        """The store is open, and the dashboard can take over."""

        deck: "Deck"
        report: "MonitorReport"
        scope: str | None
        """The scope of the project that memdeck was started in, if the store knows it."""
        demo: bool

    @dataclass
    class OpeningFailed(Message):
        """The store could not be opened."""

        error: Exception

    def __init__(self, open_deck: Callable[..., "Deck"], *, demo: bool) -> None:
        """If `open_deck` finds several stores, it is called again with the one that is chosen."""
        super().__init__()
        self._open_deck = open_deck
        self._demo = demo
        self._demo_folders = ExitStack()
        self.header = Header(TABS, demo=demo)
        """Its active tab is the pane to open first. The user may choose one while waiting."""
        self.header.active_tab = TABS[0].name

    def compose(self) -> ComposeResult:
        """Show a waiting message between the tabs and the key bar."""
        yield self.header
        yield SafeText(_waiting_message(demo=self._demo))
        yield KeyBar()

    def on_mount(self) -> None:
        """Open the store once the first frame is drawn."""
        self.call_after_refresh(self._open, self._open_deck, demo=self._demo)

    def on_unmount(self) -> None:
        """Delete the demo store, if this screen built one."""
        self._demo_folders.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the demo and another try only after a failure, and the tabs only before one."""
        if action in ("demo", "retry"):
            return self.has_failed
        return action != "open_pane" or not self.has_failed

    def watch_has_failed(self, has_failed: bool) -> None:
        """Hide the tabs while there is no store for them."""
        self.header.display = not has_failed

    def action_open_pane(self, name: str) -> None:
        """Choose the pane that opens once the store has."""
        self.header.active_tab = name

    def action_retry(self) -> None:
        """Look for the store again."""
        self._start_again(self._open_deck, demo=self._demo)

    def action_demo(self) -> None:
        """Build the sample store in a temporary folder, and open it."""
        folder = TemporaryDirectory(prefix="memdeck-demo-", ignore_cleanup_errors=True)
        path = Path(self._demo_folders.enter_context(folder))

        def build_demo() -> "Deck":
            from memdeck_core.demo import open_demo

            return open_demo(path)

        self._start_again(build_demo, demo=True)

    def _start_again(self, open_deck: Callable[[], "Deck"], *, demo: bool) -> None:
        self.has_failed = False
        self.query_one(SafeText).show(_waiting_message(demo=demo))
        self._open(open_deck, demo=demo)

    @work(thread=True)
    def _open(self, open_deck: Callable[[], "Deck"], *, demo: bool) -> None:
        from memdeck_core.store import read_first_look

        try:
            deck = open_deck()
            read_first_look(deck.store)
            # Here the imports cannot block the screen, and Lance reads meanwhile.
            from memdeck.tui.monitor import first_report
            from memdeck_core.scopes import current_scope

            importlib.import_module("memdeck.tui.dashboard")
            TABS[0].import_pane()
            report = first_report(deck)
            project = current_scope(deck)
            scope = project if deck.agent.has_projects and project in report.scope_names else None
            self.post_message(self.Opened(deck, report, scope, demo))
        except Exception as error:  # noqa: BLE001 - the demo and a retry are still on offer
            self.post_message(self.OpeningFailed(error))

    @on(OpeningFailed)
    def _show_failure(self, failure: OpeningFailed) -> None:
        self.has_failed = True
        if isinstance(failure.error, SeveralStoresError):
            self._ask_which(failure.error.stores)
            return
        is_missing = isinstance(failure.error, NoStoreError)
        heading = "No memory store was found" if is_missing else "The store cannot be opened"
        demo_key = key_for(self.app, "opening.demo", "d")
        paragraphs = [
            safe(heading, "bold"),
            safe(describe_error(failure.error)),
            safe(f"Press {demo_key} to try memdeck on a sample store.", "$accent"),
        ]
        self.query_one(SafeText).show(Content("\n\n").join(paragraphs))

    def _ask_which(self, stores: Sequence[FoundStore]) -> None:
        from memdeck.tui.dialogs.questions import Choice, ChoiceDialog

        def open_chosen(choice: Choice[FoundStore] | None) -> None:
            if choice:
                self._start_again(partial(self._open_deck, choice.value), demo=False)

        retry_key = key_for(self.app, "opening.retry", "r")
        self.query_one(SafeText).show(f"There are several stores. Press {retry_key} to choose one.")
        choices = [Choice(store, store.agent.name, store.location) for store in stores]
        self.app.push_screen(ChoiceDialog("Open which store?", choices), open_chosen)


def _waiting_message(*, demo: bool) -> str:
    return "Building the demo…" if demo else "Opening the store…"
