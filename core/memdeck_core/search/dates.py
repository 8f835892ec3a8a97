"""The days and months that a query names, in English or in ISO 8601."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
from numpy.typing import NDArray

from memdeck_core.search.postings import Scores

Days = NDArray[np.datetime64]

_MONTHS = "January February March April May June July August September October November December"
_NUMBER_OF = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_SPELLED = re.compile(
    rf"(?:\b(?P<before>\d\d?)(?:st|nd|rd|th)? ?(?:of )?|\b)(?P<month>{_MONTH})\b\.?"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>\d{4})\b)?"
)
_ISO = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_DAYS_THAT_HALVE = 4
_MOST_DATES = 8

Named = tuple[int | None, int, int | None]
"""Year, month and day."""


def nearness(query: str, days: Days) -> tuple[Scores, Scores]:
    """How near each of `days` is to a day that the query names, and to a month: from 0 to 1."""
    to_day, to_month = np.zeros((2, len(days)))
    for year, month, day in _named(query)[:_MOST_DATES]:
        with suppress(ValueError):
            date(year or 2000, month, day or 1)
            years = days.astype("datetime64[Y]") if year is None else np.datetime64(f"{year:04}")
            began = years + np.timedelta64(month - 1, "M")
            first = began.astype("datetime64[D]") + np.timedelta64((day or 1) - 1, "D")
            last = first if day else (began + np.timedelta64(1, "M")).astype("datetime64[D]")
            early, late = (first - days).astype(float), (days - last).astype(float)
            # Things are mostly written down after they happen.
            gap = np.maximum(0, np.maximum(3 * early, late))
            nearest = to_day if day else to_month
            np.maximum(nearest, 0.5 ** (gap / _DAYS_THAT_HALVE), out=nearest)
    return to_day, to_month


def _named(query: str) -> list[Named]:
    found: list[Named] = [
        (int(y), int(m), int(d) if d else None) for y, m, d in _ISO.findall(query)
    ]
    for match in _SPELLED.finditer(query):
        day, year = match["before"] or match["after"], match["year"]
        if day or year or match.start():  # Otherwise it may be the verb: "May I".
            month = _NUMBER_OF[match["month"][:3]]
            found.append((int(year) if year else None, month, int(day) if day else None))
    return found
