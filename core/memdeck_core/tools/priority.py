"""Letting recalls go first on a busy server. A turn waits for its recall, and not for a write."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

_LONGEST_WAIT_SECONDS = 1.0
_SECONDS_BUSY = 0.25
"""Searches come in bursts, so the server counts as busy for this long after one had to queue."""


class RecallPriority:
    """Notices when searches queue for the processor. Get it with `deck.shared(RecallPriority)`."""

    def __init__(self, deck: Deck) -> None:
        self._cores = os.cpu_count() or 1
        self._searches = 0
        self._busy_until = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Count a search for as long as the block lasts."""
        with self._lock:
            self._searches += 1
            if self._searches > self._cores:
                self._busy_until = time.monotonic() + _SECONDS_BUSY
        try:
            yield
        finally:
            with self._lock:
                self._searches -= 1

    def give_way(self) -> None:
        """Hold a write back for a while, if searches are queueing."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while True:
            seconds = min(deadline, self._busy_until) - time.monotonic()
            if seconds <= 0:
                return
            time.sleep(seconds)
