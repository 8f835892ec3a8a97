"""Cells as people type them, turned into what the store's columns hold."""

import math
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.transfer.limits import MAX_NAME_CHARS, MAX_NESTING, MAX_VECTOR_WIDTH
from memdeck_core.transfer.records import UnusableError

Vector = NDArray[np.float32]

_BLANKS = {"", "-", "—", "n/a", "#n/a", "na", "nan", "null", "none", "never"}
_FRACTION = re.compile(r"\+?(\d*[.,]?\d+(?:[eE][+-]?\d+)?) ?(%?)")
_PLAIN = re.compile(r"\d+(?:[.,]\d\d?|(?:[.,]\d+)?[eE]\+?\d\d?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?![.,]000$)([., '])\d{3}(?:\1\d{3})*")
"""A count has no fraction, so 1.200 is 1200. Only 1.000 and the like could be either."""


def shown(value: object) -> str:
    """The value, for a message."""
    return "a list or object" if isinstance(value, list | dict) else f"'{one_line(str(value), 40)}'"


def is_blank(value: object) -> bool:
    """Whether a number or a time was left out, in any of the usual ways."""
    if isinstance(value, str):
        return value.strip().lower() in _BLANKS
    return value is None or (isinstance(value, float) and math.isnan(value))


def read_name(column: str, value: object) -> str:
    """An id, a scope, a category or the like."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UnusableError(f"its {column}, {shown(value)}, is not text")
    if len(name := unicodedata.normalize("NFC", str(value)).strip()) > MAX_NAME_CHARS:
        raise UnusableError(f"its {column} is over the limit of {MAX_NAME_CHARS:,} characters")
    return name


def read_fraction(column: str, value: object) -> float:
    """From 0 to 1, where a comma can only be a decimal one."""
    found = _FRACTION.fullmatch(_digits(value))
    number = float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else -1
    if not 0 <= number <= 1:
        raise UnusableError(f"its {column}, {shown(value)}, is not a number from 0 to 1")
    return number


def read_count(column: str, value: object) -> int:
    digits = _digits(value)
    if isinstance(value, str) and (grouped := _GROUPED.fullmatch(digits)):
        digits = digits.replace(grouped[1], "")
    number = float(digits.replace(",", ".")) if _PLAIN.fullmatch(digits) else math.nan
    if not (number.is_integer() and number < 2**31):
        raise UnusableError(f"its {column}, {shown(value)}, is not a whole number in plain digits")
    return int(number)


def read_vector(value: Any) -> Vector:
    if isinstance(value, str):
        value = value.strip("[] \n").replace(",", " ").split()
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(value, np.float32)
    except (ValueError, TypeError, OverflowError):
        vector = np.zeros((), np.float32)
    if vector.ndim != 1:
        raise UnusableError("its vector is not a list of numbers")
    if vector.size > MAX_VECTOR_WIDTH:
        raise UnusableError(f"its vector is over the limit of {MAX_VECTOR_WIDTH:,} numbers")
    return vector


def with_metadata(metadata: object, extra: Mapping[str, Any]) -> str:
    """Compact JSON of the row's own metadata, and of the fields that have no column."""
    parsed = parse_object(metadata) if isinstance(metadata, str) else metadata
    if not isinstance(parsed, dict):
        parsed = {} if metadata is None else {"metadata": metadata}
    return as_json({**extra, **parsed})


def as_json(value: object) -> str:
    return compact(_plain(value, MAX_NESTING))


def _digits(value: object) -> str:
    is_scalar = isinstance(value, str | int | float | Decimal)
    return unicodedata.normalize("NFKC", str(value)[:100]).strip() if is_scalar else ""


def _plain(value: Any, levels_left: int) -> Any:
    if isinstance(value, dict | list | tuple) and not levels_left:
        raise UnusableError(f"it is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return {str(key): _plain(item, levels_left - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, levels_left - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JavaScript, and so the plugin, cannot parse NaN.
    return value if isinstance(value, str | int | float | None) else str(value)
