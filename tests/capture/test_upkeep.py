"""Creating tables, joining fragments, and what searches see during a write."""

import pytest

from memdeck_core.actions.memories import plan_delete
from memdeck_core.capture import (
    SearchViews,
)
from memdeck_core.deck import Deck
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.tools import prepare_store
from tests.support.model_server import ModelServer, Reply
from tests.support.stores import SCOPE, add_memories, make_deck
from tests.support.tools import active_texts, offer

PORT = "The billing API listens on port 8080."


@pytest.mark.slow
def test_many_small_writes_leave_few_fragments(deck):
    for n in range(60):
        offer(deck, f"Note number {n}.")
    assert len(active_texts(deck)) == 60
    assert all(len(deck.store.snapshot(spec).fragments) < 20 for spec in (MEMORIES, EVENTS))


def test_a_new_store_fits_a_model_that_is_down(tmp_path, monkeypatch):
    with ModelServer(*[Reply({"error": "no such model"}, 404)] * 20) as server:
        server.serve_embeddings(monkeypatch, "nomic-embed-text")
        deck = Deck(load_settings(store=tmp_path / "new"))
        prepare_store(deck)
        ada = deck.for_user("ada")
        assert "no vector" in offer(ada, PORT).notes[0]
    assert [each.memories().snapshot.vector_width for each in (deck, ada)] == [768, 768]


def test_a_search_sees_every_finished_write_and_none_that_is_under_way(deck):
    views = deck.shared(SearchViews)
    gone, _ = add_memories(deck, "a", "b")
    assert active_texts(views.for_search(SCOPE)) == ["a", "b"]
    elsewhere = make_deck(deck.settings.store)
    apply(elsewhere, plan_delete(elsewhere, [gone]))
    with views.changing():
        add_memories(deck, "c")
        assert active_texts(views.for_search(SCOPE)) == ["b"]
    assert active_texts(views.for_search(SCOPE)) == ["b", "c"]
