"""Restore and import leave out what has been erased since their file was made."""

import json
import shutil
import uuid
from pathlib import Path

import pytest

from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.memories import plan_delete, plan_edit, plan_redact
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.errors import RefusedError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import FACTS
from memdeck_core.transfer.backup import plan_backup
from memdeck_core.transfer.exporting import export
from memdeck_core.transfer.importing import plan_import
from memdeck_core.transfer.restore import plan_restore
from memdeck_core.transfer.source import ImportSource
from tests.support.stores import SCOPE, add_memories
from tests.support.transfer import deck_without_store, import_file, saved

KEY = "ghp_" + "Zq7Lw2Xv9Rk4Tn8Bm3Yc6Hd1Fs5Gj0PaUe2V"
PHRASE = "swordfish"
WHOLE = f"Deploy on Fridays with {PHRASE}, after lunch."
CUT = "Deploy on Fridays with [erased], after lunch."


def back_up(deck, path):
    apply(deck, plan_backup(deck, path))
    return path


def exported(deck, path):
    export(deck, path)
    return path


def restore(deck, path, **options):
    return apply(deck, plan_restore(deck, path, **options)).to_json()


def erase(deck, ids=(), phrases=()):
    assert apply(deck, plan_erase(deck, ids, phrases)).report.ok


def texts(deck):
    return sorted(deck.memories().rows["text"].to_pylist())


def files_holding(deck, text):
    """Search the store and the data folder."""
    folders = (deck.store.location.folder, deck.settings.places.own_data)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in path.read_bytes()]


def lose(deck):
    shutil.rmtree(deck.store.location.folder)
    return deck_without_store(deck.settings.store)


def test_a_key_that_was_redacted_and_then_erased_does_not_come_back(deck, tmp_path):
    [id_] = add_memories(deck, f"The bot pushes with {KEY} to main.")
    backup = back_up(deck, tmp_path / "backup")
    apply(deck, plan_redact(deck, [id_]))
    erase(deck, phrases=[KEY])
    present = deck.store.snapshot(MEMORIES).read_all().to_pylist()

    done = restore(deck, backup)
    assert done["reworded"] == {"memories": 1}
    assert deck.store.snapshot(MEMORIES).read_all().to_pylist() == present
    assert not files_holding(deck, KEY)

    restore(deck, backup, with_erased=True)
    assert texts(deck) == [f"The bot pushes with {KEY} to main."]


@pytest.mark.parametrize("user", ["default", "ana"])
@pytest.mark.parametrize("is_lost", [False, True])
def test_no_table_of_any_user_brings_the_text_back(deck, tmp_path, user, is_lost):
    add_memories(deck, "The ledger is in euros.")
    theirs = deck.for_user(user)
    text = f"The vault opens to the word {PHRASE}."
    import_file(theirs, saved(tmp_path / "a.jsonl", json.dumps({"id": "7", "text": text})), SCOPE)
    event = {"id": "e", "type": "capture", "scope": SCOPE, "memoryId": "7", "text": text}
    theirs.store.table(EVENTS).append([event])
    theirs.store.table(RECALLS).append([{"eventId": "r", "scope": SCOPE, "reply": f"Yes. {text}"}])
    theirs.store.table(FACTS).append([{"id": "f", "scope": SCOPE, "text": text}])
    backup = back_up(deck, tmp_path / "backup")
    erase(theirs, ["7"])
    if is_lost:
        deck = lose(deck)

    for _ in range(2):
        done = restore(deck, backup)
        assert done["erased"] == ["7"]
        assert done["left_out"]["effectiveness_events"] == 1
        assert texts(deck) == ["The ledger is in euros."]
        assert not files_holding(deck, PHRASE)
    assert plan_reconcile(deck.for_user(user)).is_empty


def test_a_cut_quotation_stays_cut_and_other_edits_are_reverted(deck, tmp_path):
    text = "The vault code is written under the blue mat."
    named, _, other = add_memories(deck, text, f"Ana said: {text} Ask her.", "Use pnpm.")
    backup = back_up(deck, tmp_path / "backup")
    erase(deck, [named])
    expected = texts(deck)
    apply(deck, plan_edit(deck, other, "Use yarn."))

    done = restore(deck, backup)
    assert (done["left_out"], done["reworded"]) == ({"memories": 1}, {"memories": 1})
    assert texts(deck) == expected


def test_a_backup_made_after_the_cut_is_restored_as_it_is(deck, tmp_path):
    [id_] = add_memories(deck, WHOLE)
    erase(deck, phrases=[PHRASE])
    apply(deck, plan_edit(deck, id_, "Deploy on Mondays."))
    backup = back_up(deck, tmp_path / "backup")
    apply(deck, plan_edit(deck, id_, "Never deploy."))

    assert restore(deck, backup)["warnings"] == []
    assert texts(deck) == ["Deploy on Mondays."]
    deck = lose(deck)
    restore(deck, backup)
    assert texts(deck) == ["Deploy on Mondays."]


def test_a_deletion_in_the_backup_can_be_undone_without_the_phrase(deck, tmp_path):
    [id_] = add_memories(deck, WHOLE)
    deletion = apply(deck, plan_delete(deck, [id_])).action
    backup = back_up(deck, tmp_path / "backup")
    erase(deck, phrases=[PHRASE])

    restore(deck, backup)
    apply(deck, plan_undo(deck, deletion))
    assert texts(deck) == [CUT]


def test_the_record_travels_with_the_store_and_reaches_a_new_folder(deck, tmp_path):
    gone, _ = add_memories(deck, "The vault code is under the mat.", WHOLE)
    backup = back_up(deck, tmp_path / "backup")
    erase(deck, [gone], [PHRASE])

    elsewhere = deck_without_store(tmp_path / "elsewhere")
    restore(elsewhere, backup)
    assert texts(elsewhere) == [CUT]

    shutil.rmtree(deck.settings.places.own_data / "erased")
    restore(elsewhere, backup)
    assert texts(elsewhere) == [CUT]


def test_a_typed_id_that_another_store_erased_is_imported(deck, tmp_path):
    path = saved(tmp_path / "a.jsonl", json.dumps({"id": "1", "text": "The ledger is in euros."}))
    import_file(deck, path, SCOPE)
    erase(deck, ["1"])
    other = deck_without_store(tmp_path / "other")
    import_file(other, path, SCOPE)
    assert texts(other) == ["The ledger is in euros."]


def test_a_copy_of_a_kept_folder_is_sifted_too(deck, tmp_path):
    gone, _ = add_memories(deck, "The vault code is under the mat.", WHOLE)
    kept = restore(deck, back_up(deck, tmp_path / "backup"))["replaced"]
    shutil.copytree(kept, tmp_path / "copy")
    erase(deck, [gone], [PHRASE])

    for folder in (Path(kept), tmp_path / "copy"):
        restore(deck, folder)
        assert texts(deck) == [CUT]


def test_what_was_erased_only_from_a_kept_folder_stays_out(deck, tmp_path):
    add_memories(deck, "The ledger is in euros.")
    without = back_up(deck, tmp_path / "without")
    [gone] = add_memories(deck, WHOLE)
    holding = back_up(deck, tmp_path / "holding")
    restore(deck, without)
    erase(deck, [gone])

    restore(deck, holding)
    assert texts(deck) == ["The ledger is in euros."]


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
def test_an_older_export_gives_a_deleted_memory_its_present_wording(deck, tmp_path, extension):
    [id_] = add_memories(deck, WHOLE)
    older = exported(deck, tmp_path / f"older.{extension}")
    erase(deck, phrases=[PHRASE])
    apply(deck, plan_delete(deck, [id_]))

    assert import_file(deck, older).to_json()["reworded"] == {"memories": 1}
    assert texts(deck) == [CUT]
    assert not files_holding(deck, PHRASE)


def test_with_the_store_lost_only_an_export_made_after_the_cut_gives_the_memory(deck, tmp_path):
    add_memories(deck, WHOLE, "Use pnpm.")
    older = exported(deck, tmp_path / "older.jsonl")
    erase(deck, phrases=[PHRASE])
    newer = exported(deck, tmp_path / "newer.jsonl")
    deck = lose(deck)

    assert import_file(deck, older).to_json()["left_out"] == {"memories": 1}
    assert texts(deck) == ["Use pnpm."]
    import_file(deck, newer)
    assert texts(deck) == [CUT, "Use pnpm."]


def test_an_erasure_after_the_preview_stops_an_import(deck, tmp_path):
    [id_] = add_memories(deck, WHOLE)
    older = exported(deck, tmp_path / "older.jsonl")
    apply(deck, plan_delete(deck, [id_]))
    plan = plan_import(deck, ImportSource(older))
    erase(deck, [id_])
    with pytest.raises(RefusedError, match="erased since"):
        apply(deck, plan)
    assert texts(deck) == []


def test_an_archive_comes_back_but_for_what_was_erased_afterwards(deck, tmp_path):
    gone, _ = add_memories(deck, WHOLE, "Use pnpm.")
    backup = back_up(deck, tmp_path / "backup")
    archive = tmp_path / "archive.jsonl"
    apply(deck, plan_decommission(deck, SCOPE, archive))
    restore(deck, backup)
    assert texts(deck) == []

    import_file(deck, archive)
    assert texts(deck) == [WHOLE, "Use pnpm."]
    erase(deck, [gone])
    assert import_file(deck, archive).to_json()["left_out"] == {"memories": 1}
    assert texts(deck) == ["Use pnpm."]


def test_a_row_with_no_id_gets_a_random_one_and_is_imported_once(deck, tmp_path):
    path = saved(tmp_path / "a.csv", "text\nThe door PIN is 4821\nUse pnpm.\nUse pnpm.\n")
    waiting = plan_import(deck, ImportSource(path), SCOPE)
    import_file(deck, path, SCOPE)
    ids = deck.memories().rows["id"].to_pylist()
    assert [uuid.UUID(id_).version for id_ in ids] == [4, 4, 4]
    assert import_file(deck, path, SCOPE).to_json()["already_held"] == 3
    with pytest.raises(RefusedError, match="since the preview"):
        apply(deck, waiting)

    saved(path, "text\nUse  pnpm.\nuse pnpm.\n")
    import_file(deck, path, SCOPE)
    assert texts(deck) == ["The door PIN is 4821", "Use pnpm.", "Use pnpm.", "use pnpm."]


def test_hashed_ids_are_left_out_though_no_record_keeps_them(deck, tmp_path):
    wordings = ["The door PIN is 4821", "The cat is a tabby!!", WHOLE]
    ids = [str(uuid.uuid5(uuid.NAMESPACE_URL, text)) for text in wordings]
    rows = [{"id": id_, "text": text} for id_, text in zip(ids, wordings, strict=True)]
    import_file(deck, saved(tmp_path / "a.json", json.dumps(rows)), SCOPE)
    backup = back_up(deck, tmp_path / "backup")
    older = exported(deck, tmp_path / "older.csv")
    erase(deck, ids[:1], [PHRASE])

    restore(deck, backup)
    import_file(deck, older)
    assert texts(deck) == [CUT, "The cat is a tabby!!"]
    for trace in (ids[0], ids[2], "PIN is 4821", PHRASE):
        assert not files_holding(deck, trace)


def test_hashed_ids_are_recognised_in_a_new_folder(deck, tmp_path):
    wordings = ["The door PIN is 4821", "Use pnpm.", WHOLE]
    ids = [str(uuid.uuid5(uuid.NAMESPACE_URL, text)) for text in wordings]
    rows = [{"id": id_, "text": text} for id_, text in zip(ids, wordings, strict=True)]
    import_file(deck, saved(tmp_path / "a.json", json.dumps(rows)), SCOPE)
    backup = back_up(deck, tmp_path / "backup")
    erase(deck, ids[:1], [PHRASE])

    elsewhere = deck_without_store(tmp_path / "elsewhere")
    restore(elsewhere, backup)
    assert texts(elsewhere) == [CUT, "Use pnpm."]


def test_a_phrase_that_was_cut_only_in_a_kept_folder_stays_out(deck, tmp_path):
    [id_] = add_memories(deck, "Deploy on Mondays.")
    without = back_up(deck, tmp_path / "without")
    apply(deck, plan_edit(deck, id_, WHOLE))
    holding = back_up(deck, tmp_path / "holding")
    restore(deck, without)
    erase(deck, phrases=[PHRASE])
    after = back_up(deck, tmp_path / "after")

    restore(deck, holding)
    assert not files_holding(deck, PHRASE)
    apply(deck, plan_edit(deck, id_, "Never deploy."))
    restore(deck, after)
    assert texts(deck) == ["Deploy on Mondays."]


def test_erasures_with_one_time_and_one_number_are_both_recorded(deck, tmp_path):
    first, second, other = add_memories(
        deck, WHOLE, "The vault code is under the mat.", "Use pnpm."
    )
    backup = back_up(deck, tmp_path / "backup")
    apply(deck, plan_edit(deck, other, "Use yarn."))
    apply(deck, plan_edit(deck, other, "Use npm."))
    earlier = apply(deck, plan_erase(deck, [first]))
    shutil.rmtree(restore(deck, backup)["replaced"])
    assert apply(deck, plan_erase(deck, [second])).action == earlier.action

    restore(deck, backup)
    assert texts(deck) == ["Use pnpm."]


def test_reconcile_leaves_the_present_wording_alone_after_a_restore(deck, tmp_path):
    [id_] = add_memories(deck, "Deploy on Mondays.")
    edit = apply(deck, plan_edit(deck, id_, WHOLE)).action
    backup = back_up(deck, tmp_path / "backup")
    apply(deck, plan_undo(deck, edit))
    erase(deck, phrases=[PHRASE])

    restore(deck, backup)
    assert texts(deck) == ["Deploy on Mondays."]
    assert plan_reconcile(deck).is_empty


def test_no_wording_is_taken_from_a_store_that_missed_an_erasure(deck, tmp_path):
    add_memories(deck, WHOLE, "Use pnpm.")
    backup = back_up(deck, tmp_path / "backup")
    erase(deck, phrases=["after lunch"])
    elsewhere = deck_without_store(tmp_path / "elsewhere")
    restore(elsewhere, backup)
    erase(elsewhere, phrases=[PHRASE])

    elsewhere = lose(elsewhere)
    restore(elsewhere, backup)
    assert texts(elsewhere) == ["Use pnpm."]


def test_an_archive_comes_back_though_a_kept_folder_lost_the_scope_too(deck, tmp_path):
    add_memories(deck, "Use pnpm.")
    restore(deck, back_up(deck, tmp_path / "backup"))
    archive = tmp_path / "archive.jsonl"
    apply(deck, plan_decommission(deck, SCOPE, archive))

    import_file(deck, archive)
    assert texts(deck) == ["Use pnpm."]
