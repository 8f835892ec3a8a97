"""What a server's searches read, so that they never wait for a write or for its index.

After a commit, the first search would have to bring the vectors and the word index up to date.
Instead the writer does that before it acknowledges, and until then searches read the version
before. Nobody has been told of the write yet, so nobody can miss it.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

import numpy as np

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.models.embedder import Embedder
from memdeck_core.search.engine import SearchSetCache, search
from memdeck_core.search.filters import attributes
from memdeck_core.search.query import Query
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import TableSpec

T = TypeVar("T")

_SEARCHED_TABLES = (MEMORIES, EVENTS, ATTRIBUTES)
_SECONDS_KEPT_WARM = 30
_MOST_KEPT_WARM = 4


class Views:
    """Get it with `deck.shared(Views)`."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._front: _View | None = None
        self._spare = SearchSetCache(deck)
        self._searched: dict[str, float] = {}
        self._changing = False
        self._lock = threading.Lock()

    def for_search(self, scope: str) -> Deck:
        """A deck that only reads, and has every write that has been acknowledged."""
        with self._lock:
            self._searched.pop(scope, None)
            self._searched[scope] = time.monotonic()
            if len(self._searched) > _MOST_KEPT_WARM:
                del self._searched[next(iter(self._searched))]
            return self._front if self._changing and self._front else self._latest()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the lease for commits that searches are to see once the block has ended."""
        with self._deck.store.writing():
            with self._lock:
                since = time.monotonic() - _SECONDS_KEPT_WARM
                scopes = [scope for scope, when in self._searched.items() if when > since]
                if shields := bool(scopes) and not self._changing:
                    self._latest()
                    self._changing = True
            try:
                yield
            finally:
                if shields:
                    self._publish(scopes)

    def _latest(self) -> "_View":
        front, snapshots = self._front, self._snapshots()
        if front is None or front.snapshots != snapshots:
            front = _View(
                self._deck, snapshots, front.corpora if front else SearchSetCache(self._deck)
            )
            self._front = front
        return front

    def _publish(self, scopes: list[str]) -> None:
        front = view = self._front
        assert front is not None
        try:
            with suppress(MemdeckError):  # The next search meets it too, and reports it.
                snapshots = self._snapshots()
                is_same = snapshots[MEMORIES] is front.snapshots[MEMORIES]
                view = _View(self._deck, snapshots, front.corpora if is_same else self._spare)
                self._spare = self._spare if is_same else front.corpora
                view.warm(scopes[:1] if is_same else scopes)
        finally:
            with self._lock:
                self._front, self._changing = view, False

    def _snapshots(self) -> dict[TableSpec, Snapshot]:
        return {spec: self._deck.store.snapshot(spec) for spec in _SEARCHED_TABLES}


class _PinnedStore(Store):
    def __init__(self, store: Store, snapshots: dict[TableSpec, Snapshot]) -> None:
        super().__init__(store.location.uri, read_only=True, user=store.user)
        self._live = store
        self._snapshots = snapshots

    def snapshot(self, spec: TableSpec) -> Snapshot:
        return self._snapshots.get(spec) or self._live.snapshot(spec)


class _View(Deck):
    """Two sets of corpora take turns: one is searched while the other is brought up to date."""

    def __init__(
        self, deck: Deck, snapshots: dict[TableSpec, Snapshot], corpora: SearchSetCache
    ) -> None:
        store = _PinnedStore(deck.store, snapshots)
        super().__init__(deck.settings, clock=deck.now, actor=deck.actor, store=store)
        self.snapshots = snapshots
        self.corpora = corpora
        self._live = deck
        self._embedder: list[Embedder | None] = []

    def embedder(self) -> Embedder | None:
        self._embedder = self._embedder or [self._live.embedder()]
        return self._embedder[0]

    def shared(self, build: Callable[[Deck], T]) -> T:
        return cast(T, self.corpora) if build is SearchSetCache else self._live.shared(build)

    def warm(self, scopes: list[str]) -> None:
        """Search for a made-up vector, which builds all that a search needs and calls no model."""
        width, embedder = self.snapshots[MEMORIES].vector_width, self.embedder()
        query = Query("memory")
        if embedder and width:
            query = Query(query.text, np.ones(width, np.float32), embedder.model)
        for scope in scopes:
            search(self, query, scope, limit=1, stages=Stages())
        attributes(self)
