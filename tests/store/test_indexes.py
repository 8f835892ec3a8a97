"""LanceDB builds and searches the indexes, and is imported for nothing else."""

import os
import subprocess
import sys

import lance
import numpy as np
import pytest

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.store import indexes
from memdeck_core.store.arrow import normalize
from memdeck_core.store.indexes import Indexes
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import MEMORIES
from tests.support.cli import flags
from tests.support.s3 import s3_server
from tests.support.stores import add_memories, make_deck

APPLES = [f"apple pie number {n}" for n in range(200)]
BOATS = [f"an apple fell off sailing boat {n} in the harbour" for n in range(100)]


def index(deck):
    upkeep.index_memories(deck.store.table(MEMORIES))
    return deck.store.snapshot(MEMORIES).derive(Indexes)


def imports_lancedb(*words, **environ):
    """Run a command in a new process, and tell whether it imported LanceDB."""
    script = (
        "import sys; from memdeck.cli.main import cli;"
        "code = cli(sys.argv[1:], standalone_mode=False);"
        "print('lancedb' in sys.modules); sys.exit(code)"
    )
    command = [sys.executable, "-c", script, *map(str, words)]
    output = subprocess.check_output(command, text=True, env={**os.environ, **environ})
    return {"True": True, "False": False}[output.split()[-1]]


@pytest.mark.slow
def test_only_indexing_and_the_search_of_a_large_store_import_lancedb(deck):
    add_memories(deck, *APPLES)
    search = ("search", "apple", "--all-scopes", *flags(deck))
    assert not imports_lancedb("--help")
    assert imports_lancedb("reindex", "--yes", *flags(deck))
    assert not imports_lancedb(*search)
    assert imports_lancedb("search", "7", *search[2:], MEMDECK_SEARCH_INDEXED_FROM="100")


@pytest.mark.slow
def test_a_program_sees_no_warnings_while_it_builds_an_index(deck, monkeypatch):
    add_memories(deck, *["the same text"] * 1500)  # LanceDB warns of equal vectors.
    monkeypatch.delenv("LANCEDB_LOG", raising=False)
    script = (
        "import sys, memdeck_core; from memdeck_core.store.indexes import index_memories;"
        "from memdeck_core.store.tables.common import MEMORIES;"
        "index_memories(memdeck_core.open_deck(sys.argv[1]).store.table(MEMORIES))"
    )
    command = [sys.executable, "-c", script, deck.settings.store]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
    assert deck.memories().snapshot.derive(Indexes).usable


@pytest.mark.parametrize("most_in_a_filter", [0, 1000])
def test_wanted_rows_are_found_though_all_the_others_match_better(
    deck, monkeypatch, most_in_a_filter
):
    monkeypatch.setattr(indexes, "_MOST_ROWS_IN_A_FILTER", most_in_a_filter)
    add_memories(deck, *APPLES, *BOATS)
    built = index(deck)
    boats = np.arange(200, 300)
    [vector] = deck.embedder().embed(["apple pie"])
    cosines = normalize(deck.memories().vectors) @ vector

    nearest = built.nearest(vector, 5, boats, rows_to_compare=1000)
    assert len(nearest.rows) == 5
    assert set(nearest.rows) <= set(boats)
    assert cosines[nearest.rows] == pytest.approx(np.sort(cosines[boats])[::-1][:5], abs=0.02)

    by_words = built.with_any_word("apple pie", 5, boats)
    assert len(by_words.rows) == 5
    assert set(by_words.rows) <= set(boats)
    assert sorted(built.with_any_word("apple", 500, boats).rows) == list(boats)
    assert not len(built.with_any_word("pie", 5, boats).rows)


def test_an_earlier_version_is_searched_as_it_was(deck):
    ids = add_memories(deck, *BOATS, *APPLES)
    earlier = index(deck)
    deck.store.table(MEMORIES).delete(ids[:50])
    upkeep.compact(deck.store.table(MEMORIES))
    assert list(earlier.with_all_words("sailing boats").rows) == list(range(100))
    assert list(index(deck).with_all_words("sailing boats").rows) == list(range(50))


def test_indexes_that_release_0_1_0_built_with_pylance_are_searched(deck):
    add_memories(deck, *APPLES, *BOATS)
    dataset = lance.dataset(deck.store.table(MEMORIES).uri)
    dataset.create_scalar_index(
        "text", "INVERTED", name="text", base_tokenizer="simple", remove_stop_words=False
    )
    dataset.create_index("vector", "IVF_SQ", name="vector", metric="cosine", num_partitions=1)
    built = deck.store.snapshot(MEMORIES).derive(Indexes)
    assert built.usable
    assert list(built.with_all_words("sailing boats").rows) == list(range(200, 300))
    [vector] = deck.embedder().embed([BOATS[7]])
    assert 207 in built.nearest(vector, 5, np.arange(300), rows_to_compare=1000).rows


def test_a_table_with_stable_row_ids(deck, tmp_path):
    ids = add_memories(deck, *APPLES, *BOATS)
    lance.write_dataset(
        deck.store.snapshot(MEMORIES).read_all(),
        tmp_path / "stable" / "memories.lance",
        enable_stable_row_ids=True,
        max_rows_per_file=70,
    )
    stable = make_deck(tmp_path / "stable")
    stable.store.table(MEMORIES).delete(ids[:10])
    found = index(stable).with_any_word("boat", 10, np.array([5, 195, 289]))
    assert sorted(found.rows) == [195, 289]


@pytest.mark.parametrize("name", ["記憶 [a]", "100%41 #1", "what?a=b"])
def test_a_folder_whose_name_would_mean_something_in_a_uri(tmp_path, name):
    deck = make_deck(tmp_path / "stores" / name)
    add_memories(deck, "apple", "boat")
    assert list(index(deck).with_all_words("boat").rows) == [1]
    assert [folder.name for folder in (tmp_path / "stores").iterdir()] == [name]


@pytest.mark.slow
def test_a_bucket_with_a_dot_in_its_name(deck, monkeypatch):
    monkeypatch.setattr("tests.support.s3.BUCKET", "team.memories")
    add_memories(deck, "apple", "boat")
    with s3_server() as s3:
        for name, value in s3.environ.items():
            monkeypatch.setenv(name, value)
        uri = s3.upload(deck.store.location.folder, "store")
        remote = Deck(load_settings(store=uri, embedder="builtin"))
        assert list(index(remote).with_all_words("boat").rows) == [1]
