"""Reading and showing times. memdeck keeps every time as milliseconds since the epoch."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from memdeck_core.errors import BadInputError

Clock = Callable[[], int]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END_OF_YEAR_9999 = 253_402_300_799_999
_SPAN_UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY}


def system_clock() -> int:
    """Return the present time."""
    return time.time_ns() // 1_000_000


def to_millis(moment: datetime) -> int:
    """Convert a moment to milliseconds. One with no time zone is taken to be in UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(milliseconds=1)


def to_datetime(millis: float) -> datetime:
    """Return the moment in UTC. Stored times are untrusted, so one out of range is clamped."""
    clamped = min(millis, _END_OF_YEAR_9999) if millis > 0 else 0
    return _EPOCH + timedelta(milliseconds=clamped)


def to_local(millis: float) -> datetime:
    """Return the moment in the machine's time zone."""
    # East of Greenwich, the last day of the year 9999 would end in a year that does not exist.
    return to_datetime(min(millis, _END_OF_YEAR_9999 - DAY)).astimezone()


def format_time(millis: float) -> str:
    """Return the local time to the minute, or "never" if it is not set."""
    return f"{to_local(millis):%Y-%m-%d %H:%M}" if millis > 0 else "never"


def format_utc(millis: float) -> str:
    """Return the time as `format_time` does but in UTC, for text that leaves the machine."""
    return f"{to_datetime(millis):%Y-%m-%d %H:%M}" if millis > 0 else "never"


def as_millis(number: float) -> float:
    """Convert a time that is in either seconds or milliseconds to milliseconds.

    The size of the number tells the unit, for any time from March 1973 on.
    """
    return round(number * 1000) if 1e8 <= number < 1e11 else number


def parse_instant(text: str) -> int:
    """Read a time given in ISO 8601, or in milliseconds since the epoch."""
    text = text.strip()
    try:
        millis = int(text) if text.isdecimal() else to_millis(datetime.fromisoformat(text))
    except ValueError:
        millis = None
    if millis is None or not 0 <= millis <= _END_OF_YEAR_9999:
        raise BadInputError(
            f"{text!r} is not a time.",
            "Use ISO 8601 (2026-03-01 or 2026-03-01T09:30Z), or milliseconds since the epoch.",
        )
    return millis


def parse_since(text: str, now: int) -> int:
    """Read a time, or a span back from now such as 12h, 30d or 2w."""
    text = text.strip()
    count = text[:-1].strip()
    unit = text[-1:].lower()
    if unit in _SPAN_UNITS and count.isdecimal() and len(count) < 10:
        return max(0, now - int(count) * _SPAN_UNITS[unit])
    try:
        return parse_instant(text)
    except BadInputError as error:
        raise BadInputError(error.cause, f"{error.remedy} A span such as 30d works too.") from None
