"""Connecting a coding agent, so that memdeck recalls and captures for it at every turn.

An `Agent` is the owner of a store. A `Client` is a program that uses a store through memdeck, and
one store can serve several. To support another, subclass `Client` and add it to
`agents.connecting.CLIENTS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from memdeck_core.config.settings import Settings, settings_for

if TYPE_CHECKING:
    from collections.abc import Sequence

    from memdeck_core.config.places import Places
    from memdeck_core.deck import Deck
    from memdeck_core.journal.file_edits import FileEdit
    from memdeck_core.journal.file_plans import FileRequest

CLIENT_OPTION = "--client"
"""A command that has this option was written by `memdeck connect`."""


def with_store(settings: Settings, store: str | None) -> Settings:
    """Read the settings again for another store, or with None for the agent's own."""
    agents = settings.known_agents
    return settings_for(settings.agent_class, settings.places, known_agents=agents, store=store)


@dataclass(frozen=True)
class Launch:
    """How a client starts its memdeck."""

    command: list[str]
    environment: dict[str, str]

    def store(self, settings: Settings) -> str:
        """Return the store that it serves in the working directory of these settings."""
        options = dict(zip(self.command, self.command[1:], strict=False))
        return with_store(settings, options.get("--store")).store


@dataclass(frozen=True)
class ClientSetup:
    """Changes to a client's files, and what a person should know before confirming them."""

    requests: list[FileRequest]
    notes: list[str] = field(default_factory=list)


class MissCause(StrEnum):
    """Why a turn went on without memdeck. A client's own record uses these values."""

    MISSING = "missing"
    SLOW = "slow"
    STOPPED = "stopped"
    FAILED = "failed"
    OLD_PLUGIN = "old-plugin"


@dataclass(frozen=True)
class MissedStep:
    """A recall or a capture that a client had to leave out."""

    at: int
    step: str
    """Either "recall" or "capture"."""
    cause: MissCause


class Client(ABC):
    """A coding agent, as it is set up for the user of these folders."""

    name: ClassVar[str]
    """The client's name in `memdeck connect NAME`, and in the events that it logs."""
    title: ClassVar[str]

    def __init__(self, places: Places) -> None:
        self.places = places

    @property
    @abstractmethod
    def launch_file(self) -> Path:
        """The file that says how the client starts memdeck."""

    @abstractmethod
    def launch(self) -> Launch | None:
        """Return how the client starts memdeck, or None if it is not connected."""

    def is_outdated(self) -> bool:
        """Return whether the client runs code that another version of memdeck installed."""
        return False

    @abstractmethod
    def connecting(self, deck: Deck, launch: Launch) -> ClientSetup:
        """Return the changes that connect the client. They may already hold."""

    @abstractmethod
    def disconnecting(self, deck: Deck, journalled: Sequence[FileEdit]) -> ClientSetup:
        """Return the changes to make once these edits, which connected it, have been taken back.

        The edits may be in another store's journal, so the changes must be enough by themselves.
        """

    @abstractmethod
    def missed_steps(self, since: int) -> list[MissedStep]:
        """Return what the client has had to leave out since that time. This must not raise."""
