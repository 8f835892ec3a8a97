"""Building rows for new or rewritten memories, embedded to fit the store."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.jsontext import compact

MAX_TEXT_CHARS = 1_000_000
_LOCAL_MODEL_WIDTH = 384


@dataclass(frozen=True)
class Embedded:
    columns: list[Row]
    """For each text, its `vector`, `embeddingModel` and `vectorDim`."""
    notes: tuple[str, ...] = ()
    """Says why, if the vectors are only zeros."""


def embed_texts(deck: Deck, texts: Sequence[str], progress: Progress = no_progress) -> Embedded:
    """Never fails for want of an embedder: a text is worth keeping even with no vector.

    Zeros stand in, which the plugin scores as unrelated; a null would derail its ranking.
    """
    if not texts:
        return Embedded([])
    memories = deck.memories()
    width = memories.snapshot.vector_width
    try:
        if (embedder := deck.embedder()) is None:
            raise ModelError("Embedding is turned off.")
        if memories.model and not same_model(memories.model, embedder.model):
            raise ModelError(f"The store's model is {memories.model}, not {embedder.model}.")
        vectors, model = embedder.embed(texts, progress), embedder.model
        if width and vectors.shape[1] != width:
            raise ModelError(f"{model} gives {vectors.shape[1]} dimensions; the store has {width}.")
        notes: tuple[str, ...] = ()
    except ModelError as error:
        vectors = np.zeros((len(texts), width or _LOCAL_MODEL_WIDTH), np.float32)
        model = NOT_EMBEDDED
        remedy = (
            "The text is stored with no vector: only its words find it until `memdeck reembed`."
        )
        notes = (f"{error.cause} {remedy}",)
    shared = {"embeddingModel": model, "vectorDim": vectors.shape[1]}
    return Embedded([{VECTOR: vector, **shared} for vector in vectors], notes)


def new_memory(
    deck: Deck, text: str, scope: str, embedding: Row, metadata: dict[str, Any], **columns: Any
) -> Row:
    """A row for the memories table. Columns that are not given take the table's defaults."""
    identity = {"id": str(uuid.uuid4()), "text": text, "scope": scope, "timestamp": deck.now()}
    return {**identity, **embedding, "metadataJson": compact(metadata), **columns}


def checked_text(text: str) -> str:
    """The text of a memory, trimmed, or an error that says what is wrong with it."""
    if not text.strip():
        raise BadInputError("The text is empty.", "To remove a memory, use `memdeck delete`.")
    if len(text) > MAX_TEXT_CHARS:
        raise BadInputError(f"The text is over {MAX_TEXT_CHARS:,} characters.", "Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadInputError("The text is not valid Unicode.", "Give it as UTF-8.") from None
    return text.strip()
