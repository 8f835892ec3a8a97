"""The rows in reach of a search, for one version of the table."""

from abc import ABC, abstractmethod
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.search.geometry import Geometry
from memdeck_core.search.neighbours import Neighbours, Sessions, pairs_in_sessions
from memdeck_core.search.postings import WordIndex
from memdeck_core.store.memories import Memories

Scopes = tuple[str, ...] | None
"""None stands for all of them."""


class Reach(ABC):
    """One row for each memory. What a search needs of them is worked out when it first does."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        self.memories = memories
        self.scopes = scopes
        self.rows = rows
        self.last_words = earlier
        """The word index of this version once that is built, and until then of an earlier one."""
        self._neighbours: dict[str, Neighbours] = {}

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @abstractmethod
    def geometry(self, model: str) -> Geometry: ...

    @cached_property
    def sessions(self) -> Sessions:
        return pairs_in_sessions(self.rows)

    def neighbours(self, model: str) -> Neighbours:
        if model not in self._neighbours:
            self._neighbours[model] = Neighbours.judged(self.sessions, self.geometry(model))
        return self._neighbours[model]

    def place_of(self, memory_id: str) -> int | None:
        place: int = pc.index(self.rows["id"], memory_id).as_py()
        return None if place < 0 else place
