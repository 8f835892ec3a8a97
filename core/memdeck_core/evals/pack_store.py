"""A throwaway store that holds the memories which a pack brings with it."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.evals.files import make_folder
from memdeck_core.evals.formats import PackMemory
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress
from memdeck_core.search.attributes import attribute_row
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import VECTOR


def build_store(
    deck: Deck, name: str, memories: Sequence[PackMemory], folder: Path, progress: Progress
) -> Deck:
    """A deck with `deck`'s settings and embedding model. `deck`'s own store is not touched."""
    texts, embedder = [memory.text for memory in memories], deck.embedder()
    vectors = np.zeros((len(texts), 1), np.float32)
    if embedder and texts:
        vectors = _embedded(deck, embedder, name, texts, progress)
    shared = {"embeddingModel": embedder.model if embedder else NOT_EMBEDDED}
    rows = [
        memory.model_dump(include={"id", "text", "scope", "timestamp", "status"})
        | {"sourceSessionId": memory.session, VECTOR: vector, "vectorDim": len(vector), **shared}
        for memory, vector in zip(memories, vectors, strict=True)
    ]
    known = [
        attribute_row(m.id, m.kind or "", m.labels or ()) for m in memories if m.labels or m.kind
    ]
    own = Deck(dataclasses.replace(deck.settings, store=str(folder), read_only=False))
    own.store.create(vectors.shape[1])
    for spec, some in ((MEMORIES, rows), (ATTRIBUTES, known)):
        if some:
            own.store.table(spec).append(some)
    return own


def _embedded(
    deck: Deck, embedder: Embedder, name: str, texts: list[str], progress: Progress
) -> Matrix:
    """The vectors of a pack's last run are cached."""
    path, key = (
        deck.settings.cache_dir / f"evals-{_digest(name)}.npz",
        _digest([embedder.model, texts]),
    )
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as cached:
        vectors: Matrix = np.load(cached)[key]
        return vectors
    vectors = embedder.embed(texts, progress)
    with suppress(MemdeckError):
        make_folder(path.parent)
        with atomic_write(path) as file:
            np.savez(file, allow_pickle=False, **{key: vectors})
    return vectors


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
