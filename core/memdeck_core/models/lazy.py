"""Loading a model when it is first needed."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from memdeck_core.errors import ModelError
from memdeck_core.progress import Progress

T = TypeVar("T")

_SECONDS_BEFORE_TRYING_AGAIN = 60.0


class Lazy(Generic[T]):
    """Loads once for all threads. A failure is kept for a while, so that no call waits twice."""

    def __init__(self, load: Callable[[Progress], T]) -> None:
        self._load = load
        self._value: T | None = None
        self._failure: tuple[float, ModelError] | None = None
        self._lock = threading.Lock()

    def get(self, progress: Progress) -> T:
        with self._lock:
            if self._value is None:
                if self._failure and time.monotonic() < self._failure[0]:
                    raise ModelError(self._failure[1].cause, self._failure[1].remedy)
                try:
                    self._value = self._load(progress)
                except ModelError as error:
                    self._failure = (time.monotonic() + _SECONDS_BEFORE_TRYING_AGAIN, error)
                    raise
            return self._value
