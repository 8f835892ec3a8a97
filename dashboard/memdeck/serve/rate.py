"""Limiting how often each user may call."""

import time
from collections.abc import Callable


class RateLimit:
    """A token bucket for each user. Only the server's event loop calls it."""

    def __init__(
        self, burst: int, per_second: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._burst = burst
        self._per_second = per_second
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, user: str) -> float:
        """0 if the request may go ahead, else the seconds until one may."""
        now = self._clock()
        left, then = self._buckets.get(user, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._per_second)
        self._buckets[user] = (left - 1 if left >= 1 else left, now)
        return max(0.0, (1 - left) / self._per_second)
