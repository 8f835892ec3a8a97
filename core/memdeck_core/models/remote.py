"""Embedders that call a server: Ollama, and OpenAI or anything that speaks its API."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from memdeck_core.errors import ModelError
from memdeck_core.models.service import Service, StatusError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix

BATCH = 32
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

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        if not self.model:
            raise ModelError(
                f"No embedding model is named for {self._service.label}.",
                "Set embedding.model in the plugin's settings.",
            )
        batches = []
        for start in range(0, len(texts), BATCH):
            progress("Embedding", start, len(texts))
            batch = [self._sendable(text) for text in texts[start : start + BATCH]]
            timeout = self._timeout * max(1, len(batch) / _TEXTS_PER_TIMEOUT)
            batches.append(self._checked(self._request(batch, timeout, hurry), len(batch)))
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


class OllamaEmbedder(RemoteEmbedder):
    most_bytes = 64_000  # Ollama cuts to the model's context itself.
    _has_batches = True

    def _request(self, texts: list[str], timeout: float, hurry: bool) -> Any:
        post = self._service.post
        if self._has_batches:
            try:
                payload = {"model": self.model, "input": texts}
                return post("/api/embed", payload, timeout, hurry=hurry).get("embeddings")
            except StatusError as error:
                if error.status != 404 or error.explained:
                    raise
        # A 404 that does not speak of the model comes from a server too old for /api/embed.
        payloads = ({"model": self.model, "prompt": text} for text in texts)
        replies = [post("/api/embeddings", one, self._timeout, hurry=hurry) for one in payloads]
        self._has_batches = False
        return [reply.get("embedding") for reply in replies]


class OpenAIEmbedder(RemoteEmbedder):
    # It refuses over 8,192 tokens a text and 300,000 a request, and a token is a byte or more.
    most_bytes = 8_190

    def _request(self, texts: list[str], timeout: float, hurry: bool) -> Any:
        payload = {"model": self.model, "input": texts, "encoding_format": "float"}
        items = self._service.post("/embeddings", payload, timeout, hurry=hurry).get("data")
        if not isinstance(items, list) or len(items) != len(texts):
            return items
        try:
            by_index = {item.get("index", i): item["embedding"] for i, item in enumerate(items)}
            return [by_index[place] for place in range(len(texts))]
        except (AttributeError, KeyError, TypeError):
            raise self._service.failure("did not give one numbered vector for each text") from None
