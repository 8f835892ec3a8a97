"""Embedding one user's memories anew: first into a table of their own, then all at once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.errors import ModelError, RefusedError
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress
from memdeck_core.search.expansions import text_digest
from memdeck_core.search.space import comparable, labelled_as
from memdeck_core.store.arrow import Matrix, is_in, with_column
from memdeck_core.store.maintenance.upkeep import change_width
from memdeck_core.store.memories import Memories
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import NEW_VECTORS
from memdeck_core.store.tables.spec import VECTOR, Row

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

    def stale(self, memories: Memories) -> pa.Table:
        """The rows, in any status, that need a new vector."""
        rows = memories.rows
        if self.everything or self.changes_width:
            return rows
        unfit = rows["id"].filter(~comparable(memories, rows, self.embedder.model))
        return rows.filter(is_in(rows["id"], unfit.to_pylist()))  # An id's rows change together.

    def stage(self, engine: Engine, progress: Progress) -> None:
        """Embed what has no new vector yet. Whatever stops it, what was embedded is kept."""
        while self._stage_once(engine, progress):
            pass

    def switch(self) -> int:
        """Put the new vectors in place, in one commit. Returns how many memories got one."""
        staged, table = self._staged(), self.deck.store.table(MEMORIES)
        ids = set(self.stale(self.deck.memories())["id"].to_pylist())
        if self.changes_width:
            change_width(table, self.width, lambda rows: self._with_vectors(rows, staged))
        else:
            table.rewrite(ids, lambda rows: self._with_vectors(rows, staged))
        left = self.deck.store.snapshot(NEW_VECTORS).read(["id"])["id"]
        self.deck.store.table(NEW_VECTORS).delete(set(left.to_pylist()))
        return len(ids)

    def _stage_once(self, engine: Engine, progress: Progress) -> bool:
        """For one version of the table. False if nothing was waiting."""
        stale = self.stale(memories := self.deck.memories())
        waiting = self._waiting(stale)
        pinned = PinnedSnapshot(self.deck.store, memories.snapshot, stale)
        parts = pinned.split(np.fromiter(waiting, np.intp), _TEXTS_IN_A_CALL)

        def report(stage: str, done: int, total: int) -> None:
            progress(stage, stale.num_rows - total + done, stale.num_rows)

        results = engine.map(partial(_embed, self.embedder, self.width), parts, "Embedding", report)
        table, rows = self.deck.store.table(NEW_VECTORS), list[Row]()
        try:
            for part, vectors in zip(parts, results, strict=True):
                embedded = zip(part.rows.tolist(), vectors, strict=True)
                rows += ({**waiting[row], VECTOR: vector} for row, vector in embedded)
                if len(rows) >= _ROWS_IN_A_COMMIT:
                    full, rows = rows, []
                    table.append(full)
        finally:
            table.append(rows)
        return bool(waiting)

    def _waiting(self, stale: pa.Table) -> dict[int, Row]:
        """For each text with no new vector, the place of one row, and what to stage it under."""
        seen, waiting = set(self._staged()["textDigest"].to_pylist()), {}
        columns = (stale[name].to_pylist() for name in ("row", "id", "text"))
        for row, id_, text in zip(*columns, strict=True):
            if (digest := text_digest(text)) not in seen:
                seen.add(digest)
                waiting[row] = {
                    "id": id_,
                    "textDigest": digest,
                    "embeddingModel": self.embedder.model,
                }
        return waiting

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


def _embed(embedder: Embedder, width: int, part: Part, progress: Progress) -> Matrix:
    vectors = embedder.embed(part.texts("text"))
    if vectors.shape[1] != width:
        raise ModelError(f"{embedder.model} changed from {width} dimensions to {vectors.shape[1]}.")
    return vectors
