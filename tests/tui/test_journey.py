"""The weekly review, from a cold start on the plugin's own store, by key presses at 80x24."""

import dataclasses
import json

import pytest

from memdeck_core import audit
from memdeck_core.clock import DAY, HOUR, MINUTE
from tests.support.audits import true_labels
from tests.support.conversations import add_session, capture_event, database, log, recall_event
from tests.support.tui import dashboard

pytestmark = pytest.mark.slow

SETTINGS = ".config/opencode/lancedb-opencode-pro.json"


def ask_again(fixture, home):
    """Return the fixture a day later, when each question that has an answer was asked again."""
    expected = fixture.expected
    turns = {turn["turn"]: turn for turn in expected["turns"] if turn["answer_in_memories"]}
    scopes = {recall["turn"]: recall["scope"] for recall in expected["recalls"]}
    recalls = list(expected["recalls"])
    for number, turn in turns.items():
        folder = expected["scopes"][scopes[number]]["directory"]
        session = f"later-{number}"
        at = fixture.now + HOUR + len(recalls) * MINUTE
        conversation = [(turn["user"], turn["reply"])]
        add_session(
            database(home, "opencode-later.db"), session, conversation, folder=folder, at=at
        )
        [event_id] = log(fixture.deck(), recall_event(session, at + 500, 3, scopes[number]))
        skip = capture_event(session, at + 3000, "skipped", "below-min-chars", scopes[number])
        log(fixture.deck(), capture_event(session, at + 2900, scope=scopes[number]), skip)
        recalls.append({"event_id": event_id, "turn": number})
    expected = {**expected, "recalls": recalls}
    return dataclasses.replace(fixture, expected=expected, now=fixture.now + DAY)


def test_from_the_biggest_problem_to_the_proof_that_its_fix_worked(visible, home):
    with dashboard(visible.deck("local")) as ui:
        assert "✖ Memory is not helping much." in ui.words
        assert "an estimate" in ui.words
        assert ui.pane.query_one("#todos").current == "ranking"
        ui.press("enter")
        assert "retrieval.recencyBoost=false" in ui.words
        ui.press("f")
        assert "recencyBoost" in ui.text
        assert "retrieval" not in json.loads((home / SETTINGS).read_text())
        ui.press("y")
        assert "restart" in ui.words.lower()
        ui.clear_toasts()
        assert "Turn off the recency boost" in ui.words
        assert "No turns since" in ui.words
        assert ui.pane.query_one("#todos").current == "secret"
    assert json.loads((home / SETTINGS).read_text())["retrieval"] == {"recencyBoost": False}

    later = ask_again(visible, home)
    deck = later.deck("local")
    with dashboard(deck) as ui:
        assert "Before:" in ui.words
        assert "After:" in ui.words
        assert "It worked" not in ui.words
        assert ui.pane.query_one("#todos").current == "prove-fix"
        ui.press("f")
        assert ui.pane.NAME == "audit"
        comparison = audit.find_audit(deck, "latest")
        assert comparison.fixed_at == visible.now
        audit.save_labels(deck, comparison, true_labels(later, comparison))
        ui.press("1")
        ui.look()
        assert "It worked: the gain is beyond chance." in ui.words
        assert ui.pane.query_one("#todos").current != "prove-fix"
