"""What any release wrote can still be read, undone, restored and built upon."""

import lance
import pytest

from memdeck_core.store.tables.registry import TABLES_BY_NAME
from tests.promises.frozen import answers, point_at, releases
from tests.support.cli import memdeck, memdeck_json
from tests.support.stores import NOW, fingerprint, make_deck
from tests.support.tour import PROJECT, SECOND_USER


@pytest.fixture(params=releases(), ids=lambda release: release.folder.name)
def record(request, home, monkeypatch):
    request.param.unpack(home)
    point_at(home, monkeypatch)
    monkeypatch.setenv("MEMDECK_NOW", str(NOW))
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    return request.param.record


def active():
    return {row["id"]: row["text"] for row in memdeck_json("list")}


def test_a_release_is_frozen():
    assert releases()


def test_it_gives_the_same_answers_and_is_left_as_it_was(record):
    before = fingerprint("store")
    assert answers() == record["answers"]
    assert fingerprint("store") == before


def test_every_value_of_every_table_reads_as_it_was_written(record):
    deck, found = make_deck("store"), {}
    for store in (deck.store, deck.store.for_user(SECOND_USER)):
        for spec in TABLES_BY_NAME.values():
            if (table := store.table(spec)).name in record["rows"]:
                written = lance.dataset(table.uri).to_table()
                read = table.snapshot().read(written.column_names)
                assert read.to_pylist() == written.to_pylist(), table.name
                found[table.name] = read.num_rows
    assert found == record["rows"]


@pytest.mark.slow
def test_its_actions_can_be_undone_back_to_the_last_erasure(record):
    history = sorted(record["answers"]["history"], key=lambda a: -int(a["action"]))
    last_erasure = max(int(a["action"]) for a in history if a["kind"] == "decommission")
    undoable = [a for a in history if a["can_undo"] and a["kind"] != "undo"]
    undoable = [a for a in undoable if int(a["action"]) > last_erasure]
    before = active()
    assert len(undoable) > 10
    for action in undoable:
        assert memdeck_json("undo", action["action"], "--yes")["applied"], action
    after = active().values()
    assert "Releases are cut on Tuesdays." in before.values()
    assert not any(text.startswith("Releases are cut on") for text in after)


def test_its_backup_restores_and_its_files_import(record, monkeypatch):
    monkeypatch.setenv("MEMDECK_STORE", "restored")
    memdeck("restore", "files/store.backup", "--yes")
    restored = answers(evals=False)
    restored["history"] = [action for action in restored["history"] if action["kind"] != "restore"]
    for question, answer in restored.items():
        assert answer == record["answers"][question], question
    monkeypatch.setenv("MEMDECK_STORE", "new")
    for name in ("kiosk.jsonl", "memories.jsonl"):
        memdeck("import", f"files/{name}", "--yes")
        assert len(active()) == 3


@pytest.mark.slow
def test_its_work_goes_on(record):
    assert memdeck_json("episodes", "status")["messages_pending"]
    memdeck("episodes", "retry")
    memdeck("worker", "--once")
    assert not memdeck_json("episodes", "status")["messages_pending"]
    memdeck("audit", "label", "latest", "t1.1", "noise")
    [held] = record["answers"]["quarantine list"]
    memdeck("quarantine", "release", held["id"], "--yes")
    found = memdeck_json("search", held["text"], "--scope", PROJECT)["results"]
    assert held["text"] in [hit["text"] for hit in found]
    assert memdeck_json("erase", "--phrase", held["text"], "--yes")["receipt"]["verified"]


def test_its_eval_folder_is_valid_and_can_be_run_against(record, home):
    status = memdeck_json("benchmark-status")
    assert all(status[kind]["total"] for kind in ("benchmarks", "runs", "shadows"))
    assert [status[kind]["invalid"] for kind in ("benchmarks", "runs", "shadows")] == [0, 0, 0]
    then = record["answers"]["benchmark-runs"][0]
    now = memdeck_json("benchmark-run", then["benchmarkId"])
    assert now["totalCases"] == then["totalCases"]
    memdeck("benchmark-compare", then["runId"], now["runId"])
    [tuning] = (home / "evals/tunings").iterdir()
    assert not memdeck_json("tune-apply", tuning.name, "--yes")["applied"]  # It is in effect.
    assert memdeck_json("tune-apply", "untuned", "--yes")["applied"]
