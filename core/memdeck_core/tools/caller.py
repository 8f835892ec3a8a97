"""Who is calling a tool, which deck serves them, and what their scopes and ids refer to."""

from __future__ import annotations

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from memdeck_core import capture, health, journal, scopes, store
from memdeck_core.config.agent import GLOBAL
from memdeck_core.errors import MemdeckError, NotFoundError, RefusedError
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask
from memdeck_core.tools.tool import ArgumentsError, ForbiddenError

if TYPE_CHECKING:
    import pyarrow as pa

    from memdeck_core.deck import Deck

PERSONAL = "personal"
"""This is the default scope of a caller over the network, who has no project folder here."""

_PROJECT_ID = re.compile(r"project:[\w:-]+")
_SHORTEST_PREFIX = 8
_EMBEDDING_SERVICES = ("ollama", "openai")


@dataclass(frozen=True)
class Caller:
    """Someone who calls a tool, with their rights."""

    deck: Deck
    """The deck that reads and changes this caller's rows, and no others."""
    operator: bool = True
    remote: bool = False
    """Whether the call came over the network. Replies then name none of this machine's files."""
    served: bool = False
    """Whether a server's workers are running, which log a recall after it has been answered."""
    client: str = ""
    """The name of the connected coding agent that makes the call, such as "claude"."""
    gave_up: threading.Event = field(default_factory=threading.Event)
    """A server sets this when the client stops waiting. The recall is then not logged."""
    is_agent: bool = True
    """This is False for the operator at a shell. A bare `undo` passes over an agent's changes."""

    def scope(self, reference: str | None) -> str:
        """Return the id of the scope that the caller names, or of their own if they name none."""
        if reference is None:
            return PERSONAL if self.remote else self.deck.shared(scopes.current_scope)
        if self.remote and self.deck.store.user != store.DEFAULT_USER:
            return reference  # This machine's folders are not another user's to probe.
        if _is_scope_id(self.deck, reference):
            return reference  # Listing the scopes would take longer than the search.
        return scopes.resolve_scope(self.deck, reference, allow_new=True)

    def memory(self, reference: str, scope: str | None) -> store.Memory:
        """Return the memory with this id or prefix, among those that the named scope can see."""
        visible_scopes = self.deck.settings.agent.readable_scopes(self.scope(scope))
        return self.memory_within(reference, visible_scopes, "current scope")

    def memory_within(
        self, reference: str, scope_ids: Collection[str] | None, description: str
    ) -> store.Memory:
        """Return a memory of any status from these scopes, or from any if they are None.

        If there is no such memory, the error says that it was not found in `description`.
        """
        memories = self.deck.memories()
        memory_id = full_id(reference, memories.within(scope_ids, hidden=True)["id"])
        memory = None if memory_id is None else memories.get(memory_id)
        if memory is None:
            raise NotFoundError(f"Memory {one_line(reference, 60)} not found in {description}.")
        return memory

    def apply(self, plan: journal.Plan) -> journal.Outcome:
        """Carry out a plan, and raise if none of it was done, since the reply will say it was."""
        outcome = journal.apply(self.deck, plan)
        if outcome.left_alone and not outcome.changes:
            raise RefusedError("It was changed by someone else in the meantime.", "Look again.")
        return outcome

    def require_operator(self, action: str) -> None:
        """Raise `ForbiddenError` unless the caller has the operator role."""
        if not self.operator:
            raise ForbiddenError(action)

    def without_store_paths(self, text: str) -> str:
        """Return the text, for a remote caller without the paths of the store and its files."""
        if not self.remote:
            return text
        settings = self.deck.settings
        folders = (settings.store, settings.conversations, settings.places.own_data)
        return _without_paths(text, [folder for folder in folders if folder])

    def censor(self, error: MemdeckError) -> None:
        """Mask the secrets in an error's message, and keep our paths from a remote caller."""
        message = self.without_store_paths(str(error))
        if self.remote:
            places = self.deck.settings.places
            message = _without_paths(message, (places.own_config, places.home, places.cwd))
        error.args = (mask(message),)


class Users:
    """Keeps one deck for each user of a store, so that their requests share caches and commits."""

    def __init__(self, deck: Deck) -> None:
        self._first_deck = deck
        self._decks = {deck.store.user: deck}
        self._lock = threading.Lock()

    def deck(self, user: str) -> Deck:
        """Return the user's deck."""
        with self._lock:
            if user not in self._decks:
                self._decks[user] = self._first_deck.for_user(user)
            return self._decks[user]

    def stored(self) -> list[Deck]:
        """Return the deck of everyone who has a table in the store."""
        return [self.deck(user) for user in self._first_deck.store.users()]

    def opened(self) -> list[Deck]:
        """Return the decks that have been asked for so far."""
        with self._lock:
            return list(self._decks.values())


def prepare_store(deck: Deck) -> None:
    """Create the store if there is none, so that it can be served. A read-only one must exist."""
    if deck.store.read_only:
        deck.store.check()
        return
    if deck.store.user != store.DEFAULT_USER:
        deck = deck.for_user(store.DEFAULT_USER)
    if deck.store.snapshot(store.MEMORIES).exists:
        return
    # An agent may silently cut its vectors to fit, so while its model is down, go by the name.
    likely_width = None
    if deck.settings.agent_configured or deck.settings.embedder in _EMBEDDING_SERVICES:
        likely_width = health.agent_model(deck).width
    capture.create_tables(deck, likely_width)


def full_id(reference: str, ids: pa.ChunkedArray) -> str | None:
    """Return the id that a reference stands for, or None. A short or ambiguous prefix raises."""
    try:
        resolved = store.resolve_id(reference, ids, "memory")
    except NotFoundError:
        return None
    if resolved != reference and len(reference) < _SHORTEST_PREFIX:
        raise ArgumentsError([("id", f"A prefix needs at least {_SHORTEST_PREFIX} characters.")])
    return resolved


def _is_scope_id(deck: Deck, reference: str) -> bool:
    import pyarrow.compute as pc

    if reference == GLOBAL or _PROJECT_ID.fullmatch(reference):
        return True
    stored = deck.store.snapshot(store.MEMORIES).read(["scope"])["scope"]
    return bool(pc.index(stored, reference).as_py() >= 0)


def _without_paths(message: str, folders: Collection[str | Path]) -> str:
    """Replace each path in the message that lies in one of these folders."""
    spellings = set()
    for folder in map(str, folders):
        # Lance's errors leave out a location's scheme, or its first slash.
        bare = folder.rpartition("://")[2].lstrip("/")
        spellings.add(folder)
        if "/" in bare:
            spellings.add(bare)
    longest_first = sorted(spellings - {"/"}, key=len, reverse=True)
    any_folder = "|".join(map(re.escape, longest_first))
    path = rf"(?<![\w/])(?:{any_folder})(?![\w-])(?:[\w./-]*[\w/])?"
    return re.sub(path, "(a path on the server)", message)
