"""Finding and hiding credentials in text. Nothing is verified against any service."""

from functools import lru_cache

from memdeck_core.text.secret_formats import Secret, known_formats
from memdeck_core.text.secret_prose import NAMES, stated_secrets

__all__ = ["MASK", "REDACTED", "SUSPECT", "Secret", "find", "mask", "masked_start", "redact"]

MASK = "••••••••"
REDACTED = "[redacted]"
SUSPECT = rf"(?i){NAMES}|[a-z0-9_+/=.:-]{{20}}|:\S*@|bearer|basic|log ?in|sign ?in| -[pu]|pin| / "
"""Every text that holds a secret matches this, so Arrow can pass over most rows with it."""
_LONGEST_SECRET = 4000


def find(text: str) -> list[Secret]:
    """The secrets in order of position, none overlapping. Safe to call from any thread."""
    merged: list[Secret] = []
    for secret in sorted((*known_formats(text), *stated_secrets(text)), key=lambda s: s.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def mask(text: str) -> str:
    """For showing. Mask before cutting a text short, since half a key is not recognised."""
    return _replaced(text, MASK)


def masked_start(text: str, limit: int) -> str:
    """The text with secrets hidden, cut to `limit + 1` characters so that a caller sees the cut.

    Only its start is examined, but enough of it to recognise a secret that the cut splits.
    """
    return _masked_head(text.lstrip()[: limit + _LONGEST_SECRET], limit)


@lru_cache(maxsize=1024)
def _masked_head(head: str, limit: int) -> str:
    return mask(head)[: limit + 1]


def redact(text: str) -> str:
    """For storing in place of the text."""
    return _replaced(text, REDACTED)


def _replaced(text: str, stand_in: str) -> str:
    pieces, done = [], 0
    for secret in find(text):
        pieces += [text[done : secret.start], stand_in]
        done = secret.end
    return "".join([*pieces, text[done:]])
