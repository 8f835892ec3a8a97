"""Who is calling a tool, and what their words refer to."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, NotFoundError, RefusedError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.plan import Outcome, Plan
from memdeck_core.scopes.catalog import current_scope, resolve_scope
from memdeck_core.store.memories import Memory, resolve_id
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask
from memdeck_core.tools.errors import ArgumentsError, ForbiddenError

PERSONAL = "personal"
"""The default scope of a caller over the network, who has no project folder here."""

_SHORTEST_PREFIX = 8


@dataclass(frozen=True)
class Caller:
    deck: Deck
    """It reads and changes only this caller's rows."""
    operator: bool = True
    remote: bool = False
    """A remote caller names scopes by id alone: this machine's folders are not theirs to probe.

    Their recalls are logged by the server's workers, after the answer.
    """
    is_agent: bool = True
    """False for the operator at a shell. A bare `undo` passes over what an agent changed."""

    def scope(self, reference: str | None) -> str:
        if self.remote:
            return reference or PERSONAL
        if reference is None:
            return self.deck.shared(current_scope)
        return resolve_scope(self.deck, reference, allow_new=True)

    def reach(self, reference: str | None) -> tuple[str, ...]:
        return self.deck.settings.agent.reach(self.scope(reference))

    def memory(
        self, reference: str, scopes: Collection[str] | None, where: str = "current scope"
    ) -> Memory:
        """The memory, in any status, within `scopes`. None stands for all the caller's."""
        memories = self.deck.memories()
        id_ = full_id(reference, memories.within(scopes, hidden=True)["id"])
        if id_ is None or (memory := memories.get(id_)) is None:
            raise NotFoundError(f"Memory {one_line(reference, 60)} not found in {where}.")
        return memory

    def apply(self, plan: Plan) -> Outcome:
        """Carry out a plan whose reply will say that it was done, so none of it may be missing."""
        outcome = apply(self.deck, plan)
        if outcome.left_alone and not outcome.changes:
            raise RefusedError("It was changed by someone else in the meantime.", "Look again.")
        return outcome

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

    def require_operator(self, what: str) -> None:
        if not self.operator:
            raise ForbiddenError(what)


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


def full_id(reference: str, ids: pa.ChunkedArray) -> str | None:
    """The id that `reference` stands for. A prefix that is short or ambiguous is an error."""
    try:
        found = resolve_id(reference, ids, "memory")
    except NotFoundError:
        return None
    if len(reference) < _SHORTEST_PREFIX and pc.index(ids, reference).as_py() < 0:
        raise ArgumentsError([("id", f"A prefix needs at least {_SHORTEST_PREFIX} characters.")])
    return found
