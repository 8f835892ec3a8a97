"""When queued messages become episodes, and how failed jobs are retried."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class EpisodeSettings:
    batch: int = option(20, "episodes.batch", "EPISODE_BATCH", low=2, high=200)
    """This many messages are looked at; twice as many become an episode whatever their topic."""
    age_minutes: int = option(120, "episodes.ageMinutes", "EPISODE_AGE_MINUTES", low=0)
    """Five messages are looked at once the oldest is this old. 0 turns that off."""
    quiet_seconds: int = option(1800, "episodes.quietSeconds", "EPISODE_QUIET_SECONDS", low=1)
    """A conversation that has been silent for this long has its tail stored."""
    retry_seconds: float = option(2.0, "episodes.retrySeconds", "EPISODE_RETRY_SECONDS", low=0)
    """The wait after a job's first failure. It doubles with each further one."""
