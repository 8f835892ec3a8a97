"""Reading and writing JSON that is kept inside a column, or typed by a person."""

import json
import re
from typing import Any

# Strings are matched only to be passed over. Each branch also ends at the end of the text, so
# that none can fail after a long search and be tried again from the next character.
_STRING_OR_EXTRA = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|(?://|#|```)[^\n]*+|/\*.*?(?:\*/|\Z)|,(?=\s*+(?:[\]}]|\Z))', re.S
)


def compact(value: object) -> str:
    """Return JSON with no spaces. An agent may look for `"status":"merged"` by exact substring."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def parse_object(text: str | None) -> dict[str, Any] | None:
    """Return the object in `text`, {} if there is no text, or None if it is not a JSON object."""
    if not text:
        return {}
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def without_extras(text: str) -> str:
    """Remove comments, code fences and trailing commas. The other lines keep their numbers."""
    for _ in range(2):  # A comment can stand between a spare comma and its bracket.
        text = _STRING_OR_EXTRA.sub(_string_or_line_breaks, text)
    return text


def _string_or_line_breaks(match: re.Match[str]) -> str:
    return match[1] or "\n" * match[0].count("\n")


# Reading JSON that another program wrote, in which any field may have the wrong type


def as_object(value: object) -> dict[str, Any]:
    """Return a JSON object as it is, and an empty one for anything else."""
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    """Return a string with any lone surrogate replaced, and "" for anything else.

    JSON can spell a lone surrogate, which neither Arrow nor a terminal takes.
    """
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_time(value: object) -> int:
    """Return a time in milliseconds, and 0 for anything that cannot be one."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**62 else 0
