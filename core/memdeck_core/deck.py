"""The context that every call into the core takes: which store, who is asking, and when."""

import getpass
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

from memdeck_core.clock import Clock, system_clock
from memdeck_core.config.settings import Settings
from memdeck_core.models.choose import choose_embedder
from memdeck_core.models.embedder import Embedder
from memdeck_core.store.events import Events
from memdeck_core.store.memories import Memories
from memdeck_core.store.store import OWN_TABLES, Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES

T = TypeVar("T")

_may_embed = ContextVar("may_embed", default=True)


class Deck:
    """A deck joins the settings, the agent, its store and the clock. It holds no rules.

    Making one does no I/O, and threads may share it. The store is the agent's, unless another is
    given, as for a folder in which memdeck itself has built a store.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        clock: Clock = system_clock,
        actor: str | None = None,
        store: Store | None = None,
    ) -> None:
        self.settings = settings
        self.now = clock
        self.actor = actor or _login_name()
        """The journal names this person for the changes made through this deck."""
        self.agent = settings.agent_class(self)
        self.store = store or self._open_store()
        self._shared: dict[Callable[..., Any], Any] = {}
        self._embedders: dict[str | None, Embedder | None] = {}
        self._lock = threading.RLock()

    def memories(self) -> Memories:
        """Return the latest memories. Keep the result for as long as you need one steady view."""
        return self.store.snapshot(MEMORIES).derive(Memories)

    def events(self) -> Events:
        """Return the latest events. There are none if the agent logs none and memdeck has not."""
        return self.store.snapshot(EVENTS).derive(Events)

    def embedder(self) -> Embedder | None:
        """Return the embedder for this store, or None if the operator turned embedding off."""
        if not _may_embed.get():
            return None
        model = self.memories().model
        with self._lock:
            if model not in self._embedders:
                self._embedders[model] = choose_embedder(self.settings, model)
            return self._embedders[model]

    def shared(self, build: Callable[["Deck"], T]) -> T:
        """Return `build(self)`, made only once, such as a cache or client that outlives a call."""
        with self._lock:
            if build not in self._shared:
                self._shared[build] = build(self)
            return cast(T, self._shared[build])

    def for_user(self, user: str) -> "Deck":
        """Return a deck that reads and changes only that user's rows, with the same models."""
        deck = Deck(self.settings, clock=self.now, actor=user, store=self.store.for_user(user))
        deck._embedders = self._embedders
        return deck

    def _open_store(self) -> Store:
        # The copy that a restore keeps of memdeck's own folder is a Lance store, for any agent.
        if Path(self.settings.store).name.startswith(OWN_TABLES):
            return Store(self.settings.store, read_only=self.settings.read_only)
        return self.agent.open_store()


@contextmanager
def without_embedder() -> Iterator[None]:
    """Turn embedding off in this thread, for work that nobody asked to send a text anywhere."""
    token = _may_embed.set(False)
    try:
        yield
    finally:
        _may_embed.reset(token)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "operator"
