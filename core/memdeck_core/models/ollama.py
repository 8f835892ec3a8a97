"""Embedding with Ollama."""

from typing import Any

from memdeck_core.config.agent import Ollama
from memdeck_core.config.settings import Settings
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import MINILM, Provider, same_model
from memdeck_core.models.openai import OPENAI_MODELS
from memdeck_core.models.remote import RemoteEmbedder, attempts
from memdeck_core.models.service import Service, StatusError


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


def _make(settings: Settings, store_model: str | None, model: str | None) -> OllamaEmbedder:
    ollama, model = settings.agent.embedding.ollama, model or _usual_model(settings, store_model)
    remedy = f"Check that Ollama is running and has the model (`ollama pull {model}`)."
    if same_model(model, MINILM):
        remedy += " Or pass `--embedder local`, which runs the same model with no server."
    service = Service(
        "Ollama",
        ollama.base_url,
        remedy=remedy,
        attempts=attempts(settings),
    )
    return OllamaEmbedder(service, model, ollama.timeout_ms / 1000)


def _usual_model(settings: Settings, store_model: str | None) -> str:
    embedding = settings.agent.embedding
    is_plugins = settings.agent_configured and embedding.provider == "ollama"
    if is_plugins or embedding.ollama.model != Ollama.model or not store_model:
        return embedding.ollama.model
    return Ollama.model if store_model.startswith((BUILTIN_MODEL, OPENAI_MODELS)) else store_model


PROVIDER = Provider(_make)
