"""What `SourceStore` promises to a memory source, beyond the contract of every agent."""

import os
import pickle

import numpy as np
import pyarrow as pa
import pytest

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.source import MemorySnapshot, MemorySource, SourceStore
from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.library import open_deck, opening
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.store.parts import PinnedSnapshot
from memdeck_core.store.tables.common import MEMORIES
from tests.agents.notes_agent import Notes, NotesSource, read_note, write_note
from tests.support.cli import memdeck, memdeck_json
from tests.support.stores import NOW, SCOPE, add_memories

TEXTS = {
    "first": "The staging server is rebuilt every night at three.",
    "second": "Invoices are numbered by year, and never reused.",
}


@pytest.fixture
def notes(home, monkeypatch):
    """Return the folder of an agent that has two notes."""
    monkeypatch.setattr(opening, "AGENTS", (Notes,))
    monkeypatch.setenv("MEMDECK_EMBEDDER", "none")
    folder = home / ".notes"
    for name, text in TEXTS.items():
        row = {"id": name, "text": text, "scope": SCOPE, "timestamp": NOW}
        write_note(folder, {**row, "metadataJson": "{}", "colour": "teal"})
    return folder


def test_an_unknown_column_survives_an_edit_a_delete_and_their_undoing(notes):
    memdeck("edit", "first", "--text", "Reworded.", "--yes")
    assert read_note(notes / "first.md")["colour"] == "teal"
    memdeck("delete", "first", "--yes")
    memdeck("undo", "--yes")
    assert read_note(notes / "first.md")["colour"] == "teal"


def test_only_the_changed_note_is_written_and_nothing_of_memdecks_lies_beside_it(notes, tmp_path):
    os.utime(notes / "second.md", (1, 1))
    memdeck("backup", tmp_path / "backup", "--yes")
    memdeck("edit", "first", "--text", "Reworded.", "--yes")
    memdeck("restore", tmp_path / "backup", "--yes")
    assert (notes / "second.md").stat().st_mtime == 1
    assert sorted(path.name for path in notes.iterdir()) == ["first.md", "second.md"]


def test_an_erasure_is_verified_only_if_the_source_has_purged_its_copies(notes, monkeypatch):
    copy = notes / "copy.bak"
    copy.write_text("\n".join(TEXTS.values()))
    receipt = memdeck_json("erase", "first", "--yes", exit_code=1)["receipt"]
    assert receipt["still_in"] == [str(copy)]

    monkeypatch.setattr(NotesSource, "purge", lambda source: copy.unlink())
    assert memdeck_json("erase", "second", "--yes")["receipt"]["verified"]


def test_other_users_memories_stay_out_of_the_agents_folder(notes):
    add_memories(open_deck().for_user("ann"), "Only Ann knows this.")
    assert [row["text"] for row in memdeck_json("list", "--user", "ann")] == [
        "Only Ann knows this."
    ]
    assert {row["id"] for row in memdeck_json("list")} == {"first", "second"}
    assert len(list(notes.iterdir())) == 2


def test_a_missing_or_unreadable_source_is_a_clear_error(notes):
    assert "no notes" in memdeck("list", "--store", notes / "missing", exit_code=1).stderr
    (notes / "folder.md").mkdir()
    with pytest.raises(StoreError, match="Could not read"):
        open_deck().memories()


def test_parts_are_cut_evenly_and_cannot_go_to_another_process(notes):
    deck = open_deck()
    memories = deck.memories()
    parts = PinnedSnapshot(deck.store, memories.snapshot, memories.rows).split(np.arange(2), 1)
    assert [part.texts("text") for part in parts] == [[text] for text in TEXTS.values()]
    with pytest.raises(RefusedError, match="not available"):
        pickle.dumps(parts)


class RowsWithVectors(MemorySource):
    """This source keeps vectors and a status, as a database with another schema would."""

    def __init__(self, rows):
        self.rows = rows
        self.commit_count = 0

    def check(self):
        pass

    def revision(self):
        return str(self.commit_count)

    def snapshot(self):
        return MemorySnapshot(self.rows)

    def commit(self, rows, deleted):
        replaced = {*rows["id"].to_pylist(), *deleted}
        stays = [memory_id not in replaced for memory_id in self.rows["id"].to_pylist()]
        self.rows = pa.concat_tables([self.rows.filter(stays), rows])
        self.commit_count += 1

    def files(self):
        return []


def test_a_source_with_vectors_is_searched_by_meaning_and_gets_new_vectors(
    deck, notes, monkeypatch
):
    boat, apple = add_memories(
        deck, "The sailing boat is in the harbour.", "Apple pie needs cream."
    )
    source = RowsWithVectors(deck.store.snapshot(MEMORIES).read_all())
    monkeypatch.setattr(Notes, "capabilities", Notes.capabilities | {Capability.VECTORS})
    monkeypatch.setattr(Notes, "open_store", lambda self: SourceStore(self.deck.settings, source))
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")

    answer = memdeck_json("search", "sailing boat", "--scope", SCOPE)
    assert (answer["mode"], answer["results"][0]["id"]) == ("hybrid", boat)

    memdeck("disable", boat, "--yes")
    memdeck("edit", apple, "--text", "Plum cake needs none.", "--yes")
    rows = {row["id"]: row for row in source.rows.to_pylist()}
    assert rows[boat]["status"] == "disabled"
    assert np.allclose(rows[apple]["vector"], BuiltinEmbedder().embed(["Plum cake needs none."])[0])
