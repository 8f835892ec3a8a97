"""What the user is looking at, and the messages that ask the dashboard to change it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from textual.app import App
from textual.message import Message

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.text import one_line

ALL_SCOPES = "all scopes"
DASHBOARD_ID = "dashboard"


@dataclass(frozen=True)
class TimeWindow:
    """A time window reaches back a number of days from now, or without limit."""

    label: str
    days: int | None


TIME_WINDOWS = (
    TimeWindow("all time", None),
    TimeWindow("last 24 hours", 1),
    TimeWindow("last 7 days", 7),
    TimeWindow("last 30 days", 30),
    TimeWindow("last 90 days", 90),
)


@dataclass(frozen=True)
class Context:
    """The context names the store, the scope and the time window on screen.

    A context is immutable, so a worker can keep one. The open pane loads again whenever the
    dashboard replaces it.
    """

    deck: Deck
    scope: str | None = None
    """None stands for all scopes."""
    window: TimeWindow = TIME_WINDOWS[0]
    scope_names: Mapping[str, str] = field(default_factory=dict)
    revision: int = 0
    """The revision differs after every commit to the store."""

    @property
    def view(self) -> tuple[Deck, str | None, TimeWindow]:
        """Return what the user chose. Contexts with equal views differ only in their age."""
        return self.deck, self.scope, self.window

    @property
    def since(self) -> int | None:
        """Return the start of the time window, if it has one."""
        if self.window.days is None:
            return None
        return self.deck.now() - self.window.days * DAY

    @property
    def read_only(self) -> bool:
        """Return whether memdeck was started in read-only mode."""
        return self.deck.settings.read_only

    def name_of(self, scope: str | None) -> str:
        """Return a scope's name in a form that is safe to show."""
        if scope is None:
            return ALL_SCOPES
        return one_line(self.scope_names.get(scope, scope), 60) or "(no scope)"


@dataclass(frozen=True)
class JumpTarget:
    """A target says where to land in a pane. A pane ignores the parts that mean nothing to it."""

    scope: str | None = None
    """This becomes the dashboard's scope. None leaves the scope as it is."""
    memory_id: str | None = None
    topic: str | None = None
    """A word that the pane defines, such as a kind of finding."""
    moment: int | None = None
    """The time that the topic is about, such as that of a fix."""
    action: str | None = None
    """One of the pane's `PALETTE_ACTIONS`, to run on arrival."""


@dataclass
class Jump(Message):
    """Show the pane with this `NAME`, and take it to the target."""

    pane: str
    target: JumpTarget | None = None


@dataclass
class ScopeChosen(Message):
    """Show this scope from now on, or all scopes for None."""

    scope: str | None


class StoreChanged(Message):
    """Look at the store now and not at the next refresh, because memdeck has written to it."""


@dataclass
class SwitchDeck(Message):
    """Show another deck from now on, such as that of another user or another store."""

    deck: Deck


def tell_dashboard(app: App[Any], message: Message) -> None:
    """Send the dashboard a message. Unlike `post_message`, this works from dialogs and commands."""
    for screen in app.screen_stack:
        if screen.id == DASHBOARD_ID:
            screen.post_message(message)
