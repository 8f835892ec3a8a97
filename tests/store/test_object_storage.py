import subprocess
import uuid

import pytest

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from tests.support.cli import PROGRAM, memdeck, memdeck_json
from tests.support.model_server import ModelServer
from tests.support.s3 import BUCKET, s3_server
from tests.support.stores import NOW, SCOPE, Fixture, add_memories
from tests.support.surface import runnable
from tests.support.tour import touring, write_start
from tests.support.tui import PANE_KEYS, dashboard

pytestmark = pytest.mark.slow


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
    uri = s3.upload(local.store, prefix)
    scope = next(iter(local.expected["scopes"]))
    before = s3.objects(prefix)
    same = ("--now", local.now, "--embedder", "none")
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
    assert s3.objects(prefix) == before


def test_every_command_works_or_says_that_it_needs_local_files(s3, prefix, tmp_path, monkeypatch):
    folder, conversations = write_start(tmp_path)
    with touring(s3.upload(folder, prefix), conversations, monkeypatch) as tour:
        for leg in tour.legs:
            leg()
        for words in (["restore", "store.backup"], ["repair"]):
            assert "works on local files" in tour.refusal(*words, "--yes")
        for words in (["demo", "--into"], ["backup", "--yes"], ["export"], ["import", "--yes"]):
            assert "works on local files" in tour.refusal(*words, f"s3://{BUCKET}/file.jsonl")
    assert runnable().keys() - tour.visited == set(), "Add these to tests/support/tour.py."


def test_every_pane_shows_what_the_folder_shows_and_keys_change_the_store(s3, prefix, tmp_path):
    folder, conversations = write_start(tmp_path)
    uri = s3.upload(folder, prefix)
    before = s3.objects(prefix)

    def deck(store):
        settings = load_settings(store=store, opencode_data=conversations, embedder="builtin")
        return Deck(settings, clock=lambda: NOW)

    def pictures(ui):
        for key in PANE_KEYS.values():
            ui.press(key)
            yield ui.layout.replace(uri, "STORE")

    with dashboard(deck(folder)) as ui:
        expected = list(pictures(ui))
    with dashboard(deck(uri)) as ui:
        assert list(pictures(ui)) == expected
        assert s3.objects(prefix) == before
        count = len(memdeck_json("list", "--store", uri))
        ui.press("2", "d", "y")
        assert len(memdeck_json("list", "--store", uri)) == count - 1
        ui.press("u", "y")
        assert len(memdeck_json("list", "--store", uri)) == count


def test_erasure_reaches_every_object(remote, s3, prefix):
    secret, _ = add_memories(remote, "The vault word is zanzibarquux.", "Another.")
    for words in (["edit", secret, "--text", "Reworded."], ["reindex"], ["erase", secret]):
        assert memdeck_json(*words, "--yes")["applied"], words
    assert not any(b"zanzibarquux" in content for content in s3.objects(prefix).values())


def test_the_vectors_can_change_width(remote, monkeypatch):
    add_memories(remote, "a", "b")
    with ModelServer(width=8) as models:
        models.serve_embeddings(monkeypatch)
        memdeck("reembed", "--yes", "--embedder", "ollama")
    assert remote.memories().snapshot.vector_width == 8


def test_a_fleet_mixes_buckets_and_folders(remote, deck):
    missing = "s3://no-such-bucket/store"
    rows = memdeck_json("fleet", deck.settings.store, remote.settings.store, missing)
    assert [(row["store"], row["verdict"]) for row in rows] == [
        (missing, "unavailable"),
        (deck.settings.store, "no-data"),
        (remote.settings.store, "no-data"),
    ]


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
