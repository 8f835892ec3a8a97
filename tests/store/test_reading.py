import lance
import numpy as np
import pyarrow as pa
import pytest

from memdeck_core.errors import BadInputError, NoStoreError, NotFoundError, StoreError
from memdeck_core.store import scan
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support.stores import OLD_STORES, Fixture, add_memories, fingerprint


def test_one_id_is_one_memory(visible):
    before = fingerprint(visible.store)
    memories = visible.deck().memories()
    assert memories.rows.num_rows == 157
    assert memories.vectors.shape == (157, 384)
    assert memories.model == "all-minilm"
    for scope, about in visible.expected["scopes"].items():
        statuses = memories.within([scope], hidden=True)["status"].to_pylist()
        for status in ("active", "disabled", "merged"):
            assert statuses.count(status) == about["counts"][f"{status}_ids"]
    assert fingerprint(visible.store) == before


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores_are_read_whole(name, tmp_path):
    old = Fixture.old(name, tmp_path)
    deck, tables = old.deck(), old.expected["tables"]
    deck.store.check()
    assert deck.memories().rows.num_rows == tables["memories"]["rows"]
    assert deck.events().with_text.num_rows == tables.get(EVENTS.name, {"rows": 0})["rows"]
    assert deck.memories().model == "all-minilm"


def test_an_id_with_an_active_row_is_active(deck):
    add_memories(deck, "kept", id="twice", lastRecalled=1)
    add_memories(deck, "hidden", id="twice", status="disabled", lastRecalled=9)
    assert deck.memories().find("tw").text == "kept"


def test_ids_resolve_by_unambiguous_prefix(deck):
    for name in ("abc", "abcd", "abx"):
        add_memories(deck, name, id=name)
    memories = deck.memories()
    assert memories.find("abc").id == "abc"
    with pytest.raises(BadInputError, match="ambiguous"):
        memories.find("ab")
    for nothing in ("zz", "", " "):
        with pytest.raises(NotFoundError):
            memories.find(nothing)


def test_nulls_and_broken_json_are_shown(deck):
    add_memories(deck, "odd", id="a", metadataJson="{oops", timestamp=float("nan"), vector=None)
    add_memories(deck, "null status", id="b", status=None)
    memories = deck.memories()
    assert memories.find("a").metadata is None
    assert memories.find("a").timestamp == 0
    assert np.isnan(memories.vectors[0]).all()
    assert memories.rows["visible"].to_pylist() == [True, False]


def test_a_refresh_reads_only_what_changed(deck, monkeypatch):
    first = add_memories(deck, "a", "b")
    add_memories(deck, "c")
    assert deck.memories() is deck.memories()
    assert deck.memories().rows.num_rows == 3
    add_memories(deck, "d")
    deck.store.table(MEMORIES).delete(first[:1])
    read, real = [], scan.scan

    def spy(dataset, columns, fragments):
        read.extend(fragments if columns else ())
        return real(dataset, columns, fragments)

    monkeypatch.setattr(scan, "scan", spy)
    assert deck.memories().rows["text"].to_pylist() == ["b", "c", "d"]
    assert {fragment.fragment_id for fragment in read} == {2}


def test_lengths_line_up_with_the_rows_of_large_and_small_fragments(deck, monkeypatch):
    monkeypatch.setattr(scan, "_VECTORS_AT_A_TIME", 3)
    table, width = deck.store.table(MEMORIES), deck.memories().snapshot.vector_width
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


def test_what_is_not_a_store_is_named(tmp_path):
    def complaint(path, kind=StoreError):
        with pytest.raises(kind) as caught:
            Store(str(path)).check()
        return str(caught.value)

    assert "does not exist" in complaint(tmp_path / "missing", NoStoreError)
    (tmp_path / "file").write_text("x")
    assert "is a file" in complaint(tmp_path / "file")
    assert "no memories table" in complaint(tmp_path)
    lance.write_dataset(pa.table({"a": [1]}), tmp_path / "other/chunks.lance")
    assert "another tool's LanceDB tables (chunks)" in complaint(tmp_path / "other")
    assert "is one table" in complaint(tmp_path / "other/chunks.lance")
    lance.write_dataset(pa.table({"id": ["1"]}), tmp_path / "alike/memories.lance")
    assert "made by another tool" in complaint(tmp_path / "alike")


def test_a_version_that_was_cleaned_up_is_not_taken_for_damage(deck):
    for text in "ab":
        add_memories(deck, text)
    old, table = deck.memories(), deck.store.table(MEMORIES)
    upkeep.compact(table)
    upkeep.remove_old_versions(table)
    with pytest.raises(StoreError, match="compacted while"):
        old.find("a")
    assert deck.memories().rows.num_rows == 2
