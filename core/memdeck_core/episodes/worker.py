"""Doing the jobs that are due, and saying how far they have got. Workers may share a store."""

import logging
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from memdeck_core.config.sections import ChatSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.facts import learn
from memdeck_core.episodes.jobs import (
    Job,
    JobKind,
    JobLease,
    JobState,
    begun_jobs,
    job_states,
    outstanding_jobs,
)
from memdeck_core.episodes.retrieval import awaiting_review
from memdeck_core.episodes.reviews import review
from memdeck_core.episodes.segmentation import segment
from memdeck_core.episodes.tables import embed_missing, rows_where
from memdeck_core.errors import MemdeckError
from memdeck_core.models.chat import Chat, TokenUsage
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.tables.episodes import EPISODES, FACTS, JOBS, QUEUE, SPENDING
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.text.display import counted

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QueueStatus:
    """How far the background work has got."""

    queued: int
    episodes: int
    facts: int
    retrievals: int
    """The number of retrieved episodes that wait for a review."""
    jobs: dict[Job, JobState]
    """The jobs that are waiting, running or failed."""
    spent: TokenUsage

    @property
    def is_unused(self) -> bool:
        """Whether the store has never had a conversation to work on."""
        return not (self.queued or self.episodes or self.facts or self.spent.calls)

    @property
    def is_segmenting(self) -> bool:
        """Whether a worker is cutting messages into episodes."""
        states = (state for job, state in self.jobs.items() if job.kind is JobKind.SEGMENT)
        return any(state.is_leased for state in states)

    @property
    def failing(self) -> dict[Job, JobState]:
        """The jobs whose last attempt failed, the most attempted first."""
        attempted = [(job, state) for job, state in self.jobs.items() if state.attempts]
        return dict(sorted(attempted, key=lambda pair: -pair[1].attempts))

    @property
    def failed_count(self) -> int:
        """The number of jobs that have been attempted so often that they count as failed."""
        return sum(1 for state in self.jobs.values() if state.has_failed)

    def phrases(self) -> dict[str, str]:
        """Return the figures in words, each under its heading."""
        due = len(self.jobs) - len(self.failing)
        retrying = len(self.failing) - self.failed_count
        tokens = self.spent.prompt_tokens + self.spent.completion_tokens
        return {
            "Stored": f"{counted(self.episodes, 'episode')}, {counted(self.facts, 'fact')}",
            "Queue": f"{counted(self.queued, 'message')}, {counted(self.retrievals, 'review')}",
            "Jobs": f"{due:,} due, {retrying:,} retrying, {self.failed_count:,} failed",
            "Tokens": f"{tokens:,} in {counted(self.spent.calls, 'call')}",
        }

    def to_json(self) -> dict[str, Any]:
        """Return the status as `episodes status --json` prints it."""
        failing = [
            {
                "job": job.id,
                "attempts": state.attempts,
                "failed": state.has_failed,
                "retry_at": state.retry_at,
                "error": state.error,
            }
            for job, state in self.failing.items()
        ]
        return {
            "messages_pending": self.queued,
            "reviews_pending": self.retrievals,
            "episodes": self.episodes,
            "facts": self.facts,
            "jobs": len(self.jobs),
            "failing": failing,
            "spent": vars(self.spent),
        }


def queue_status(deck: Deck, conversation: str | None = None) -> QueueStatus:
    """Return how far the work has got, in one conversation or in all."""
    # These are read in the order in which work moves, so what moves on meanwhile is still counted.
    queued = rows_where(deck, QUEUE, conversation=conversation).num_rows
    jobs = outstanding_jobs(deck, conversation) + begun_jobs(deck, conversation)
    states = job_states(deck)
    spending = rows_where(deck, SPENDING, conversation=conversation)
    totals = [pc.sum(spending[name]).as_py() or 0 for name in ("calls", "prompt", "completion")]
    return QueueStatus(
        queued=queued,
        episodes=rows_where(deck, EPISODES, conversation=conversation).num_rows,
        facts=rows_where(deck, FACTS, conversation=conversation).num_rows,
        retrievals=awaiting_review(deck, conversation).num_rows,
        jobs={job: states.get(job.id, JobState()) for job in jobs},
        spent=TokenUsage(*totals),
    )


def run_jobs(
    deck: Deck,
    progress: Progress = no_progress,
    *,
    conversation: str | None = None,
    seconds: float = float("inf"),
) -> int:
    """Do the jobs that are due, and those that this makes due, and return how many succeeded.

    A job that fails is left for a later call. No new round of jobs begins after `seconds`.
    """
    if not (deck.store.snapshot(QUEUE).exists or deck.store.snapshot(EPISODES).exists):
        return 0
    deadline = time.monotonic() + seconds
    done = 0
    failed = set()
    while True:
        done_before = done
        jobs = outstanding_jobs(deck, conversation)
        if conversation is None:
            _delete_stale_states(deck, jobs)
        queued = deck.store.snapshot(QUEUE).count()
        for job in _ready_jobs(jobs, job_states(deck)):
            progress(f"{queued:,} messages queued; jobs done", done, done_before + len(jobs))
            lease = JobLease(deck, job)
            if job in failed or not lease.claim():
                continue
            try:
                with lease.running():
                    _run_job(deck, job)
                done += 1
            except MemdeckError as error:
                _log.warning("The job %s failed, and will be retried: %s", job.id, error)
                failed.add(job)
        if done == done_before or time.monotonic() > deadline:
            return done


def _ready_jobs(jobs: list[Job], states: dict[str, JobState]) -> Iterator[Job]:
    """Yield the jobs that may be claimed now.

    A conversation's episodes are learned one at a time and in order, except any that keeps failing.
    """
    learning = set()
    for job in jobs:
        state = states.get(job.id, JobState())
        if job.kind is JobKind.LEARN and not state.has_failed:
            if job.conversation in learning:
                continue
            learning.add(job.conversation)
        if state.is_free:
            yield job


def _delete_stale_states(deck: Deck, jobs: list[Job]) -> None:
    """Delete the state of each job whose subject is gone, or whose worker died as it finished."""
    needed = {job.id for job in jobs}
    if deck.shared(_worker_chat) is None:
        # Only a worker that has a chat model can tell whether these are still to be done.
        needed.update(job.id for job in begun_jobs(deck) if job.kind.needs_chat)
    stale = [
        job_id
        for job_id, state in job_states(deck).items()
        if job_id not in needed and not state.is_leased
    ]
    if stale:
        deck.store.table(JOBS).delete(stale)


def _run_job(deck: Deck, job: Job) -> None:
    """Do one job, and record the tokens that it spent even if it fails."""
    chat = deck.shared(_worker_chat)
    spent_before = chat.spent if chat else TokenUsage()
    try:
        if job.kind is JobKind.SEGMENT:
            segment(deck, chat, job.subject)
        elif job.kind is JobKind.EMBED:
            embed_missing(deck, TABLES_BY_NAME[job.subject])
        elif job.kind is JobKind.LEARN and chat:
            learn(deck, chat, job.subject)
        elif job.kind is JobKind.REVIEW and chat:
            review(deck, chat, job.subject)
    finally:
        if chat and chat.spent != spent_before:
            _record_spending(deck, job, spent_before, chat.spent)


def _worker_chat(deck: Deck) -> Chat | None:
    """Return a client that searches do not share, so that what it spends is the jobs' alone."""
    settings = deck.settings.own(ChatSettings)
    return Chat(settings) if settings.model else None


def _record_spending(deck: Deck, job: Job, before: TokenUsage, after: TokenUsage) -> None:
    row = {
        "id": str(uuid.uuid4()),
        "conversation": job.conversation,
        "scope": job.scope,
        "timestamp": deck.now(),
        "calls": after.calls - before.calls,
        "prompt": after.prompt_tokens - before.prompt_tokens,
        "completion": after.completion_tokens - before.completion_tokens,
    }
    with deck.store.writing():
        if job.id in job_states(deck):  # Otherwise its scope has been decommissioned meanwhile.
            deck.store.table(SPENDING).append([row])
