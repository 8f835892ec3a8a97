from concurrent.futures import ThreadPoolExecutor

import lance
import pyarrow as pa
import pytest

from memdeck_core.actions.memories import plan_delete
from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.journal.applying import apply
from memdeck_core.progress import no_progress
from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.store.maintenance import dump
from memdeck_core.store.maintenance.dump import dump_store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.transfer.backup import plan_backup, read_backup
from memdeck_core.transfer.restore import plan_restore
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.plugin_client import PluginClient, needs_node
from tests.support.stores import add_memories, fingerprint
from tests.support.transfer import deck_without_store, every_row, saved


def ids_in(path):
    return sorted(read_backup(path).tables["memories"].rows["id"].to_pylist())


def take_out(deck, memory_id):
    """The first half of the plugin's update. Returns the second."""
    uri = deck.store.table(MEMORIES).uri
    row = lance.dataset(uri).to_table(filter=f"id = '{memory_id}'")
    lance.dataset(uri).delete(f"id = '{memory_id}'")
    return lambda: lance.write_dataset(row, uri, mode="append")


@pytest.mark.slow
def test_a_backup_changes_no_byte_and_keeps_what_audits_need(visible, tmp_path):
    deck, path = visible.deck(), tmp_path / "backup"
    before = fingerprint(visible.store)
    done = memdeck_json("backup", path, "--yes", "--read-only", *flags(deck))
    assert done["applied"]
    assert done["tables"]["memories"] == 157
    assert fingerprint(visible.store) == before

    copy = deck_without_store(tmp_path / "copy", "none", visible.now)
    apply(copy, plan_restore(copy, path))
    for spec in (MEMORIES, EVENTS):
        assert every_row(copy, spec) == every_row(deck, spec)
    was, now = ([recall.to_json() for recall in rebuild_recalls(d)] for d in (deck, copy))
    assert sum(recall["evidence"] == "recorded" for recall in was) > 40
    assert [(r["injected_ids"], r["evidence"]) for r in now] == [
        (r["injected_ids"], r["evidence"]) for r in was
    ]


def test_it_is_written_only_when_confirmed_and_only_over_another_backup(deck, tmp_path):
    path = tmp_path / "backup"
    memdeck("backup", path, "--dry-run", *flags(deck))
    memdeck("backup", path, *flags(deck), exit_code=1)
    assert not path.exists()

    memdeck("backup", path, "--yes", *flags(deck))
    ids = add_memories(deck, "later")
    memdeck("backup", path, "--yes", *flags(deck))
    assert ids_in(path) == ids
    for taken in (saved(tmp_path / "notes.txt", "mine"), deck.store.location.folder / "backup"):
        with pytest.raises(RefusedError):
            plan_backup(deck, taken)


def test_it_holds_no_deleted_row(deck, tmp_path):
    gone, _ = add_memories(deck, "swordfish", "kept")
    deck.store.table(MEMORIES).delete([gone])
    apply(deck, plan_backup(deck, tmp_path / "backup"))
    assert b"kept" in (tmp_path / "backup").read_bytes()
    assert b"swordfish" not in (tmp_path / "backup").read_bytes()


def test_a_row_caught_between_its_delete_and_its_append_is_waited_for(deck, tmp_path, monkeypatch):
    monkeypatch.setattr(dump, "GRACE_SECONDS", 600)
    ids = add_memories(deck, "one", "two", "three", "four")
    apply(deck, plan_delete(deck, [ids.pop()]))
    second_halves = [take_out(deck, id_) for id_ in ids[:2]]

    def finish_one(stage, done, total):
        if stage.startswith("Waiting"):
            second_halves.pop()()
            take_out(deck, ids[1])  # The plugin is at it again before the backup looks.

    apply(deck, plan_backup(deck, tmp_path / "backup"), finish_one)
    assert ids_in(tmp_path / "backup") == sorted(ids)


def test_a_delete_that_no_append_follows_stands(deck, tmp_path, monkeypatch):
    monkeypatch.setattr(dump, "GRACE_SECONDS", 0.5)
    gone, kept = add_memories(deck, "gone", "kept")
    take_out(deck, gone)
    apply(deck, plan_backup(deck, tmp_path / "backup"))
    assert ids_in(tmp_path / "backup") == [kept]


@pytest.mark.slow
@needs_node
def test_every_snapshot_beside_the_plugins_client_has_each_row_once(deck, monkeypatch):
    monkeypatch.setattr(dump, "GRACE_SECONDS", 600)
    ids, found = add_memories(deck, *"abcde"), []
    with PluginClient(deck.settings.store) as plugin, ThreadPoolExecutor() as pool:
        recalls = pool.submit(lambda: [plugin.ask("recall", id=id_) for id_ in ids * 6])
        while not (found and recalls.done()):
            rows = dump_store(deck.store, no_progress)["memories"].rows
            found.append(sorted(rows["id"].to_pylist()))
    assert all(recalls.result())
    assert found == [sorted(ids)] * len(found)


def test_other_users_and_unknown_tables_come_back_with_their_settings(deck, tmp_path):
    add_memories(deck, "mine", importance=float("nan"))
    add_memories(deck.for_user("ann"), "hers")
    foreign = pa.table({"n": [1, None], "nested": [{"a": [b"x"]}, None]})
    lance.write_dataset(foreign, deck.store.location.table_uri("another tool"))
    lance.dataset(deck.store.table(MEMORIES).uri).update_config(
        {"lance.auto_cleanup.older_than": "90days"}
    )
    apply(deck, plan_backup(deck, tmp_path / "backup"))

    copy = deck_without_store(tmp_path / "copy")
    apply(copy, plan_restore(copy, tmp_path / "backup"))
    assert every_row(copy) == every_row(deck)
    assert every_row(copy.for_user("ann")) == every_row(deck.for_user("ann"))
    assert copy.store.users() == ["default", "ann"]
    assert lance.dataset(copy.store.location.table_uri("another tool")).to_table() == foreign
    was, now = (lance.dataset(d.store.table(MEMORIES).uri) for d in (deck, copy))
    assert (now.schema, now.config(), now.data_storage_version) == (was.schema, was.config(), "2.0")


def test_a_damaged_store_gives_no_partial_backup(deck, tmp_path):
    add_memories(deck, "one")
    next((deck.store.location.folder / "memories.lance/data").iterdir()).unlink()
    with pytest.raises(StoreError, match="memdeck repair"):
        apply(deck, plan_backup(deck, tmp_path / "backup"))
    assert not list(tmp_path.glob("*backup*"))
