"""Keeping credentials in stored text off the screen until the operator asks for them."""

from functools import lru_cache

from memdeck_core.text.secrets import mask

_LONGEST_SECRET = 4000


def masked(text: str, limit: int) -> str:
    """At least the first `limit` characters, with secrets hidden, even one that the cut splits."""
    return _mask(text.lstrip()[: limit + _LONGEST_SECRET])


_mask = lru_cache(maxsize=1024)(mask)
