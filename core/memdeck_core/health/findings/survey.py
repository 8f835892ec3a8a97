"""One view of the store that all detectors share, and what is kept from scan to scan."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.replay.timeline import timeline
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import Row

T = TypeVar("T")

_TEXTS_BETWEEN_REPORTS = 2000


class Survey:
    def __init__(self, deck: Deck, scope: str | None, progress: Progress) -> None:
        self.deck = deck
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

    def kept(self, name: Hashable, inputs: Hashable, work_out: Callable[[], T]) -> T:
        """`work_out()`, or what it gave last time under this name if the inputs are the same.

        The plugin commits at every recall, and next to none of those commits changes a text.
        """
        results = self.deck.shared(_results)
        if (known := results.get(name)) is None or known[0] != inputs:
            known = results[name] = inputs, work_out()
        return cast(T, known[1])

    def flagged(
        self, rows: pa.Table, column: str, judge: Callable[[str], T | None]
    ) -> Iterator[tuple[Row, T]]:
        """The rows on whose cell `judge` has something to say. It reads each text once ever."""
        verdicts = self.deck.shared(_results).setdefault(judge, {})
        texts = pc.unique(rows[column]).drop_null().to_pylist()
        found = {}
        for done, text in enumerate(texts):
            if done % _TEXTS_BETWEEN_REPORTS == 0:
                self.progress("Reading texts", done, len(texts))
            if hash(text) not in verdicts:
                verdicts[hash(text)] = judge(text) or None
            if verdict := verdicts[hash(text)]:
                found[text] = verdict
        for row in rows.filter(is_in(rows[column], found)).to_pylist():
            yield row, found[row[column]]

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


def _results(deck: Deck) -> dict[Hashable, Any]:
    return {}
