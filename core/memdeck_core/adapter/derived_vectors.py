"""Vectors for memories whose agent keeps none, so that they can be searched by meaning.

A text is embedded the first time that its vector is wanted, and the vector is kept in memdeck's
cache by a digest of the text. Every erasure deletes that file.
"""

import hashlib
import io
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from zipfile import BadZipFile

import numpy as np

from memdeck_core.config.settings import Settings
from memdeck_core.errors import MemdeckError, ModelError
from memdeck_core.models.choose import choose_embedder
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.kept_files import derived_vectors_folder
from memdeck_core.store.output import atomic_write
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.vectors import StoredVectors


class TextVectors:
    """The vectors of one store's texts, from the operator's embedder or else the local one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._vectors: dict[str, Matrix] | None = None

    @cached_property
    def embedder(self) -> Embedder | None:
        """The embedder, or None if embedding is turned off. Choosing it loads nothing."""
        return choose_embedder(self._settings, None)

    def of(self, texts: Sequence[str], progress: Progress) -> Matrix:
        """Return the vector of each of the store's texts. Without a model, some may be NaN."""
        digests = [hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts]
        with self._lock:
            known = self._load() if self._vectors is None else self._vectors
            vectors = {digest: known[digest] for digest in digests if digest in known}
            new = {
                digest: text
                for digest, text in zip(digests, texts, strict=True)
                if digest not in known
            }
            if new and self.embedder:
                with suppress(ModelError):  # A search and the doctor say why the model failed.
                    matrix = self.embedder.embed(list(new.values()), progress, hurry=True)
                    vectors.update(zip(new, matrix, strict=True))
                    # A server may have put another model behind the same name.
                    vectors = {
                        key: each for key, each in vectors.items() if len(each) == matrix.shape[1]
                    }
                    self._save(vectors)
            self._vectors = vectors
        width = len(next(iter(vectors.values()), ()))
        missing = np.full(width, np.nan, np.float32)
        return np.array([vectors.get(digest, missing) for digest in digests], np.float32).reshape(
            len(texts), width
        )

    def _file_name(self) -> str:
        model = self.embedder.model if self.embedder else ""
        return f"{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:16]}.npz"

    def _load(self) -> dict[str, Matrix]:
        """Read the cache. The archive has checksums, so damage costs only the time to embed."""
        path = derived_vectors_folder(self._settings) / self._file_name()
        try:
            with np.load(io.BytesIO(path.read_bytes())) as arrays:
                return dict(zip(arrays["digests"].tolist(), arrays["vectors"], strict=True))
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError):
            return {}

    def _save(self, vectors: dict[str, Matrix]) -> None:
        folder = derived_vectors_folder(self._settings)
        with suppress(OSError, MemdeckError):  # Looking must work on a full or read-only disk.
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / self._file_name()) as file:
                np.savez(file, digests=list(vectors), vectors=np.stack(list(vectors.values())))


class DerivedVectors(StoredVectors):
    """This gives one version of a source the vectors of its texts."""

    def __init__(self, snapshot: Snapshot, text_vectors: TextVectors) -> None:
        super().__init__(snapshot)
        self._text_vectors = text_vectors
        self._matrix: Matrix | None = None

    def prepare(self, progress: Progress) -> None:
        """Embed the texts that have no vector yet."""
        if self._matrix is None:
            texts = self._snapshot.read(["text"])["text"].fill_null("").to_pylist()
            self._matrix = self._text_vectors.of(texts, progress)

    @cached_property
    def _unsized_vectors(self) -> Matrix:
        self.prepare(no_progress)
        assert self._matrix is not None
        return self._matrix
