"""A memory's kind and labels. They live beside the plugin's row, whose `tags` must stay empty."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from memdeck_core.deck import Deck
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact


@dataclass(frozen=True)
class Attributes:
    kind: str = ""
    labels: tuple[str, ...] = ()


def attribute_row(memory_id: str, kind: str = "", labels: Iterable[str] = ()) -> Row:
    """A row to append to `ATTRIBUTES`."""
    return {"id": memory_id, "kind": kind, "labelsJson": compact(list(dict.fromkeys(labels)))}


def attributes(deck: Deck) -> dict[str, Attributes]:
    """By memory id, for the memories that have any."""
    return deck.store.snapshot(ATTRIBUTES).derive(_by_id)


def parse_labels(stored: str | None) -> tuple[str, ...]:
    """From a JSON array, or from the comma-joined form that the plugin turns `tags` into."""
    try:
        labels = json.loads(stored or "[]")
    except (ValueError, RecursionError):
        labels = None
    if not isinstance(labels, list):
        labels = [label.strip() for label in (stored or "").split(",")]
    return tuple(label for label in labels if label and isinstance(label, str))


def _by_id(snapshot: Snapshot) -> dict[str, Attributes]:
    ids, kinds, labels = snapshot.read().to_pydict().values()
    return dict(zip(ids, map(_parsed, kinds, labels), strict=True))


@lru_cache(maxsize=4096)
def _parsed(kind: str | None, labels: str | None) -> Attributes:
    return Attributes(kind or "", parse_labels(labels))
