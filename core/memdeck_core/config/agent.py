"""The settings of an agent that memdeck's own features honour.

The defaults apply to an agent that has no such setting. Each agent's package knows the keys,
variables and files from which the values come.
"""

from dataclasses import dataclass, field
from pathlib import Path

from memdeck_core.config.options import DEFAULT_ORIGIN, EffectiveSetting
from memdeck_core.errors import Problem

GLOBAL = "global"
"""The scope whose memories all projects share."""


@dataclass(frozen=True)
class Retry:
    """How a failed request to an embedding service is repeated."""

    enabled: bool = True
    max_attempts: int = 3
    initial_delay_ms: int = 1000
    backoff_multiplier: float = 2.0


@dataclass(frozen=True)
class Ollama:
    """How to reach an Ollama server."""

    model: str = "nomic-embed-text"
    base_url: str = "http://127.0.0.1:11434"
    timeout_ms: int = 6000


@dataclass(frozen=True)
class OpenAI:
    """How to reach OpenAI, or another service that speaks its protocol."""

    model: str = ""
    base_url: str = "https://api.openai.com/v1"
    api_key: str = field(default="", repr=False)
    timeout_ms: int = 6000
    width: int | None = None
    """The width to ask for, from a model that can shorten its vectors."""


@dataclass(frozen=True)
class Embedding:
    """The embedding services, of which `provider` names the one that the agent uses."""

    provider: str = "ollama"
    ollama: Ollama = field(default_factory=Ollama)
    openai: OpenAI = field(default_factory=OpenAI)
    retry: Retry = field(default_factory=Retry)

    @property
    def model(self) -> str:
        """The model that the chosen provider is asked for."""
        return self.openai.model if self.provider == "openai" else self.ollama.model


@dataclass(frozen=True)
class Dedup:
    """The cosines from which two memories count as duplicates."""

    enabled: bool = True
    write_threshold: float = 0.92
    consolidate_threshold: float = 0.95


@dataclass(frozen=True)
class Profile:
    """The most that one recall may put into a prompt."""

    max_memories: int = 3
    budget_tokens: int = 4096
    max_chars: int | None = None
    """The length to which each memory is cut."""
    min_score: float = 0.0


@dataclass(frozen=True)
class Injection:
    """How the results of a recall are cut and shortened to fit a prompt."""

    mode: str = "fixed"
    min_memories: int = 1
    summarization: str = "none"
    summary_target_chars: int = 300
    score_drop_tolerance: float = 0.15


@dataclass(frozen=True)
class AgentSettings:
    """The rules by which an agent keeps and recalls memories. An agent's subclass may add more."""

    provider: str = "memdeck"
    """The name under which the statistics tool reports the memory."""
    include_global_scope: bool = True
    unused_days_threshold: int = 30
    min_capture_chars: int = 80
    max_entries_per_scope: int = 3000
    cap_is_set: bool = False
    """Whether the operator chose `max_entries_per_scope`, so that it is no mere default."""
    retention_days: int | None = None
    """The days after which events are deleted. None (unset) and 0 both keep them for ever."""
    embedding: Embedding = field(default_factory=Embedding)
    dedup: Dedup = field(default_factory=Dedup)
    injection: Injection = field(default_factory=Injection)

    def readable_scopes(self, scope: str) -> tuple[str, ...]:
        """Return the scopes that the agent reads while it works in `scope`."""
        if self.include_global_scope and scope != GLOBAL:
            return (scope, GLOBAL)
        return (scope,)


@dataclass(frozen=True)
class Installation:
    """What an agent's files and variables say about it on this machine."""

    store: str
    """The folder or URI of its memories, as the settings spell it."""
    store_origin: str = DEFAULT_ORIGIN
    conversations: Path | None = None
    """The folder or file that holds its conversations, if it keeps any."""
    settings: AgentSettings = field(default_factory=AgentSettings)
    effective: tuple[EffectiveSetting, ...] = ()
    notices: tuple[Problem, ...] = ()
    configured: bool = False
    """Whether any file or variable shows that the agent's memory is in use here."""
