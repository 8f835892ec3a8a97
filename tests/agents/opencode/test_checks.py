import json

import pytest

from memdeck_core.agents.opencode.checks import search
from memdeck_core.agents.opencode.files import local_scope
from tests.support.checks import run_check
from tests.support.cli import flags, memdeck_json
from tests.support.conversations import (
    START,
    TURN,
    add_session,
    capture_event,
    converse,
    database,
    log,
    recall_event,
)
from tests.support.stores import SCOPE, add_memories, make_deck

SIDECAR = ".config/opencode/lancedb-opencode-pro.json"


TURNS = [("question", "answer")] * 4


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def test_why_a_search_has_no_results(deck, home, monkeypatch):
    assert "no active memory" in run_check(deck, "search-results").detail
    add_memories(deck, "Use pnpm, not npm.", timestamp=1000)
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MIN_SCORE", "1")
    assert "minScore" in run_check(make_deck(deck.settings.store), "search-results").remedy
    assert run_check(deck, "search-results").status == "ok"

    converse(deck, home, "old", TURNS[:1])
    converse(deck, home, "new", TURNS[:1], scope="project:renamed", at=START + TURN)
    assert f"memdeck move {SCOPE} project:renamed" in run_check(deck, "search-results").remedy


def test_captures_from_a_subfolder_that_no_recall_reads(deck):
    written, read = local_scope("/code/app/src"), local_scope("/code/app")
    add_memories(deck, "Use pnpm, not npm.", scope=written)
    log(deck, recall_event("s", START, scope=read), capture_event("s", START + 9, scope=written))
    assert f"{written} {read}" in run_check(deck, "search-results").remedy


def test_capture_that_has_stopped_while_recalls_go_on(deck, home):
    log(deck, capture_event("s", START - TURN, "stored"))
    converse(deck, home, "s", TURNS[:2])
    assert run_check(deck, "capture").status == "ok"
    converse(deck, home, "t", TURNS[:2])
    assert "none was considered" in run_check(deck, "capture").detail


def test_a_plugin_that_no_longer_loads(deck, home):
    converse(deck, home, "s", TURNS[:1])
    log(deck, capture_event("s", START + 3000, "stored"))
    add_session(database(home), "later", TURNS, at=START + TURN)
    assert "answered 4 turns since" in run_check(deck, "capture").detail


@pytest.mark.parametrize(
    ("reason", "times", "status"),
    [
        ("embedding-unavailable", 2, "ok"),
        ("embedding-unavailable", 3, "problem"),
        ("empty-buffer", 20, "problem"),
        ("no-positive-signal", 20, "advice"),
    ],
)
def test_a_run_of_skips(deck, reason, times, status):
    skips = (capture_event("s", START + n, "skipped", reason) for n in range(1, times + 1))
    log(deck, capture_event("s", START, "stored"), *skips)
    assert run_check(deck, "capture").status == status


def test_scopes_near_the_plugin_s_limits(deck, monkeypatch):
    add_memories(deck, *map(str, range(600)))
    assert run_check(deck, "scope-size").status == "ok"
    add_memories(deck, *map(str, range(60)), scope="global")
    result = run_check(deck, "scope-size")
    assert (result.status, "covers 660 rows" in result.detail) == ("problem", True)
    add_memories(deck, *map(str, range(401)))
    assert "only the newest 1,000" in run_check(deck, "scope-size").detail
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    assert "deletes the oldest" in run_check(make_deck(deck.settings.store), "scope-size").detail


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        (SIDECAR, '{"dbPath": "x",}', "not a valid JSON"),
        (SIDECAR, '\ufeff{"minCaptureChars": 90}', "byte-order mark"),
        (SIDECAR, '{"memory": {"minCaptureChars": 90}}', "top level"),
        (SIDECAR, '{"recencyBoost": false}', "retrieval.recencyBoost"),
        (SIDECAR, '{"retrieval.recencyBoost": false}', "as nested objects"),
        (SIDECAR, '{"retrieval": {"minscore": 0.5}}', "retrieval.minScore"),
        (SIDECAR + "c", "{}", "does not look there"),
        (".config/opencode/opencode.json", '{"memory": {"dbPath": "x"}}', "ignores memory.dbPath"),
    ],
)
def test_a_file_that_the_plugin_ignores(deck, home, file, text, said):
    write(home / file, text)
    result = run_check(make_deck(deck.settings.store), "settings-files")
    assert result.status == "problem"
    assert said in result.detail + result.remedy


def test_each_setting_with_its_origin_and_no_key(deck, home, monkeypatch):
    embedding = {"provider": "openai", "model": "m", "apiKey": "hunter2-hunter2"}
    write(home / SIDECAR, json.dumps({"embedding": embedding, "dedup": {"candidateLimit": 60}}))
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RRF_K", "30")
    assert run_check(make_deck(deck.settings.store), "settings-files").status == "ok"
    [check] = memdeck_json("doctor", "settings", *flags(deck))
    settings = {each["key"]: (each["value"], each["origin"]) for each in check["settings"]}
    assert settings["retrieval.rrfK"] == (30, "LANCEDB_OPENCODE_PRO_RRF_K")
    assert settings["embedding.model"] == ("m", str(home / SIDECAR))
    assert "hunter2" not in json.dumps(check)


@pytest.mark.parametrize(
    ("seconds", "status", "remedy"),
    [
        ((0.1, 0.1, 0.1), "ok", ""),
        ((0.6, 0.1, 0), "problem", "compact"),
        ((0, 2, 0), "problem", "Embedding"),
    ],
)
def test_a_slow_search_is_blamed_on_its_slowest_stage(deck, monkeypatch, seconds, status, remedy):
    add_memories(deck, "Use pnpm, not npm.")
    readings = iter([sum(seconds[:stage]) for stage in range(4)] * 5)
    monkeypatch.setattr(search, "perf_counter", lambda: next(readings))
    result = run_check(deck, "search-speed")
    assert (result.status, remedy in result.remedy) == (status, True)
