"""What a reader finds in a file, and which column each of its fields stands for."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from memdeck_core.store.tables.common import MEMORIES


@dataclass(frozen=True)
class Record:
    line: int
    """Where it begins, from 1. In a file with no lines, its row."""
    fields: dict[str, Any]


@dataclass(frozen=True)
class Refusal:
    line: int
    reason: str


class UnusableError(Exception):
    """A row cannot be stored. The message says why, and the other rows go on."""


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


_COLUMNS = {_plain(name): name for name in MEMORIES.schema.names}
_SYNONYMS = {
    **dict.fromkeys(("content", "memory"), "text"),
    **dict.fromkeys(("createdat", "created", "date"), "timestamp"),
    "metadata": "metadataJson",
    "embedding": "vector",
}


def column_names(names: Iterable[str]) -> tuple[str, ...]:
    """The store's name for each, whatever its case and punctuation. Others are only trimmed."""
    return _column_names(tuple(names))


@lru_cache(maxsize=64)
def _column_names(names: tuple[str, ...]) -> tuple[str, ...]:
    found = [_COLUMNS.get(_plain(name), name.strip()) for name in names]
    plain = [_plain(name) for name in names]
    for synonym, column in _SYNONYMS.items():
        if synonym in plain and column not in found:
            found[plain.index(synonym)] = column
    return tuple(found)
