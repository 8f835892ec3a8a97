"""The settings of the servers and of the write gate."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class ServerLimits:
    body_bytes: int = option(1_048_576, "serve.maxBodyBytes", "MAX_BODY_BYTES", low=1024)
    burst: int = option(200, "serve.rateBurst", "RATE_BURST", low=1)
    per_second: float = option(100.0, "serve.ratePerSecond", "RATE_PER_SECOND", low=0.001)
    origins: tuple[str, ...] = option((), "serve.allowedOrigins", "ALLOWED_ORIGINS")
    """The web pages, besides those of this machine, whose requests are answered."""


@dataclass(frozen=True)
class GateSettings:
    min_confidence: float = option(0.6, "capture.minConfidence", "MIN_CONFIDENCE", low=0, high=1)
    """A candidate under it goes to quarantine."""
    assumed_confidence: float = option(
        0.7, "capture.assumedConfidence", "ASSUMED_CONFIDENCE", low=0, high=1
    )
    """For a candidate whose confidence neither the caller nor a chat model stated."""


@dataclass(frozen=True)
class PassTriggers:
    """When consolidation's passes run with nobody asking. Each is off by default."""

    after_ingest: bool = option(False, "passes.afterIngest", "PASSES_AFTER_INGEST")
    above_size: int = option(0, "passes.aboveSize", "PASSES_ABOVE_SIZE", low=0)
    every_minutes: int = option(0, "passes.everyMinutes", "PASSES_EVERY_MINUTES", low=0)
    settle_guesses: bool = option(False, "passes.settleGuesses", "PASSES_SETTLE_GUESSES")
    """Whether such a run also settles contradictions that were detected rather than stated."""
