import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from memdeck_core import findings
from memdeck_core.clock import DAY
from memdeck_core.demo import open_demo
from memdeck_core.demo.build import read_script
from memdeck_core.health import index_health
from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.store import EVENTS, MEMORIES
from tests.support.cli import memdeck, memdeck_json
from tests.support.stores import NOW, fingerprint, make_deck

SUCCESS_WORDS = ("fixed", "resolved", "works now", "successful", "done", "完成")


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def test_the_script_keeps_the_replies_that_the_plugin_would():
    for session in read_script():
        for turn in session.turns:
            kept = len(turn.reply) >= 80 and any(w in turn.reply.lower() for w in SUCCESS_WORDS)
            assert kept == bool(turn.captured or turn.embedder_down), turn.reply


def test_the_demo_has_a_month_to_audit_and_ignores_the_users_setup(tmp_path, home, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_INCLUDE_GLOBAL_SCOPE", "false")
    deck = open_demo(tmp_path / "scratch", lambda: NOW)
    assert deck.settings.agent.include_global_scope

    recalls = rebuild_recalls(deck)
    assert NOW - 31 * DAY < recalls[0].timestamp < NOW - 28 * DAY
    assert NOW - DAY < recalls[-1].timestamp < NOW
    assert {recall.evidence for recall in recalls} == {"recorded"}
    turns = {(turn.user, turn.reply) for session in read_script() for turn in session.turns}
    assert {(recall.query, recall.reply) for recall in recalls} == turns
    assert all(len(recall.injected_ids) == recall.count for recall in recalls)
    assert index_health(deck).problems == ()
    assert list(home.iterdir()) == []


def test_what_the_demo_plants_is_found(tmp_path):
    found = Counter(each.kind for each in findings.scan(open_demo(tmp_path, lambda: NOW)))
    planted = {"secret": 1, "injection": 1, "junk": 2, "contradiction": 2, "leak": 1}
    assert {kind: found[kind] for kind in planted} == planted


@pytest.mark.slow
def test_into_writes_a_store_that_opens_and_is_the_same_for_the_same_clock(tmp_path):
    first = tmp_path / "new" / "a b"
    second = tmp_path / "empty"
    second.mkdir()
    assert (
        f"--store '{first}' --opencode-data"
        in memdeck("demo", "--into", first, "--now", NOW).output
    )
    paths = memdeck_json("demo", "--into", second, "--now", NOW)

    for table in (MEMORIES, EVENTS):
        one, other = (make_deck(f).store.snapshot(table).read_all() for f in (first, second))
        assert one.equals(other)
    assert dump(first / "opencode/opencode.db") == dump(second / "opencode/opencode.db")
    assert "ticket-api" in [s["name"] for s in memdeck_json("scopes", "--store", paths["store"])]


def test_into_refuses_what_is_not_an_empty_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = fingerprint(tmp_path)
    for target in (tmp_path, tmp_path / "notes.txt"):
        assert "not an empty folder" in memdeck("demo", "--into", target, exit_code=1).output
    assert "read-only" in memdeck("demo", "--into", "x", "--read-only", exit_code=1).output
    assert "--into" in memdeck("demo", exit_code=1).output
    assert fingerprint(tmp_path) == before
