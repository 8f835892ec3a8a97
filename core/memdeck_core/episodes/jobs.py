"""The jobs that are outstanding, and the lease that gives a job to one worker.

The jobs follow from what is stored, so no crash can mislay one. A job's lease only saves work:
each job also checks, under the store's lease, that nobody has done it meanwhile. Leases and
retries go by the machine's clock, whatever the deck's clock says.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum

import pyarrow.compute as pc

from memdeck_core.clock import HOUR, system_clock
from memdeck_core.config.sections import ChatSettings, EpisodeSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.queue import due_batch
from memdeck_core.episodes.reviews import reviewable
from memdeck_core.episodes.tables import matching, rows_to_embed, rows_where, set_column
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.row_versions import assign
from memdeck_core.store.tables.episodes import EPISODES, FACTS, JOBS, QUEUE
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

ATTEMPTS_BEFORE_FAILED = 5

_LEASE_MS = 8000
"""The holder keeps renewing its lease, which lapses this long after the holder dies."""
_SECONDS_BETWEEN_RENEWALS = 2
_LONGEST_BACKOFF = HOUR


class JobKind(StrEnum):
    """What a job does. The value is stored, as the first part of the job's id."""

    SEGMENT = "segment"
    REVIEW = "review"
    LEARN = "learn"
    EMBED = "embed"

    @property
    def needs_chat(self) -> bool:
        """Whether the job cannot be done without a chat model."""
        return self in (JobKind.REVIEW, JobKind.LEARN)


@dataclass(frozen=True)
class Job:
    """One piece of background work."""

    kind: JobKind
    subject: str
    """The id of a conversation. For learning it is an episode's, and for embedding a table's."""
    conversation: str = ""
    scope: str = field(default="", compare=False)

    @property
    def id(self) -> str:
        """The key under which the job's state is stored."""
        return f"{self.kind}:{self.subject}"


@dataclass(frozen=True)
class JobState:
    """Who holds a job, and how it has failed so far. The defaults describe a job not yet begun."""

    holder: str = ""
    lapses_at: int = 0
    attempts: int = 0
    retry_at: int = 0
    error: str = ""

    @property
    def is_leased(self) -> bool:
        """Whether a worker is doing the job."""
        return self.lapses_at > system_clock()

    @property
    def is_free(self) -> bool:
        """Whether a worker may claim the job now."""
        return not self.is_leased and self.retry_at <= system_clock()

    @property
    def has_failed(self) -> bool:
        """Whether the job counts as failed. It is still retried, ever more rarely."""
        return self.attempts >= ATTEMPTS_BEFORE_FAILED


class JobLease:
    """One worker's hold on one job. Call `claim`, and if that succeeds, work within `running`."""

    def __init__(self, deck: Deck, job: Job) -> None:
        self._deck = deck
        self._job = job
        self._holder = uuid.uuid4().hex
        self._earlier_attempts = 0

    def claim(self) -> bool:
        """Take the job, and return False if another worker has it or its retry is not yet due."""
        job = self._job
        with self._deck.store.writing():
            state = job_states(self._deck).get(job.id)
            if state is None:
                row = {
                    "id": job.id,
                    "subject": job.subject,
                    "conversation": job.conversation,
                    "scope": job.scope,
                    **self._lease_columns(),
                }
                self._deck.store.table(JOBS).append([row])
                return True
            if not state.is_free:
                return False
            self._earlier_attempts = state.attempts
            self._update(self._lease_columns())
            return True

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the lease until the block ends. An error is recorded, so that retries back off."""
        try:
            with self._renewing():
                yield
        except Exception as error:
            self._update_if_ours(self._failure_columns(error))
            raise
        with self._deck.store.writing():
            if self._is_ours():
                self._deck.store.table(JOBS).delete([self._job.id])

    @contextmanager
    def _renewing(self) -> Iterator[None]:
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_SECONDS_BETWEEN_RENEWALS):
                # After a failure, the next renewal still comes before the lease lapses.
                with suppress(MemdeckError):
                    self._update_if_ours(self._lease_columns())

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _is_ours(self) -> bool:
        return job_states(self._deck).get(self._job.id, JobState()).holder == self._holder

    def _update_if_ours(self, columns: Row) -> None:
        with self._deck.store.writing():
            if self._is_ours():
                self._update(columns)

    def _update(self, columns: Row) -> None:
        values = {self._job.id: columns}
        self._deck.store.table(JOBS).rewrite(values, lambda rows: assign(rows, "id", values))

    def _lease_columns(self) -> Row:
        return {"holder": self._holder, "lapsesAt": system_clock() + _LEASE_MS}

    def _failure_columns(self, error: Exception) -> Row:
        first_backoff = self._deck.settings.own(EpisodeSettings).retry_seconds * 1000
        backoff = min(first_backoff * 2 ** min(self._earlier_attempts, 30), _LONGEST_BACKOFF)
        cause = str(error) if isinstance(error, MemdeckError) else type(error).__name__
        return {
            "holder": "",
            "lapsesAt": 0,
            "attempts": self._earlier_attempts + 1,
            "retryAt": system_clock() + int(backoff),
            "error": one_line(cause, 300),
        }


def outstanding_jobs(deck: Deck, conversation: str | None = None) -> list[Job]:
    """Return the jobs to do, in order. Reviews and learning wait until a chat model is set."""
    jobs = _segment_jobs(deck, conversation)
    if deck.settings.own(ChatSettings).model:
        jobs += _review_jobs(deck, conversation)
        jobs += _learn_jobs(deck, conversation)
    if conversation is None:
        for spec in (EPISODES, FACTS):
            if rows_to_embed(deck, spec):
                jobs.append(Job(JobKind.EMBED, spec.name))
    return jobs


def begun_jobs(deck: Deck, conversation: str | None = None) -> list[Job]:
    """Return the jobs that are running or have failed in any worker, whatever its settings."""
    jobs = []
    for row in rows_where(deck, JOBS, conversation=conversation).to_pylist():
        kind = JobKind(row["id"].partition(":")[0])
        jobs.append(Job(kind, row["subject"], row["conversation"], row["scope"]))
    return jobs


def job_states(deck: Deck) -> dict[str, JobState]:
    """Return the state of each job that is running or has failed, by its id."""
    return {
        row["id"]: JobState(
            row["holder"], row["lapsesAt"], row["attempts"], row["retryAt"], row["error"]
        )
        for row in deck.store.snapshot(JOBS).read().to_pylist()
    }


def retry_now(deck: Deck) -> int:
    """Make every job that has failed due at once, and return how many there are."""
    ids = [job_id for job_id, state in job_states(deck).items() if state.attempts]
    set_column(deck, JOBS, ids, "retryAt", 0)
    return len(ids)


def _segment_jobs(deck: Deck, conversation: str | None) -> list[Job]:
    queued = rows_where(deck, QUEUE, conversation=conversation)
    jobs = []
    for id_ in pc.unique(queued["conversation"]).to_pylist():
        batch = due_batch(deck, matching(queued, conversation=id_))
        if batch:
            jobs.append(Job(JobKind.SEGMENT, id_, id_, batch.rows[0]["scope"]))
    return jobs


def _review_jobs(deck: Deck, conversation: str | None) -> list[Job]:
    waiting = reviewable(deck, conversation).select(["conversation", "scope"]).to_pylist()
    scope_of = {row["conversation"]: row["scope"] for row in waiting}
    return [Job(JobKind.REVIEW, id_, id_, scope) for id_, scope in scope_of.items()]


def _learn_jobs(deck: Deck, conversation: str | None) -> list[Job]:
    episodes = rows_where(deck, EPISODES, conversation=conversation)
    is_unlearned = pc.is_null(episodes["consolidatedAt"])
    rows = episodes.select(["id", "conversation", "scope", "endAt", "sequence"]).filter(
        is_unlearned
    )
    oldest_first = rows.sort_by([("endAt", "ascending"), ("sequence", "ascending")])
    return [
        Job(JobKind.LEARN, row["id"], row["conversation"], row["scope"])
        for row in oldest_first.to_pylist()
    ]
