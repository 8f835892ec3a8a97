"""Finding the agents' stores on this machine, and choosing the one that a command works on."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.adapter.agent import Agent
from memdeck_core.config.places import Places
from memdeck_core.config.settings import absolute_location
from memdeck_core.errors import BadInputError


@dataclass(frozen=True)
class FoundStore:
    """A store, with the agent that keeps it."""

    agent: type[Agent]
    location: str
    """The store's absolute folder, or its URI."""


class SeveralStoresError(BadInputError):
    """More than one store could be meant, and the operator has to choose."""

    def __init__(self, stores: Sequence[FoundStore]) -> None:
        names = [store.agent.name for store in stores]
        lines = []
        for store in stores:
            if names.count(store.agent.name) == 1:
                lines.append(f"  --agent {store.agent.name}  ({store.location})\n")
            else:
                lines.append(f"  --store {shlex.quote(store.location)}  ({store.agent.name})\n")
        super().__init__(
            f"There are {len(stores)} memory stores on this machine. Choose one with its option:\n"
            f"{''.join(lines)}To keep the choice, set MEMDECK_AGENT or MEMDECK_STORE."
        )
        self.stores = tuple(stores)


def find_stores(agents: Sequence[type[Agent]], places: Places) -> list[FoundStore]:
    """Return the stores of these agents. One on object storage is listed without being asked."""
    found: dict[str, FoundStore] = {}
    for agent in agents:
        for location in _likely_locations(agent, places):
            if location not in found and _is_store_of(agent, location, agents):
                found[location] = FoundStore(agent, location)
    return list(found.values())


def choose_store(
    agents: Sequence[type[Agent]], places: Places, name: str | None, store: str | None
) -> FoundStore:
    """Return the store that an agent's name, a location, both or neither stand for.

    Without a location, it is the store in the settings of the named agent, or of the first, if
    that exists, and otherwise the only one found. The result need not exist.
    """
    if name:
        agents = [_agent_named(agents, name)]
    if store:
        location = absolute_location(places, store)
        return FoundStore(_keeper_of(agents, places, location), location)
    usual = FoundStore(agents[0], _configured_location(agents[0], places))
    if _is_in_use(usual.location):
        return usual
    found = find_stores(agents, places)
    if len(found) > 1:
        raise SeveralStoresError(found)
    return found[0] if found else usual


def _is_store_of(agent: type[Agent], location: str, agents: Sequence[type[Agent]]) -> bool:
    """Tell whether a likely location has the agent's store, even one too damaged to recognise."""
    if _is_remote(location):
        return True
    if not _is_in_use(location):
        return False
    if agent.recognises(location):
        return True
    has_table = _is_in_use(f"{location}/memories.lance/_versions")
    return has_table and not any(other.recognises(location) for other in agents)


def _agent_named(agents: Sequence[type[Agent]], name: str) -> type[Agent]:
    for agent in agents:
        if agent.name == name.strip().lower():
            return agent
    names = ", ".join(agent.name for agent in agents)
    raise BadInputError(f"memdeck knows no agent {name[:100]!a}.", f"Choose one of {names}.")


def _keeper_of(agents: Sequence[type[Agent]], places: Places, location: str) -> type[Agent]:
    """Return the agent that knows the store by its content or its settings, or else the first."""
    if len(agents) == 1:
        return agents[0]
    for agent in agents:
        if agent.recognises(location):
            return agent
    for agent in agents:
        if location in _likely_locations(agent, places):
            return agent
    return agents[0]


def _configured_location(agent: type[Agent], places: Places) -> str:
    return absolute_location(places, agent.find_installation(places).store)


def _likely_locations(agent: type[Agent], places: Places) -> list[str]:
    """Return where the agent's stores may be. An unusable path must not hide other stores."""
    locations = []
    for store in agent.likely_stores(places):
        try:
            locations.append(absolute_location(places, store))
        except BadInputError:
            continue
    return locations


def _is_remote(location: str) -> bool:
    return "://" in location


def _is_in_use(location: str) -> bool:
    """Tell whether anything is there. A store that is damaged or unreadable is still the one."""
    if _is_remote(location):
        return True
    try:
        with os.scandir(location) as entries:
            return any(entries)
    except FileNotFoundError:
        return False
    except OSError:
        return True
