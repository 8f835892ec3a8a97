"""What the estimate sends to an embedder, what it keeps, and which turns it leaves alone."""

import pytest

from memdeck_core import replay
from memdeck_core.store.kept_files import list_kept_files
from tests.support.cli import flags, memdeck
from tests.support.conversations import START, TURN, converse
from tests.support.model_server import ModelServer
from tests.support.stores import SCOPE, add_memories, make_deck

ANSWER = "The ledger closes on Fridays."
QUESTION = "When is it that the ledger closes, on Fridays?"


@pytest.fixture
def served(tmp_path, home, monkeypatch):
    """Start an embedding server, and return it with a function that opens a store of one turn."""

    def open_deck(provider):
        server.serve_embeddings(monkeypatch, provider=provider)
        monkeypatch.setenv("LANCEDB_OPENCODE_PRO_OPENAI_API_KEY", "dummy")
        deck = make_deck(tmp_path / "store", embedder=provider)
        add_memories(
            deck, ANSWER, "Lunch is at noon.", timestamp=START - TURN, embeddingModel="scripted"
        )
        converse(deck, home, "first", [(QUESTION, "Yes.")])
        server.requests.clear()
        return deck

    with ModelServer() as server:
        yield server, open_deck


def test_a_look_sends_nothing_to_a_hosted_embedder_and_uses_what_was_saved(served):
    server, open_deck = served
    deck = open_deck("openai")
    looked = replay.estimate_ranking(deck)
    assert (looked.waiting, looked.judged, looked.is_remote, server.requests) == (1, 0, True, [])

    replay.estimate_ranking(deck, may_send=True)
    looked = replay.estimate_ranking(deck)
    assert (looked.waiting, looked.judged, looked.right, len(server.requests)) == (0, 1, 1, 1)
    assert not any(b"ledger" in path.read_bytes() for _, path in list_kept_files(deck.settings))


def test_only_new_turns_are_embedded(served, home):
    server, open_deck = served
    deck = open_deck("ollama")
    assert replay.estimate_ranking(deck).judged == 1
    converse(deck, home, "second", [("Is lunch at noon?", "Yes.")], at=START + TURN)
    assert replay.estimate_ranking(deck).turns == 2
    sent = [request.body["input"] for request in server.requests]
    assert sent == [[QUESTION], ["Is lunch at noon?"]]


def test_a_turn_that_memdeck_ranked_is_not_graded(deck):
    add_memories(deck, ANSWER, timestamp=START)
    said = memdeck("tool", "memory_recall", f"query={QUESTION}", f"scope={SCOPE}", *flags(deck))
    assert ANSWER in said.stdout
    estimate = replay.estimate_ranking(deck)
    assert (estimate.turns, estimate.outcomes) == (0, [])
