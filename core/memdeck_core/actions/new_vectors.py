"""Embedding one user's memories anew: first into a table of their own, then all at once."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, RefusedError
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress
from memdeck_core.search.expansions import text_digest
from memdeck_core.search.space import comparable, labelled_as
from memdeck_core.store.arrow import is_in, with_column
from memdeck_core.store.rewidth import change_width
from memdeck_core.store.spec import VECTOR, Row
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.store.tables.reembedding import NEW_VECTORS

_TEXTS_IN_A_CALL = 32
_ROWS_IN_A_COMMIT = 512


@dataclass(frozen=True)
class Reembedding:
    deck: Deck
    embedder: Embedder
    width: int
    everything: bool = False

    @property
    def changes_width(self) -> bool:
        return self.deck.memories().snapshot.vector_width not in (None, self.width)

    def stale(self) -> pa.Table:
        """The rows, in any status, that need a new vector."""
        memories = self.deck.memories()
        rows = memories.rows
        if self.everything or self.changes_width:
            return rows
        unfit = rows["id"].filter(~comparable(memories, rows, self.embedder.model))
        return rows.filter(is_in(rows["id"], unfit.to_pylist()))  # An id's rows change together.

    def waiting(self, rows: pa.Table) -> dict[str, str]:
        """Of these rows' texts, those with no new vector yet, each with the id of a row."""
        ready = set(self._staged()["textDigest"].to_pylist())
        pairs = zip(rows["text"].to_pylist(), rows["id"].to_pylist(), strict=True)
        return {text: id_ for text, id_ in pairs if text_digest(text) not in ready}

    def stage(self, progress: Progress) -> None:
        """Embed what is waiting. Whatever stops it, what was embedded is kept."""
        while waiting := list(self.waiting(stale := self.stale()).items()):
            total, rows = stale.num_rows, list[Row]()
            try:
                for start in range(0, len(waiting), _TEXTS_IN_A_CALL):
                    progress("Embedding", total - len(waiting) + start, total)
                    rows += self._embedded(waiting[start : start + _TEXTS_IN_A_CALL])
                    if len(rows) >= _ROWS_IN_A_COMMIT:
                        full, rows = rows, []
                        self.deck.store.table(NEW_VECTORS).append(full)
            finally:
                self.deck.store.table(NEW_VECTORS).append(rows)

    def switch(self) -> int:
        """Put the new vectors in place, in one commit. Returns how many memories got one."""
        staged, table = self._staged(), self.deck.store.table(MEMORIES)
        ids = set(self.stale()["id"].to_pylist())
        if self.changes_width:
            change_width(table, self.width, lambda rows: self._with_vectors(rows, staged))
        else:
            table.rewrite(ids, lambda rows: self._with_vectors(rows, staged))
        left = self.deck.store.snapshot(NEW_VECTORS).read(["id"])["id"]
        self.deck.store.table(NEW_VECTORS).delete(set(left.to_pylist()))
        return len(ids)

    def _embedded(self, texts_and_ids: list[tuple[str, str]]) -> list[Row]:
        model = self.embedder.model
        vectors = self.embedder.embed([text for text, _ in texts_and_ids])
        if vectors.shape[1] != self.width:
            raise ModelError(f"{model} changed from {self.width} dimensions to {vectors.shape[1]}.")
        return [
            {"id": id_, "textDigest": text_digest(text), "embeddingModel": model, VECTOR: vector}
            for (text, id_), vector in zip(texts_and_ids, vectors, strict=True)
        ]

    def _staged(self) -> pa.Table:
        rows = self.deck.store.snapshot(NEW_VECTORS).read(NEW_VECTORS.schema.names)
        rows = rows.filter(labelled_as(rows, self.embedder.model))
        return rows.filter(pc.equal(pc.list_value_length(rows[VECTOR]), self.width))

    def _with_vectors(self, rows: pa.Table, staged: pa.Table) -> pa.Table:
        digests = [text_digest(text or "") for text in rows["text"].to_pylist()]
        places = pc.index_in(pa.array(digests, pa.string()), staged["textDigest"])
        if places.null_count:
            raise RefusedError(
                "Memories changed while they were being embedded, so no vector was replaced.",
                "Run this again; what has been embedded is kept.",
            )
        rows = with_column(rows, VECTOR, staged[VECTOR].take(places))
        for name, value in (("embeddingModel", self.embedder.model), ("vectorDim", self.width)):
            rows = with_column(rows, name, pa.repeat(value, rows.num_rows))
        return rows
