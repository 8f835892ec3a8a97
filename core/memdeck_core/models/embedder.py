"""What every embedder offers, and how it is made."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from memdeck_core.config.settings import Settings
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix

MINILM = "all-minilm"
"""Ollama's name for all-MiniLM-L6-v2."""

_MINILM_ALIASES = ("all-minilm-l6-v2", "all-minilm:22m", "all-minilm:l6", "all-minilm:l6-v2")


class Embedder(Protocol):
    """It goes to Ray's workers by `pickle`, so it leaves what it has loaded out of its state."""

    @property
    def model(self) -> str:
        """The name that rows embedded by it carry in `embeddingModel`."""

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        """One row for each text, in order. Raises `ModelError` if that cannot be done.

        In a `hurry`, as when someone waits for a search, a busy server is not waited for long.
        """


class Provider(NamedTuple):
    """Each module that `models.EMBEDDERS` names has one, called `PROVIDER`."""

    make: Callable[[Settings, str | None, str | None], Embedder]
    """From the settings, the store's model and the model that was asked for. It calls nothing."""
    recognises: Callable[[Settings, str], bool] = lambda settings, model: False
    """Whether a model is surely one of its own, for a store with no embedder named.

    Only an embedder that keeps the text on this machine may say so.
    """


@lru_cache(maxsize=256)
def canonical_model(name: str) -> str:
    """One spelling for all the names that a model goes by."""
    name = name.strip().lower().removesuffix(":latest")
    return MINILM if name.rpartition("/")[2] in _MINILM_ALIASES else name


def same_model(first: str, second: str) -> bool:
    """Whether vectors made under these two names can be compared."""
    return canonical_model(first) == canonical_model(second)
