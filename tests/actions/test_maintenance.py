"""Compacting, indexing, expiring and repairing a store."""

from pathlib import Path

import pytest

from memdeck_core.actions import plan_retention
from memdeck_core.clock import DAY
from memdeck_core.journal import apply
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.maintenance.repair import SET_ASIDE
from memdeck_core.store.tables.common import EVENTS
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import capture_event, log
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint


def manifest(deck, place=-1):
    names = list(manifests(deck.store.location, "memories").values())
    return Path(deck.settings.store, "memories.lance", "_versions", names[place])


def listed(deck):
    return sorted(row["text"] for row in memdeck_json("list", *flags(deck)))


def assert_read_only(deck, id_):
    before = fingerprint(deck.settings.store)
    assert "memdeck repair" in memdeck("list", *flags(deck)).stderr
    assert "damaged" in memdeck("delete", id_, "--yes", *flags(deck), exit_code=1).stderr
    assert "damaged" in memdeck("feedback", "wrong", id_, *flags(deck), exit_code=1).stderr
    after = fingerprint(deck.settings.store)
    assert {name: after[name] for name in before} == before


@pytest.mark.slow
def test_compaction_wins_space_and_keeps_rows_recalls_and_undo(visible, home):
    deck = visible.deck("local")
    rows, recalls = outside.contents(deck), memdeck_json("recalls", *flags(deck))
    memdeck("delete", rows[0]["id"], "--yes", *flags(deck))

    report = memdeck_json("compact", "--yes", *flags(deck))

    assert report["bytes_after"] < report["bytes_before"] / 10
    assert len(outside.dataset(deck).versions()) == len(outside.dataset(deck).get_fragments()) == 1
    elsewhere = {"MEMDECK_DATA_DIR": str(home / "no cache")}
    assert memdeck_json("recalls", *flags(deck), env=elsewhere) == recalls
    memdeck("undo", "--yes", *flags(deck))
    assert outside.contents(deck) == rows


def test_compaction_can_keep_history(deck):
    for text in "abc":
        add_memories(deck, text)
    memdeck("compact", "--keep-history", "--yes", *flags(deck))
    assert len(outside.dataset(deck).get_fragments()) == 1
    assert outside.dataset(deck).checkout_version(2).count_rows() == 1


def test_reindex_replaces_the_plugins_misnamed_indexes(deck):
    add_memories(deck, "one", "two")
    add_memories(deck, "not embedded", vector=[0.0] * 256)
    outside.dataset(deck).create_scalar_index("text", "INVERTED")
    for _ in range(2):
        memdeck("reindex", "--yes", *flags(deck))
    indexes = table_layout(deck.store.location, "memories").indexes
    assert {(index.name, index.rows) for index in indexes} == {("vector", 3), ("text", 3)}


@pytest.mark.slow
def test_longer_history_outlasts_the_commit_that_would_have_cut_it(visible):
    deck = visible.deck()
    oldest = outside.dataset(deck).versions()[0]["version"]
    assert "of disk" in memdeck("keep-history", 3650, "--yes", *flags(deck)).stdout
    assert table_layout(deck.store.location, "memories").history.keep_days == 3650
    assert outside.dataset(deck).versions()[0]["version"] == oldest


@pytest.mark.slow
def test_retention_takes_exactly_the_scope_asked_for_into_an_archive(visible, tmp_path):
    deck, scope, archive = visible.deck(), visible.scope("shop-api"), tmp_path / "events.jsonl"
    before, cutoff = outside.contents(deck, EVENTS), visible.now - 10 * DAY
    memdeck("expire", "shop-api", "--older-than", 10, "--archive", archive, "--yes", *flags(deck))
    kept = [event for event in before if event["scope"] != scope or event["timestamp"] >= cutoff]
    assert outside.contents(deck, EVENTS) == kept != before
    memdeck("import", archive, "--yes", *flags(deck))
    assert outside.contents(deck, EVENTS) == before


@pytest.mark.parametrize("keep", [0, 40])
def test_a_cut_manifest_opens_at_the_last_good_version_and_is_repaired(deck, keep):
    first, second = add_memories(deck, "one", "two")
    outside.recall(deck, outside.row_of(deck, second))
    broken = manifest(deck)
    broken.write_bytes(broken.read_bytes()[:keep])
    assert listed(deck) == ["one"]
    assert_read_only(deck, first)

    memdeck("repair", "--yes", *flags(deck))

    assert sorted(row["text"] for row in outside.contents(deck)) == ["one", "two"]
    assert list(Path(deck.settings.store, SET_ASIDE).rglob(broken.name))
    assert memdeck("delete", first, "--yes", *flags(deck)).stderr == ""


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_data_file_costs_only_its_own_rows(deck, harm):
    ids = [add_memories(deck, text)[0] for text in "abc"]
    lost = outside.dataset(deck).get_fragments()[0].metadata.files[0].path
    harm(Path(deck.settings.store, "memories.lance", "data", lost))
    assert listed(deck) == ["b", "c"]
    assert_read_only(deck, ids[1])
    assert "1 row in lost files" in memdeck("repair", "--dry-run", *flags(deck)).stdout
    memdeck("repair", "--yes", *flags(deck))
    assert sorted(row["text"] for row in outside.contents(deck)) == ["b", "c"]


def test_a_broken_old_manifest_does_not_stop_an_erasure(deck):
    id_, _ = (add_memories(deck, text)[0] for text in ("A secret of some length.", "other"))
    manifest(deck, 0).write_bytes(b"")
    memdeck("erase", id_, "--yes", *flags(deck))
    assert outside.files_holding(deck.settings.store, "A secret") == []


def test_erasure_reaches_what_a_repair_set_aside(deck):
    add_memories(deck, "other")
    [id_] = add_memories(deck, "A secret of some length.")
    manifest(deck).write_bytes(b"")
    memdeck("repair", "--yes", *flags(deck))
    assert outside.files_holding(Path(deck.settings.store, SET_ASIDE), "A secret")
    memdeck("erase", id_, "--yes", *flags(deck))
    assert outside.files_holding(deck.settings.store, "A secret") == []


def test_a_whole_store_needs_no_repair(deck):
    assert not memdeck_json("repair", "--yes", *flags(deck))["applied"]


def test_retention_archives_old_events_and_keeps_new_ones(deck, tmp_path):
    old, new = log(deck, capture_event("s", NOW - 11 * DAY), capture_event("s", NOW - DAY))
    archive = tmp_path / "events.jsonl"
    apply(deck, plan_retention(deck, SCOPE, 10, archive))
    assert [event["id"] for event in outside.contents(deck, EVENTS)] == [new]
    assert old in archive.read_text()


def test_the_length_of_history_can_be_set(deck):
    add_memories(deck, "one")
    memdeck("keep-history", 30, "--yes", *flags(deck))
    assert table_layout(deck.store.location, "memories").history.keep_days == 30
