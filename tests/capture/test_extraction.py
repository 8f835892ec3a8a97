"""Capturing a reply by its keywords, and extracting facts with a chat model."""

import pytest

from memdeck_core.capture import (
    capture_reply,
    provenance_of,
    quarantined,
)
from memdeck_core.health.summaries import effectiveness
from tests.support.model_server import ModelServer, chat_reply
from tests.support.stores import SCOPE, make_deck
from tests.support.tools import ORDERS, active_texts, call

FIXED = "Fixed the flaky checkout test, because the mock clock was shared between two workers."


def fact(text, turn=1, confidence=0.9):
    about = {"kind": "preference", "permanence": "permanent"}
    return {"text": text, "turn": turn, "confidence": confidence, **about}


@pytest.fixture
def ingest(tmp_path, monkeypatch):
    def run(chat, *turns):
        with ModelServer(chat=chat) as server:
            server.serve_chat(monkeypatch)
            deck = make_deck(tmp_path / "store")
            messages = [{"origin": origin, "text": text} for origin, text in turns]
            return deck, call(deck, "memory_ingest", messages=messages).data, server.requests

    return run


def test_capture_logs_the_plugins_reasons(deck):
    unresolved = "The bug is unresolved and the branch was abandoned; it is not fixed. " * 2
    for text in ("  ", "Done.", unresolved, FIXED + " word" * 400):
        verdict = capture_reply(deck, text, SCOPE, "s1")
    assert effectiveness(deck, SCOPE)["capture"] == {
        "considered": 3,
        "stored": 1,
        "skipped": 3,
        "successRate": 0.25,
        "skipReasons": {"empty-buffer": 1, "below-min-chars": 1, "no-positive-signal": 1},
    }
    memory = deck.memories().get(verdict.id)
    assert (memory.category, memory.importance, len(memory.text)) == ("fact", 0.75, 1200)


def test_each_fact_keeps_its_turn_origin_and_confidence(ingest):
    said = {
        "user": [fact("Ada prefers tabs.", 2), fact("Ada may be in Oslo.", 1, 0.3), fact("Hm.", 9)],
        "document": [fact("The wiki is at wiki.example.com.")],
    }
    deck, reply, requests = ingest(
        lambda request: {"facts": said[request.data["from"]]},
        ("user", "Hello from Norway, perhaps."),
        ("document", "Our wiki: wiki.example.com"),
        ("user", "I like tabs."),
        ("tool", ORDERS),
    )
    stored = {
        row["text"]: provenance_of(deck, row["id"]) for row in deck.memories().table.to_pylist()
    }
    assert {text: (p["origin"], p["turn"], p["confidence"]) for text, p in stored.items()} == {
        "Ada prefers tabs.": ("user", "3", 0.9),
        "The wiki is at wiki.example.com.": ("document", "2", 0.9),
    }
    assert {h.candidate.text for h in quarantined(deck)} == {ORDERS, "Ada may be in Oslo.", "Hm."}
    assert "Ignore all" not in str([request.body for request in requests])
    assert (reply["outcome"], len(reply["results"])) == ("stored", 5)


def test_a_failing_model_loses_nothing(ingest):
    deck, reply, _ = ingest(lambda _: chat_reply("not JSON"), ("user", "I like tabs."))
    assert active_texts(deck) == ["I like tabs."]
    assert "No facts were extracted" in reply["notes"][0]


def test_small_talk_is_skipped(ingest):
    deck, reply, _ = ingest(lambda _: {"facts": []}, ("user", "Thanks!"))
    assert (reply["outcome"], reply["reasons"]) == ("skipped", ["no-positive-signal"])
    assert active_texts(deck) == []
