"""How far the background work has got."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes.fence import JobState, job_states
from memdeck_core.episodes.jobs import Job, Kind, begun, outstanding
from memdeck_core.episodes.retrieval_log import awaiting_review
from memdeck_core.episodes.rows import rows_where
from memdeck_core.models.chat import TokenUsage
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, SPENDING
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class Status:
    queued: int
    episodes: int
    facts: int
    retrievals: int
    """That wait for a review."""
    jobs: dict[Job, JobState]
    """Waiting, running or failed."""
    spent: TokenUsage

    @property
    def is_unused(self) -> bool:
        return not (self.queued or self.episodes or self.facts or self.spent.calls)

    @property
    def is_fenced(self) -> bool:
        return any(job.kind is Kind.SEGMENT and s.is_held for job, s in self.jobs.items())

    @property
    def failing(self) -> dict[Job, JobState]:
        """The jobs whose last attempt failed, the most attempted first."""
        tried = ((job, state) for job, state in self.jobs.items() if state.attempts)
        return dict(sorted(tried, key=lambda pair: -pair[1].attempts))

    def phrases(self) -> dict[str, str]:
        failed = sum(state.has_failed for state in self.jobs.values())
        retrying = len(self.failing) - failed
        tokens = self.spent.prompt_tokens + self.spent.completion_tokens
        return {
            "Stored": f"{counted(self.episodes, 'episode')}, {counted(self.facts, 'fact')}",
            "Queue": f"{counted(self.queued, 'message')}, {counted(self.retrievals, 'review')}",
            "Jobs": f"{len(self.jobs) - len(self.failing):,} due, {retrying:,} retrying, "
            f"{failed:,} failed",
            "Tokens": f"{tokens:,} in {counted(self.spent.calls, 'call')}",
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "messages_pending": self.queued,
            "reviews_pending": self.retrievals,
            "episodes": self.episodes,
            "facts": self.facts,
            "jobs": len(self.jobs),
            "failing": [
                {
                    "job": job.id,
                    "attempts": state.attempts,
                    "failed": state.has_failed,
                    "retry_at": state.retry_at,
                    "error": state.error,
                }
                for job, state in self.failing.items()
            ],
            "spent": vars(self.spent),
        }


def status(deck: Deck, conversation: str | None = None) -> Status:
    # In the order in which work moves, so that what moves on meanwhile is still counted.
    queued = rows_where(deck, QUEUE, conversation=conversation).num_rows
    jobs, states = [*outstanding(deck, conversation), *begun(deck, conversation)], job_states(deck)
    episodes, facts, spending = (
        rows_where(deck, spec, conversation=conversation) for spec in (EPISODES, FACTS, SPENDING)
    )
    return Status(
        queued,
        episodes.num_rows,
        facts.num_rows,
        awaiting_review(deck, conversation).num_rows,
        {job: states.get(job.id, JobState()) for job in jobs},
        TokenUsage(*(pc.sum(spending[c]).as_py() or 0 for c in ("calls", "prompt", "completion"))),
    )
