"""Reading versions of a table, and what is cached from one to the next."""

import random

import numpy as np
import pytest

from memdeck_core.errors import StoreError
from memdeck_core.store import scan
from memdeck_core.store.arrow import to_matrix, with_column
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.vectors import StoredVectors
from tests.support.stores import add_memories

COLUMNS = ("id", "text", "scope", "timestamp")


def test_a_refresh_reads_only_what_changed(deck, monkeypatch):
    first = add_memories(deck, "a", "b")
    add_memories(deck, "c")
    assert deck.memories() is deck.memories()
    assert deck.memories().rows.num_rows == 3
    add_memories(deck, "d")
    deck.store.table(MEMORIES).delete(first[:1])
    read = []
    real_scan = scan.scan

    def spy(dataset, columns, fragments):
        read.extend(fragments if columns else ())
        return real_scan(dataset, columns, fragments)

    monkeypatch.setattr(scan, "scan", spy)
    assert deck.memories().rows["text"].to_pylist() == ["b", "c", "d"]
    assert {fragment.fragment_id for fragment in read} == {2}


def test_lengths_line_up_with_the_rows_of_large_and_small_fragments(deck, monkeypatch):
    monkeypatch.setattr(scan, "_VECTORS_AT_A_TIME", 3)
    table = deck.store.table(MEMORIES)
    width = table.snapshot().vector_width
    for numbers in ([1], [2], range(3, 12), [12, 13], [14, 15]):
        table.append([{"id": str(n), "vector": [n] + [0] * (width - 1)} for n in numbers])
    table.delete(["2", "4", "7", "13"])
    snapshot = table.snapshot()

    assert snapshot.vector_lengths.tolist() == [1, 3, 5, 6, 8, 9, 10, 11, 12, 14, 15]


def test_an_older_version_gets_back_the_rows_that_a_delete_took(deck):
    ids = add_memories(deck, "a", "b", "c")
    older = deck.store.snapshot(MEMORIES)
    deck.store.table(MEMORIES).delete(ids[1:2])
    newer = deck.store.snapshot(MEMORIES)

    for snapshot, texts in ((newer, "ac"), (older, "abc"), (newer, "ac")):
        assert snapshot.read(["text"])["text"].to_pylist() == list(texts)
        assert snapshot.vector_lengths.round(3).tolist() == [1] * len(texts)


def test_a_version_that_was_cleaned_up_is_not_taken_for_damage(deck):
    for text in "ab":
        add_memories(deck, text)
    old = deck.memories()
    table = deck.store.table(MEMORIES)
    upkeep.compact(table)
    upkeep.remove_old_versions(table)
    with pytest.raises(StoreError, match="compacted while"):
        old.find("a")
    assert deck.memories().rows.num_rows == 2


@pytest.mark.parametrize("seed", range(4))
def test_whatever_was_read_before_a_read_equals_a_fresh_scan(deck, monkeypatch, seed):
    monkeypatch.setattr(scan, "_VECTORS_AT_A_TIME", 4)
    monkeypatch.setattr("memdeck_core.store.small_files._MANY_FILES", 4)
    chance = random.Random(seed)
    table = deck.store.table(MEMORIES)
    width = table.snapshot().vector_width
    ids = []
    versions = []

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
            fresh = seen.dataset.to_table()
            names = chance.sample(COLUMNS, 2)
            wanted = some()
            assert seen.read(names).to_pylist() == fresh.select(names).to_pylist()
            found = seen.select("id", wanted).to_pylist()
            assert found == [row for row in fresh.to_pylist() if row["id"] in wanted]
            if chance.random() < 0.5:
                lengths = np.linalg.norm(to_matrix(fresh["vector"]), axis=1)
                assert seen.vector_lengths == pytest.approx(lengths)


def load_and_compare(memories):
    rows = np.arange(memories.rows.num_rows)[::-1]
    loaded = memories.snapshot.vectors.load(rows)
    stored = to_matrix(memories.snapshot.read_all()["vector"])[rows]
    lengths = np.linalg.norm(stored, axis=1)
    np.testing.assert_allclose(loaded.lengths, lengths, rtol=1e-5)
    np.testing.assert_array_equal(loaded.take(np.arange(len(rows))), stored)
    return loaded


def test_after_a_commit_only_new_vectors_are_read_and_none_is_moved(deck, monkeypatch):
    ids = add_memories(deck, *(f"fact {n}" for n in range(20)))
    table = deck.store.table(MEMORIES)
    earlier = deck.memories()
    first = load_and_compare(earlier)
    table.delete(ids[3:5])
    add_memories(deck, "new", vector=None)
    asked = []
    real_read = StoredVectors.read

    def spy(vectors, rows):
        asked.extend(rows)
        return real_read(vectors, rows)

    with monkeypatch.context() as patch:
        patch.setattr(StoredVectors, "read", spy)
        second = deck.memories().snapshot.vectors.load(np.arange(19))
    assert asked == [18]
    assert np.shares_memory(first.matrix, second.matrix)
    load_and_compare(deck.memories())
    load_and_compare(earlier)

    upkeep.compact(table)
    assert len(load_and_compare(deck.memories()).matrix) == 19


def test_a_table_that_was_replaced_is_read_anew(deck):
    add_memories(deck, "alpha", "beta")
    load_and_compare(deck.memories())
    (deck.store.location.folder / "memories.lance").rename(deck.store.location.folder / "old")
    add_memories(deck, "gamma", "delta")
    load_and_compare(deck.memories())
