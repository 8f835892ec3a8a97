import numpy as np

from memdeck_core.store.arrow import to_matrix
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.vectors import StoredVectors
from tests.support.stores import add_memories


def held_as_stored(memories):
    places = np.arange(memories.rows.num_rows)[::-1]
    held = memories.snapshot.vectors.load(places)
    stored = to_matrix(memories.snapshot.read_all()["vector"])[places]
    lengths = np.linalg.norm(stored, axis=1)
    np.testing.assert_allclose(held.lengths, lengths, rtol=1e-5)
    np.testing.assert_array_equal(held.take(np.arange(len(places))), stored)
    return held


def test_after_a_commit_only_new_vectors_are_read_and_none_is_moved(deck, monkeypatch):
    ids = add_memories(deck, *(f"fact {n}" for n in range(20)))
    table, earlier = deck.store.table(MEMORIES), deck.memories()
    first = held_as_stored(earlier)
    table.delete(ids[3:5])
    add_memories(deck, "new", vector=None)
    asked, read = [], StoredVectors.read
    with monkeypatch.context() as patch:
        patch.setattr(StoredVectors, "read", lambda s, at: asked.extend(at) or read(s, at))
        second = deck.memories().snapshot.vectors.load(np.arange(19))
    assert asked == [18]
    assert np.shares_memory(first.matrix, second.matrix)
    held_as_stored(deck.memories())
    held_as_stored(earlier)

    upkeep.compact(table)
    assert len(held_as_stored(deck.memories()).matrix) == 19


def test_a_table_that_was_replaced_is_read_anew(deck):
    add_memories(deck, "alpha", "beta")
    held_as_stored(deck.memories())
    (deck.store.location.folder / "memories.lance").rename(deck.store.location.folder / "old")
    add_memories(deck, "gamma", "delta")
    held_as_stored(deck.memories())
