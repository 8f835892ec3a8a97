"""Erasure in the folders that restores have kept."""

import itertools
import shutil
import uuid

import pytest

from memdeck_core.actions import plan_edit, plan_erase
from memdeck_core.journal import (
    apply,
    replaced_decks,
    unfinished,
)
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.dying import is_killed
from tests.support.stores import add_memories, make_deck

WORD = "zanzibarquux"
SECRET = f"The vault word is {WORD}."
HASHED = str(uuid.uuid5(uuid.NAMESPACE_URL, SECRET))


def texts(deck):
    return sorted(row["text"] for row in outside.contents(deck))


def restored_after(deck, backup, *later_texts):
    """Back up, store more and restore. Return the store, the kept folder and the later ids."""
    memdeck("backup", backup, "--yes", *flags(deck))
    ids = add_memories(deck, *later_texts)
    memdeck("restore", backup, "--yes", *flags(deck))
    restored = make_deck(deck.settings.store)
    [kept] = replaced_decks(restored)
    return restored, kept, ids


def test_a_memory_in_a_kept_folder_loses_just_the_quotation_and_is_listed(deck, tmp_path):
    [id_] = add_memories(deck, SECRET)
    deck, kept, [quoting] = restored_after(deck, tmp_path / "backup", f"Use TLS. {SECRET}")

    done = memdeck_json("erase", id_, "--yes", *flags(deck))

    [change] = [change for change in done["changes"] if change["id"] == quoting]
    assert change["change"] == "cut-quote"
    assert change["folder"] == kept.settings.store
    assert done["receipt"]["verified"]
    assert any(kept.settings.store in note for note in done["receipt"]["notes"])
    assert texts(kept) == ["Use TLS. [erased]"]
    assert outside.files_holding(kept.settings.store, WORD) == []


def test_an_id_can_name_a_memory_that_only_a_kept_folder_holds(deck, tmp_path):
    add_memories(deck, "An ordinary note.")
    deck, kept, [id_] = restored_after(deck, tmp_path / "backup", SECRET)

    assert memdeck_json("erase", id_[:8], "--yes", *flags(deck))["receipt"]["verified"]

    assert texts(deck) == texts(kept) == ["An ordinary note."]
    assert outside.files_holding(kept.settings.store, WORD) == []


@pytest.mark.slow
def test_reconcile_finishes_a_killed_erasure_in_a_kept_folder_too(tmp_path):
    original = make_deck(tmp_path / "original" / "store")
    add_memories(original, SECRET, id=HASHED)
    [quoting] = add_memories(original, f"Use SSL. {SECRET}")
    apply(original, plan_edit(original, quoting, f"Use TLS. {SECRET}"))
    restored_after(original, tmp_path / "backup", "A later note.")
    outcomes = set()
    for last_write in itertools.count(2, 10):
        folder = shutil.copytree(tmp_path / "original", tmp_path / f"copy{last_write}")
        deck = make_deck(folder / "store")
        if not is_killed(deck, plan_erase(deck, [HASHED]), last_write):
            break

        memdeck("reconcile", "--yes", *flags(deck))

        [kept] = replaced_decks(deck)
        assert unfinished(deck) == unfinished(kept) == []
        is_finished = SECRET not in texts(deck)
        outcomes.add(is_finished)
        if is_finished:
            assert texts(deck) == ["Use TLS. [erased]"]
            assert texts(kept) == ["A later note.", "Use TLS. [erased]"]
            assert outside.files_holding(folder, WORD) == []
            assert outside.files_holding(folder, HASHED) == []
        else:
            assert texts(deck) == [SECRET, f"Use TLS. {SECRET}"]
    assert outcomes == {True, False}
