"""Which imported vectors can stay, and embedding the rows whose vectors cannot."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import counted

PROBE = "probe"
"""Embedded to learn whether the embedder works, and how wide its vectors are."""


class VectorFitter:
    """Decides while planning, at the cost of one embedding, and embeds only when applying."""

    def __init__(self, deck: Deck, rows: Sequence[Row], *, any_model: bool = False) -> None:
        """With `any_model`, every vector of the right width stays, as its store last had it."""
        self._deck = deck
        self._rows = rows
        self.notes: list[str] = []
        self._new: dict[tuple[str | None, int | None], list[Row]] = {}
        memories = deck.memories()
        named = [row for row in rows if _width(row) and row.get("embeddingModel")]
        widths = Counter(map(_width, named))
        self._width = memories.snapshot.vector_width or max(
            widths, key=widths.__getitem__, default=0
        )
        fitting = [row for row in named if _width(row) == self._width]
        models = {row["embeddingModel"] for row in fitting} - {NOT_EMBEDDED}
        foreign = set() if any_model or memories.model is None else self._foreign(models)
        self._kept = {id(row) for row in fitting if row["embeddingModel"] not in foreign}
        self._can_embed = len(self._kept) == len(rows) or self._probe(models - foreign)
        if foreign and not self._can_embed:  # Better another model's vector than none.
            self._kept = set(map(id, fitting))
            self.notes.append("Some vectors are another model's, until `memdeck reembed`.")
        if dropped := sum(bool(_width(row)) and id(row) not in self._kept for row in rows):
            self.notes.append(
                f"{counted(dropped, 'vector')} in the file cannot be used: a vector must have the "
                "store's width, and name the store's model in embeddingModel."
            )

    def embed(self, progress: Progress) -> list[Row]:
        """The vectors that the rows lack. They are made again only if the store's model changes."""
        memories = self._deck.memories()
        if (space := (memories.model, memories.snapshot.vector_width)) not in self._new:
            texts = [row["text"] or "" for row in self._rows if id(row) not in self._kept]
            self._new = {space: self._embedded(texts, progress)}
        return self._new[space]

    def fitted(self, progress: Progress) -> list[Row]:
        """The rows, each with a vector that fits the store."""
        new = iter(self.embed(progress))
        return [
            {"vectorDim": self._width, **row} if id(row) in self._kept else {**row, **next(new)}
            for row in self._rows
        ]

    def _foreign(self, models: set[str]) -> set[str]:
        held = self._deck.memories().rows["embeddingModel"].unique().to_pylist()
        return {model for model in models if not any(same_model(model, known) for known in held)}

    def _probe(self, kept_models: set[str]) -> bool:
        """Whether new vectors can be had that go with the store's and the file's."""
        probe = embed_texts(self._deck, [PROBE])
        model, width = probe.columns[0]["embeddingModel"], _width(probe.columns[0])
        self._width = self._width or width
        self.notes.extend(probe.notes)
        alike = not kept_models or any(same_model(model, kept) for kept in kept_models)
        clashes = width != self._width or (self._deck.memories().model is None and not alike)
        if clashes and not probe.notes:
            self.notes.append(
                f"The file's vectors are not from {model}, so its other rows are stored with no "
                "vector: only their words find them until `memdeck reembed`."
            )
        return not (probe.notes or clashes)

    def _embedded(self, texts: list[str], progress: Progress) -> list[Row]:
        if not self._can_embed:
            zeros = np.zeros(self._width, np.float32)
            none = {VECTOR: zeros, "embeddingModel": NOT_EMBEDDED, "vectorDim": self._width}
            return [none] * len(texts)
        embedded = embed_texts(self._deck, texts, progress)
        if embedded.notes:  # The confirmed plan promised vectors.
            raise ModelError(
                "The embedder failed part of the way through, so nothing was imported.",
                "Check it with `memdeck doctor`, or import with `--embedder none`.",
            )
        return embedded.columns


def _width(row: Row) -> int:
    return 0 if row.get(VECTOR) is None else len(row[VECTOR])
