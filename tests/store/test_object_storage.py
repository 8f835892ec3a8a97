import subprocess
import uuid

import pytest

from memdeck_core.config.settings import load_settings
from memdeck_core.deck import Deck
from tests.support.cli import PROGRAM, memdeck, memdeck_json
from tests.support.s3 import BUCKET, s3_server
from tests.support.stores import NOW, SCOPE, Fixture, add_memories
from tests.support.tui import dashboard


@pytest.fixture(scope="module")
def server():
    with s3_server() as running:
        yield running


@pytest.fixture
def s3(server, monkeypatch):
    for name, value in server.environ.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def prefix():
    return uuid.uuid4().hex


@pytest.fixture
def remote(s3, prefix, monkeypatch):
    """A deck on an empty store in the bucket, which is also what commands open."""
    uri = f"s3://{BUCKET}/{prefix}"
    monkeypatch.setenv("MEMDECK_STORE", uri)
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    deck = Deck(load_settings(store=uri, embedder="builtin"), clock=lambda: NOW)
    deck.store.create(256)
    return deck


def test_looking_gives_what_the_folder_gives_and_writes_nothing(s3, prefix, home):
    local = Fixture.home("newer-opencode", home)
    uri, scope = s3.upload(local.store, prefix), next(iter(local.expected["scopes"]))
    before, same = s3.objects(prefix), ("--now", local.now, "--embedder", "none")
    for words in (
        ["scopes"],
        ["list", "--all"],
        ["effectiveness", "--scope", scope],
        ["health"],
        ["recalls"],
        ["findings"],
        ["search", "tests", "--scope", scope],
    ):
        assert memdeck_json(*words, *same, "--store", uri) == memdeck_json(*words, *same), words
    assert memdeck_json("doctor", *same, "--store", uri)
    with dashboard(Deck(load_settings(store=uri, embedder="none"), clock=lambda: NOW)) as ui:
        for key in "1234567":
            ui.press(key)
            assert "Could not" not in ui.text
    assert s3.objects(prefix) == before


def test_changes_work_and_erasure_reaches_every_object(remote, s3, prefix, tmp_path):
    secret, other, _ = add_memories(remote, "The vault word is zanzibarquux.", "Twice.", "Twice.")
    for words in (
        ["consolidate", "--all"],
        ["delete", secret],
        ["undo"],
        ["edit", secret, "--text", "Reworded."],
        ["reindex"],
        ["backup", tmp_path / "backup"],
        ["compact"],
    ):
        assert memdeck_json(*words, "--yes")["applied"], words
    assert memdeck_json("erase", secret, "--yes")["receipt"]["files_checked"] > 5
    assert not any(b"zanzibarquux" in content for content in s3.objects(prefix).values())
    memdeck("decommission", SCOPE, "--archive", tmp_path / "archive.jsonl", "--yes")
    assert memdeck_json("list", "--all") == []
    memdeck("import", tmp_path / "archive.jsonl", "--yes")
    assert other in [row["id"] for row in memdeck_json("list", "--all")]
    for words in (["restore", tmp_path / "backup"], ["repair"]):
        assert "works on local files" in memdeck(*words, "--yes", exit_code=1).stderr


def test_writers_on_different_machines_lose_nothing(remote):
    ids = add_memories(remote, "a", "b", "c")
    commands = [["delete", ids[0]], ["delete", ids[1]], ["remember", "d", "--scope", SCOPE]]
    processes = [subprocess.Popen([*PROGRAM, *words, "--yes"]) for words in commands]
    add_memories(remote, "e")
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert sorted(row["text"] for row in memdeck_json("list")) == ["c", "d", "e"]
    assert [action["action"] for action in memdeck_json("history")] == ["3", "2", "1"]


def test_a_store_that_cannot_be_reached_is_not_taken_for_an_empty_one(s3):
    refusal = memdeck("list", "--store", "s3://no-such-bucket/store", exit_code=1).stderr
    assert "Could not reach" in refusal
    assert (
        "not a memory store" in memdeck("list", "--store", f"s3://{BUCKET}/x", exit_code=1).stderr
    )
