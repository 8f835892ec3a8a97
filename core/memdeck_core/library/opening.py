"""Choosing the agent, loading the settings and opening a store.

The dashboard loads the settings before its first frame, so importing this module must not
import Lance, Arrow or NumPy.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from memdeck_core.adapter.agent import Agent
from memdeck_core.adapter.finding import FoundStore, choose_store, find_stores
from memdeck_core.agents.claude_code.agent import ClaudeCode
from memdeck_core.agents.memory_lancedb.agent import MemoryLanceDB
from memdeck_core.agents.memory_lancedb_pro.agent import MemoryLanceDBPro
from memdeck_core.agents.opencode.agent import OpenCode
from memdeck_core.clock import Clock, system_clock
from memdeck_core.config.places import Places
from memdeck_core.config.settings import Settings, settings_for
from memdeck_core.errors import NoStoreError

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

AGENTS: tuple[type[Agent], ...] = (
    OpenCode,
    ClaudeCode,
    MemoryLanceDBPro,
    MemoryLanceDB,
)
"""The agents that memdeck supports. The first is the default."""


def load_settings(
    *,
    store: str | Path | None = None,
    agent: str | None = None,
    opencode_data: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
    environ: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Settings:
    """Choose the agent and its store, and read the settings. A given argument beats them."""
    places = _places(environ, cwd)
    chosen = choose_store(AGENTS, places, agent, str(store) if store else None)
    return settings_for(
        chosen.agent,
        places,
        known_agents=AGENTS,
        store=store,
        found_store=chosen.location,
        conversations=opencode_data,
        embedder=embedder,
        read_only=read_only,
    )


def default_settings() -> Settings:
    """Read the settings without looking for stores, for work that needs only memdeck's own."""
    return settings_for(AGENTS[0], _places(), known_agents=AGENTS)


def stores_on_this_machine() -> list[FoundStore]:
    """Return every store of every supported agent that can be found without being named."""
    return find_stores(AGENTS, _places())


def open_deck(
    store: str | Path | None = None,
    *,
    agent: str | None = None,
    opencode_data: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
    must_exist: bool = True,
    clock: Clock = system_clock,
) -> Deck:
    """Open a store, by default the agent's. The first change creates one that is missing."""
    from memdeck_core.deck import Deck

    settings = load_settings(
        store=store,
        agent=agent,
        opencode_data=opencode_data,
        embedder=embedder,
        read_only=read_only,
    )
    deck = Deck(settings, clock=clock)
    try:
        deck.store.check()
    except NoStoreError:
        if must_exist:
            raise
    return deck


def _places(environ: Mapping[str, str] | None = None, cwd: Path | None = None) -> Places:
    return Places(dict(os.environ) if environ is None else environ, cwd or Path.cwd())
