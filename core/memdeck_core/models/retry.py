"""When a failed request is worth repeating, and after how long."""

import math
import random
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from memdeck_core.clock import to_millis

_FIRST_WAIT = 0.25
_LONGEST_BACKOFF = 8.0


def is_transient(status: int, body: str) -> bool:
    """A spent quota is a 429 too, but waiting does not cure it."""
    if status == 429:
        return "insufficient_quota" not in body
    if "response_format" in body:  # Some servers report a field that they lack as a 500.
        return False
    return status in (408, 409) or (status >= 500 and status != 501)


def seconds_to_wait(headers: Mapping[str, str], failures: int) -> float:
    """What the server asks for, or else a wait that doubles with each failure."""
    if (asked := _asked_for(headers)) is not None:
        return max(0.0, asked)
    return min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF) * random.uniform(
        0.75, 1
    )


def _asked_for(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return seconds
        except ValueError:
            continue
    try:
        return to_millis(parsedate_to_datetime(headers.get("retry-after", ""))) / 1000 - time.time()
    except (ValueError, OverflowError):
        return None
