"""Settings for the models that memdeck runs or calls itself."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class LocalModels:
    """Each is a name on the Hugging Face Hub, or a folder."""

    embedder: str = option("Xenova/all-MiniLM-L6-v2", "local.embedder", "LOCAL_EMBEDDER")
    reranker: str = option("cross-encoder/ms-marco-MiniLM-L6-v2", "local.reranker", "RERANKER")


@dataclass(frozen=True)
class ChatSettings:
    """An OpenAI-compatible server. Nothing is sent anywhere until `model` is set."""

    model: str = option("", "chat.model", "CHAT_MODEL")
    base_url: str = option("http://127.0.0.1:11434/v1", "chat.baseUrl", "CHAT_BASE_URL")
    api_key: str = option("", "chat.apiKey", "CHAT_API_KEY", secret=True)
    timeout_ms: int = option(60_000, "chat.timeoutMs", "CHAT_TIMEOUT_MS", low=100)
    context_tokens: int = option(4096, "chat.contextTokens", "CHAT_CONTEXT_TOKENS", low=2048)
    """What a prompt and its answer may take together. The default is Ollama's usual context."""
