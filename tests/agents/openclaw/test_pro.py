"""memory-lancedb-pro, on the home that the real plugin wrote."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter

import lance
import pyarrow as pa
import pytest

from memdeck_core.agents.memory_lancedb_pro import lock
from memdeck_core.library import open_deck
from tests.support.cli import memdeck, memdeck_json
from tests.support.openclaw import append_row, pro_row

REPLAYING = "e35d0835-3aad-4538-991d-84262021c3e5"
"""An extracted memory, whose password is only in its metadata."""
FORECAST_NOTE = ".openclaw/workspace/memory/2026-11-19.md"


def statuses(*words):
    return {row["id"]: row["status"] for row in memdeck_json("list", "--all", *words)}


def dead_ids(pro):
    superseded = [pair["old"] for pair in pro.planted["superseded"]]
    return {*superseded, *pro.planted["archived"], *pro.planted["expired"]}


def id_of(pro, words):
    rows = pro.rows().items()
    return next(id_ for id_, row in rows if words in row["text"] and "corpus" not in id_)


def mirror(pro, row):
    """Store a row and append its line to a daily note, as the plugin does."""
    vector = pro.rows()[REPLAYING]["vector"]
    rows = pa.Table.from_pylist([{**row, "vector": vector}], pro.dataset().schema)
    pro.dataset().insert(rows)
    text = row["text"].replace("\n", " ")[:500]
    with (pro.home / FORECAST_NOTE).open("a", encoding="utf-8") as note:
        note.write(f"- 2026-11-19T20:00:00.000Z [fact:global] agent=main source=x {text}\n")


# Looking


def test_the_counts_are_the_plugins(pro):
    rows = memdeck_json("list", "--all")
    stats = pro.expected["plugin_stats"]["memory"]
    assert Counter(row["scope"] for row in rows) == stats["scopeCounts"]
    assert Counter(row["category"] for row in rows) == stats["categoryCounts"]
    assert {row["id"] for row in rows if row["status"] != "active"} == dead_ids(pro)
    assert len(memdeck_json("list")) == pro.expected["not_archived_superseded_or_expired"]


def test_a_memory_expires_while_the_store_is_open(pro):
    [expiring] = pro.planted["expired"]
    times = [pro.metadata(expiring)["valid_until"] - 1]
    deck = open_deck(clock=lambda: times[-1])
    assert deck.memories().get(expiring).status == "active"
    times.append(times[-1] + 1)
    assert deck.memories().get(expiring).status == "disabled"


def test_search_covers_the_content_and_the_scopes_that_the_agent_reads(pro):
    assert memdeck_json("search", "ten times speed")["results"][0]["id"] == REPLAYING
    assert "SEPA" in memdeck_json("search", "SEPA file")["results"][0]["text"]
    assert "SEPA" not in memdeck("search", "SEPA file", "--scope", "agent:ops").stdout


def test_the_planted_findings(pro):
    found = [(each["kind"], set(each["ids"])) for each in memdeck_json("findings")]
    for secret in pro.planted["secrets"]:
        holders = {*secret["rows_with_it_in_text"], *secret["rows_with_it_only_in_metadata"]}
        assert ("secret", holders) in found
    for duplicate in pro.planted["duplicates"]:
        assert ("duplicate", set(duplicate["ids"])) in found
    for junk in pro.planted["junk"]:
        assert ("junk", {junk}) in found
    assert ("injection", set(pro.planted["injection"])) in found
    assert ("contradiction", set(pro.planted["contradiction"])) in found


def test_the_index_shows_the_plugins_table(pro):
    [table] = memdeck_json("index")["tables"]
    assert (table["rows"], table["versions"]) == (85, pro.expected["table"]["version"])


def test_recalls_are_the_plugins_and_outlast_the_old_versions(pro):
    def recalls():
        return [
            (each["scope"], set(each["injected_ids"]), each["evidence"], each["query"])
            for each in sorted(memdeck_json("recalls"), key=lambda each: each["timestamp"])
        ]

    expected = [
        (f"agent:{each['agent']}", set(each["ids"]), "recorded", None)
        for each in pro.expected["auto_recalls"]
    ]
    assert recalls() == expected
    memdeck("erase", "--phrase", "walrus-seven", "--yes")
    assert len(pro.dataset().versions()) == 1
    assert recalls() == expected


def test_recalls_whose_stamps_a_cleanup_took_are_only_estimates(pro):
    pro.dataset().optimize.compact_files(materialize_deletions_threshold=0.0)
    pro.dataset().cleanup_old_versions(retain_versions=1, delete_unverified=True)
    truth = {frozenset(each["ids"]) for each in pro.expected["auto_recalls"]}
    recalls = memdeck_json("recalls")
    certain = {
        frozenset(each["injected_ids"]) for each in recalls if each["evidence"] == "recorded"
    }
    assert certain < truth
    assert certain


def test_old_rows_are_read_and_stay_as_they_were(home):
    store = home / ".openclaw/memory/lancedb-pro"
    append_row(store, {**pro_row("first", "The first row."), "colour": "red"})
    old = {**pro_row("old", "An old row.", None, 1_700_000_000), "metadata": None, "colour": "blue"}
    append_row(store, old)
    shown = memdeck_json("show", "old")
    assert (shown["scope"], shown["timestamp"]) == ("global", 1_700_000_000_000)

    memdeck("edit", "old", "--text", "A row, edited.", "--yes")
    memdeck("delete", "first", "--yes")
    memdeck("undo", "--yes")
    table = lance.dataset(store / "memories.lance").to_table().drop_columns("vector")
    rows = {row["id"]: row for row in table.to_pylist()}
    assert rows["old"] == {**old, "text": "A row, edited."}
    assert rows["first"]["colour"] == "red"


# Changing


def test_an_edit_reaches_the_metadata_and_undo_restores_it(pro):
    before = pro.rows()
    memdeck("edit", REPLAYING, "--text", "Replaying readings\n\nUse the replay tool.", "--yes")
    assert pro.rows()[REPLAYING]["text"] == "Replaying readings"
    assert pro.metadata(REPLAYING) == json.loads(before[REPLAYING]["metadata"]) | {
        "l0_abstract": "Replaying readings",
        "l1_overview": "- Replaying readings",
        "l2_content": "Use the replay tool.",
    }
    memdeck("undo", "--yes")
    assert pro.rows() == before


def test_disable_and_enable_use_the_plugins_states(pro):
    before = pro.rows()
    memdeck("disable", REPLAYING, "--yes")
    metadata = pro.metadata(REPLAYING)
    assert metadata["state"] == "archived"
    assert metadata["invalidated_at"] >= metadata["valid_from"]
    memdeck("enable", REPLAYING, *dead_ids(pro), "--yes")
    assert set(statuses().values()) == {"active"}
    memdeck("undo", "--yes")
    memdeck("undo", "--yes")
    assert pro.rows() == before


def test_a_merged_copy_is_hidden_from_the_plugin(pro):
    before = pro.rows()
    memdeck("consolidate", "--all", "--yes")
    merged = [id_ for id_, status in statuses().items() if status == "merged"]
    assert merged
    assert {pro.metadata(id_)["state"] for id_ in merged} == {"archived"}
    memdeck("undo", "--yes")
    assert pro.rows() == before


@pytest.mark.parametrize("words", ["tide forecast job", "release bot pushes", "Router: the house"])
def test_a_delete_takes_the_mirror_and_its_chunk_along_and_undo_brings_them_back(pro, words):
    rows, notes = pro.rows(), pro.notes()
    ids = [id_ for id_, row in rows.items() if words in row["text"] and "corpus" not in id_]
    plan = memdeck_json("delete", *ids, "--yes")
    assert any(".md" in note for note in plan["notes"])
    assert not [row for row in pro.rows().values() if words in row["text"] + row["metadata"]]
    assert not [data for data, _ in pro.notes().values() if words.encode() in data]
    after = pro.rows()
    assert {id_ for id_ in rows if rows[id_] != after.get(id_)} == {
        change["id"] for change in plan["changes"]
    }
    memdeck("undo", "--yes")
    assert (pro.rows(), pro.notes()) == (rows, notes)


def test_an_edit_rewrites_the_mirrored_line(pro):
    rows, notes = pro.rows(), pro.notes()
    memdeck("edit", id_of(pro, "tide forecast"), "--text", "The forecast runs\nat noon.", "--yes")
    assert (
        "source=memory_store The forecast runs at noon.\n" in (pro.home / FORECAST_NOTE).read_text()
    )
    assert not [row for row in pro.rows().values() if "03:15" in row["text"] + row["metadata"]]
    memdeck("undo", "--yes")
    assert (pro.rows(), pro.notes()) == (rows, notes)


def test_deleting_a_chunk_takes_its_lines_out_of_the_file(pro):
    notes = pro.notes()
    [chunk] = pro.planted["deleted"][1]["rows_with_it_in_text"]
    memdeck("delete", chunk, "--yes")
    assert not [data for data, _ in pro.notes().values() if b"Figueiredo" in data]
    memdeck("undo", "--yes")
    assert pro.notes() == notes


def test_a_line_stays_while_another_memory_has_its_text(pro):
    notes = pro.notes()
    memdeck("delete", pro.planted["duplicates"][0]["ids"][0], "--yes")
    assert pro.notes() == notes


def test_a_restore_leaves_the_operators_notes_alone(pro, tmp_path):
    memdeck("backup", tmp_path / "backup", "--yes")
    (pro.home / ".openclaw/workspace/MEMORY.md").write_text("Written by a person.\n")
    where = {"corpus_workspace_dir": "/elsewhere/workspace", "corpus_path": "MEMORY.md"}
    mirror(pro, pro_row("corpus:new", "Written by a person.", **where))
    notes = pro.notes()
    memdeck("restore", tmp_path / "backup", "--yes")
    assert "corpus:new" not in pro.rows()
    assert pro.notes() == notes


def test_a_stored_path_leads_to_no_file_outside_the_workspaces(pro):
    outside = pro.home / "diary.md"
    outside.write_text("Dear diary.\n")
    where = {"corpus_absolute_path": str(outside), "corpus_path": "../../diary.md"}
    mirror(pro, pro_row("corpus:evil", "Dear diary.", corpus_workspace_dir="/workspace", **where))
    memdeck("delete", "corpus:evil", "--yes")
    assert outside.read_text() == "Dear diary.\n"


def test_a_copy_of_the_store_changes_none_of_the_originals_notes(pro, tmp_path):
    notes = pro.notes()
    memory_id = id_of(pro, "tide forecast")
    copy = pro.store.rename(tmp_path / "copy")
    memdeck("erase", memory_id, "--store", copy, "--yes")
    assert pro.notes() == notes


def test_another_model_is_refused(pro):
    assert "not available" in memdeck("reembed", "--embedder", "builtin", "-y", exit_code=1).output


# The lock


def test_a_change_waits_for_the_plugins_lock(pro, monkeypatch):
    held = pro.store / lock.LOCK_NAME
    held.mkdir()
    version = pro.dataset().version
    versions_while_held = []

    def release(seconds):
        versions_while_held.append(pro.dataset().version)
        held.rmdir()

    monkeypatch.setattr(lock.time, "sleep", release)
    memdeck("delete", REPLAYING, "--yes")
    assert versions_while_held == [version]
    assert REPLAYING not in pro.rows()
    assert not held.exists()


def test_a_lock_that_stays_fresh_stops_the_change_and_a_stale_one_does_not(pro, monkeypatch):
    held = pro.store / lock.LOCK_NAME
    held.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(lock, "WAIT_SECONDS", 0)
        assert "is writing" in memdeck("delete", REPLAYING, "--yes", exit_code=1).output
    assert REPLAYING in pro.rows()
    os.utime(held, (0, time.time() - 11))
    memdeck("delete", REPLAYING, "--yes")
    assert REPLAYING not in pro.rows()


def test_a_held_lock_is_kept_fresh(tmp_path, monkeypatch):
    touched = threading.Event()
    monkeypatch.setattr(lock, "_TOUCH_SECONDS", 0.001)
    monkeypatch.setattr(lock.os, "utime", lambda path: touched.set())
    with lock.WriteLock(tmp_path).hold():
        assert touched.wait(60)


def test_erasure_is_refused_while_openclaw_is_running(pro):
    program = pro.home / "openclaw-gateway"
    program.symlink_to(sys.executable)
    script = "print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program, "-c", script], **pipes) as gateway:
        gateway.stdout.readline()
        result = memdeck("erase", REPLAYING, "--yes", exit_code=1)
        gateway.communicate(b"\n")
    assert f"process {gateway.pid}" in result.output


# Erasing


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("by", ["id", "phrase"])
def test_an_erased_secret_is_in_no_file(pro, which, by):
    secret = pro.planted["secrets"][which]
    words = [secret["id"]] if by == "id" else ["--phrase", secret["value"]]
    untouched = {
        id_: row for id_, row in pro.rows().items() if secret["value"] not in json.dumps(row)
    }
    outcome = memdeck_json("erase", *words, "--yes")
    assert outcome["receipt"]["verified"]
    planned = {change["id"] for change in outcome["changes"]}
    assert {str(pro.home / path) for path in secret["files_outside_table"]} <= planned
    assert not pro.files_with(secret["value"])
    assert untouched.items() <= pro.rows().items()
    assert not pro.dataset().describe_indices()


@pytest.mark.parametrize("marker", ["walrus-seven", "Figueiredo", "Okonedo"])
def test_a_phrase_goes_from_old_versions_and_from_keys_in_lower_case(pro, marker):
    assert pro.files_with(marker)
    assert memdeck_json("erase", "--phrase", marker, "--yes")["receipt"]["verified"]
    assert not pro.files_with(marker)
    for line in next(pro.home.glob(".openclaw/memory/backups/*")).read_text().splitlines():
        assert json.loads(json.loads(line)["metadata"])


def test_an_extracted_memory_goes_with_its_title_and_content(pro):
    memdeck("erase", REPLAYING, "--yes")
    for words in ("Replaying a day", "ten times speed", "Export the day"):
        assert not pro.files_with(words)


@pytest.mark.parametrize("text", ["Quokka", "Line one\nquokka " + "and so on " * 70])
def test_a_short_or_clipped_line_goes_from_the_mirror(pro, text):
    notes = (pro.home / FORECAST_NOTE).read_bytes()
    mirror(pro, pro_row("new", text))
    memdeck("erase", "new", "--yes")
    assert not pro.files_with("quokka")
    assert (pro.home / FORECAST_NOTE).read_bytes() == notes


# Importing the plugin's export


@pytest.mark.parametrize("target", ["opencode", "memory-lancedb-pro"])
def test_dead_rows_stay_inactive_when_imported(pro, target, tmp_path):
    export = tmp_path / "export.json"
    export.write_text(json.dumps({"version": "1.0", "memories": pro.expected["plugin_list"]}))
    options = ("--store", tmp_path / "new", "--agent", target)
    memdeck("import", export, "--embedder", "builtin", "--yes", *options)
    imported = statuses(*options)
    assert len(imported) == 85
    assert {id_ for id_, status in imported.items() if status != "active"} == dead_ids(pro)
    assert memdeck_json("show", REPLAYING, *options)["text"].count("ten times speed") == 1
