"""What every embedder offers."""

from collections.abc import Sequence
from typing import Protocol

from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """The name that rows embedded by it carry in `embeddingModel`."""

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> Matrix:
        """One row for each text, in order. Raises `ModelError` if that cannot be done."""


def same_model(first: str, second: str) -> bool:
    """Whether vectors made under these two names can be compared."""
    return first.lower().removesuffix(":latest") == second.lower().removesuffix(":latest")
