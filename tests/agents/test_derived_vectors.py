"""The vectors that memdeck works out for an agent that keeps none."""

import numpy as np
import pytest

from memdeck_core.errors import ModelError
from memdeck_core.store.kept_files import derived_vectors_folder
from tests.support.claude_code import memory_folder, open_claude
from tests.support.cli import memdeck


@pytest.fixture
def embedded(home, monkeypatch):
    """The texts that have been embedded so far."""
    memory_folder(home, {"a.md": "The broker listens on 1884.", "b.md": "We deploy on Fridays."})
    texts = []
    embedder_class = type(open_claude().embedder())
    embed = embedder_class.embed

    def recording_embed(self, new_texts, *args, **options):
        texts.extend(new_texts)
        return embed(self, new_texts, *args, **options)

    monkeypatch.setattr(embedder_class, "embed", recording_embed)
    return texts


def test_each_text_is_embedded_once_and_only_when_its_vector_is_wanted(home, embedded):
    assert open_claude().memories().table.num_rows == 2
    assert embedded == []
    first = open_claude().memories().vectors
    memory_folder(home, {"b.md": "We deploy on Mondays."})
    second = open_claude().memories().vectors
    assert embedded[2:] == ["We deploy on Mondays."]
    assert np.array_equal(first[0], second[0])
    assert not np.array_equal(first[1], second[1])


def test_a_damaged_cache_costs_only_time(embedded):
    deck = open_claude()
    vectors = deck.memories().vectors
    [path] = derived_vectors_folder(deck.settings).iterdir()
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + b"damage" + data[middle + 6 :])
    assert np.array_equal(open_claude().memories().vectors, vectors)
    assert len(embedded) == 4


def test_without_a_model_search_goes_by_words_and_says_why(embedded, monkeypatch):
    def fail(*args, **options):
        raise ModelError("The model could not be had.")

    monkeypatch.setattr(type(open_claude().embedder()), "embed", fail)
    output = memdeck("search", "broker", "--scope", "shop", "--embedder", "builtin").output
    assert "1884" in output
    assert "The model could not be had." in output
    assert "reembed" not in output
    assert "unreachable" in memdeck("findings", "--embedder", "builtin").output
