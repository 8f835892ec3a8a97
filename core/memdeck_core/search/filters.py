"""The kinds and labels of memories, and the filters that narrow a search.

Kinds and labels are stored in a table of memdeck's own, because a memory's `tags` column belongs
to the agent and must not be written. Filters act before the results are cut, and change no score.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact

Mask = NDArray[np.bool_]
"""One truth value for each row."""


@dataclass(frozen=True)
class Attributes:
    """These are the kind and the labels that a memory was given."""

    kind: str = ""
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Filters:
    """Filters say which memories a search may return.

    An empty collection does not filter. Kinds and labels match in any letter case.
    """

    kinds: Collection[str] = ()
    """A memory that was given no kind goes by its category."""
    labels: Collection[str] = ()
    """A memory passes if it has any one of these."""
    statuses: Collection[str] = (ACTIVE,)
    since: int | None = None
    until: int | None = None
    """Both ends of the period are included."""
    with_global: bool = True
    """False leaves the global scope out of a project's search."""

    @property
    def wants_hidden(self) -> bool:
        """Return whether memories that are not active can pass."""
        return set(self.statuses) != {ACTIVE}

    def masks(self, deck: Deck, rows: pa.Table) -> dict[str, Mask]:
        """Return the rows that pass each filter in force, by the filter's name."""
        passing = {}
        if self.statuses and self.wants_hidden:
            passing["status"] = is_in(rows["status"], self.statuses)
        if self.kinds:
            passing["kind"] = _have_kind(deck, rows, _lowercase(self.kinds))
        if self.labels:
            passing["label"] = _have_label(deck, rows, _lowercase(self.labels))
        if self.since is not None:
            passing["since"] = pc.greater_equal(rows["timestamp"], float(self.since))
        if self.until is not None:
            passing["until"] = pc.less_equal(rows["timestamp"], float(self.until))
        return {name: np.asarray(mask, np.bool_) for name, mask in passing.items()}


def attributes(deck: Deck) -> dict[str, Attributes]:
    """Return the attributes of the memories that have any, by memory id."""
    return deck.store.snapshot(ATTRIBUTES).derive(_read_attributes)


def attribute_row(memory_id: str, kind: str = "", labels: Iterable[str] = ()) -> Row:
    """Return a row to append to the table `ATTRIBUTES`."""
    distinct_labels = list(dict.fromkeys(labels))
    return {"id": memory_id, "kind": kind, "labelsJson": compact(distinct_labels)}


def parse_labels(stored: str | None) -> tuple[str, ...]:
    """Read labels from a JSON array, or from the comma-joined form that `tags` may have."""
    try:
        labels = json.loads(stored or "[]")
    except (ValueError, RecursionError):
        labels = None
    if not isinstance(labels, list):
        labels = [label.strip() for label in (stored or "").split(",")]
    return tuple(label for label in labels if label and isinstance(label, str))


def _read_attributes(snapshot: Snapshot) -> dict[str, Attributes]:
    columns = snapshot.read().to_pydict()
    parsed = map(_parse_attributes, columns["kind"], columns["labelsJson"])
    return dict(zip(columns["id"], parsed, strict=True))


@lru_cache(maxsize=4096)
def _parse_attributes(kind: str | None, labels: str | None) -> Attributes:
    return Attributes(kind or "", parse_labels(labels))


def _lowercase(names: Collection[str]) -> set[str]:
    """Return the names in lower case, without the lone surrogates that Arrow refuses."""
    return {name.encode(errors="replace").decode().strip().lower() for name in names}


def _have_kind(deck: Deck, rows: pa.Table, kinds: set[str]) -> pa.ChunkedArray:
    kind_by_id = {id_: given.kind.lower() for id_, given in attributes(deck).items() if given.kind}
    matching_ids = (id_ for id_, kind in kind_by_id.items() if kind in kinds)
    return pc.if_else(
        is_in(rows["id"], kind_by_id),
        is_in(rows["id"], matching_ids),
        is_in(pc.utf8_lower(rows["category"]), kinds),
    )


def _have_label(deck: Deck, rows: pa.Table, wanted: set[str]) -> pa.ChunkedArray:
    def any_wanted(labels: tuple[str, ...]) -> bool:
        return any(label.strip().lower() in wanted for label in labels)

    matching_ids = (id_ for id_, given in attributes(deck).items() if any_wanted(given.labels))
    distinct_tags = pc.unique(rows["tags"]).to_pylist()
    matching_tags = (tags for tags in distinct_tags if any_wanted(parse_labels(tags)))
    return pc.or_(is_in(rows["id"], matching_ids), is_in(rows["tags"], matching_tags))
