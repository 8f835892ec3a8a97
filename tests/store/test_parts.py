"""Cutting a table into parts that other processes can read."""

import pickle
from pathlib import Path

import numpy as np

from memdeck_core.actions.memories import plan_delete
from memdeck_core.journal.applying import apply
from memdeck_core.store.parts import PinnedSnapshot
from tests.support.stores import add_memories, make_deck


def parts_of(deck, most):
    memories = deck.memories()
    pinned = PinnedSnapshot(deck.store, memories.snapshot, memories.rows)
    return pinned.split(memories.rows["row"].to_numpy(), most)


def test_tiny_fragments_are_grouped_and_huge_ones_split(deck):
    for size in (1, 2, 1, 3, 12, 1):
        add_memories(deck, *["text"] * size)
    assert [len(part) for part in parts_of(deck, 5)] == [4, 3, 5, 5, 3]


def test_a_part_carries_no_text_and_reads_its_own_version_past_deletions_and_damage(deck):
    add_memories(deck, "lost one", "lost two")
    [lost] = Path(deck.settings.store, "memories.lance", "data").iterdir()
    ids = add_memories(deck, "deleted", "kept one", "kept two", "kept three")
    apply(deck, plan_delete(deck, ids[:1]))
    intact = lost.read_bytes()
    lost.unlink()
    parts = parts_of(make_deck(deck.settings.store), 2)
    lost.write_bytes(intact)
    apply(deck, plan_delete(deck, ids[1:]))
    sent = pickle.dumps(parts)
    assert b"kept" not in sent
    texts = [part.texts("text") for part in pickle.loads(sent)]
    assert texts == [["kept one", "kept two"], ["kept three"]]
    assert np.array_equal(pickle.loads(sent)[1].vectors(), parts[1].vectors())
