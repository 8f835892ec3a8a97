import random

import numpy as np
import pytest

from memdeck_core.store import scan, snapshot
from memdeck_core.store.arrow import to_matrix, with_column
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import MEMORIES

COLUMNS = ("id", "text", "scope", "timestamp")


@pytest.mark.parametrize("seed", range(4))
def test_whatever_was_read_before_a_read_equals_a_fresh_scan(deck, monkeypatch, seed):
    monkeypatch.setattr(scan, "_VECTORS_AT_A_TIME", 4)
    monkeypatch.setattr(snapshot, "_MANY_FILES", 4)
    chance, table = random.Random(seed), deck.store.table(MEMORIES)
    width, ids, versions = table.snapshot().vector_width, [], []

    def append():
        new = range(len(ids) + 1, len(ids) + chance.choice([2, 9]))
        ids.extend(map(str, new))
        table.append([{"id": str(n), "text": f"t{n}", "vector": [n] * width} for n in new])

    def some():
        return chance.sample(ids, min(len(ids), 3))

    def move():
        table.rewrite(some(), lambda rows: with_column(rows, "scope", rows["text"]))

    changes = (append, append, move, lambda: table.delete(some()), lambda: upkeep.compact(table))
    for change in (append, *chance.choices(changes, k=20)):
        change()
        versions.append(table.snapshot())
        for seen in (versions[-1], chance.choice(versions)):
            fresh, names, wanted = seen.dataset.to_table(), chance.sample(COLUMNS, 2), some()
            assert seen.read(names).to_pylist() == fresh.select(names).to_pylist()
            found = seen.select("id", wanted).to_pylist()
            assert found == [row for row in fresh.to_pylist() if row["id"] in wanted]
            if chance.random() < 0.5:
                lengths = np.linalg.norm(to_matrix(fresh["vector"]), axis=1)
                assert seen.vector_lengths == pytest.approx(lengths)
