"""JSON kept inside a column."""

import json
from typing import Any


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
