"""A small embedder that needs no download, for the demo and for tests."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from memdeck_core.config.settings import Settings
from memdeck_core.errors import RefusedError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix, normalize

BUILTIN_MODEL = "memdeck-builtin-hash"

# Stored vectors depend on exactly how this splits words, so `text.words` must not replace it.
_WORD = re.compile(r"\w+")


class BuiltinEmbedder:
    """Hashes words and their trigrams, so it knows shared spelling and nothing of meaning."""

    model = BUILTIN_MODEL
    width = 256

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        """Return a unit vector for each text."""
        matrix = np.zeros((len(texts), self.width), np.float32)
        for row, text in zip(matrix, texts, strict=True):
            for word in set(_WORD.findall(text.lower())):
                trigrams = [word[start : start + 3] for start in range(len(word) - 2)]
                for feature in (word, *trigrams):
                    code = zlib.crc32(feature.encode(errors="replace"))
                    row[code % self.width] += 1.0 if code >> 31 else -1.0
        return normalize(matrix)


def builtin_embedder(
    settings: Settings, store_model: str | None, model: str | None
) -> BuiltinEmbedder:
    """Make the built-in embedder, and refuse any other model."""
    if model not in (None, BUILTIN_MODEL):
        raise RefusedError("The built-in embedder has only one model.", "Leave out --model.")
    return BuiltinEmbedder()
