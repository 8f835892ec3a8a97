"""What the embedders that call a server share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from memdeck_core.config.settings import Settings
from memdeck_core.errors import ModelError
from memdeck_core.models.service import Service, StatusError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.secrets import mask

BATCH = 32
_SMALLER_BATCHES = (10, 4, 1)
"""What is tried next when a server refuses a batch. Several take only 10 texts a request."""
_REFUSED_AS_SENT = (400, 413, 422)
_TEXTS_PER_TIMEOUT = 4


class RemoteEmbedder(ABC):
    """Sends texts in batches, and trusts nothing about the reply."""

    most_bytes: int
    """Of one text. The rest is not sent."""

    def __init__(self, service: Service, model: str, timeout: float) -> None:
        self.model = model
        self._service = service
        self._timeout = timeout
        self._width: int | None = None
        self._batch_size = BATCH

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        if not self.model:
            raise ModelError(
                f"No embedding model is named for {self._service.label}.",
                "Set embedding.model in the plugin's settings.",
            )
        batches = []
        size = self._batch_size
        done = 0
        while done < len(texts):
            progress("Embedding", done, len(texts))
            batch = [self._sendable(mask(text)) for text in texts[done : done + size]]
            timeout = self._timeout * max(1, len(batch) / _TEXTS_PER_TIMEOUT)
            try:
                vectors = self._request(batch, timeout, hurry)
            except StatusError as error:
                if error.status not in _REFUSED_AS_SENT or len(batch) == 1:
                    raise
                size = next(smaller for smaller in _SMALLER_BATCHES if smaller < len(batch))
                continue
            batches.append(self._checked(vectors, len(batch)))
            done += len(batch)
        self._batch_size = size  # Only now is it known that the size was at fault, and no text.
        return np.concatenate(batches) if batches else np.zeros((0, self._width or 0), np.float32)

    @abstractmethod
    def _request(self, texts: list[str], timeout: float, hurry: bool) -> Any:
        """The vectors as the server gave them, in the order of the texts."""

    def _sendable(self, text: str) -> str:
        text = text.encode(errors="replace")[: self.most_bytes].decode(errors="ignore")
        return text if text.strip() else "."  # One server refuses a blank, the other skips it.

    def _checked(self, vectors: Any, count: int) -> Matrix:
        if not isinstance(vectors, list) or len(vectors) != count:
            found = len(vectors) if isinstance(vectors, list) else 0
            raise self._service.failure(f"gave {found} vectors for {count} texts")
        try:
            with np.errstate(over="ignore"):
                matrix = np.array(vectors, np.float32)
        except (ValueError, TypeError, OverflowError):
            raise self._service.failure("gave vectors of unequal width, or no numbers") from None
        if matrix.ndim != 2 or not (np.isfinite(matrix).all() and matrix.any(axis=1).all()):
            raise self._service.failure("gave an empty or broken vector")
        if self._width not in (None, width := matrix.shape[1]):
            raise self._service.failure(f"gave {width} dimensions after giving {self._width}")
        self._width = width
        return matrix


def attempts(settings: Settings) -> int:
    """How often the plugin would try one request."""
    retry = settings.agent.embedding.retry
    return retry.max_attempts if retry.enabled else 1
