"""Which embedder serves a store."""

from memdeck_core.config.plugin import Ollama, OpenAI
from memdeck_core.config.sections.models import LocalModels
from memdeck_core.config.settings import Settings
from memdeck_core.models.builtin import BUILTIN_MODEL, BuiltinEmbedder
from memdeck_core.models.embedder import Embedder, same_model
from memdeck_core.models.files import ModelFiles
from memdeck_core.models.local import LocalEmbedder
from memdeck_core.models.remote import OllamaEmbedder, OpenAIEmbedder
from memdeck_core.models.service import Service

_OPENAI_MODELS = "text-embedding-"


def choose_embedder(
    settings: Settings, store_model: str | None, model: str | None = None
) -> Embedder | None:
    """The embedder that was asked for, else the plugin's, else the store's. It calls nothing.

    `model` replaces the model that the settings or the store name.
    """
    match settings.embedder or _provider(settings, model or store_model):
        case "builtin":
            return BuiltinEmbedder()
        case "local":
            return _local(settings, model)
        case "ollama":
            return _ollama(settings, model or _ollama_model(settings, store_model))
        case "openai":
            of_store = store_model if (store_model or "").startswith(_OPENAI_MODELS) else None
            return _openai(
                settings, model or settings.plugin.embedding.openai.model or of_store or ""
            )
        case _:
            return None


def _provider(settings: Settings, model: str | None) -> str:
    if model == BUILTIN_MODEL:
        return "builtin"
    if settings.plugin_configured:
        return settings.plugin.embedding.provider
    if model is None or same_model(model, _local(settings, None).model):
        return "local"
    return "openai" if model.startswith(_OPENAI_MODELS) else "ollama"


def _local(settings: Settings, model: str | None) -> LocalEmbedder:
    def at(source: str) -> LocalEmbedder:
        return LocalEmbedder(ModelFiles.at(source, settings.places, "MEMDECK_LOCAL_EMBEDDER"))

    usual = at(settings.own(LocalModels).embedder)
    return usual if model is None or same_model(model, usual.model) else at(model)


def _ollama_model(settings: Settings, store_model: str | None) -> str:
    embedding = settings.plugin.embedding
    is_plugins = settings.plugin_configured and embedding.provider == "ollama"
    if is_plugins or embedding.ollama.model != Ollama.model or not store_model:
        return embedding.ollama.model
    return Ollama.model if store_model.startswith((BUILTIN_MODEL, _OPENAI_MODELS)) else store_model


def _ollama(settings: Settings, model: str) -> OllamaEmbedder:
    ollama = settings.plugin.embedding.ollama
    service = Service(
        "Ollama",
        ollama.base_url,
        remedy=f"Check that Ollama is running and has the model (`ollama pull {model}`).",
        attempts=_attempts(settings),
    )
    return OllamaEmbedder(service, model, ollama.timeout_ms / 1000)


def _openai(settings: Settings, model: str) -> Embedder:
    openai = settings.plugin.embedding.openai
    key = openai.api_key
    is_openai_itself = openai.base_url.rstrip("/") == OpenAI.base_url
    if is_openai_itself:  # A checkout's settings can name any address, which must not get this key.
        key = key or settings.places.environ.get("OPENAI_API_KEY", "").strip()
    service = Service(
        "OpenAI",
        openai.base_url,
        remedy="Check embedding.baseUrl, embedding.model and embedding.apiKey.",
        api_key=key,
        needs_key=is_openai_itself,
        attempts=_attempts(settings),
    )
    return OpenAIEmbedder(service, model, openai.timeout_ms / 1000)


def _attempts(settings: Settings) -> int:
    retry = settings.plugin.embedding.retry
    return retry.max_attempts if retry.enabled else 1
