"""Moving a store to another model or width, and mending damaged vectors."""

import numpy as np
import pytest

from memdeck_core.actions import plan_delete, plan_edit, plan_reembed
from memdeck_core.errors import CancelledError, ModelError, RefusedError
from memdeck_core.journal import apply, plan_undo
from memdeck_core.search.engine import search_memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import NEW_VECTORS
from tests.support.cli import memdeck, memdeck_json
from tests.support.model_server import AS_USUAL, ModelServer, Reply
from tests.support.stores import SCOPE, Fixture, add_memories, fingerprint, make_deck

EMBEDDING = ["vector", "embeddingModel", "vectorDim"]


@pytest.fixture(autouse=True)
def no_plugin(monkeypatch):
    monkeypatch.setattr("memdeck_core.agents.opencode.detect.running_plugins", lambda settings: [])


@pytest.fixture
def server(monkeypatch):
    with ModelServer(width=64) as server:
        server.serve_embeddings(monkeypatch)
        yield server


def served(deck):
    return make_deck(deck.settings.store, embedder="ollama")


def stored(deck):
    return deck.store.snapshot(MEMORIES).read_all()


@pytest.mark.slow
def test_mends_only_the_cut_vectors(tmp_path):
    old = Fixture.old("dimension-change", tmp_path)
    before = {row["id"]: row for row in stored(old.deck()).to_pylist()}
    command = ("reembed", "--store", old.store, "--embedder", "local")
    untouched = fingerprint(old.store)
    assert len(memdeck_json(*command, "--dry-run")["changes"]) == 16
    assert fingerprint(old.store) == untouched

    assert memdeck_json(*command, "--damaged", "--yes")["reembedded"] == 16
    for row in stored(old.deck()).to_pylist():
        was = before.pop(row["id"])
        assert (row["embeddingModel"], row["vectorDim"]) == ("all-minilm", 384)
        assert (row == was) == (was["vectorDim"] == 384)
        assert np.linalg.norm(row["vector"]) == pytest.approx(1, abs=1e-4)
    assert not before
    assert not memdeck_json(*command, "--yes")["applied"]


@pytest.mark.parametrize("name", ["v0.1.1", "v0.1.1-then-v0.8.3"])
def test_another_width_changes_nothing_but_the_vectors(tmp_path, server, name):
    deck = Fixture.old(name, tmp_path).deck("ollama")
    before, dataset = stored(deck), deck.store.table(MEMORIES).open()
    plan = plan_reembed(deck)
    assert plan.needs_closed
    apply(deck, plan)
    after, new = stored(deck), deck.store.table(MEMORIES).open()
    assert after.drop_columns(EMBEDDING).equals(before.drop_columns(EMBEDDING))
    assert after.schema.names == before.schema.names
    assert np.allclose(after["vector"].to_pylist(), server.vectors(after["text"].to_pylist()))
    assert (new.data_storage_version, new.config()) == ("2.0", dataset.config())


def test_resumes_and_keeps_the_old_vectors_until_the_end(deck, server):
    ids = add_memories(deck, *(f"note number {n}" for n in range(70)))
    moving = served(deck)
    server.script += [AS_USUAL, AS_USUAL, Reply({"error": "model not found"}, 404)]
    with pytest.raises(ModelError, match="model not found"):
        apply(moving, plan_reembed(moving))

    def cancel(stage, done, total):
        if done > 32:
            raise CancelledError

    with pytest.raises(CancelledError):
        apply(moving, plan_reembed(moving), cancel)
    assert search_memories(deck, "note", SCOPE).mode == "hybrid"

    apply(deck, plan_edit(deck, ids[0], "edited meanwhile"))
    plan = plan_reembed(moving)
    server.requests.clear()
    apply(moving, plan)
    assert [len(request.body["input"]) for request in server.requests] == [7]
    assert search_memories(moving, "edited meanwhile", SCOPE).hits[0].cosine == pytest.approx(
        1, abs=1e-4
    )
    assert search_memories(deck, "note", SCOPE).mode == "lexical"
    assert moving.store.snapshot(NEW_VECTORS).count() == 0


@pytest.mark.parametrize("width", [64, 256])
def test_what_was_deleted_or_edited_before_can_still_be_undone(deck, server, width):
    server.width = width
    gone, edited, _ = add_memories(deck, "tabs, not spaces", "deploy on Tuesday", "other")
    apply(deck, plan_delete(deck, [gone]))
    apply(deck, plan_edit(deck, edited, "release on Friday"))
    moving = served(deck)
    apply(moving, plan_reembed(moving))
    for id_, text in ((edited, "deploy on Tuesday"), (gone, "tabs, not spaces")):
        apply(moving, plan_undo(moving))
        found = search_memories(moving, text, SCOPE)
        assert (found.hits[0].id, found.hits[0].cosine) == (id_, pytest.approx(1, abs=1e-4))
        assert not found.notices


def test_an_empty_store_takes_the_new_width(deck, server):
    moving = served(deck)
    apply(moving, plan_reembed(moving))
    assert deck.memories().snapshot.vector_width == 64
    assert plan_reembed(moving).is_empty


def test_moves_every_user(deck, server):
    add_memories(deck, "ours")
    add_memories(deck.for_user("ada"), "hers")
    moving = served(deck)
    apply(moving, plan_reembed(moving))
    assert search_memories(moving.for_user("ada"), "hers", SCOPE).hits[0].cosine == pytest.approx(
        1, abs=1e-4
    )


def test_refusals(deck, server):
    add_memories(deck, "alpha", embeddingModel="nomic-embed-text")
    with pytest.raises(RefusedError, match="model is nomic-embed-text"):
        plan_reembed(deck, only_damaged=True)
    with pytest.raises(RefusedError, match="64 dimensions"):
        plan_reembed(served(deck), only_damaged=True)
    assert server.requests[-1].body["model"] == "nomic-embed-text"
    off = ("--store", deck.settings.store, "--embedder", "none")
    assert "turned off" in memdeck("reembed", "--yes", *off, exit_code=1).stderr
