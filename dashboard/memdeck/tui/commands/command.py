"""What a command is, and what it runs on."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from textual.app import App
from textual.binding import Binding

from memdeck.tui.context import Context
from memdeck.tui.keys import default_key
from memdeck_core.deck import Deck

READ_ONLY = "memdeck is in read-only mode."


@dataclass(frozen=True)
class Invocation:
    """An invocation holds what was selected when a command's key was pressed."""

    app: App[Any]
    context: Context
    memories: list[str]
    """The ids of the marked memories, or else of the one under the cursor."""
    scope: str | None
    """The scope that is selected in the pane."""

    @property
    def deck(self) -> Deck:
        """Return the deck that the dashboard shows."""
        return self.context.deck

    @property
    def required_scope(self) -> str:
        """Return the selected scope, for a command that declares that it needs one."""
        assert self.scope is not None
        return self.scope


@dataclass(frozen=True)
class Command:
    """A command is an action that works in every pane where it applies."""

    id: str
    """The command's name in the user's keymap. The manual lists it, so it must not change."""
    key: str
    label: str
    """A word or two, in lower case, for the key bar."""
    about: str
    """A short imperative sentence, for the help and the command palette."""
    run: Callable[[Invocation], Awaitable[object]]
    """This is run as a flow, so it may await dialogs, and any error that it raises is shown."""
    _: KW_ONLY
    needs: Literal["memories", "memory", "scope"] | None = None
    """What must be selected: any number of memories, exactly one, or a scope."""
    writes: bool = False
    """Whether the command writes to the store. If so, read-only mode takes it away."""
    in_key_bar: bool = False

    @property
    def binding(self) -> Binding:
        """Return the dashboard's binding that runs the command."""
        action = f"command({self.id!r})"
        key = default_key(self.key, self.id)
        return Binding(key, action, self.label, self.in_key_bar, tooltip=self.about, id=self.id)

    def why_unavailable(self, invocation: Invocation) -> str | None:
        """Return why the command does not apply here and now, or None if it does."""
        if self.writes and invocation.context.read_only:
            return READ_ONLY
        if self.needs == "scope" and invocation.scope is None:
            return "First choose one scope, in Memories."
        if self.needs in ("memories", "memory") and not invocation.memories:
            return "First select a memory."
        if self.needs == "memory" and len(invocation.memories) > 1:
            return "It takes one memory, and several are selected."
        return None
