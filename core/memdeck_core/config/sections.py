"""memdeck's own settings, with one dataclass for each topic. `Settings.own` returns them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from memdeck_core.config.options import Option, option


@dataclass(frozen=True)
class DashboardSettings:
    """The settings of the dashboard."""

    theme: str = option("", "dashboard.theme", "THEME")
    """Empty leaves the choice to the theme picker, which remembers it."""
    refresh_seconds: float = option(
        1.0, "dashboard.refreshSeconds", "REFRESH_SECONDS", low=0, high=3600
    )
    """How often to look for commits by other processes; 0 looks only on request."""


@dataclass(frozen=True)
class DetectionSettings:
    """The settings for noticing a running agent."""

    ignore_processes: str = option("", "ignoreProcesses", "IGNORE_PROCESSES")
    """Comma-separated names or ids of the processes that only look like the agent."""


@dataclass(frozen=True)
class EpisodeSettings:
    """When queued messages become episodes, and how failed jobs are retried."""

    batch: int = option(20, "episodes.batch", "EPISODE_BATCH", low=2, high=200)
    """This many messages are looked at; twice as many become an episode whatever their topic."""
    age_minutes: int = option(120, "episodes.ageMinutes", "EPISODE_AGE_MINUTES", low=0)
    """Five messages are looked at once the oldest is this old. 0 turns that off."""
    quiet_seconds: int = option(1800, "episodes.quietSeconds", "EPISODE_QUIET_SECONDS", low=1)
    """A conversation that has been silent for this long has its tail stored."""
    retry_seconds: float = option(2.0, "episodes.retrySeconds", "EPISODE_RETRY_SECONDS", low=0)
    """The wait after a job's first failure. It doubles with each further one."""


class _Flag(Option):
    """A switch that only the boolean `true` in the file turns on, as in Engram."""

    def parse(self, raw: object) -> bool | None:
        """Return a boolean as it is, and None for anything else."""
        return raw if isinstance(raw, bool) else None


def _flag(key: str) -> Any:
    return dataclasses.field(default=False, metadata={"option": _Flag(key, (), False)})


@dataclass(frozen=True)
class EvalSettings:
    """The switches and the folder of the evaluation harness, and of its shadow mode."""

    enabled: bool = _flag("evalHarnessEnabled")
    shadow_enabled: bool = _flag("evalShadowModeEnabled")
    folder: str = option("", "evalStoreDir", "EVAL_STORE")
    shadow_candidate: str = option("", "evalShadowCandidate", "EVAL_SHADOW_CANDIDATE")
    """Another way to search, given as KEY=VALUE words, which is tried beside each recall."""
    shadow_days: int = option(30, "evalShadowKeepDays", low=1, high=3650)
    shadow_most: int = option(10_000, "evalShadowMaxRecords", low=1)


@dataclass(frozen=True)
class ObjectiveStateSettings:
    """The switches and the folder of the objective-state snapshots."""

    enabled: bool = _flag("objectiveStateMemoryEnabled")
    writes_enabled: bool = _flag("objectiveStateSnapshotWritesEnabled")
    recall_enabled: bool = _flag("objectiveStateRecallEnabled")
    folder: str = option("", "objectiveStateStoreDir", "OBJECTIVE_STATE_STORE")


@dataclass(frozen=True)
class FleetSettings:
    """The stores that are watched side by side."""

    stores: tuple[str, ...] = option((), "fleet.stores", "FLEET_STORES")
    timeout_seconds: float = option(
        120.0, "fleet.timeoutSeconds", "FLEET_TIMEOUT_SECONDS", low=0.1, high=86_400
    )
    """How long one store may take to answer."""


@dataclass(frozen=True)
class LocalModels:
    """The models that run in this process, each a name on the Hugging Face Hub or a folder."""

    embedder: str = option("Xenova/all-MiniLM-L6-v2", "local.embedder", "LOCAL_EMBEDDER")
    reranker: str = option("cross-encoder/ms-marco-MiniLM-L6-v2", "local.reranker", "RERANKER")


@dataclass(frozen=True)
class ChatSettings:
    """The OpenAI-compatible chat server. Nothing is sent anywhere until `model` is set."""

    model: str = option("", "chat.model", "CHAT_MODEL")
    base_url: str = option("http://127.0.0.1:11434/v1", "chat.baseUrl", "CHAT_BASE_URL")
    api_key: str = option("", "chat.apiKey", "CHAT_API_KEY", secret=True)
    timeout_ms: int = option(60_000, "chat.timeoutMs", "CHAT_TIMEOUT_MS", low=100)
    context_tokens: int = option(4096, "chat.contextTokens", "CHAT_CONTEXT_TOKENS", low=2048)
    """What a prompt and its answer may take together. The default is Ollama's usual context."""


@dataclass(frozen=True)
class Stages:
    """Which of the optional stages of a search are on."""

    rerank: bool = option(False, "search.rerank", "SEARCH_RERANK")
    rewrite: bool = option(False, "search.rewrite", "SEARCH_REWRITE")
    hyde: bool = option(False, "search.hyde", "SEARCH_HYDE")
    expansions: bool = option(True, "search.expansions", "SEARCH_EXPANSIONS")
    """Whether to use the questions that `memdeck expand` has cached, if there are any."""


@dataclass(frozen=True)
class Indexing:
    """When a search uses indexes."""

    from_rows: int = option(100_000, "search.indexedFrom", "SEARCH_INDEXED_FROM", low=1)
    """A search that reaches this many memories takes its candidates from Lance's indexes."""


@dataclass(frozen=True)
class ServerLimits:
    """The limits that `memdeck serve` puts on requests."""

    body_bytes: int = option(1_048_576, "serve.maxBodyBytes", "MAX_BODY_BYTES", low=1024)
    burst: int = option(200, "serve.rateBurst", "RATE_BURST", low=1)
    per_second: float = option(100.0, "serve.ratePerSecond", "RATE_PER_SECOND", low=0.001)
    origins: tuple[str, ...] = option((), "serve.allowedOrigins", "ALLOWED_ORIGINS")
    """The web pages, besides those of this machine, whose requests are answered."""


@dataclass(frozen=True)
class GateSettings:
    """How confident a new memory must be to be stored."""

    min_confidence: float = option(0.6, "capture.minConfidence", "MIN_CONFIDENCE", low=0, high=1)
    """A candidate with less confidence goes to quarantine."""
    assumed_confidence: float = option(
        0.7, "capture.assumedConfidence", "ASSUMED_CONFIDENCE", low=0, high=1
    )
    """This applies where neither the caller nor a chat model stated a confidence."""


@dataclass(frozen=True)
class PassTriggers:
    """When consolidation's passes run with nobody asking. Each is off by default."""

    after_ingest: bool = option(False, "passes.afterIngest", "PASSES_AFTER_INGEST")
    above_size: int = option(0, "passes.aboveSize", "PASSES_ABOVE_SIZE", low=0)
    every_minutes: int = option(0, "passes.everyMinutes", "PASSES_EVERY_MINUTES", low=0)
    settle_guesses: bool = option(False, "passes.settleGuesses", "PASSES_SETTLE_GUESSES")
    """Whether such a run also settles contradictions that were detected rather than stated."""


SECTIONS: tuple[type, ...] = (
    DashboardSettings,
    DetectionSettings,
    EpisodeSettings,
    EvalSettings,
    ObjectiveStateSettings,
    FleetSettings,
    LocalModels,
    ChatSettings,
    Stages,
    Indexing,
    ServerLimits,
    GateSettings,
    PassTriggers,
)
"""The doctor shows the sections in this order."""
