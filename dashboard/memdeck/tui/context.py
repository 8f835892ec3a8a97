"""What the operator is looking at."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.text import one_line

ALL_SCOPES = "all scopes"


@dataclass(frozen=True)
class Window:
    label: str
    days: int | None


WINDOWS = (
    Window("all time", None),
    Window("last 24 hours", 1),
    Window("last 7 days", 7),
    Window("last 30 days", 30),
    Window("last 90 days", 90),
)


@dataclass(frozen=True)
class Context:
    """Immutable, so a worker can keep one. Panes load again whenever it is replaced."""

    deck: Deck
    scope: str | None = None
    """None stands for all scopes."""
    window: Window = WINDOWS[0]
    scope_names: Mapping[str, str] = field(default_factory=dict)
    revision: int = 0
    """Differs after every commit to the store."""

    @property
    def scopes(self) -> tuple[str] | None:
        """The chosen scope in the form that `Memories.within` and `Events.within` take."""
        return None if self.scope is None else (self.scope,)

    @property
    def since(self) -> int | None:
        """The start of the time window, if it has one."""
        return None if self.window.days is None else self.deck.now() - self.window.days * DAY

    @property
    def read_only(self) -> bool:
        return self.deck.settings.read_only

    def is_about_the_same(self, other: "Context") -> bool:
        """Whether the two differ, if at all, only in how recent they are."""
        return (self.deck, self.scope, self.window) == (other.deck, other.scope, other.window)

    def name_of(self, scope: str | None) -> str:
        """A scope's name, fit to show."""
        if scope is None:
            return ALL_SCOPES
        return one_line(self.scope_names.get(scope, scope), 60) or "(no scope)"
