"""One view of the store that all detectors share, and what is kept from scan to scan."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.progress import Progress, with_progress
from memdeck_core.recalls.timeline import timeline
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.spec import Row

T = TypeVar("T")

_READING = "Reading texts"
_TEXTS_IN_A_PART = 2048


class Survey:
    def __init__(self, deck: Deck, scope: str | None, progress: Progress, engine: Engine) -> None:
        self.deck = deck
        self.engine = engine
        self.scopes = None if scope is None else (scope,)
        self.progress = progress
        self.memories = deck.memories()
        self.events = deck.events()
        self.active = self.memories.within(self.scopes)
        self._derived: dict[Callable[..., Any], Any] = {}

    @cached_property
    def recalls(self) -> pa.Table:
        """The automatic recalls of every scope that injected something, oldest first."""
        recalls = timeline(self.deck).select()
        return recalls.filter(pc.greater(recalls["count"], 0))

    def name_of(self, scope: str) -> str:
        return self._names.get(scope, scope)

    def rows(self, ids: Collection[str]) -> list[Row]:
        """The main columns of these memories, in the order given, less those that are gone."""
        places = pa.array([self._places[i] for i in ids if i in self._places], pa.int64())
        return cast(list[Row], self._brief.take(places).to_pylist())

    def derive(self, build: Callable[["Survey"], T]) -> T:
        """`build(self)`, worked out once for the detectors that share it."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(T, self._derived[build])

    def kept(self, name: Hashable) -> dict[Any, Any]:
        """A dictionary that lasts from scan to scan.

        The plugin commits at every recall, and next to none of those commits changes a text.
        """
        return self.deck.shared(_results).setdefault(name, {})

    def flagged(
        self,
        rows: pa.Table,
        column: str,
        judge: Callable[[str], T | None],
        snapshot: Snapshot | None = None,
    ) -> Iterator[tuple[Row, T]]:
        """The rows on whose cell `judge` has something to say. It reads each text once ever.

        The column `row` gives their places in `snapshot`, by default that of the memories.
        The engine runs `judge`, so it is a function at the top of a module.
        """
        verdicts, stored = self.kept(judge), rows["row"].to_numpy()
        cells = (text or "" for chunk in _slices(rows[column]) for text in chunk.to_pylist())
        hashes = list(map(hash, cells))
        unread = {
            key: row
            for key, row in zip(hashes, stored.tolist(), strict=True)
            if key not in verdicts
        }
        keys = {row: key for key, row in unread.items()}
        pinned = PinnedSnapshot(self.deck.store, snapshot or self.memories.snapshot, rows)
        parts = pinned.split(np.fromiter(keys, np.intp), _TEXTS_IN_A_PART)
        work = partial(_verdicts, judge, column)
        results = self.engine.map(work, parts, _READING, self.progress)
        for part, found in zip(parts, results, strict=True):
            verdicts.update({keys[row]: found.get(row) for row in part.rows.tolist()})
        places = [place for place, key in enumerate(hashes) if verdicts[key]]
        for place, row in zip(
            places, rows.take(pa.array(places, pa.int64())).to_pylist(), strict=True
        ):
            yield row, verdicts[hashes[place]]

    @cached_property
    def _names(self) -> dict[str, str]:
        return scope_names(self.deck)

    @cached_property
    def _brief(self) -> pa.Table:
        columns = ["id", "text", "scope", "status", "timestamp", "recallCount", "metadataJson"]
        return self.memories.table.select([*columns, "row"]).combine_chunks()

    @cached_property
    def _places(self) -> dict[str, int]:
        return {id_: place for place, id_ in enumerate(self.memories.table["id"].to_pylist())}


def _results(deck: Deck) -> dict[Hashable, dict[Any, Any]]:
    return {}


def _slices(column: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    return (column.slice(at, _TEXTS_IN_A_PART) for at in range(0, len(column), _TEXTS_IN_A_PART))


def _verdicts(
    judge: Callable[[str], T | None], column: str, part: Part, progress: Progress
) -> dict[int, T]:
    """By row, for the few on which there is one."""
    texts = with_progress(part.texts(column), _READING, progress)
    judged = zip(part.rows.tolist(), map(judge, texts), strict=True)
    return {row: verdict for row, verdict in judged if verdict}
