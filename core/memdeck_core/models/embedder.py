"""What every embedder offers, and the names of embedders and their models.

`--help` reads this module, so it must not import NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from memdeck_core.progress import Progress, no_progress

if TYPE_CHECKING:
    from memdeck_core.store.arrow import Matrix

EMBEDDERS = ("ollama", "openai", "local", "builtin")
"""The values of `--embedder`. `choose.EMBEDDER_FACTORIES` says how to make each."""
NO_EMBEDDER = "none"
UNKNOWN_MODEL = "(unknown)"
"""This stands for the model of a store that does not record it, where no settings name one."""

MINILM = "all-minilm"
"""Ollama's name for all-MiniLM-L6-v2."""

_MINILM_ALIASES = ("all-minilm-l6-v2", "all-minilm:22m", "all-minilm:l6", "all-minilm:l6-v2")


class Embedder(Protocol):
    """Turns texts into vectors.

    An embedder goes to Ray's workers by `pickle`, so it leaves what it has loaded out of its state.
    """

    @property
    def model(self) -> str:
        """The name that its vectors are stored under, in the column `embeddingModel`."""

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        """Return one row for each text, in order, or raise `ModelError`.

        In a `hurry`, as when someone waits for a search, a busy server is not waited for long.
        """


@lru_cache(maxsize=256)
def canonical_model(name: str) -> str:
    """Return one spelling for all the names that a model goes by."""
    name = name.strip().lower().removesuffix(":latest")
    return MINILM if name.rpartition("/")[2] in _MINILM_ALIASES else name


def same_model(first: str, second: str) -> bool:
    """Return whether vectors made under these two names can be compared."""
    return canonical_model(first) == canonical_model(second)
