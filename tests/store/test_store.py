"""Users, read-only mode, and the rule that no store is made among other files."""

import subprocess
import sys

import lance
import pyarrow as pa
import pytest

import memdeck_core
from memdeck_core.errors import NoStoreError, RefusedError, StoreError
from memdeck_core.store.store import Store
from tests.support.cli import flags, memdeck
from tests.support.stores import add_memories, fingerprint, make_deck


def test_users_have_separate_tables(deck):
    other = deck.for_user("ann/../é")
    add_memories(other, "hers")
    assert deck.memories().rows.num_rows == 0
    assert other.memories().rows["text"].to_pylist() == ["hers"]
    assert deck.store.users() == ["default", "ann/../é"]


def test_read_only_refuses_before_touching_anything(deck, tmp_path):
    before = fingerprint(tmp_path)
    with pytest.raises(RefusedError, match="read-only"):
        add_memories(make_deck(deck.settings.store, read_only=True), "x")
    assert fingerprint(tmp_path) == before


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


@pytest.fixture(params=["notes", "hidden", "other-table", "other-memories"])
def foreign(request, tmp_path):
    folder = tmp_path / "foreign"
    folder.mkdir()
    rows = pa.table({"id": ["a"], "text": ["theirs"]})
    if request.param == "notes":
        (folder / "memdeck-notes.md").write_text("# Notes")
    elif request.param == "hidden":
        (folder / ".obsidian").mkdir()
    elif request.param == "other-table":
        lance.write_dataset(rows, folder / "documents.lance")
    else:
        lance.write_dataset(rows, folder / "memories.lance")
    return folder


def test_no_command_writes_there(foreign, deck, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "A fact to keep."}')
    memdeck("backup", tmp_path / "backup", "--yes", *flags(deck))
    before = fingerprint(foreign)
    for words in (
        ("remember", "A fact to keep.", "--yes"),
        ("remember", "A fact to keep.", "--dry-run"),
        ("remember", "A fact to keep.", "--yes", "--user", "ann"),
        ("import", tmp_path / "in.jsonl", "--yes"),
        ("restore", tmp_path / "backup", "--yes"),
        ("tool", "memory_stats"),
    ):
        refusal = memdeck(*words, "--store", foreign, "--embedder", "builtin", exit_code=1)
        assert "folder" in refusal.stderr, words
        assert fingerprint(foreign) == before, words


@pytest.mark.slow
def test_the_mcp_server_refuses_it(foreign):
    before = fingerprint(foreign)
    command = [sys.executable, "-m", "memdeck", "mcp", "--store", foreign, "--embedder", "builtin"]
    result = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "new or empty folder" in result.stderr
    assert fingerprint(foreign) == before


def test_python_cannot_write_there(foreign):
    before = fingerprint(foreign)
    with pytest.raises(memdeck_core.MemdeckError, match="new or empty folder"):
        memdeck_core.open_deck(foreign, must_exist=False)
    with pytest.raises(StoreError, match="new or empty folder"):
        Store(str(foreign)).create(8)
    assert fingerprint(foreign) == before


@pytest.mark.parametrize("name", [".DS_Store", ".gitkeep", "memdeck.lock"])
def test_a_folder_with_only_a_placeholder_is_empty(tmp_path, name):
    folder = tmp_path / "new"
    folder.mkdir()
    (folder / name).touch()
    memdeck("remember", "A fact to keep.", "--yes", "--store", folder, "--embedder", "builtin")
    assert memdeck_core.open_deck(folder).memories().table["text"].to_pylist() == [
        "A fact to keep."
    ]


def test_a_stray_file_in_a_store_is_no_obstacle(deck):
    add_memories(deck, "first")
    (deck.store.location.folder / "README.md").write_text("The team's memories.")
    memdeck("remember", "second", "--yes", *flags(deck))
    assert deck.memories().table["text"].to_pylist() == ["first", "second"]
