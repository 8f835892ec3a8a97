"""Narrowing a search. Filters act before any cut, and change no score."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.deck import Deck
from memdeck_core.search.attributes import attributes, parse_labels
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Filters:
    """An empty collection does not filter. Kinds and labels match in any letter case."""

    kinds: Collection[str] = ()
    """A memory that was given no kind goes by its category."""
    labels: Collection[str] = ()
    """A memory passes with any one of them."""
    statuses: Collection[str] = (ACTIVE,)
    since: int | None = None
    until: int | None = None
    """Both ends are included."""
    with_global: bool = True
    """False leaves the global scope out of a project's search."""

    @property
    def wants_hidden(self) -> bool:
        return set(self.statuses) != {ACTIVE}

    def masks(self, deck: Deck, rows: pa.Table) -> dict[str, Mask]:
        """For each filter in force, by name, the rows that pass it."""
        passing = {}
        if self.statuses and self.wants_hidden:
            passing["status"] = is_in(rows["status"], self.statuses)
        if self.kinds:
            passing["kind"] = _of_kind(deck, rows, _folded(self.kinds))
        if self.labels:
            passing["label"] = _labelled(deck, rows, _folded(self.labels))
        if self.since is not None:
            passing["since"] = pc.greater_equal(rows["timestamp"], float(self.since))
        if self.until is not None:
            passing["until"] = pc.less_equal(rows["timestamp"], float(self.until))
        return {name: np.asarray(mask, np.bool_) for name, mask in passing.items()}


def _folded(names: Collection[str]) -> set[str]:
    return {name.encode(errors="replace").decode().strip().lower() for name in names}


def _of_kind(deck: Deck, rows: pa.Table, kinds: set[str]) -> pa.ChunkedArray:
    given = {id_: known.kind.lower() for id_, known in attributes(deck).items() if known.kind}
    return pc.if_else(
        is_in(rows["id"], given),
        is_in(rows["id"], (id_ for id_, kind in given.items() if kind in kinds)),
        is_in(pc.utf8_lower(rows["category"]), kinds),
    )


def _labelled(deck: Deck, rows: pa.Table, labels: set[str]) -> pa.ChunkedArray:
    def any_of(held: tuple[str, ...]) -> bool:
        return any(label.strip().lower() in labels for label in held)

    ids = (id_ for id_, known in attributes(deck).items() if any_of(known.labels))
    tags = (t for t in pc.unique(rows["tags"]).to_pylist() if any_of(parse_labels(t)))
    return pc.or_(is_in(rows["id"], ids), is_in(rows["tags"], tags))
