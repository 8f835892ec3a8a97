import re

import pytest

from memdeck_core.episodes.fence import job_states
from memdeck_core.episodes.reviews import queue_review
from tests.support.episodes import CAT, CORRECTION, MOVING, converse, episodes, facts, scripted
from tests.support.model_server import ModelServer
from tests.support.outside import files_holding
from tests.support.stores import HOSTILE_TEXTS, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tools import KEY
from tests.support.tui import dashboard


@pytest.fixture
def model(monkeypatch):
    with ModelServer(chat=scripted) as server:
        server.serve_chat(monkeypatch)
        yield server


@pytest.fixture
def talked(model, tmp_path):
    deck = make_deck(tmp_path / "store")
    add_memories(deck, "Use pnpm.")
    for texts, days in ((MOVING, 40), (CAT, 7), (CORRECTION, 2)):
        converse(deck, *texts, days_ago=days)
    return deck


def step(ui, keys, then):
    """Behind the view, which is a dialog, a flow counts as settled: so wait for its result."""
    ui.press(*keys.split())
    ui.wait_for(then)
    ui.settle()


def without_ids(picture):
    return re.sub(r"\b[0-9a-f]{8}\b", "########", picture)


def test_browsing_and_searching_change_nothing(talked, snapshot):
    queue_review(talked, "What does the cat eat?", [episodes(talked)[1]["id"]])
    before = fingerprint(talked.settings.store)
    with dashboard(talked) as ui:
        step(ui, "8", "3 episodes")
        step(ui, "j", "Biscuit")
        assert without_ids(ui.picture) == snapshot(name="episode")
        ui.press("f")
        assert without_ids(ui.picture) == snapshot(name="fact")
        ui.press("f", "/")
        ui.type("Lisbon")
        step(ui, "enter", 'for "Lisbon"')
        assert MOVING[0] in ui.words
    assert fingerprint(talked.settings.store) == before


def test_a_label_changes_the_stability_and_the_curve(talked, snapshot):
    with dashboard(talked, size=(120, 36)) as ui:
        step(ui, "8", "3 episodes")
        step(ui, "G", "stability 2.5 days")
        step(ui, "r", "good (labelled relevant)")
        assert without_ids(ui.picture) == snapshot


def test_deleting_undoing_and_invalidating(talked):
    with dashboard(talked) as ui:
        step(ui, "8", "3 episodes")
        step(ui, "d", "Delete 1 episode")
        step(ui, "y", "2 episodes")
        step(ui, "u", "Undo action")
        step(ui, "y", "3 episodes")
        step(ui, "f x", "Invalidate 1 fact")
        step(ui, "y", "2026-12-22 2026-12-24")
    assert len(episodes(talked)) == 3
    assert all(fact["invalidAt"] for fact in facts(talked).values())


def test_erasing_an_episode_and_decommissioning_its_scope(talked):
    with dashboard(talked) as ui:
        step(ui, "8", "3 episodes")
        step(ui, "j E", "OpenCode is closed")
        step(ui, "space y", "Verified")
        assert files_holding(talked.settings.store, "Biscuit") == []
        step(ui, "enter", "2 episodes")
        step(ui, "X", "Last use")
        step(ui, "X", "Archive")
        step(ui, "enter", "OpenCode is closed")
        ui.press("space")
        ui.type(SCOPE)
        step(ui, "enter", "Verified")
        step(ui, "enter", "0 episodes")
    assert files_holding(talked.settings.store, "Lisbon") == []


def test_hostile_text_stays_text_and_read_only_offers_no_change(deck):
    converse(deck, f"{HOSTILE_TEXTS[0]} {KEY}", *HOSTILE_TEXTS[1:])
    with dashboard(make_deck(deck.settings.store, read_only=True), size=(120, 50)) as ui:
        step(ui, "8", "Forgetting curve")
        ui.press("G", "d", "r", "E")
        assert HOSTILE_TEXTS[0] in ui.words
        assert not any(text in ui.text for text in (KEY, "\x1b", "delete", "Refused"))


def test_the_index_pane_shows_the_queue_its_failures_and_the_tokens(talked, model):
    model.chat = lambda request: "not JSON"
    converse(talked, *CAT)
    with dashboard(talked) as ui:
        ui.press("5")
        assert "3 episodes, 2 facts; tokens: 162 in 9 calls" in ui.words
        assert "Queued: 2 messages, 0 reviews. Jobs: 0 due, 1 retrying, 0 failed." in ui.words
        assert "segment, 1 attempt: The answer of scripted" in ui.words
        ui.press("t")
    assert [state.retry_at for state in job_states(talked).values()] == [0]
