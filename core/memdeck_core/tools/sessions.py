"""What each conversation has been given, so that it is not given the same memory again.

A conversation can outlive the memdeck that served it, so the record is a file in the store's
cache. It holds ids and checksums, and no text. Losing it costs only a repeated memory.
"""

import hashlib
import json
import logging
import time
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.store.memories import ACTIVE, Memory

_log = logging.getLogger(__name__)

_SECONDS_KEPT = 30 * 86_400


@dataclass(frozen=True)
class GivenBlock:
    """The memories that one recall put into a conversation."""

    recall_id: str
    checksums: dict[str, int]
    """The checksum of each memory's text at that time, by the memory's id."""

    def is_current(self, deck: Deck, scope: str) -> bool:
        """Return whether the scope could still recall each memory, with the same text."""
        scopes = deck.settings.agent.readable_scopes(scope)
        for memory_id, given in self.checksums.items():
            memory = deck.memories().get(memory_id)
            if memory is None or memory.status != ACTIVE or memory.scope not in scopes:
                return False
            if checksum(memory) != given:
                return False
        return True


class SessionRecords:
    """The blocks that each session has. Get it with `deck.shared(SessionRecords)`."""

    def __init__(self, deck: Deck) -> None:
        self._folder = deck.settings.cache_dir / "sessions"
        self._user = deck.store.user
        self._is_tidy = False

    def blocks(self, session: str) -> list[GivenBlock]:
        """Return the session's blocks. A record that is missing or damaged has none."""
        try:
            lines = self._path(session).read_bytes().splitlines()
            return [GivenBlock(**json.loads(line)) for line in lines]
        except (OSError, ValueError, TypeError):
            return []

    def add(self, session: str, block: GivenBlock) -> None:
        """Record that the session has been given a block."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._path(session).open("a") as file:
                file.write(json.dumps(asdict(block)) + "\n")
        except OSError as error:
            _log.warning("What a session was given is not recorded: %s", error)
        if not self._is_tidy:
            self._is_tidy = True
            self._remove_old()

    def forget(self, session: str) -> None:
        """Record that the session no longer has any of its blocks."""
        self._path(session).unlink(missing_ok=True)

    def _path(self, session: str) -> Path:
        name = hashlib.sha256(json.dumps([self._user, session]).encode()).hexdigest()[:32]
        return self._folder / f"{name}.jsonl"

    def _remove_old(self) -> None:
        for path in self._folder.glob("*.jsonl"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _SECONDS_KEPT:
                    path.unlink()


def checksum(memory: Memory) -> int:
    """Return a number that changes with the memory's text, and that its copies share."""
    return zlib.crc32(memory.text.encode(errors="replace"))


def still_valid(
    deck: Deck, scope: str, blocks: Iterable[GivenBlock], kept: Collection[str]
) -> list[GivenBlock]:
    """Return those of the blocks that a client has kept, and that it may go on sending."""
    return [block for block in blocks if block.recall_id in kept and block.is_current(deck, scope)]
