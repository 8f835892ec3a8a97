"""The settings of lancedb-opencode-pro that affect its store.

Their defaults, ranges and order of precedence are the plugin's own, so that memdeck arrives at
the values that the plugin uses.
"""

from dataclasses import dataclass, field, replace
from typing import cast

from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    PREFIX,
    lists_plugin,
    opencode_configs,
    opencode_data,
    plugin_scripts,
    read_sidecar,
    sidecar_paths,
)
from memdeck_core.agents.opencode.switch import has_switched_off_plugin
from memdeck_core.config.agent import (
    AgentSettings,
    Dedup,
    Embedding,
    Injection,
    Installation,
    Ollama,
    OpenAI,
    Profile,
    Retry,
)
from memdeck_core.config.options import (
    DEFAULT_ORIGIN,
    EffectiveSetting,
    Layer,
    Option,
    OptionResolver,
    option,
)
from memdeck_core.config.places import Places
from memdeck_core.config.settings import Settings
from memdeck_core.errors import Problem
from memdeck_core.text.display import one_line

DEFAULT_PROFILES = {
    "coding": Profile(4, 5120),
    "documentation": Profile(3, 3072),
    "review": Profile(3, 4096),
    "release": Profile(4, 6144),
    "general": Profile(3, 4096),
}
"""The plugin guesses the type of task from a prompt, and each type has limits of its own."""

_BLOCKS_REPLACED_WHOLE = ("embedding.retry", "retention")
_RETENTION = Option("retention.effectivenessEventsDays", ("RETENTION_EVENTS_DAYS",), 90)


@dataclass(frozen=True)
class PluginRetry(Retry):
    """The plugin's settings for repeating a failed request for an embedding."""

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
    """The plugin's settings for Ollama."""

    model: str = option("nomic-embed-text", "embedding.model", "EMBEDDING_MODEL")
    base_url: str = option("http://127.0.0.1:11434", "embedding.baseUrl", "OLLAMA_BASE_URL")
    timeout_ms: int = option(6000, "embedding.timeoutMs", "EMBEDDING_TIMEOUT_MS", low=500)


@dataclass(frozen=True)
class PluginOpenAI(OpenAI):
    """The plugin's settings for OpenAI."""

    model: str = option("", "embedding.model", "OPENAI_MODEL", "EMBEDDING_MODEL")
    base_url: str = option("https://api.openai.com/v1", "embedding.baseUrl", "OPENAI_BASE_URL")
    api_key: str = option("", "embedding.apiKey", "OPENAI_API_KEY", secret=True)
    timeout_ms: int = option(
        6000, "embedding.timeoutMs", "OPENAI_TIMEOUT_MS", "EMBEDDING_TIMEOUT_MS", low=500
    )


@dataclass(frozen=True)
class PluginEmbedding(Embedding):
    """The plugin's choice of an embedding service."""

    provider: str = option(
        "ollama", "embedding.provider", "EMBEDDING_PROVIDER", choices=("ollama", "openai")
    )


@dataclass(frozen=True)
class PluginRetrieval:
    """The plugin's settings for ranking memories."""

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
        if not total:
            return 0.7, 0.3
        return self.vector_weight / total, self.bm25_weight / total


@dataclass(frozen=True)
class PluginDedup(Dedup):
    """The plugin's settings for duplicates."""

    enabled: bool = option(True, "dedup.enabled", "DEDUP_ENABLED")
    write_threshold: float = option(
        0.92, "dedup.writeThreshold", "DEDUP_WRITE_THRESHOLD", low=0, high=1
    )
    consolidate_threshold: float = option(
        0.95, "dedup.consolidateThreshold", "DEDUP_CONSOLIDATE_THRESHOLD", low=0, high=1
    )


@dataclass(frozen=True)
class PluginInjection(Injection):
    """The plugin's settings for what a recall puts into a prompt."""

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
    """All of the plugin's settings that memdeck knows."""

    db_path: str = option("~/.opencode/memory/lancedb", "dbPath", "DB_PATH")
    provider: str = option("lancedb-opencode-pro", "provider", "PROVIDER")
    include_global_scope: bool = option(True, "includeGlobalScope", "INCLUDE_GLOBAL_SCOPE")
    global_discount_factor: float = option(
        0.7, "globalDiscountFactor", "GLOBAL_DISCOUNT_FACTOR", low=0, high=1
    )
    unused_days_threshold: int = option(30, "unusedDaysThreshold", "UNUSED_DAYS_THRESHOLD", low=1)
    min_capture_chars: int = option(80, "minCaptureChars", "MIN_CAPTURE_CHARS", low=30)
    max_entries_per_scope: int = option(3000, "maxEntriesPerScope", "MAX_ENTRIES_PER_SCOPE", low=50)
    retrieval: PluginRetrieval = field(default_factory=PluginRetrieval)
    injection: PluginInjection = field(default_factory=PluginInjection)


def plugin_settings(settings: Settings) -> PluginSettings:
    """Return the plugin's full settings. `settings` must have been loaded for OpenCode."""
    return cast(PluginSettings, settings.agent)


def load_plugin_settings(places: Places) -> Installation:
    """Read the settings that the plugin would use in this environment and folder."""
    notices: list[Problem] = []
    configs = opencode_configs(places, notices)
    notices += _memory_block_notices(configs)
    sidecars = _read_sidecars(places, notices)
    resolver = OptionResolver(sidecars, places.environ, PREFIX, _BLOCKS_REPLACED_WHOLE)
    variables_only = OptionResolver([], places.environ, PREFIX)
    settings = resolver.section(
        PluginSettings,
        retention_days=_retention_days(resolver),
        embedding=_embedding(resolver, variables_only),
        retrieval=_retrieval(resolver),
        dedup=resolver.section(PluginDedup),
        injection=resolver.section(PluginInjection, profiles=_profiles(resolver)),
    )
    notices += resolver.notices
    notices += variables_only.notices
    cap_is_set = resolver.effective["maxEntriesPerScope"].origin != DEFAULT_ORIGIN
    is_configured = (
        bool(sidecars)
        or any(name.startswith(PREFIX) for name in places.environ)
        or any(lists_plugin(places, config) for config in configs)
        or bool(plugin_scripts(places))
        or has_switched_off_plugin(places)
    )
    return Installation(
        store=settings.db_path,
        store_origin=resolver.effective["dbPath"].origin,
        conversations=opencode_data(places),
        settings=replace(settings, cap_is_set=cap_is_set),
        effective=tuple(resolver.effective[key] for key in sorted(resolver.effective)),
        notices=tuple(dict.fromkeys(notices)),
        configured=is_configured,
    )


def _memory_block_notices(configs: list[Layer]) -> list[Problem]:
    """Report each `memory` block in OpenCode's config. OpenCode never passes one to the plugin."""
    notices = []
    for config in configs:
        block = config.lookup("memory")
        if not isinstance(block, dict):
            continue
        keys = one_line(", ".join(f"memory.{key}" for key in block), 200) or "it"
        cause = (
            f'OpenCode does not pass on the "memory" block, so the plugin ignores {keys}, '
            "and so does memdeck."
        )
        remedy = (
            f"Delete the block. To put a setting into effect, move it to {PLUGIN_NAME}.json; "
            "a new dbPath or embedding model there changes the store or its vectors."
        )
        notices.append(Problem(f"{config.origin}: {cause}", remedy))
    return notices


def _read_sidecars(places: Places, notices: list[Problem]) -> list[Layer]:
    paths = sidecar_paths(places)
    named = places.folder_in(PREFIX + "CONFIG_PATH")
    if named and named in paths and not named.exists():
        cause = f"{PREFIX}CONFIG_PATH: names {named}, which does not exist."
        notices.append(Problem(cause, "Correct or unset it."))
    layers = [read_sidecar(path, notices) for path in paths]
    return [layer for layer in layers if layer]


def _embedding(resolver: OptionResolver, variables_only: OptionResolver) -> PluginEmbedding:
    """Resolve both services. Files configure only the chosen one, as the two share their keys."""
    provider = resolver.section(PluginEmbedding).provider
    ollama_resolver = resolver if provider == "ollama" else variables_only
    openai_resolver = resolver if provider == "openai" else variables_only
    return PluginEmbedding(
        provider=provider,
        ollama=ollama_resolver.section(PluginOllama),
        openai=openai_resolver.section(PluginOpenAI),
        retry=resolver.section(PluginRetry),
    )


def _retention_days(resolver: OptionResolver) -> int | None:
    """Return None if retention is not set. The default applies only in place of a bad value."""
    notice_count = len(resolver.notices)
    days: int = resolver.value(_RETENTION)
    origin = resolver.effective[_RETENTION.key].origin
    if origin == DEFAULT_ORIGIN and len(resolver.notices) == notice_count:
        resolver.effective[_RETENTION.key] = EffectiveSetting(_RETENTION.key, None, origin)
        return None
    if days >= 0:
        return days
    cause = f"{origin}: {_RETENTION.key} is negative, so the plugin uses {_RETENTION.default}."
    resolver.notices.append(Problem(cause, "Set it to 0 to keep events for ever."))
    return int(_RETENTION.default)


def _retrieval(resolver: OptionResolver) -> PluginRetrieval:
    retrieval = resolver.section(PluginRetrieval)
    if retrieval.vector_weight == retrieval.bm25_weight == 0:
        origin = resolver.effective["retrieval.vectorWeight"].origin
        cause = "vectorWeight and bm25Weight are both 0, so the plugin uses 0.7 and 0.3."
        resolver.notices.append(Problem(f"{origin}: {cause}", "Set one of them above 0."))
    return retrieval


def _profiles(resolver: OptionResolver) -> dict[str, Profile]:
    """Resolve the limits for each type of task. Only variables can set them."""

    def limit(variable: str, default: int, low: int) -> int:
        return int(resolver.value(Option(PREFIX + variable, (variable,), default, low)))

    profiles = {}
    for task, default in DEFAULT_PROFILES.items():
        name = "DOCS" if task == "documentation" else task.upper()
        profiles[task] = Profile(
            limit(f"INJECTION_{name}_MAX_MEMORIES", default.max_memories, low=1),
            limit(f"INJECTION_{name}_BUDGET_TOKENS", default.budget_tokens, low=256),
        )
    return profiles
