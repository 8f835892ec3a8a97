"""Embedding with OpenAI, or with anything that speaks its API."""

from collections.abc import Mapping
from typing import Any

from memdeck_core.config.agent import OpenAI
from memdeck_core.config.settings import Settings
from memdeck_core.models.embedder import Provider
from memdeck_core.models.remote import RemoteEmbedder, attempts
from memdeck_core.models.service import Service

OPENAI_MODELS = "text-embedding-"
"""How their names begin. Other vendors use the prefix too, so it never chooses the service."""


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


def _make(settings: Settings, store_model: str | None, model: str | None) -> OpenAIEmbedder:
    openai = settings.agent.embedding.openai
    key = openai.api_key
    is_openai_itself = openai.base_url.rstrip("/") == OpenAI.base_url
    if is_openai_itself:  # A checkout's settings can name any address, which must not get this key.
        key = key or _general_key(settings.places.environ)
    service = Service(
        "OpenAI",
        openai.base_url,
        remedy="Check embedding.baseUrl, embedding.model and embedding.apiKey.",
        api_key=key,
        needs_key=is_openai_itself,
        attempts=attempts(settings),
    )
    of_store = store_model if store_model and store_model.startswith(OPENAI_MODELS) else ""
    return OpenAIEmbedder(service, model or openai.model or of_store, openai.timeout_ms / 1000)


def _general_key(environ: Mapping[str, str]) -> str:
    """Return `OPENAI_API_KEY`, unless `OPENAI_BASE_URL` shows that it is another vendor's."""
    address = environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
    if address not in ("", OpenAI.base_url):
        return ""
    return environ.get("OPENAI_API_KEY", "").strip()


PROVIDER = Provider(_make)
