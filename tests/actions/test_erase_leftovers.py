"""Erasure in the folders that restores kept, in hashed ids, and in what the receipt names."""

import itertools
import shutil
import uuid

import pytest

from memdeck_core.actions.delete import plan_delete
from memdeck_core.actions.edit import plan_edit
from memdeck_core.actions.erase import plan_erase
from memdeck_core.audit.feedback import mark_wrong
from memdeck_core.journal import reading
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.recovery import replaced_decks
from memdeck_core.journal.steps import Erase, Purge
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import add_session, database
from tests.support.dying import WRITES
from tests.support.stores import add_memories, make_deck

WORD = "zanzibarquux"
SECRET = f"The vault word is {WORD}."
HASHED = str(uuid.uuid5(uuid.NAMESPACE_URL, SECRET))


class Killed(BaseException):
    """It passes every handler, so the store is left as a killed process would leave it."""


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


def is_killed(deck, plan, last_write):
    """Apply the plan until this write to Lance, and tell whether it got that far."""
    writes = itertools.count(1)

    def fatal(real):
        def write(*arguments, **options):
            if next(writes) >= last_write:
                raise Killed
            return real(*arguments, **options)

        return write

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in WRITES:
            patch.setattr(owner, name, fatal(getattr(owner, name)))
        try:
            apply(deck, plan)
        except Killed:
            return True
    return False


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
        assert reading.unfinished(deck) == reading.unfinished(kept) == []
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


def test_no_file_keeps_an_id_that_is_a_hash_of_the_erased_text(deck, home):
    add_memories(deck, SECRET, id=HASHED)
    [other] = add_memories(deck, "An ordinary note.")
    mark_wrong(deck, HASHED, "It has changed.")
    apply(deck, plan_edit(deck, HASHED, f"{SECRET} Tell nobody."))
    deletion = apply(deck, plan_delete(deck, [HASHED, other]))

    assert memdeck_json("erase", HASHED, "--yes", *flags(deck))["receipt"]["verified"]

    for folder in (deck.settings.store, home):
        assert outside.files_holding(folder, HASHED[:8]) == []
    apply(deck, plan_undo(deck, deletion.action))
    assert texts(deck) == ["An ordinary note."]


def test_an_erasure_drops_the_hashed_ids_that_earlier_ones_left(deck):
    add_memories(deck, SECRET, id=HASHED)
    [other] = add_memories(deck, "An ordinary note.")
    apply(
        deck,
        Plan(
            kind="erase", title="Erase", operation=RowChanges([Erase(MEMORIES, [HASHED]), Purge()])
        ),
    )
    assert outside.files_holding(deck.settings.store, HASHED) != []

    apply(deck, plan_erase(deck, [other]))

    assert outside.files_holding(deck.settings.store, HASHED) == []


def test_a_cut_memory_with_a_hashed_id_gets_a_random_one_and_keeps_its_feedback(deck):
    add_memories(deck, SECRET, id=HASHED)
    mark_wrong(deck, HASHED, "It has changed.")

    assert apply(deck, plan_erase(deck, [], [WORD])).report.ok

    [row] = outside.contents(deck)
    assert row["text"] == "The vault word is [erased]."
    assert uuid.UUID(row["id"]).version == 4
    assert [event["memoryId"] for event in outside.contents(deck, EVENTS)] == [row["id"]]
    assert outside.files_holding(deck.settings.store, HASHED[:8]) == []


def test_the_receipt_names_each_session_that_holds_the_text(deck, home):
    [id_] = add_memories(deck, SECRET)
    add_session(database(home), "ses_asked", [(f"Note this. {SECRET}", "Noted.")])
    add_session(database(home), "ses_child", [("Look.", SECRET)], parent="ses_asked")
    add_session(database(home), "ses_clean", [("Hello.", "Hello.")])

    receipt = memdeck("erase", id_, "--yes", *flags(deck)).stdout

    assert "session ses_asked, in /code/app" in receipt
    assert "session ses_child" in receipt
    assert "ses_clean" not in receipt
