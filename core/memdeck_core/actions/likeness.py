"""Which of a scope's active memories provably say the same."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.progress import Progress
from memdeck_core.search.pairs import comparable_sets
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import Memories
from memdeck_core.text.sameness import same_groups


def by_scope(memories: Memories, scopes: Collection[str] | None) -> Iterator[tuple[str, pa.Table]]:
    """The active memories of each scope that has any."""
    rows = memories.within(scopes).sort_by("scope")
    start = 0
    for entry in pc.value_counts(rows["scope"]).to_pylist():
        yield entry["values"], rows.slice(start, entry["counts"])
        start += entry["counts"]


class Likeness:
    """Places count in `rows`, which are in order of fitness to survive a merge.

    As in the plugin, the newer survives, unless the plugin cannot see it or use its vector.
    """

    def __init__(
        self, memories: Memories, rows: pa.Table, sound: NDArray[np.bool_], progress: Progress
    ) -> None:
        unusable = np.ones(rows.num_rows, bool)
        for places in comparable_sets(memories, rows, sound):
            unusable[places] = False
        unseen = pc.invert(rows["visible"]).to_numpy()
        newest = (-rows["row"].to_numpy(), -rows["timestamp"].to_numpy())
        order = np.lexsort((*newest, unusable, unseen))
        self.rows = rows.take(order)
        self.sets = comparable_sets(memories, self.rows, sound[order])
        self.ids: list[str] = self.rows["id"].to_pylist()
        self.texts: list[str] = self.rows["text"].to_pylist()
        self._wording = self.rows["text"].combine_chunks().dictionary_encode().indices.to_numpy()
        self.survivor = self._survivors(progress)
        """For each place, that of the first memory that provably says the same."""

    @property
    def uncompared(self) -> int:
        """How many rows lie outside the largest set of vectors that can be compared."""
        return len(self.ids) - max(map(len, self.sets), default=0)

    def merges(self) -> dict[str, str]:
        """For each copy's id, the id that it can be merged into. A survivor's come together."""
        copies = np.flatnonzero(self.survivor != np.arange(len(self.ids)))
        copies = copies[self.survivor[copies].argsort(kind="stable")]
        return {self.ids[copy]: self.ids[self.survivor[copy]] for copy in copies.tolist()}

    def settled(self, pairs: Collection[frozenset[str]]) -> set[frozenset[str]]:
        """Those pairs of ids, as they will read once the copies are merged."""
        merges = self.merges()
        return {frozenset(merges.get(id_, id_) for id_ in pair) for pair in pairs}

    def distinct(self) -> Iterator[RowIndices]:
        """Each of `sets`, with one row for each text."""
        for places in self.sets:
            yield places[np.sort(np.unique(self._wording[places], return_index=True)[1])]

    def by_age(self, one: RowIndices, other: RowIndices) -> tuple[list[int], list[int]]:
        """The older of each pair, and the newer. In a tie, `one` counts as the newer."""
        times = self.rows["timestamp"].to_numpy()
        is_older = times[one] < times[other]
        return np.where(is_older, one, other).tolist(), np.where(is_older, other, one).tolist()

    def _survivors(self, progress: Progress) -> RowIndices:
        """Copies to the letter are not read, since Arrow numbers the texts as they first come."""
        firsts: RowIndices = np.unique(self._wording, return_index=True)[1]
        for group in same_groups([self.texts[place] for place in firsts.tolist()], progress):
            firsts[group] = firsts[group[0]]
        survivors: RowIndices = firsts[self._wording]
        return survivors
