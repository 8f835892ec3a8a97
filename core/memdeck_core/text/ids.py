"""Ids as people read and type them."""

import re

_UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def short_ids(text: str) -> str:
    """With each UUID cut to its first eight digits, which every command takes for the whole."""
    return _UUID.sub(r"\1", text)
