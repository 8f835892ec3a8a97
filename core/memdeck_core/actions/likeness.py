"""Which of a scope's active memories say the same, and which are merely close."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.pairs import Pairs, close_pairs, comparable_sets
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

    def __init__(self, memories: Memories, rows: pa.Table) -> None:
        self._memories = memories
        unusable = np.ones(rows.num_rows, bool)
        for places in comparable_sets(memories, rows):
            unusable[places] = False
        unseen = pc.invert(rows["visible"]).to_numpy()
        newest = (-rows["row"].to_numpy(), -rows["timestamp"].to_numpy())
        self.rows = rows.take(np.lexsort((*newest, unusable, unseen)))
        self.ids: list[str] = self.rows["id"].to_pylist()
        self.texts: list[str] = self.rows["text"].to_pylist()
        self.groups = same_groups(self.texts)
        """The places of memories that provably say the same, the survivor first."""
        self.survivor = np.arange(rows.num_rows)
        for group in self.groups:
            self.survivor[group] = group[0]

    def merges(self) -> dict[str, str]:
        """For each copy's id, the id that it can be merged into."""
        return {self.ids[copy]: self.ids[group[0]] for group in self.groups for copy in group[1:]}

    def settled(self, pairs: Collection[frozenset[str]]) -> set[frozenset[str]]:
        """Those pairs of ids, as they will read once the copies are merged."""
        merges = self.merges()
        return {frozenset(merges.get(id_, id_) for id_ in pair) for pair in pairs}

    def close(self, threshold: float, progress: Progress = no_progress) -> Iterator[Pairs]:
        """Pairs of survivors that are close, or whose copies are. A pair may come twice."""
        models = self.rows["embeddingModel"].to_pylist()
        first_of: dict[tuple[str, str], int] = {}
        for place, key in enumerate(zip(self.texts, models, strict=True)):
            first_of.setdefault(key, place)
        places = np.fromiter(first_of.values(), np.int64)
        for pairs in close_pairs(self._memories, self.rows.take(places), threshold, progress):
            one, other = self.survivor[places[pairs.first]], self.survivor[places[pairs.second]]
            apart = one != other
            one, other = one[apart], other[apart]
            yield Pairs(np.minimum(one, other), np.maximum(one, other), pairs.cosine[apart])
