"""The embedders that call a server: Ollama, and OpenAI or anything that speaks its API."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from memdeck_core.config.agent import Ollama, OpenAI
from memdeck_core.config.settings import Settings
from memdeck_core.errors import ModelError
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, Embedder, same_model
from memdeck_core.models.service import ModelService, StatusError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.secrets import mask

OPENAI_MODEL_PREFIX = "text-embedding-"
"""Other vendors use this prefix too, so it never chooses the service."""

_BATCH_SIZE = 32
_SMALLER_BATCHES = (10, 4, 1)
"""What is tried next when a server refuses a batch. Several take only 10 texts a request."""
_REFUSED_AS_SENT = (400, 413, 422)
_TEXTS_PER_TIMEOUT = 4


class RemoteEmbedder(ABC):
    """Sends texts in batches, with secrets masked, and trusts nothing about the reply."""

    max_text_bytes: int
    """Only this much of one text is sent."""

    def __init__(self, service: ModelService, model: str, timeout: float) -> None:
        self.model = model
        self._service = service
        self._timeout = timeout
        self._width: int | None = None
        self._batch_size = _BATCH_SIZE

    @property
    def is_on_this_machine(self) -> bool:
        """Whether the server's address is a loopback one."""
        return self._service.is_on_this_machine

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        """Return a vector for each text, in smaller batches if the server refuses large ones."""
        if not self.model:
            raise ModelError(
                f"No embedding model is named for {self._service.label}.",
                "Set embedding.model in the agent's settings.",
            )
        batches = []
        size = self._batch_size
        done = 0
        while done < len(texts):
            progress("Embedding", done, len(texts))
            batch = [self._sendable(mask(text)) for text in texts[done : done + size]]
            timeout = self._timeout * max(1, len(batch) / _TEXTS_PER_TIMEOUT)
            try:
                vectors = self._request(batch, timeout, hurry=hurry)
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
    def _request(self, texts: list[str], timeout: float, *, hurry: bool) -> Any:
        """Return the vectors as the server gave them, in the order of the texts."""

    def _sendable(self, text: str) -> str:
        text = text.encode(errors="replace")[: self.max_text_bytes].decode(errors="ignore")
        return text if text.strip() else "."  # One server refuses a blank, the other skips it.

    def _checked(self, vectors: Any, count: int) -> Matrix:
        if not isinstance(vectors, list) or len(vectors) != count:
            given = len(vectors) if isinstance(vectors, list) else 0
            raise self._service.failure(f"gave {given} vectors for {count} texts")
        try:
            with np.errstate(over="ignore"):
                matrix = np.array(vectors, np.float32)
        except (ValueError, TypeError, OverflowError):
            raise self._service.failure("gave vectors of unequal width, or no numbers") from None
        if matrix.ndim != 2 or not (np.isfinite(matrix).all() and matrix.any(axis=1).all()):
            raise self._service.failure("gave an empty or broken vector")
        width = matrix.shape[1]
        if self._width not in (None, width):
            raise self._service.failure(f"gave {width} dimensions after giving {self._width}")
        self._width = width
        return matrix


class OllamaEmbedder(RemoteEmbedder):
    """Embeds with an Ollama server, old or new."""

    max_text_bytes = 64_000  # Ollama cuts to the model's context itself.
    _takes_batches = True

    def _request(self, texts: list[str], timeout: float, *, hurry: bool) -> Any:
        post = self._service.post
        if self._takes_batches:
            try:
                payload = {"model": self.model, "input": texts}
                return post("/api/embed", payload, timeout, hurry=hurry).get("embeddings")
            except StatusError as error:
                if error.status != 404 or error.explained:
                    raise
        # A 404 that does not speak of the model comes from a server too old for /api/embed.
        payloads = ({"model": self.model, "prompt": text} for text in texts)
        replies = [post("/api/embeddings", one, self._timeout, hurry=hurry) for one in payloads]
        self._takes_batches = False
        return [reply.get("embedding") for reply in replies]


class OpenAIEmbedder(RemoteEmbedder):
    """Embeds with OpenAI, or with another service that speaks its API."""

    # OpenAI refuses over 8,192 tokens a text and 300,000 a request, and a token is a byte or more.
    max_text_bytes = 8_190
    wanted_width: int | None = None

    def _request(self, texts: list[str], timeout: float, *, hurry: bool) -> Any:
        payload: dict[str, Any] = {"model": self.model, "input": texts, "encoding_format": "float"}
        if self.wanted_width:
            payload["dimensions"] = self.wanted_width
        items = self._service.post("/embeddings", payload, timeout, hurry=hurry).get("data")
        if not isinstance(items, list) or len(items) != len(texts):
            return items
        try:
            by_index = {item.get("index", i): item["embedding"] for i, item in enumerate(items)}
            return [by_index[index] for index in range(len(texts))]
        except (AttributeError, KeyError, TypeError):
            raise self._service.failure("did not give one numbered vector for each text") from None


def ollama_embedder(
    settings: Settings, store_model: str | None, model: str | None
) -> OllamaEmbedder:
    """Make the embedder for the Ollama server in the agent's settings."""
    ollama = settings.agent.embedding.ollama
    model = model or _default_ollama_model(settings, store_model)
    remedy = f"Check that Ollama is running and has the model (`ollama pull {model}`)."
    if same_model(model, MINILM):
        remedy += " Or pass `--embedder local`, which runs the same model with no server."
    service = ModelService("Ollama", ollama.base_url, remedy=remedy, attempts=_attempts(settings))
    return OllamaEmbedder(service, model, ollama.timeout_ms / 1000)


def openai_embedder(
    settings: Settings, store_model: str | None, model: str | None
) -> OpenAIEmbedder:
    """Make the embedder for the OpenAI-compatible service in the agent's settings."""
    openai = settings.agent.embedding.openai
    key = openai.api_key
    is_openai_itself = openai.base_url.rstrip("/") == OpenAI.base_url
    if is_openai_itself:  # A checkout's settings can name any address, which must not get this key.
        key = key or _general_key(settings.places.environ)
    service = ModelService(
        "OpenAI",
        openai.base_url,
        remedy="Check embedding.baseUrl, embedding.model and embedding.apiKey.",
        api_key=key,
        needs_key=is_openai_itself,
        attempts=_attempts(settings),
    )
    model = model or openai.model
    if not model and store_model and store_model.startswith(OPENAI_MODEL_PREFIX):
        model = store_model
    embedder = OpenAIEmbedder(service, model, openai.timeout_ms / 1000)
    embedder.wanted_width = openai.width
    return embedder


def _default_ollama_model(settings: Settings, store_model: str | None) -> str:
    """Return the model that the settings choose, or else the store's if Ollama could have it."""
    embedding = settings.agent.embedding
    agent_uses_ollama = settings.agent_configured and embedding.provider == "ollama"
    if agent_uses_ollama or embedding.ollama.model != Ollama.model or not store_model:
        return embedding.ollama.model
    if store_model.startswith((BUILTIN_MODEL, OPENAI_MODEL_PREFIX)):
        return Ollama.model
    return store_model


def _general_key(environ: Mapping[str, str]) -> str:
    """Return `OPENAI_API_KEY`, unless `OPENAI_BASE_URL` shows that it is another vendor's."""
    address = environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
    if address not in ("", OpenAI.base_url):
        return ""
    return environ.get("OPENAI_API_KEY", "").strip()


def _attempts(settings: Settings) -> int:
    """Return how often the agent would try one request."""
    retry = settings.agent.embedding.retry
    return retry.max_attempts if retry.enabled else 1


def leaves_the_machine(embedder: Embedder | None) -> bool:
    """Return whether texts may leave this machine. Only an Ollama on it is known not to relay."""
    if isinstance(embedder, OllamaEmbedder):
        return not embedder.is_on_this_machine
    return isinstance(embedder, RemoteEmbedder)
