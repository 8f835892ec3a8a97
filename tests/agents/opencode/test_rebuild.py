"""Rebuilding the plugin's past recalls, from stores that the real plugin wrote."""

import json
import shutil

import pyarrow as pa
import pytest

from memdeck_core import journal
from memdeck_core.agents.opencode.history.stamps import CacheFile
from memdeck_core.recalls import past_recalls
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.recalls.recalls import rebuild_recalls, recent_turns
from memdeck_core.store import MEMORIES, history
from tests.support.conversations import START, TURN, capture_event, converse, log, recall_event
from tests.support.recalls import (
    afresh,
    compact_as_another_tool,
    false_claims,
    has_right_ids,
    is_right,
    paired,
    share,
)
from tests.support.stores import (
    OLD_STORES,
    Fixture,
    fingerprint,
)


@pytest.mark.parametrize("name", ["visible", "newer-opencode"])
def test_recalls_are_rebuilt_as_the_model_received_them(home, name):
    fixture = Fixture.home(name, home)
    before = fingerprint(home / ".opencode") | fingerprint(home / ".local")
    recalls = afresh(fixture)
    assert share(paired(fixture, recalls, within_history=True), is_right) >= 0.95
    assert share(paired(fixture, recalls), is_right) >= 0.85
    assert (
        share(paired(fixture, recalls), lambda r, t: list(r.injected_ids) == t["injected_ids"])
        >= 0.85
    )
    assert false_claims(fixture, recalls) == []
    assert fingerprint(home / ".opencode") | fingerprint(home / ".local") == before


def test_one_recall_stands_for_each_turn(visible):
    truths = {truth["event_id"]: truth for truth in visible.expected["recalls"]}
    turns = [truths[call.event_id] for call in recent_turns(visible.deck())]
    assert [truth["turn"] for truth in sorted(turns, key=lambda t: t["turn"])] == list(range(1, 86))
    assert "compaction" not in {truth["purpose"] for truth in turns}
    assert {truth["step"] for truth in turns} == {0}


@pytest.mark.slow
def test_a_skip_is_placed_in_its_turn(visible):
    deck = visible.deck()
    asked = {turn["turn"]: turn["user"] for turn in visible.expected["turns"]}
    calls = CallIndex(deck)
    placed_count = 0
    for skip in visible.expected["skips"]:
        turn = calls.turn_at(skip["session_id"], skip["timestamp"])
        if skip["text"] and turn and turn.query:
            assert turn.query == asked[skip["turn"]]
            placed_count += 1
    assert placed_count > 50


@pytest.mark.slow
def test_without_an_embedder_or_conversations_the_stamps_still_tell(visible, home):
    for options in ({"embedder": "none"}, {"opencode_data": home / "nowhere"}):
        recalls = afresh(visible, **options)
        assert share(paired(visible, recalls, within_history=True), has_right_ids) >= 0.9
        assert false_claims(visible, recalls) == []
    assert sum(recall.opens_turn and recall.reply is not None for recall in recalls) >= 80
    assert "turned off" in " ".join(past_recalls(visible.deck("none")).limitations)


@pytest.mark.slow
def test_after_another_tool_compacts_the_answers_are_called_estimates(visible):
    compact_as_another_tool(visible)
    recalls = afresh(visible)
    assert share(paired(visible, recalls), has_right_ids) >= 0.8
    assert false_claims(visible, recalls) == []


@pytest.mark.slow
def test_looking_once_keeps_the_evidence_and_no_text(visible):
    before = afresh(visible)
    compact_as_another_tool(visible)
    deck = visible.deck("none")
    assert rebuild_recalls(deck) == before
    kept = b"".join(file.read_bytes() for file in deck.settings.cache_dir.rglob("*.*"))
    texts = [*deck.memories().table["text"].to_pylist(), *(r.query for r in before if r.query)]
    assert [text for text in texts if len(text) > 15 and text.encode() in kept] == []


@pytest.mark.slow
def test_a_cache_that_is_broken_or_cannot_be_written_costs_nothing(visible):
    before = afresh(visible, "none")
    folder = visible.deck().settings.cache_dir
    for file in folder.rglob("*.*"):
        file.write_bytes(file.read_bytes()[:500])
    assert rebuild_recalls(visible.deck()) == before
    shutil.rmtree(folder)
    folder.write_text("in the way")
    assert rebuild_recalls(visible.deck()) == before


@pytest.mark.slow
def test_a_few_get_the_same_answers_from_few_versions_and_no_file_twice(visible, monkeypatch):
    every = afresh(visible)
    next(visible.deck().settings.cache_dir.glob("*recalls*")).unlink()
    opened = []
    open_version = history.Versions._open
    monkeypatch.setattr(
        history, "_stamps_in", lambda _, name: pytest.fail(f"{name} was read again")
    )
    monkeypatch.setattr(history.Versions, "_open", lambda *a: opened.append(a) or open_version(*a))
    few = every[::7]
    assert rebuild_recalls(visible.deck("local"), event_ids=[r.event_id for r in few]) == few
    assert len(opened) < 30  # Of 649.


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores(home, name):
    recalls = rebuild_recalls(Fixture.old(name, home).deck())
    assert bool(recalls) == (name != "v0.1.1")
    assert all(len(r.injected_ids) == r.count for r in recalls if r.evidence.is_certain)
    assert all(recall.query is None for recall in recalls)


def test_the_version_of_a_moment(visible):
    versions = history.Versions(visible.deck().store.table(MEMORIES))
    about = visible.expected["tables"]["memories"]
    assert versions.at(about["oldest_version_timestamp"] - 1) is None
    assert versions.at(about["oldest_version_timestamp"] + 1).version == about["oldest_version"]
    assert versions.at(visible.now).version == about["version"]


def test_a_turn_that_was_undone_does_not_borrow_the_text_of_the_one_before(deck, home):
    converse(deck, home, "s", [("first", "one")])
    log(deck, capture_event("s", START + 3000, text="one"), recall_event("s", START + TURN))
    assert [(r.query, r.reply) for r in rebuild_recalls(deck)] == [("first", "one"), (None, None)]


@pytest.mark.slow
def test_unreadable_data_files_cost_only_their_stamps(visible):
    files = sorted((visible.store / "memories.lance/data").iterdir())
    files[0].write_bytes(b"")
    files[1].write_bytes(files[1].read_bytes()[:900])
    files[2].unlink()
    recalls = afresh(visible)
    assert share(paired(visible, recalls, within_history=True), has_right_ids) >= 0.9
    assert false_claims(visible, recalls) == []


def right_count(fixture):
    return sum(is_right(*pair) for pair in paired(fixture, afresh(fixture)))


@pytest.mark.slow
def test_recalls_are_replayed_under_the_settings_of_their_time(visible):
    right = right_count(visible)
    deck = visible.deck()
    journal.apply(deck, deck.agent.plan_settings({"retrieval.recencyBoost": False}))
    assert right_count(visible) == right
    journal.apply(deck, journal.plan_undo(deck))
    assert right_count(visible) == right


@pytest.mark.slow
def test_after_an_edit_by_hand_the_stamps_tell_the_earlier_settings(visible, home):
    before = {recall.event_id: recall.injected_ids for recall in afresh(visible)}
    right = right_count(visible)
    sidecar = home / ".config/opencode/lancedb-opencode-pro.json"
    edited = json.loads(sidecar.read_text()) | {"retrieval": {"recencyBoost": False}}
    sidecar.write_text(json.dumps(edited))
    assert right_count(visible) == right

    deck = visible.deck("local")
    shutil.rmtree(deck.settings.cache_dir)
    unstamped = [truth for truth in visible.expected["recalls"] if not truth["within_history"]]
    for recall in rebuild_recalls(deck, event_ids=[truth["event_id"] for truth in unstamped]):
        assert set(recall.injected_ids) == set(before[recall.event_id])


def test_one_changed_bit_in_a_cache_is_noticed_and_a_file_of_format_1_is_read(deck):
    cache = CacheFile(deck, "stamps", history.STAMP_SCHEMA)
    rows = pa.table({"id": ["first"], "scope": ["global"], "at": [7]}, history.STAMP_SCHEMA)
    cache.write(rows)
    assert cache.read() == rows
    [path] = deck.settings.cache_dir.iterdir()
    path.write_bytes(path.read_bytes().replace(b"first", b"firsu"))
    assert cache.read().num_rows == 0
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows)
    assert cache.read() == rows
