"""Doing the jobs that are due. Any number of workers may share a store."""

import logging
import time
import uuid
from collections.abc import Iterator
from functools import partial

from memdeck_core.config.sections import ChatSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.fence import Fence, JobState, job_states
from memdeck_core.episodes.jobs import Job, Kind, begun, outstanding
from memdeck_core.episodes.learning import learn
from memdeck_core.episodes.reviews import review
from memdeck_core.episodes.segmenting import segment
from memdeck_core.episodes.vectors import embed_lacking
from memdeck_core.errors import MemdeckError
from memdeck_core.models.chat import Chat, TokenUsage
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.tables.episodes import EPISODES, JOBS, QUEUE, SPENDING
from memdeck_core.store.tables.registry import TABLES_BY_NAME

_log = logging.getLogger(__name__)


def work(
    deck: Deck,
    progress: Progress = no_progress,
    *,
    conversation: str | None = None,
    seconds: float = float("inf"),
) -> int:
    """Do what is due, and what that makes due, and say how many jobs succeeded.

    A job that fails is left for a later call. No new round begins after `seconds`.
    """
    if not (deck.store.snapshot(QUEUE).exists or deck.store.snapshot(EPISODES).exists):
        return 0
    done, failed, deadline = 0, set(), time.monotonic() + seconds
    while True:
        jobs, before = list(outstanding(deck, conversation)), done
        if conversation is None:
            _forget_needless(deck, jobs)
        queued = deck.store.snapshot(QUEUE).count()
        for job in _ready(jobs, job_states(deck)):
            progress(f"{queued:,} messages queued; jobs done", done, before + len(jobs))
            if job not in failed and (fence := Fence(deck, job)).claim():
                try:
                    fence.run(partial(_do, deck, job))
                    done += 1
                except MemdeckError as error:
                    _log.warning("The job %s failed, and will be retried: %s", job.id, error)
                    failed.add(job)
        if done == before or time.monotonic() > deadline:
            return done


def _ready(jobs: list[Job], states: dict[str, JobState]) -> Iterator[Job]:
    """A conversation's episodes are learned in order, but for any that keeps failing."""
    learning = set()
    for job in jobs:
        state = states.get(job.id, JobState())
        if job.kind is Kind.LEARN and not state.has_failed:
            if job.conversation in learning:
                continue
            learning.add(job.conversation)
        if state.is_free:
            yield job


def _forget_needless(deck: Deck, jobs: list[Job]) -> None:
    """The record of a job whose subject is gone, or whose worker died as it finished."""
    wanted = {job.id for job in jobs}
    if deck.shared(_own_chat) is None:  # Those are for a worker that has a model to judge.
        wanted.update(job.id for job in begun(deck) if job.kind.needs_chat)
    if needless := [i for i, s in job_states(deck).items() if i not in wanted and not s.is_held]:
        deck.store.table(JOBS).delete(needless)


def _do(deck: Deck, job: Job) -> None:
    chat = deck.shared(_own_chat)
    before = chat.spent if chat else TokenUsage()
    try:
        if job.kind is Kind.SEGMENT:
            segment(deck, chat, job.subject)
        elif job.kind is Kind.EMBED:
            embed_lacking(deck, TABLES_BY_NAME[job.subject])
        elif chat:
            (learn if job.kind is Kind.LEARN else review)(deck, chat, job.subject)
    finally:
        if chat and chat.spent != before:
            _record_spending(deck, job, before, chat.spent)


def _own_chat(deck: Deck) -> Chat | None:
    """Not the one that searches use, so that what it has spent is these jobs' alone."""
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
        if job.id in job_states(deck):  # Or its scope has been decommissioned meanwhile.
            deck.store.table(SPENDING).append([row])
