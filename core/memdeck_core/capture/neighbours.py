"""The stored memories that a new text has to be compared with."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.capture.screening import words_of
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.search.word_index import Scores
from memdeck_core.store.arrow import is_in, normalize
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.spec import VECTOR, Row

_COLUMNS = ["id", "text", "scope", "status", "embeddingModel", "vectorDim", "row"]
_CLOSEST = 8


@dataclass(frozen=True)
class Neighbour:
    id: str
    text: str
    cosine: float = 0.0


class Neighbourhood:
    """The active memories of some scopes, and the rows that are about to join them."""

    def __init__(self, memories: Memories, scopes: tuple[str, ...] | None, pending: list[Row]):
        self._memories = memories
        self._scopes = scopes
        self._pending = pending
        rows = memories.table.select(_COLUMNS)
        wanted = pc.equal(rows["status"], "active")
        if scopes is not None:
            wanted = pc.and_(wanted, is_in(rows["scope"], scopes))
        self._rows = rows.filter(wanted)
        self._spaces: dict[str, VectorSpace] = {}

    def holding(self, text: str) -> str | None:
        """The id of a memory with exactly this text."""
        if (place := pc.index(self._rows["text"], text).as_py()) >= 0:
            return str(self._rows["id"][place].as_py())
        return next((row["id"] for row in self._joining() if row["text"] == text), None)

    def nearest(self, embedding: Row) -> list[Neighbour]:
        """By cosine, among the vectors of the same model; none for a text that has no vector."""
        vector, model = embedding[VECTOR], embedding["embeddingModel"]
        if not vector.any():
            return []
        found = [
            Neighbour(row["id"], row["text"], float(normalize(row[VECTOR]) @ normalize(vector)))
            for row in self._joining()
            if row["embeddingModel"] == model
        ]
        if model not in self._spaces:
            self._spaces[model] = VectorSpace(self._memories, self._rows, model)
        if (space := self._spaces[model]).usable.any() and space.width == vector.size:
            cosines = space.cosines(vector)
            best = np.argsort(-cosines, kind="stable")[: min(_CLOSEST, space.usable.sum())]
            found += _neighbours(self._rows.take(best), cosines[best])
        return sorted(found, key=lambda neighbour: -neighbour.cosine)[:_CLOSEST]

    def sharing_words(self, text: str) -> list[Neighbour]:
        """Those most of whose words the text repeats, however long it is. It needs no vectors."""
        words = words_of(text)
        rows = (*self._rows.select(["id", "text"]).to_pylist(), *self._joining())
        known = [Neighbour(row["id"], row["text"]) for row in rows]

        def share(neighbour: Neighbour) -> float:
            own = words_of(neighbour.text)
            return len(own & words) / (1 + min(len(own), len(words)))

        shares = np.fromiter(map(share, known), float, len(known))
        return [known[i] for i in np.argsort(-shares, kind="stable")[:_CLOSEST] if shares[i]]

    def _joining(self) -> list[Row]:
        return [r for r in self._pending if self._scopes is None or r["scope"] in self._scopes]


def _neighbours(rows: pa.Table, cosines: Scores) -> list[Neighbour]:
    return list(map(Neighbour, rows["id"].to_pylist(), rows["text"].to_pylist(), cosines.tolist()))
