"""Asking many stores at once, so that a slow or dead one holds up none of the others."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from memdeck_core.config.sections import FleetSettings
from memdeck_core.deck import Deck
from memdeck_core.errors import CancelledError, MemdeckError, NoStoreError
from memdeck_core.health.fleet.members import open_member
from memdeck_core.health.fleet.standing import Condition, Standing, standing_of
from memdeck_core.progress import Progress, no_progress

_BE_PATIENT = "Check its server, or raise fleet.timeoutSeconds."
_NO_STORE = "Correct the path, or take it out of the fleet."
_AT_ONCE = 8
_SECONDS_BETWEEN_REPORTS = 0.1


def survey(
    deck: Deck, stores: Sequence[str], since: int | None = None, progress: Progress = no_progress
) -> Iterator[Standing]:
    """One standing for each of the stores that `fleet_of` gave, in the order that they answer."""
    patience = deck.settings.own(FleetSettings).timeout_seconds
    waiting, answers = deque(stores), SimpleQueue[Standing]()
    deadlines: dict[str, float] = {}

    def ask(store: str) -> None:
        def stop_if_abandoned(stage: str, done: int, total: int) -> None:
            if store not in deadlines:
                raise CancelledError

        answers.put(_examine(deck, store, since, stop_if_abandoned))

    try:
        while waiting or deadlines:
            progress("Asking the stores", len(stores) - len(waiting) - len(deadlines), len(stores))
            while waiting and len(deadlines) < _AT_ONCE:
                store = waiting.popleft()
                deadlines[store] = time.monotonic() + patience
                # A pool's threads are joined at exit, which a silent server would then delay.
                threading.Thread(target=ask, args=(store,), daemon=True).start()
            with suppress(Empty):
                answer = answers.get(timeout=_SECONDS_BETWEEN_REPORTS)
                if deadlines.pop(answer.store, None):
                    yield answer
                continue
            for store in [each for each, end in deadlines.items() if end < time.monotonic()]:
                del deadlines[store]
                cause = f"It gave no answer in {patience:g} s."
                yield Standing(store, Condition.UNAVAILABLE, cause, _BE_PATIENT)
    finally:
        deadlines.clear()


def _examine(deck: Deck, store: str, since: int | None, progress: Progress) -> Standing:
    try:
        return standing_of(open_member(deck, store), since, progress)
    except NoStoreError as error:
        return Standing(store, Condition.UNAVAILABLE, error.cause, _NO_STORE)
    except MemdeckError as error:
        return Standing(store, Condition.UNAVAILABLE, error.cause, error.remedy)
    except Exception as error:  # noqa: BLE001 - the other stores can still be judged
        cause = f"It could not be read: {type(error).__name__}: {error}"
        return Standing(store, Condition.UNAVAILABLE, cause, "Run `memdeck doctor` on it.")
