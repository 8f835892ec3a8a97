"""Entry points for programs that use memdeck as a library."""

from pathlib import Path

from memdeck_core.clock import Clock, system_clock
from memdeck_core.config.settings import load_settings
from memdeck_core.deck import Deck
from memdeck_core.errors import NoStoreError
from memdeck_core.search.engine import search as search_memories

__all__ = ["open_deck", "search_memories"]


def open_deck(
    store: str | Path | None = None,
    *,
    opencode_data: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
    must_exist: bool = True,
    clock: Clock = system_clock,
) -> Deck:
    """Open a store, by default the plugin's. The first change creates one that is missing."""
    settings = load_settings(
        store=store, opencode_data=opencode_data, embedder=embedder, read_only=read_only
    )
    deck = Deck(settings, clock=clock)
    try:
        deck.store.check()
    except NoStoreError:
        if must_exist:
            raise
    return deck
