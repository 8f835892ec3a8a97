"""Commands: keys that work in every pane where they apply. Declare them in `tui/commands`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from textual.app import App
from textual.binding import Binding

from memdeck.tui.context import Context

READ_ONLY = "memdeck is in read-only mode."


@dataclass(frozen=True)
class Invocation:
    """What a command is run on."""

    app: App[Any]
    context: Context
    memories: list[str]
    """The ids of the marked memories, or else of the one under the cursor."""
    scope: str | None
    """The scope that is selected in the pane."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """`run` is awaited in a worker, so it may wait for dialogs; a `MemdeckError` is shown."""

    id: str
    """Its name in the keymap."""
    key: str
    label: str
    """A word or two, in lower case, for the key bar."""
    about: str
    """A short imperative sentence, for the help and the palette."""
    run: Callable[[Invocation], Awaitable[object]]
    needs: Literal["memories", "memory", "scope"] | None = None
    """What must be selected: any number of memories, exactly one, or a scope."""
    changes: bool = False
    """Whether it writes to the store. If so, read-only mode takes it away."""
    rank: int | None = None
    """Its place in the key bar, lowest first. None leaves it to the help and the palette."""

    @property
    def binding(self) -> Binding:
        action, show = f"command({self.id!r})", self.rank is not None
        return Binding(self.key, action, self.label, show, tooltip=self.about, id=self.id)

    def obstacle(self, invocation: Invocation) -> str | None:
        """Why the command does not apply here and now, if it does not."""
        if self.changes and invocation.context.read_only:
            return READ_ONLY
        if self.needs == "scope" and invocation.scope is None:
            return "First choose one scope, in Scopes."
        if self.needs in ("memories", "memory") and not invocation.memories:
            return "First select a memory."
        if self.needs == "memory" and len(invocation.memories) > 1:
            return "It takes one memory, and several are selected."
        return None
