"""What any widget or command may ask of the dashboard. Send one with `tell_dashboard`."""

from dataclasses import dataclass
from typing import Any

from textual.app import App
from textual.message import Message

from memdeck_core.deck import Deck


@dataclass(frozen=True)
class Target:
    """Where to land in a pane. A pane ignores the parts that mean nothing to it."""

    scope: str | None = None
    """Becomes the dashboard's scope; None leaves that as it is."""
    memory_id: str | None = None
    topic: str | None = None
    """A word that the pane defines, such as a kind of finding."""
    action: str | None = None
    """One of the pane's `ERRANDS`, to run on arrival."""


@dataclass
class Jump(Message):
    """Show the pane with this `NAME`, and take it to the target."""

    pane: str
    target: Target | None = None


@dataclass
class ScopeChosen(Message):
    scope: str | None


class StoreChanged(Message):
    """memdeck wrote to the store: look now, instead of at the next refresh."""


@dataclass
class SwitchDeck(Message):
    """Look through another deck, such as another user's, from now on."""

    deck: Deck


def tell_dashboard(app: App[Any], message: Message) -> None:
    """Unlike `post_message`, this also works from a dialog or a command."""
    for screen in app.screen_stack:
        if screen.id == "dashboard":
            screen.post_message(message)
