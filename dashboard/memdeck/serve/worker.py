"""Work that a server does in the background."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memdeck_core.config import log_failure
from memdeck_core.discovery import members
from memdeck_core.errors import MemdeckError

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

_log = logging.getLogger(__name__)
_SECONDS_TO_FINISH = 10.0


@dataclass(frozen=True)
class Worker:
    """It has a thread, in which `tick` is called with each user's deck in turn."""

    name: str
    seconds: float
    """The pause between rounds."""
    tick: Callable[[Deck], object]
    """An error is logged, and the next round comes as usual."""
    at_exit: bool = False
    """Whether it gets a last round when the server stops."""


@contextmanager
def working(decks: Callable[[], Iterable[Deck]]) -> Iterator[None]:
    """Run every worker until the block ends. They pass over a read-only store."""
    from memdeck.serve import workers

    stop = threading.Event()
    threads = [
        threading.Thread(target=_run, args=(worker, decks, stop), name=worker.name, daemon=True)
        for worker in members(workers)
        if isinstance(worker, Worker)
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
        _round(worker, decks())
    if worker.at_exit:
        _round(worker, decks())


def _round(worker: Worker, decks: Iterable[Deck]) -> None:
    for deck in (deck for deck in decks if not deck.store.read_only):
        try:
            worker.tick(deck)
        except MemdeckError as error:
            _log.warning("%s: %s", worker.name, error)
        except Exception as error:  # noqa: BLE001  (a bug in one round must not end the thread)
            _log.error("%s failed: %s. %s", worker.name, type(error).__name__, log_failure(error))
