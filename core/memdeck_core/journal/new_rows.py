"""Building the rows of new or rewritten memories, with vectors that fit the store."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.jsontext import compact

MAX_TEXT_CHARS = 1_000_000

_LOCAL_MODEL_WIDTH = 384
_NO_VECTOR = "The text is stored with no vector: only its words find it until `memdeck reembed`."


@dataclass(frozen=True)
class Embedded:
    """The vectors of some texts, ready to be put into rows."""

    columns: list[Row]
    """For each text, its `vector`, `embeddingModel` and `vectorDim`."""
    notes: tuple[str, ...] = ()
    """If embedding failed, this says why."""


def embed_texts(deck: Deck, texts: Sequence[str], progress: Progress = no_progress) -> Embedded:
    """Embed the texts with the store's model, or give them zeros if that fails.

    A text is worth keeping even with no vector. An agent scores zeros as unrelated, whereas a null
    would derail its ranking.
    """
    if not texts:
        return Embedded([])
    if Capability.VECTORS not in deck.agent.capabilities:
        return Embedded(_zero_columns(deck, len(texts)))
    try:
        vectors, model = _embed_to_fit(deck, texts, progress)
    except ModelError as error:
        return Embedded(_zero_columns(deck, len(texts)), (f"{error.cause} {_NO_VECTOR}",))
    return Embedded(_as_columns(vectors, model))


def new_memory(
    deck: Deck, text: str, scope: str, embedding: Row, metadata: dict[str, Any], **columns: Any
) -> Row:
    """Return a row for the memories table. Columns that are not given take the table's defaults."""
    return {
        "id": str(uuid.uuid4()),
        "text": text,
        "scope": scope,
        "timestamp": deck.now(),
        **embedding,
        "metadataJson": compact(metadata),
        **columns,
    }


def checked_text(text: str) -> str:
    """Return the text of a memory, trimmed, or raise an error that says what is wrong with it."""
    if not text.strip():
        raise BadInputError("The text is empty.", "To remove a memory, use `memdeck delete`.")
    if len(text) > MAX_TEXT_CHARS:
        raise BadInputError(f"The text is over {MAX_TEXT_CHARS:,} characters.", "Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadInputError("The text is not valid Unicode.", "Give it as UTF-8.") from None
    return text.strip()


def _embed_to_fit(deck: Deck, texts: Sequence[str], progress: Progress) -> tuple[Matrix, str]:
    """Return the vectors and their model's name, or raise if they would not fit the store."""
    memories = deck.memories()
    embedder = deck.embedder()
    if embedder is None:
        raise ModelError("Embedding is turned off.")
    if memories.model and not same_model(memories.model, embedder.model):
        raise ModelError(f"The store's model is {memories.model}, not {embedder.model}.")
    vectors = embedder.embed(texts, progress)
    width = memories.snapshot.vector_width
    if width and vectors.shape[1] != width:
        raise ModelError(
            f"{embedder.model} gives {vectors.shape[1]} dimensions; the store has {width}."
        )
    return vectors, embedder.model


def _zero_columns(deck: Deck, count: int) -> list[Row]:
    width = deck.memories().snapshot.vector_width or _LOCAL_MODEL_WIDTH
    return _as_columns(np.zeros((count, width), np.float32), NOT_EMBEDDED)


def _as_columns(vectors: Matrix, model: str) -> list[Row]:
    width = vectors.shape[1]
    return [{VECTOR: vector, "embeddingModel": model, "vectorDim": width} for vector in vectors]
