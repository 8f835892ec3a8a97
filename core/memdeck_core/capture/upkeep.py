"""Keeping the store's tables in order, and searches quick, while agents write."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TypeVar, cast

import numpy as np
from cachetools import TTLCache

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, StoreError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.models.embedder import Embedder
from memdeck_core.recalls.recalls import save_stamps
from memdeck_core.search.engine import SearchSetCache, search_memories
from memdeck_core.search.filters import attributes
from memdeck_core.search.query import Query
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.store import Store
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import DEFAULT_USER, TableSpec

T = TypeVar("T")

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 600
_APPENDED_TABLES = (MEMORIES, EVENTS, TASKS, RECALLS)
_SEARCHED_TABLES = (MEMORIES, EVENTS, ATTRIBUTES)
_SECONDS_KEPT_WARM = 30
_MOST_SCOPES_KEPT_WARM = 4


# The tables


def create_tables(deck: Deck, likely_width: int | None = None) -> None:
    """Create the agent's tables unless they exist. This fixes the width of the vectors.

    The width is the embedder's. If that gives no answer, it is `likely_width`, or else the width
    of the default user's table.
    """
    if deck.store.snapshot(MEMORIES).exists:
        return
    probe = embed_texts(deck, ["memdeck"]).columns[0]
    if probe["embeddingModel"] != NOT_EMBEDDED:
        likely_width = probe["vectorDim"]
    default_width = deck.store.for_user(DEFAULT_USER).snapshot(MEMORIES).vector_width
    deck.store.create(likely_width or default_width or probe["vectorDim"])


def join_fragments(deck: Deck) -> None:
    """Join the small fragments that appends leave. A failure only leaves that for next time."""
    try:
        for spec in _APPENDED_TABLES:
            table = deck.store.table(spec)
            if table.is_fragmented():
                with deck.shared(SearchViews).changing():
                    protect_evidence(deck)
                    table.join_small_fragments()
    except StoreError as error:
        _log.warning("%s", error)


def protect_evidence(deck: Deck) -> None:
    """Save the evidence of past recalls, unless that was done in the last few minutes.

    Call this before a commit to the memories, which can set off the removal of old versions. Only
    versions that are at least a day old are removed, so saving now and then loses nothing. The
    recalls of other users than the default one are logged whole, and need no evidence.
    """
    if deck.store.user == DEFAULT_USER:
        deck.shared(_EvidenceSaver).save_if_due()


class _EvidenceSaver:
    """Remembers when a deck's evidence was last saved."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._saved_at = float("-inf")

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            save_stamps(self._deck)
            self._saved_at = time.monotonic()


# What a server's searches read


class SearchViews:
    """Gives a server's searches a view of the store, so that they never wait for a write.

    After a commit, the first search would have to bring the vectors and the word index up to date.
    Instead the writer does that before it acknowledges, and until then searches read the previous
    version. Nobody has been told of the write yet, so nobody can miss it. Two caches of search
    sets take turns: one is searched while the other is brought up to date.

    Get it with `deck.shared(SearchViews)`.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._current: _PinnedDeck | None = None
        self._spare_search_sets = SearchSetCache(deck)
        self._searched_scopes: TTLCache[str, None] = TTLCache(
            _MOST_SCOPES_KEPT_WARM, _SECONDS_KEPT_WARM
        )
        self._is_changing = False
        self._lock = threading.Lock()

    def for_search(self, scope: str) -> Deck:
        """Return a read-only deck that has every write which has been acknowledged."""
        with self._lock:
            self._searched_scopes[scope] = None
            if self._is_changing and self._current:
                return self._current
            return self._refresh()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the lease for commits that searches are to see once the block has ended."""
        with self._deck.store.writing():
            pinned = None
            with self._lock:
                scopes = list(self._searched_scopes)
                # Nothing is pinned if nobody is searching, or if an outer block has done it.
                if scopes and not self._is_changing:
                    pinned = self._refresh()
                    self._is_changing = True
            try:
                yield
            finally:
                if pinned:
                    self._publish(pinned, scopes)

    def _refresh(self) -> "_PinnedDeck":
        """Make the current view show the latest version of the store, and return it."""
        snapshots = self._latest_snapshots()
        if self._current is None:
            self._current = _PinnedDeck(self._deck, snapshots, SearchSetCache(self._deck))
        elif self._current.snapshots != snapshots:
            self._current = _PinnedDeck(self._deck, snapshots, self._current.search_sets)
        return self._current

    def _publish(self, previous: "_PinnedDeck", scopes: list[str]) -> None:
        """Prepare a view of the latest version for these scopes, and then let searches use it."""
        view = previous
        try:
            with suppress(MemdeckError):  # The next search meets the error too, and reports it.
                snapshots = self._latest_snapshots()
                if snapshots[MEMORIES] is previous.snapshots[MEMORIES]:
                    view = _PinnedDeck(self._deck, snapshots, previous.search_sets)
                    view.warm_up(scopes[:1])
                else:
                    view = _PinnedDeck(self._deck, snapshots, self._spare_search_sets)
                    self._spare_search_sets = previous.search_sets
                    view.warm_up(scopes)
        finally:
            with self._lock:
                self._current = view
                self._is_changing = False

    def _latest_snapshots(self) -> dict[TableSpec, Snapshot]:
        return {spec: self._deck.store.snapshot(spec) for spec in _SEARCHED_TABLES}


class _PinnedStore(Store):
    """A read-only store in which some tables stay at fixed versions."""

    def __init__(self, store: Store, snapshots: dict[TableSpec, Snapshot]) -> None:
        super().__init__(store.location.uri, read_only=True, user=store.user)
        self._live = store
        self._snapshots = snapshots

    def snapshot(self, spec: TableSpec) -> Snapshot:
        return self._snapshots.get(spec) or self._live.snapshot(spec)


class _PinnedDeck(Deck):
    """A deck on a pinned store. It has its own search sets, and shares all else."""

    def __init__(
        self, deck: Deck, snapshots: dict[TableSpec, Snapshot], search_sets: SearchSetCache
    ) -> None:
        store = _PinnedStore(deck.store, snapshots)
        super().__init__(deck.settings, clock=deck.now, actor=deck.actor, store=store)
        self.snapshots = snapshots
        self.search_sets = search_sets
        self._live = deck
        self._pinned_embedder = cache(deck.embedder)

    def embedder(self) -> Embedder | None:
        return self._pinned_embedder()

    def shared(self, build: Callable[[Deck], T]) -> T:
        return cast(T, self.search_sets) if build is SearchSetCache else self._live.shared(build)

    def warm_up(self, scopes: list[str]) -> None:
        """Search for a made-up vector, which builds all that a search needs and calls no model."""
        width = self.snapshots[MEMORIES].vector_width
        embedder = self.embedder()
        query = Query("memory")
        if embedder and width:
            query = Query(query.text, np.ones(width, np.float32), embedder.model)
        for scope in scopes:
            search_memories(self, query, scope, limit=1, stages=Stages())
        attributes(self)
