from pathlib import Path

import pytest

from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.repair import SET_ASIDE
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import add_memories, fingerprint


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
