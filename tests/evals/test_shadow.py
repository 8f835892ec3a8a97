import hashlib
import json

import pytest

from memdeck_core.clock import DAY
from memdeck_core.evals import EvalStore, describe_difference, files, newest_shadows
from memdeck_core.evals.shadow import expire_shadows, summarize_shadows
from tests.support.evals import configure, write
from tests.support.stores import NOW, add_memories, make_deck
from tests.support.tools import call

ON = {"evalHarnessEnabled": True, "evalShadowModeEnabled": True}
QUERY = "Which port does the API listen on?"


@pytest.fixture
def port(deck):
    return add_memories(deck, "The API listens on port 8080.", "Lunch is at noon.")[0]


def recall(deck, now=NOW, **settings):
    configure(**settings)
    deck = make_deck(deck.settings.store, now=now)
    reply = call(deck, "memory_recall", query=QUERY, session="s1")
    return [result["id"] for result in reply.data["results"]], EvalStore.of(deck)


@pytest.mark.parametrize("flag", ON)
def test_it_takes_both_flags(deck, port, flag):
    assert not recall(deck, **{flag: True})[1].root.exists()


def test_a_record_holds_no_text_and_a_candidate_changes_no_recall(deck, port):
    strict = "weights.relevant_meaning=9 weights.relevant_words=9"
    ids, store = recall(deck, **ON, evalShadowCandidate=strict)
    [record] = newest_shadows(store, 9)
    [path] = store.shadow.rglob("*.json")
    assert ids == record.memory_ids == [port]
    assert describe_difference(record) == f"-{port[:8]}"
    digest = hashlib.sha256(QUERY.encode()).hexdigest()
    assert path.stem == hashlib.sha256(f"s1:{NOW}:{digest}".encode()).hexdigest()[:16]
    assert "listen" not in path.read_text()


def test_neither_a_bad_candidate_nor_a_bad_folder_fails_a_recall(deck, port, tmp_path):
    ids, store = recall(deck, **ON, evalShadowCandidate="nonsense")
    assert ids == [port]
    assert "not a setting" in describe_difference(newest_shadows(store, 1)[0])
    assert recall(deck, **ON, evalStoreDir=str(write(tmp_path / "a file", {})))[0] == [port]


def test_records_expire_by_age_and_by_number(deck, port):
    for days in (40, 2, 1, 0):
        _, store = recall(deck, NOW - days * DAY, **ON)
    assert len(newest_shadows(store, 9)) == 3
    newest = newest_shadows(store, 2)
    configure(evalShadowMaxRecords=2)
    expire_shadows(make_deck(deck.settings.store), store)
    assert newest_shadows(store, 9) == newest


def test_a_summary_reads_again_only_the_days_that_changed(deck, port, monkeypatch):
    _, store = recall(deck, **ON)
    [path] = store.shadow.rglob("*.json")
    for number in range(60):
        write(path.with_name(f"{number}.json"), json.loads(path.read_text()))
    first = summarize_shadows(deck, store)
    read = []
    read_json = files.read_json
    monkeypatch.setattr(files, "read_json", lambda path: read.append(path) or read_json(path))
    assert summarize_shadows(deck, store) == first
    assert len(read) == 2
    write(path.with_name("7.json"), {})
    assert len(summarize_shadows(deck, store).invalid) == 1
