import numpy as np
import pytest

from memdeck_core.search import similar_pairs
from memdeck_core.search.similar_pairs import close_pairs, pairs_above
from tests.support.stores import add_memories


def _as_set(batches):
    return {(int(i), int(j)) for b in batches for i, j in zip(b.first, b.second, strict=True)}


@pytest.mark.parametrize("count", [300, 4200])
def test_it_finds_what_comparing_every_pair_finds(count):
    random = np.random.default_rng(1)
    centres = random.normal(size=(count // 3, 128))
    vectors = centres[random.integers(len(centres), size=count)]
    vectors = (vectors + random.normal(scale=0.3, size=vectors.shape)).astype(np.float32)
    vectors /= np.arange(8, 136)  # Most of the spread lies on few axes, so the bound is used.
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit @ unit.T

    def above(threshold):
        return {(i, j) for i, j in np.argwhere(cosines >= threshold).tolist() if i < j}

    assert len(above(0.92)) > count / 4
    assert above(0.92) <= _as_set(pairs_above(vectors, 0.92)) <= above(0.92 - 1e-5)


def test_blocks_together_miss_no_pair(deck, monkeypatch):
    monkeypatch.setattr(similar_pairs, "_MAX_BLOCK_SIDE", 7)
    monkeypatch.setattr(similar_pairs, "_MIN_ROWS_FOR_BOUNDS", 3)
    add_memories(deck, *(f"Cache{n % 9} is warm" for n in range(30)))
    memories = deck.memories()
    cosines = memories.vectors @ memories.vectors.T
    truth = {(i, j) for i, j in np.argwhere(cosines >= 0.9).tolist() if i < j}
    assert 12 <= len(truth) < 400
    assert _as_set(close_pairs(memories, memories.rows, 0.9)) == truth


def test_only_sound_vectors_of_one_model_are_compared(deck):
    text = "The cache is warmed at boot."
    add_memories(deck, text, embeddingModel="mini")
    add_memories(deck, text, embeddingModel="another")
    add_memories(deck, text, embeddingModel="mini", vectorDim=768)
    add_memories(deck, text, text, embeddingModel="mini", vector=[0.0] * 256)
    add_memories(deck, text, embeddingModel="mini", vector=[float("nan")] * 256)
    add_memories(deck, text, embeddingModel="Mini:latest")
    memories = deck.memories()
    assert _as_set(close_pairs(memories, memories.within(), 1.0)) == {(0, 6)}
