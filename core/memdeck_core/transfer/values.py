"""Reading the names, numbers, vectors and times in a file's cells, without guessing.

Each reader raises `UnusableError` with a reason that completes "Refused line 3: ...".
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from memdeck_core.clock import DAY, as_millis, to_millis
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.transfer.source import (
    MAX_NAME_CHARS,
    MAX_NESTING,
    MAX_VECTOR_WIDTH,
    UnusableError,
)

TIME_COLUMNS = ("timestamp", "lastRecalled", "citationTimestamp")

_BLANKS = {"", "-", "—", "n/a", "#n/a", "na", "nan", "null", "none", "never"}
_FRACTION = re.compile(r"\+?(\d*[.,]?\d+(?:[eE][+-]?\d+)?) ?(%?)")
_PLAIN = re.compile(r"\d+(?:[.,]\d\d?|(?:[.,]\d+)?[eE]\+?\d\d?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?![.,]000$)([., '])\d{3}(?:\1\d{3})*")
"""A count has no fraction, so 1.200 is 1200. Only 1.000 and the like could be either."""

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_YEAR_LAST = re.compile(r"(?:^|\s)(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_CJK_DATE = re.compile(r"(\d{4})\s*[年년]\s*(\d\d?)\s*[月월]\s*(\d\d?)\s*[日일]")
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?$")
_MAX_CELL_CHARS = 100
"""No number or time is longer than this."""
_SPREADSHEET_1970 = 25_569
_SPREADSHEET_2100 = 73_051
"""Spreadsheets write a time as a number of days."""
_FIRST_COMPACT_DATE = 19_700_101
_LAST_COMPACT_DATE = 21_001_231
_LAST_MILLISECOND = 1e14


@dataclass(frozen=True)
class ParsedTime:
    """A time in milliseconds, read both ways where the day and the month could be swapped."""

    text: str
    day_first: float | None
    month_first: float | None
    """Either is None if the text cannot be read that way."""
    has_zone: bool = True

    def millis(self, *, day_first: bool) -> float:
        """Return the time as read in that order."""
        millis = self.day_first if day_first else self.month_first
        if millis is None:
            order = "day" if day_first else "month"
            raise UnusableError(f"{quoted(self.text)} is not a date with the {order} first")
        return millis


def quoted(value: object) -> str:
    """Return a value as a message shows it."""
    return "a list or object" if isinstance(value, list | dict) else f"'{one_line(str(value), 40)}'"


def is_blank(value: object) -> bool:
    """Return whether a number or a time was left out, in any of the usual ways."""
    if isinstance(value, str):
        return value.strip().lower() in _BLANKS
    return value is None or (isinstance(value, float) and math.isnan(value))


def read_name(column: str, value: object) -> str:
    """Read an id, a scope, a category or the like."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UnusableError(f"its {column}, {quoted(value)}, is not text")
    name = unicodedata.normalize("NFC", str(value)).strip()
    if len(name) > MAX_NAME_CHARS:
        raise UnusableError(f"its {column} is over the limit of {MAX_NAME_CHARS:,} characters")
    return name


def read_fraction(column: str, value: object) -> float:
    """Read a number from 0 to 1, or a percentage. A comma can only be a decimal one."""
    match = _FRACTION.fullmatch(_digits(value))
    if match:
        number = float(match[1].replace(",", "."))
        if match[2] == "%":
            number /= 100
        if 0 <= number <= 1:
            return number
    raise UnusableError(f"its {column}, {quoted(value)}, is not a number from 0 to 1")


def read_count(column: str, value: object) -> int:
    """Read a whole number, however its digits are grouped."""
    digits = _digits(value)
    grouped = _GROUPED.fullmatch(digits)
    if grouped and isinstance(value, str):
        digits = digits.replace(grouped[1], "")
    number = float(digits.replace(",", ".")) if _PLAIN.fullmatch(digits) else math.nan
    if not (number.is_integer() and number < 2**31):
        raise UnusableError(f"its {column}, {quoted(value)}, is not a whole number in plain digits")
    return int(number)


def read_vector(value: Any) -> NDArray[np.float32]:
    """Read a list of numbers, or a text that spells one."""
    if isinstance(value, str):
        value = value.strip("[] \n").replace(",", " ").split()
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(value, np.float32)
    except (ValueError, TypeError, OverflowError):
        vector = None
    if vector is None or vector.ndim != 1:
        raise UnusableError("its vector is not a list of numbers")
    if vector.size > MAX_VECTOR_WIDTH:
        raise UnusableError(f"its vector is over the limit of {MAX_VECTOR_WIDTH:,} numbers")
    return vector


def with_metadata(metadata: object, extra: Mapping[str, Any]) -> str:
    """Return compact JSON of a row's own metadata, and of its fields that have no column."""
    parsed = parse_object(metadata) if isinstance(metadata, str) else metadata
    if not isinstance(parsed, dict):
        parsed = {} if metadata is None else {"metadata": metadata}
    return as_json({**extra, **parsed})


def as_json(value: object) -> str:
    """Return a value as compact JSON that any program can parse."""
    return compact(_json_safe(value, MAX_NESTING))


def read_time(column: str, value: object) -> ParsedTime:
    """Read a time as people and programs write it."""
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, date):
            value = value.isoformat()
        if isinstance(value, str) and len(value) <= _MAX_CELL_CHARS:
            return _time_from_text(unicodedata.normalize("NFKC", value).strip())
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _time_from_number(float(value), str(value))
    raise UnusableError(f"its {column}, {quoted(value)}, is not a time such as 2026-03-01 09:30Z")


def _digits(value: object) -> str:
    if not isinstance(value, str | int | float | Decimal):
        return ""
    return unicodedata.normalize("NFKC", str(value)[:_MAX_CELL_CHARS]).strip()


def _json_safe(value: Any, levels_left: int) -> Any:
    if isinstance(value, dict | list | tuple) and not levels_left:
        raise UnusableError(f"it is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return {str(key): _json_safe(item, levels_left - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_safe(item, levels_left - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None  # An agent written in JavaScript cannot parse NaN.
    return value if isinstance(value, str | int | float | None) else str(value)


def _time_from_number(number: float, text: str) -> ParsedTime:
    """Read a date such as 20260301, or seconds or milliseconds since 1970."""
    if not 0 <= number < _LAST_MILLISECOND:
        raise ValueError(text)
    if _FIRST_COMPACT_DATE <= number <= _LAST_COMPACT_DATE:
        return _unambiguous(text, datetime.strptime(f"{number:.0f}", "%Y%m%d"))
    millis = as_millis(number)
    return ParsedTime(text, millis, millis)


def _time_from_text(text: str) -> ParsedTime:
    if _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        if _SPREADSHEET_1970 <= number < _SPREADSHEET_2100:
            millis = round((number - _SPREADSHEET_1970) * DAY, -3)
            return ParsedTime(text, millis, millis, has_zone=False)
        if 0 < number < _FIRST_COMPACT_DATE:  # More likely a bare year than a moment in 1970.
            raise ValueError(text)
        return _time_from_number(number, text)
    with suppress(ValueError):
        return _unambiguous(text, datetime.fromisoformat(text))

    # dateutil takes GMT+2 as POSIX does, for two hours behind; people mean ahead.
    spelled = _NAMED_OFFSET.sub(r"\1", _CJK_DATE.sub(r"\1-\2-\3 ", text))
    year_last = _YEAR_LAST.search(spelled)
    if not year_last:
        return _unambiguous(text, _parse_time(spelled, day_first=False))
    first = int(year_last[1])
    second = int(year_last[3])
    if year_last[2] == "." or first == second:  # With dots, the day always comes first.
        return _unambiguous(text, _parse_time(spelled, day_first=True))
    if min(first, second) > 12 or max(first, second) > 31:
        raise ValueError(text)
    by_day = _parse_time(spelled, day_first=True)
    by_month = _parse_time(spelled, day_first=False)
    return ParsedTime(
        text,
        day_first=to_millis(by_day) if second <= 12 else None,
        month_first=to_millis(by_month) if first <= 12 else None,
        has_zone=by_day.tzinfo is not None,
    )


def _unambiguous(text: str, moment: datetime) -> ParsedTime:
    millis = to_millis(moment)
    return ParsedTime(text, millis, millis, has_zone=moment.tzinfo is not None)


def _parse_time(text: str, *, day_first: bool) -> datetime:
    """Parse a whole date. It is read twice, so that a part which dateutil filled in shows."""
    one = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, tzinfos=_zone)
    other = parser.parse(text, default=datetime(2004, 3, 3), dayfirst=day_first, tzinfos=_zone)
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if name:  # Abbreviations are not unique: CST, IST and BST each name several zones.
        raise ValueError(name)
    return None
