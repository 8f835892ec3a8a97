"""Times as people and programs write them, read without guessing."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from memdeck_core.clock import DAY, as_millis, to_millis
from memdeck_core.transfer.records import UnusableError
from memdeck_core.transfer.values import shown

TIME_COLUMNS = ("timestamp", "lastRecalled", "citationTimestamp")

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_YEAR_LAST = re.compile(r"(?:^|\s)(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_CJK_DATE = re.compile(r"(\d{4})\s*[年년]\s*(\d\d?)\s*[月월]\s*(\d\d?)\s*[日일]")
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?$")
_LONGEST = 100
_SPREADSHEET_DAYS = (25_569, 73_051)
"""1970 and 2100, as spreadsheets count."""
_LAST_MILLISECOND = 1e14


@dataclass(frozen=True)
class Moment:
    """A time, read both ways where the day and the month could be swapped."""

    text: str
    day_first: float | None
    month_first: float | None
    """Either is None if the text cannot be read that way."""
    has_zone: bool = True

    def read(self, day_first: bool) -> float:
        if (millis := self.day_first if day_first else self.month_first) is None:
            order = "day" if day_first else "month"
            raise UnusableError(f"{shown(self.text)} is not a date with the {order} first")
        return millis


def read_moment(column: str, value: object) -> Moment:
    try:
        if isinstance(value, date):
            value = value.isoformat()
        if isinstance(value, str) and len(value) <= _LONGEST:
            return _from_text(unicodedata.normalize("NFKC", value).strip())
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _from_number(float(value), str(value))
    except (ValueError, ArithmeticError):
        pass
    raise UnusableError(f"its {column}, {shown(value)}, is not a time such as 2026-03-01 09:30Z")


def _from_number(number: float, text: str) -> Moment:
    if not 0 <= number < _LAST_MILLISECOND:
        raise ValueError(text)
    if 19_700_101 <= number <= 21_001_231:
        return _settled(text, datetime.strptime(f"{number:.0f}", "%Y%m%d"))
    millis = as_millis(number)
    return Moment(text, millis, millis)


def _from_text(text: str) -> Moment:
    if _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
            millis = round((number - _SPREADSHEET_DAYS[0]) * DAY, -3)
            return Moment(text, millis, millis, has_zone=False)
        if 0 < number < 19_700_101:  # More likely a bare year than a moment in 1970.
            raise ValueError(text)
        return _from_number(number, text)
    with suppress(ValueError):
        return _settled(text, datetime.fromisoformat(text))
    # dateutil takes GMT+2 as POSIX does, for two hours behind; people mean ahead.
    spelled = _NAMED_OFFSET.sub(r"\1", _CJK_DATE.sub(r"\1-\2-\3 ", text))
    if not (found := _YEAR_LAST.search(spelled)):
        return _settled(text, _parse(spelled, day_first=False))
    first, second = int(found[1]), int(found[3])
    if found[2] == "." or first == second:  # With dots, the day always comes first.
        return _settled(text, _parse(spelled, day_first=True))
    if min(first, second) > 12 or max(first, second) > 31:
        raise ValueError(text)
    by_day, by_month = _parse(spelled, day_first=True), _parse(spelled, day_first=False)
    return Moment(
        text,
        to_millis(by_day) if second <= 12 else None,
        to_millis(by_month) if first <= 12 else None,
        by_day.tzinfo is not None,
    )


def _settled(text: str, moment: datetime) -> Moment:
    return Moment(text, to_millis(moment), to_millis(moment), moment.tzinfo is not None)


def _parse(text: str, *, day_first: bool) -> datetime:
    """Read twice: a part that dateutil had to fill in shows as a difference."""
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if name:  # Abbreviations are not unique: CST, IST and BST each name several zones.
        raise ValueError(name)
    return None
