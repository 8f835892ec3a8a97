"""Time, as the plugin stores it: milliseconds since the epoch."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from memdeck_core.errors import BadInputError

Clock = Callable[[], int]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_INSTANT = 253_402_300_799_999
_SPAN_UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY}


def system_clock() -> int:
    return time.time_ns() // 1_000_000


def to_millis(moment: datetime) -> int:
    """A moment with no time zone is taken to be in UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(milliseconds=1)


def to_datetime(millis: float) -> datetime:
    """The moment in UTC. Stored times are untrusted, so one out of range is clamped."""
    return _EPOCH + timedelta(milliseconds=min(millis, _LAST_INSTANT) if millis > 0 else 0)


def format_time(millis: float) -> str:
    return f"{to_datetime(millis):%Y-%m-%d %H:%M}" if millis > 0 else "never"


def as_millis(number: float) -> float:
    """A time since the epoch, in either unit. Both are unmistakable from March 1973 on."""
    return round(number * 1000) if 1e8 <= number < 1e11 else number


def parse_instant(text: str) -> int:
    """Read ISO 8601, or milliseconds since the epoch."""
    text = text.strip()
    try:
        millis = int(text) if text.isdecimal() else to_millis(datetime.fromisoformat(text))
    except ValueError:
        millis = -1
    if not 0 <= millis <= _LAST_INSTANT:
        raise BadInputError(
            f"{text!r} is not a time.",
            "Use ISO 8601 (2026-03-01 or 2026-03-01T09:30Z), or milliseconds since the epoch.",
        )
    return millis


def parse_since(text: str, now: int) -> int:
    """Read an instant, or a span back from now such as 12h, 30d or 2w."""
    count, unit = text.strip()[:-1].strip(), text.strip()[-1:].lower()
    if unit in _SPAN_UNITS and count.isdecimal() and len(count) < 10:
        return max(0, now - int(count) * _SPAN_UNITS[unit])
    try:
        return parse_instant(text)
    except BadInputError as error:
        raise BadInputError(error.cause, f"{error.remedy} A span such as 30d works too.") from None
