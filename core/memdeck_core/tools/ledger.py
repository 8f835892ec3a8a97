"""The bookkeeping of recalls, which a server does after it has answered."""

import logging
import threading
from functools import cache

from memdeck_core.capture.tables import tidy
from memdeck_core.capture.views import Views
from memdeck_core.deck import Deck
from memdeck_core.discovery import members
from memdeck_core.errors import MemdeckError
from memdeck_core.recalls.log import write_recalls
from memdeck_core.store.tables.spec import Row
from memdeck_core.tools import observers
from memdeck_core.tools.recalled import Recalled, RecallObserver
from memdeck_core.tools.usage import Use, record_usage

_log = logging.getLogger(__name__)

_MOST_WAITING = 10_000


class Ledger:
    """Get it with `deck.shared(Ledger)`. A failure to write never fails a recall.

    What is deferred waits for a worker to call `write_log` and `settle`.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._unlogged: list[tuple[Recalled, tuple[Row, Row]]] = []
        self._uncounted: list[Use] = []
        self._adding = threading.Lock()
        self._writing = threading.RLock()

    def add(self, recalled: Recalled, rows: tuple[Row, Row], *, defer: bool) -> None:
        with self._adding:
            self._unlogged.append((recalled, rows))
            del self._unlogged[:-_MOST_WAITING]
        if not defer:
            self.settle()

    def write_log(self) -> None:
        """Log the recalls so far, and tell the observers. What fails waits for the next try."""
        with self._writing:
            with self._adding:
                entries, self._unlogged = self._unlogged, []
            if not entries:
                return
            try:
                with self._deck.shared(Views).changing():
                    write_recalls(self._deck, [rows for _, rows in entries])
            except MemdeckError as error:
                _log.warning("Recalls are not logged yet: %s", error)
                with self._adding:
                    self._unlogged[:0] = entries
                return
            for recalled, _ in entries:
                scope, when = recalled.question.scope, recalled.timestamp
                self._uncounted += (Use(hit.id, scope, when) for hit in recalled.hits)
                self._tell_observers(recalled)
            tidy(self._deck)

    def settle(self) -> None:
        """Also count the recalls on their memories, which costs every reader a new view."""
        with self._writing:
            self.write_log()
            uses, self._uncounted = self._uncounted, []
            if uses:
                try:
                    with self._deck.shared(Views).changing():
                        record_usage(self._deck, uses)
                except MemdeckError as error:
                    _log.warning("Recalls were not counted on their memories: %s", error)
                tidy(self._deck)

    def _tell_observers(self, recalled: Recalled) -> None:
        for observer in _observers():
            try:
                observer.observe(self._deck, recalled)
            except Exception as error:  # noqa: BLE001  (no observer may fail a recall)
                _log.warning("An observer of recalls failed: %r", error)


@cache
def _observers() -> list[RecallObserver]:
    return [member for member in members(observers) if isinstance(member, RecallObserver)]
