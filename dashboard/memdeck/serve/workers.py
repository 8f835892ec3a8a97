"""The work that a server does in the background, with a thread for each kind."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memdeck_core import capture, episodes, tools
from memdeck_core.config import log_failure
from memdeck_core.errors import MemdeckError

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

_log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 10.0
_SECONDS_OF_JOBS_PER_USER = 5


@dataclass(frozen=True)
class Worker:
    """One kind of background work, which is done in rounds."""

    name: str
    seconds: float
    """The pause between rounds."""
    tick: Callable[[Deck], object]
    """A round calls this with each user's deck. An error is logged, and the rounds go on."""
    at_exit: bool = False
    """Whether there is a last round when the server stops."""


WORKERS = (
    Worker("recall log", 0.5, lambda deck: deck.shared(tools.RecallLedger).write_log()),
    Worker("usage", 5, lambda deck: deck.shared(tools.RecallLedger).settle(), at_exit=True),
    Worker("fragments", 5, lambda deck: capture.join_fragments(deck)),
    Worker("passes", 5, lambda deck: deck.shared(capture.PassTimer).tick()),
    Worker(
        "episodes", 0.5, lambda deck: episodes.run_jobs(deck, seconds=_SECONDS_OF_JOBS_PER_USER)
    ),
)
"""Each `tick` is a lambda, so that importing this module does not load the store."""


@contextmanager
def running_workers(decks: Callable[[], Iterable[Deck]]) -> Iterator[None]:
    """Run every worker until the block ends. They pass over a read-only store."""
    stop = threading.Event()
    threads = [
        threading.Thread(target=_run, args=(worker, decks, stop), name=worker.name, daemon=True)
        for worker in WORKERS
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_SECONDS_TO_FINISH)


def _run(worker: Worker, decks: Callable[[], Iterable[Deck]], stop: threading.Event) -> None:
    while not stop.wait(worker.seconds):
        _run_round(worker, decks())
    if worker.at_exit:
        _run_round(worker, decks())


def _run_round(worker: Worker, decks: Iterable[Deck]) -> None:
    for deck in decks:
        if deck.store.read_only:
            continue
        try:
            worker.tick(deck)
        except MemdeckError as error:
            _log.warning("%s: %s", worker.name, error)
        except Exception as error:  # noqa: BLE001  (a bug in one round must not end the thread)
            _log.error("%s failed: %s. %s", worker.name, type(error).__name__, log_failure(error))
