"""Everything that configures one run of memdeck."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from memdeck_core.config.agent import AgentSettings
from memdeck_core.config.options import EffectiveSetting, OptionResolver, read_layer
from memdeck_core.config.places import Places
from memdeck_core.config.sections import SECTIONS
from memdeck_core.errors import BadInputError, Problem

if TYPE_CHECKING:
    from memdeck_core.adapter.agent import Agent

T = TypeVar("T")

SETTINGS_FILE = "settings.json"
_STORE_VARIABLE = "MEMDECK_STORE"


@dataclass(frozen=True)
class Settings:
    """memdeck's own settings, the agent's, and the choices made on the command line."""

    store: str
    """The store's absolute folder, or its URI."""
    store_origin: str
    """The option, variable or file that named the store."""
    conversations: Path | None
    """The folder or file that holds the agent's conversations, if it keeps any."""
    embedder: str | None
    """The embedder that was asked for. None leaves the choice to the agent and the store."""
    read_only: bool
    agent_class: type[Agent]
    known_agents: tuple[type[Agent], ...]
    """All the agents that memdeck supports, among which the stores of a fleet are told apart."""
    agent: AgentSettings
    agent_configured: bool
    """Whether any file or variable shows that the agent's memory is in use here."""
    agent_effective: tuple[EffectiveSetting, ...]
    own_effective: tuple[EffectiveSetting, ...]
    notices: tuple[Problem, ...]
    """The faults that were found in the files and variables."""
    places: Places = dataclasses.field(repr=False)
    sections: Mapping[type, object] = dataclasses.field(repr=False)

    def own(self, section: type[T]) -> T:
        """Return one of the dataclasses in `config.sections`, with its values filled in."""
        return cast(T, self.sections[section])

    @property
    def cache_dir(self) -> Path:
        """The folder of this store's caches. It is outside the store, as looking never writes."""
        digest = hashlib.sha256(os.fsencode(self.store)).hexdigest()[:16]
        return self.places.own_data / "stores" / digest


def settings_for(
    agent_class: type[Agent],
    places: Places,
    *,
    known_agents: tuple[type[Agent], ...],
    store: str | Path | None = None,
    found_store: str | None = None,
    conversations: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
) -> Settings:
    """Read one agent's settings and memdeck's own. An argument that is given beats both.

    `store` is the one that the operator named, and `found_store` the one that memdeck chose.
    """
    installation = agent_class.find_installation(places)
    location = str(store or installation.store)
    origin = installation.store_origin
    if store:
        origin = _STORE_VARIABLE if location == places.environ.get(_STORE_VARIABLE) else "--store"
    elif found_store and found_store != absolute_location(places, location):
        location = found_store
        origin = "the only store found"
    location = absolute_location(places, location)
    if store or found_store:
        installation = agent_class.installation_of(places, location)
    notices = list(installation.notices)
    own_file = read_layer(places.own_config / SETTINGS_FILE, notices)
    resolver = OptionResolver([own_file] if own_file else [], places.environ, "MEMDECK_")
    sections: dict[type, object] = {kind: resolver.section(kind) for kind in SECTIONS}
    named_conversations = places.expand(str(conversations)) if conversations else None
    return Settings(
        store=location,
        store_origin=origin,
        conversations=named_conversations or installation.conversations,
        embedder=embedder,
        read_only=read_only,
        agent_class=agent_class,
        known_agents=known_agents,
        agent=installation.settings,
        agent_configured=installation.configured,
        agent_effective=installation.effective,
        own_effective=tuple(resolver.effective.values()),
        notices=(*notices, *resolver.notices),
        places=places,
        sections=sections,
    )


def absolute_location(places: Places, location: str) -> str:
    """Return the one spelling of a store's location, so that a folder has only one lock."""
    try:
        if location.lower().startswith("file://"):
            location = _path_of_file_uri(location)
        if "://" in location:
            return location.rstrip("/")
        return str(places.expand(location).resolve())
    except (ValueError, RuntimeError) as error:
        raise BadInputError(
            f"The store's path, {location!a}, cannot be used: {error}.",
            "Correct it, or, if it has accented letters, set PYTHONUTF8=1.",
        ) from None


def _path_of_file_uri(uri: str) -> str:
    from urllib.request import url2pathname  # This takes longer to import than all of `config`.

    host, slash, path = uri[len("file://") :].partition("/")
    if host.lower() not in ("", "localhost"):
        raise BadInputError(f"{uri!a} names the host {host!a}.", "Give the folder's own path.")
    return url2pathname(slash + path)


def with_agent_settings_reread(settings: Settings) -> Settings:
    """Return the settings with what the agent's files say now. The store stays the same."""
    fresh = settings_for(
        settings.agent_class, settings.places, known_agents=(), store=settings.store
    )
    return dataclasses.replace(
        settings, agent=fresh.agent, agent_effective=fresh.agent_effective, notices=fresh.notices
    )
