"""Connecting a coding agent to a store, by the agent's name."""

from memdeck_core.adapter.connection import Client
from memdeck_core.agents.connecting import CLIENTS, plan_connecting, plan_disconnecting
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.journal.plan import Plan
from memdeck_core.text.display import one_line


def plan_connect(deck: Deck, name: str) -> Plan:
    """Plan to have memdeck recall and capture for a coding agent: "opencode" or "claude"."""
    return plan_connecting(deck, _client(deck.settings, name))


def plan_disconnect(deck: Deck, name: str) -> Plan:
    """Plan to take out what `plan_connect` added, and to put back what it switched off."""
    return plan_disconnecting(deck, _client(deck.settings, name))


def connected_store(settings: Settings, name: str) -> str | None:
    """Return the store to which a coding agent is connected, or None if it is not."""
    launch = _client(settings, name).launch()
    return launch.store(settings) if launch else None


def _client(settings: Settings, name: str) -> Client:
    for kind in CLIENTS:
        # The name of Claude Code's own store, as `memdeck stores` lists it, is taken too.
        if name in (kind.name, kind.title.lower().replace(" ", "-")):
            return kind(settings.places)
    names = " or ".join(kind.name for kind in CLIENTS)
    raise NotFoundError(f"memdeck cannot connect '{one_line(name, 40)}'.", f"Name {names}.")
