"""The words by which the plugin decides whether to capture a reply, and how to file it."""

import re

LONGEST_CAPTURE = 1200

# Whole words, and not negated: for the plugin, "unresolved" and "abandoned" are successes.
_SUCCESS = re.compile(
    r"(?<!not )(?<!n't )(?<!not yet )(?<!never )"
    r"(?<![a-z])(?:fixed|resolved|works now|successful(?:ly)?|done)(?![a-z])"
    r"|(?<![未沒没不])(?<![沒没]有)(?:完成|已解[決决]|修[復复]|成功)",
    re.IGNORECASE,
)
_CATEGORIES = (
    ("decision", 0.9, "decide|decision|tradeoff|architecture|[採采]用|[決决]定|架[構构]"),
    ("fact", 0.75, "because|root cause|原因|由[於于]"),
    ("preference", 0.65, "prefer|偏好|[習习][慣惯]"),
)
_OTHER = ("other", 0.65)


def skip_reason(text: str, min_chars: int) -> str | None:
    """Why automatic capture passes over a reply, in the plugin's words."""
    if not text:
        return "empty-buffer"
    if len(text.encode("utf-16-le")) // 2 < min_chars:
        return "below-min-chars"
    return None if _SUCCESS.search(text) else "no-positive-signal"


def classify(text: str) -> tuple[str, float]:
    """The category, and the importance that goes with it."""
    lower = text.lower()
    return next((entry[:2] for entry in _CATEGORIES if re.search(entry[2], lower)), _OTHER)


def clipped(text: str) -> str:
    return text if len(text) <= LONGEST_CAPTURE else text[: LONGEST_CAPTURE - 3] + "..."
