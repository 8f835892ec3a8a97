"""JSON as text: kept inside a column, or typed by a person."""

import json
import re
from typing import Any

# Strings are matched only to be passed over. Each branch also ends at the end of the text, so
# that none can fail after a long search and be tried again from the next character.
_STRING_OR_EXTRA = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|(?://|#|```)[^\n]*+|/\*.*?(?:\*/|\Z)|,(?=\s*+(?:[\]}]|\Z))', re.S
)


def compact(value: object) -> str:
    """JSON with no spaces. The plugin finds `"status":"merged"` by exact substring."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def parse_object(text: str | None) -> dict[str, Any] | None:
    """The object in `text`, {} if there is no text, or None if it is not a JSON object."""
    if not text:
        return {}
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def without_extras(text: str) -> str:
    """The text without comments, code fences and trailing commas. Its lines keep their numbers."""
    for _ in range(2):  # A comment can stand between a spare comma and its bracket.
        text = _STRING_OR_EXTRA.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return text
