"""The fence that gives a job to one worker, and the record of how a job has failed.

Its times are the machine's, whatever the deck's clock says. A fence only saves work: each job
checks under the store's lease that nobody has done it meanwhile.
"""

import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from memdeck_core.clock import HOUR, system_clock
from memdeck_core.config.sections import EpisodeSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.jobs import Job
from memdeck_core.errors import MemdeckError
from memdeck_core.store.arrow import as_table
from memdeck_core.store.tables.episodes import JOBS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

TERM = 8000
"""In milliseconds. The holder keeps renewing its fence, which lapses this long after it dies."""
ATTEMPTS_BEFORE_FAILED = 5

_RENEWALS_A_TERM = 4
_LONGEST_WAIT = HOUR


@dataclass(frozen=True)
class JobState:
    holder: str = ""
    lapses_at: int = 0
    attempts: int = 0
    retry_at: int = 0
    error: str = ""

    @property
    def is_held(self) -> bool:
        return self.lapses_at > system_clock()

    @property
    def is_free(self) -> bool:
        return not self.is_held and self.retry_at <= system_clock()

    @property
    def has_failed(self) -> bool:
        """It is still retried, ever more rarely."""
        return self.attempts >= ATTEMPTS_BEFORE_FAILED


def job_states(deck: Deck) -> dict[str, JobState]:
    """Only a job that is running or has failed has one."""
    return {
        row["id"]: JobState(
            *(row[c] for c in ("holder", "lapsesAt", "attempts", "retryAt", "error"))
        )
        for row in deck.store.snapshot(JOBS).read().to_pylist()
    }


def retry_now(deck: Deck) -> int:
    """End the wait of every job that has failed, and say how many there are."""
    waiting = [id_ for id_, state in job_states(deck).items() if state.attempts]
    _update(deck, waiting, {"retryAt": 0})
    return len(waiting)


class Fence:
    def __init__(self, deck: Deck, job: Job) -> None:
        self._deck, self._job = deck, job
        self._holder = uuid.uuid4().hex
        self._attempts = 0

    def claim(self) -> bool:
        deck, job = self._deck, self._job
        with deck.store.writing():
            state = job_states(deck).get(job.id)
            if state is None:
                place = {"conversation": job.conversation, "scope": job.scope}
                row = {"id": job.id, "subject": job.subject, **place, **self._held()}
                deck.store.table(JOBS).append([row])
            elif state.is_free:
                self._attempts = state.attempts
                _update(deck, [job.id], self._held())
        return state is None or state.is_free

    def run(self, work: Callable[[], None]) -> None:
        """Do the claimed job. A failure is recorded, so that it backs off, and raised."""
        ended = threading.Event()
        renewer = threading.Thread(target=self._renew, args=(ended,), daemon=True)
        renewer.start()
        try:
            try:
                work()
            finally:
                ended.set()
                renewer.join()
        except Exception as error:
            failure = self._failed(error)
            self._if_held(lambda: _update(self._deck, [self._job.id], failure))
            raise
        self._if_held(lambda: self._deck.store.table(JOBS).delete([self._job.id]))

    def _renew(self, ended: threading.Event) -> None:
        while not ended.wait(TERM / _RENEWALS_A_TERM / 1000):
            with suppress(MemdeckError):  # The next renewal still falls within the term.
                self._if_held(lambda: _update(self._deck, [self._job.id], self._held()))

    def _if_held(self, write: Callable[[], None]) -> None:
        with self._deck.store.writing():
            if job_states(self._deck).get(self._job.id, JobState()).holder == self._holder:
                write()

    def _held(self) -> Row:
        return {"holder": self._holder, "lapsesAt": system_clock() + TERM}

    def _failed(self, error: Exception) -> Row:
        first = self._deck.settings.own(EpisodeSettings).retry_seconds * 1000
        wait = min(first * 2 ** min(self._attempts, 30), _LONGEST_WAIT)
        cause = str(error) if isinstance(error, MemdeckError) else type(error).__name__
        return {
            "holder": "",
            "lapsesAt": 0,
            "attempts": self._attempts + 1,
            "retryAt": system_clock() + int(wait),
            "error": one_line(cause, 300),
        }


def _update(deck: Deck, ids: list[str], values: Row) -> None:
    if ids:
        deck.store.table(JOBS).rewrite(
            ids, lambda rows: as_table(JOBS, [row | values for row in rows.to_pylist()])
        )
