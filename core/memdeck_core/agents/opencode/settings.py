"""The settings of lancedb-opencode-pro that affect its store, with its defaults and ranges."""

from dataclasses import dataclass, field
from typing import cast

from memdeck_core.config.agent import (
    AgentSettings,
    Dedup,
    Embedding,
    Injection,
    Ollama,
    OpenAI,
    Profile,
    Retry,
)
from memdeck_core.config.options import option
from memdeck_core.config.settings import Settings


@dataclass(frozen=True)
class PluginRetry(Retry):
    enabled: bool = option(True, "embedding.retry.enabled", "EMBEDDING_RETRY_ENABLED")
    max_attempts: int = option(
        3, "embedding.retry.maxAttempts", "EMBEDDING_RETRY_MAX_ATTEMPTS", low=1
    )
    initial_delay_ms: int = option(
        1000, "embedding.retry.initialDelayMs", "EMBEDDING_RETRY_INITIAL_DELAY_MS", low=100
    )
    backoff_multiplier: float = option(
        2.0, "embedding.retry.backoffMultiplier", "EMBEDDING_RETRY_BACKOFF_MULTIPLIER", low=1
    )


@dataclass(frozen=True)
class PluginOllama(Ollama):
    model: str = option("nomic-embed-text", "embedding.model", "EMBEDDING_MODEL")
    base_url: str = option("http://127.0.0.1:11434", "embedding.baseUrl", "OLLAMA_BASE_URL")
    timeout_ms: int = option(6000, "embedding.timeoutMs", "EMBEDDING_TIMEOUT_MS", low=500)


@dataclass(frozen=True)
class PluginOpenAI(OpenAI):
    model: str = option("", "embedding.model", "OPENAI_MODEL", "EMBEDDING_MODEL")
    base_url: str = option("https://api.openai.com/v1", "embedding.baseUrl", "OPENAI_BASE_URL")
    api_key: str = option("", "embedding.apiKey", "OPENAI_API_KEY", secret=True)
    timeout_ms: int = option(
        6000, "embedding.timeoutMs", "OPENAI_TIMEOUT_MS", "EMBEDDING_TIMEOUT_MS", low=500
    )


@dataclass(frozen=True)
class PluginEmbedding(Embedding):
    """Files configure the chosen `provider` only; the other one has its variables alone."""

    provider: str = option(
        "ollama", "embedding.provider", "EMBEDDING_PROVIDER", choices=("ollama", "openai")
    )


@dataclass(frozen=True)
class Retrieval:
    mode: str = option("hybrid", "retrieval.mode", "RETRIEVAL_MODE", choices=("hybrid", "vector"))
    vector_weight: float = option(0.7, "retrieval.vectorWeight", "VECTOR_WEIGHT", low=0, high=1)
    bm25_weight: float = option(0.3, "retrieval.bm25Weight", "BM25_WEIGHT", low=0, high=1)
    min_score: float = option(0.2, "retrieval.minScore", "MIN_SCORE", low=0, high=1)
    rrf_k: int = option(60, "retrieval.rrfK", "RRF_K", low=1)
    recency_boost: bool = option(True, "retrieval.recencyBoost", "RECENCY_BOOST")
    recency_half_life_hours: float = option(
        72.0, "retrieval.recencyHalfLifeHours", "RECENCY_HALF_LIFE_HOURS", low=1
    )
    importance_weight: float = option(
        0.4, "retrieval.importanceWeight", "IMPORTANCE_WEIGHT", low=0, high=2
    )
    feedback_weight: float = option(
        0.3, "retrieval.feedbackWeight", "FEEDBACK_WEIGHT", low=0, high=1
    )

    @property
    def weights(self) -> tuple[float, float]:
        """The (vector, keyword) weights, scaled to sum to 1."""
        total = self.vector_weight + self.bm25_weight
        return (self.vector_weight / total, self.bm25_weight / total) if total else (0.7, 0.3)


@dataclass(frozen=True)
class PluginDedup(Dedup):
    enabled: bool = option(True, "dedup.enabled", "DEDUP_ENABLED")
    write_threshold: float = option(
        0.92, "dedup.writeThreshold", "DEDUP_WRITE_THRESHOLD", low=0, high=1
    )
    consolidate_threshold: float = option(
        0.95, "dedup.consolidateThreshold", "DEDUP_CONSOLIDATE_THRESHOLD", low=0, high=1
    )


DEFAULT_PROFILES = {
    "coding": Profile(4, 5120),
    "documentation": Profile(3, 3072),
    "review": Profile(3, 4096),
    "release": Profile(4, 6144),
    "general": Profile(3, 4096),
}


@dataclass(frozen=True)
class PluginInjection(Injection):
    mode: str = option(
        "fixed", "injection.mode", "INJECTION_MODE", choices=("fixed", "budget", "adaptive")
    )
    min_memories: int = option(1, "injection.minMemories", "INJECTION_MIN_MEMORIES", low=1)
    summarization: str = option(
        "none",
        "injection.summarization",
        "INJECTION_SUMMARIZATION",
        choices=("none", "truncate", "extract", "auto"),
    )
    summary_target_chars: int = option(
        300, "injection.summaryTargetChars", "INJECTION_SUMMARY_TARGET_CHARS", low=50
    )
    score_drop_tolerance: float = option(
        0.15, "injection.scoreDropTolerance", "INJECTION_SCORE_DROP_TOLERANCE", low=0, high=1
    )
    floor: float = option(0.2, "injection.injectionFloor", "INJECTION_FLOOR", low=0, high=1)
    profiles: dict[str, Profile] = field(default_factory=DEFAULT_PROFILES.copy)


@dataclass(frozen=True)
class PluginSettings(AgentSettings):
    db_path: str = option("~/.opencode/memory/lancedb", "dbPath", "DB_PATH")
    provider: str = option("lancedb-opencode-pro", "provider", "PROVIDER")
    include_global_scope: bool = option(True, "includeGlobalScope", "INCLUDE_GLOBAL_SCOPE")
    global_discount_factor: float = option(
        0.7, "globalDiscountFactor", "GLOBAL_DISCOUNT_FACTOR", low=0, high=1
    )
    unused_days_threshold: int = option(30, "unusedDaysThreshold", "UNUSED_DAYS_THRESHOLD", low=1)
    min_capture_chars: int = option(80, "minCaptureChars", "MIN_CAPTURE_CHARS", low=30)
    max_entries_per_scope: int = option(3000, "maxEntriesPerScope", "MAX_ENTRIES_PER_SCOPE", low=50)
    retrieval: Retrieval = field(default_factory=Retrieval)
    injection: PluginInjection = field(default_factory=PluginInjection)


def plugin_settings(settings: Settings) -> PluginSettings:
    """Return the plugin's full settings. `settings` must have been loaded for OpenCode."""
    return cast(PluginSettings, settings.agent)
