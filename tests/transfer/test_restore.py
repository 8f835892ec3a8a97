import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.memories import plan_delete
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.adapter.agent import AgentProcess
from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.journal import log
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.maintenance import swap
from memdeck_core.store.maintenance.dump import TableDump
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.journal import LOG
from memdeck_core.transfer.backup import Backup, plan_backup, read_backup, write_backup
from memdeck_core.transfer.restore import plan_restore
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, add_memories, fingerprint, make_deck
from tests.support.transfer import deck_without_store, every_row, saved

KILLED_AT_AN_EVENT = """
import signal, sys
from memdeck.cli.main import main

event, word = sys.argv.pop(1), sys.argv.pop(1)
sys.addaudithook(
    lambda name, about: name == event and word in str(about) and signal.raise_signal(9)
)
main()
"""


def back_up(deck, path):
    apply(deck, plan_backup(deck, path))
    return path


def contents(deck):
    return every_row(deck), every_row(deck, EVENTS)


@pytest.fixture
def backup(deck, tmp_path):
    """Of a store with two memories, to which a third and an event are added afterwards."""
    add_memories(deck, "first", "second")
    path = back_up(deck, tmp_path / "backup")
    add_memories(deck, "later")
    deck.store.table(EVENTS).append([{"id": "later", "type": "recall", "scope": SCOPE}])
    return path


def texts(deck):
    return sorted(deck.memories().rows["text"].to_pylist())


@pytest.mark.parametrize("at_once", [True, False])
def test_a_restore_keeps_what_it_replaces_and_can_go_back(deck, backup, monkeypatch, at_once):
    if not at_once:
        monkeypatch.setattr(swap, "_exchange_at_once", lambda *folders: False)
    stray = saved(deck.store.location.folder / "notes.txt", "mine")
    before = contents(deck)
    done = memdeck_json("restore", backup, "--yes", *flags(deck))
    assert [change["change"] for change in done["changes"]] == ["remove"]
    assert (texts(deck), every_row(deck, EVENTS)) == (["first", "second"], [])
    assert stray.read_text() == "mine"
    assert replaced_stores(deck.store.location) == [Path(done["replaced"])]
    assert log.history(deck)[0].kind == "restore"

    memdeck("restore", done["replaced"], "--yes", *flags(deck))
    assert contents(deck) == before


def test_what_comes_back_stays_and_earlier_actions_can_be_undone(deck, tmp_path):
    before, after = add_memories(deck, "deleted before", "deleted after")
    earlier = apply(deck, plan_delete(deck, [before])).action
    path = back_up(deck, tmp_path / "backup")
    apply(deck, plan_delete(deck, [after]))

    apply(deck, plan_restore(deck, path))
    assert plan_reconcile(deck).is_empty
    assert texts(deck) == ["deleted after"]
    apply(deck, plan_undo(deck, earlier))
    assert texts(deck) == ["deleted after", "deleted before"]


@pytest.mark.slow
def test_erasures_are_announced_first_and_remembered_across_restores(deck, tmp_path):
    add_memories(deck, "kept")
    without = back_up(deck, tmp_path / "without")
    live, deleted = add_memories(deck, "the secret is swordfish", "the code is tangerine")
    apply(deck, plan_delete(deck, [deleted]))
    holding = back_up(deck, tmp_path / "holding")
    apply(deck, plan_erase(deck, [live, deleted]))

    assert not apply(deck, plan_restore(deck, without)).plan.data["warnings"]
    plan = plan_restore(deck, holding)
    assert plan.data["erased"] == sorted([live, deleted])
    assert "Left out, as their text has since been erased: 2 memories" in plan.notes[0]
    assert live in memdeck("restore", holding, "--yes", *flags(deck)).stderr
    assert texts(deck) == ["kept"]
    assert live in memdeck("restore", holding, "--yes", "--with-erased", *flags(deck)).stderr
    assert texts(deck) == ["kept", "the secret is swordfish"]
    assert live not in log.tombstones(deck)


def test_a_phrase_cut_out_of_a_memory_is_announced_too(deck, tmp_path):
    add_memories(deck, "Deploy on Fridays, with the password swordfish, after lunch.")
    path = back_up(deck, tmp_path / "backup")
    apply(deck, plan_erase(deck, [], ["swordfish"]))
    assert "erased" in plan_restore(deck, path).notes[0]
    assert not plan_restore(deck, back_up(deck, tmp_path / "after")).data["warnings"]


def test_an_erasure_after_the_preview_stops_it(deck, backup):
    plan = plan_restore(deck, backup)
    apply(deck, plan_erase(deck, [deck.memories().rows["id"][0].as_py()]))
    with pytest.raises(RefusedError, match="erased since"):
        apply(deck, plan)


def test_an_erase_reaches_the_replaced_store(deck, backup):
    replaced = apply(deck, plan_restore(deck, backup)).report.data["replaced"]
    first = deck.memories().rows["id"][0].as_py()
    assert replaced in memdeck("erase", first, "--dry-run", *flags(deck)).stdout
    memdeck("erase", first, "--yes", *flags(deck))
    assert "first" not in texts(make_deck(replaced))
    assert "second" in texts(make_deck(replaced))


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["", "memories.lance", "*/data/*", "*/_versions/*"])
def test_it_restores_into_a_missing_or_damaged_store(deck, backup, lost):
    folder = deck.store.location.folder
    apply(deck, plan_delete(deck, deck.memories().rows["id"].to_pylist()[:1]))
    for path in folder.glob(lost) if lost else [folder]:
        shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"")
    memdeck("restore", backup, "--yes", *flags(deck))
    assert texts(deck) == ["first", "second"]
    assert len(replaced_stores(deck.store.location)) == bool(lost)


def test_any_changed_byte_or_cut_is_refused_before_anything_is_touched(deck, backup, tmp_path):
    sound, before = backup.read_bytes(), fingerprint(deck.settings.store)
    places = [*range(0, len(sound), 211), len(sound) - 1]
    flipped = (sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in places)
    for content in (*flipped, *(sound[:at] for at in places), sound + b"\0"):
        with pytest.raises(BadInputError, match="damaged"):
            plan_restore(deck, saved(tmp_path / "bad", content))
    assert fingerprint(deck.settings.store) == before


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("../outside", pa.table({"a": [1]}), "cannot be the name"),
        ("/tmp/outside", pa.table({"a": [1]}), "cannot be the name"),
        ("endless", pa.table({"a": pa.nulls(8000)}), "not of the size"),
        ("memories", pa.table({"id": ["a"]}), "no memories table"),
        (LOG.name, pa.table({"action": ["x"], "state": ["odd"]}), "journal"),
        ("memdeck_next", pa.table({"a": [1]}, metadata={"memdeck.format": "9"}), "newer memdeck"),
    ],
)
def test_a_well_sealed_file_with_bad_contents_is_refused(
    deck, backup, monkeypatch, name, rows, cause
):
    forged = Backup(0, {**read_backup(backup).tables, name: TableDump(rows)})
    with monkeypatch.context() as unverified:
        unverified.setattr("memdeck_core.transfer.backup._read", lambda *file: forged)
        write_backup(backup, forged)
    with pytest.raises(BadInputError, match=cause):
        plan_restore(deck, backup)


def test_it_is_refused_beside_the_plugin_when_read_only_and_in_a_strangers_folder(
    deck, backup, tmp_path, monkeypatch
):
    (tmp_path / "photos").mkdir()
    saved(tmp_path / "photos" / "cat.jpg", "cat")
    with pytest.raises(StoreError, match="holds other files"):
        plan_restore(deck_without_store(tmp_path / "photos"), backup)

    before = fingerprint(deck.settings.store)
    memdeck("restore", backup, *flags(deck), exit_code=1)
    memdeck("restore", backup, "--yes", "--read-only", *flags(deck), exit_code=1)
    monkeypatch.setattr(
        "memdeck_core.agents.opencode.detect.running_plugins",
        lambda _: [AgentProcess(1, "opencode")],
    )
    assert "running" in memdeck("restore", backup, "--yes", *flags(deck), exit_code=1).stderr
    assert fingerprint(deck.settings.store) == before


def test_a_full_disk_leaves_the_store_and_no_litter(deck, backup):
    def fill_the_disk(stage, done, total):
        if done == 1:
            raise OSError(28, "No space left on device")

    before = contents(deck)
    with pytest.raises(StoreError, match="No space"):
        apply(deck, plan_restore(deck, backup), fill_the_disk)
    assert contents(deck) == before
    assert not replaced_stores(deck.store.location)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The points are those of the Linux swap.")
@pytest.mark.parametrize(
    ("event", "word", "is_restored"),
    [
        ("shutil.copymode", "replaced", False),
        ("os.link", "replaced", False),
        ("ctypes.dlsym", "renameat2", False),
        ("os.rmdir", "replaced", True),
    ],
)
def test_killed_it_is_whole_or_absent(deck, backup, event, word, is_restored):
    before = contents(deck)
    command = ["restore", backup, "--yes", *flags(deck)]
    program = [sys.executable, "-c", KILLED_AT_AN_EVENT, event, word, *map(str, command)]
    assert subprocess.run(program, check=False).returncode == -signal.SIGKILL
    if is_restored:
        assert (texts(deck), every_row(deck, EVENTS)) == (["first", "second"], [])
    else:
        assert contents(deck) == before
        with pytest.raises(RefusedError, match="cut short"):
            plan_restore(deck, *replaced_stores(deck.store.location))

    memdeck(*command)
    assert texts(deck) == ["first", "second"]
    assert contents(deck_without_store(replaced_stores(deck.store.location)[0])) == before
