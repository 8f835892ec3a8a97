import re

import pytest

from memdeck_core.episodes import details_of, job_states, log_retrieval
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


def without_ids(picture):
    return re.sub(r"\b[0-9a-f]{8}\b", "########", picture)


def test_browsing_and_searching_change_nothing(talked, snapshot):
    log_retrieval(talked, "What does the cat eat?", [episodes(talked)[1]["id"]])
    before = fingerprint(talked.settings.store)
    with dashboard(talked) as ui:
        ui.press("9")
        assert "3 episodes" in ui.words
        ui.press("j")
        assert "Biscuit" in ui.words
        assert without_ids(ui.layout) == snapshot(name="episode")
        ui.press("right")
        assert without_ids(ui.layout) == snapshot(name="fact")
        ui.press("right", "/")
        ui.type("Lisbon")
        ui.press("enter")
        assert 'for "Lisbon"' in ui.words
        assert MOVING[0] in ui.words
    assert fingerprint(talked.settings.store) == before


@pytest.mark.slow
def test_a_label_changes_the_stability_and_the_curve(talked, snapshot):
    with dashboard(talked, size=(120, 36)) as ui:
        ui.press("9")
        assert "3 episodes" in ui.words
        ui.press("G")
        assert "stability 2.5 days" in ui.words
        ui.press("r")
        assert "good (labelled relevant)" in ui.words
        assert without_ids(ui.layout) == snapshot


@pytest.mark.slow
def test_deleting_undoing_and_invalidating(talked):
    with dashboard(talked) as ui:
        ui.press("9")
        assert "3 episodes" in ui.words
        ui.press("d")
        assert "Delete 1 episode" in ui.words
        ui.press("y")
        assert "2 episodes" in ui.words
        ui.press("u")
        assert "Undo action" in ui.words
        ui.press("y")
        assert "3 episodes" in ui.words
        ui.press("right", "x")
        assert "Invalidate 1 fact" in ui.words
        ui.press("y")
        assert "2026-12-22 2026-12-24" in ui.words
    assert len(episodes(talked)) == 3
    assert all(fact["invalidAt"] for fact in facts(talked).values())


@pytest.mark.slow
def test_erasing_an_episode_and_decommissioning_its_scope(talked):
    with dashboard(talked) as ui:
        ui.press("9")
        assert "3 episodes" in ui.words
        ui.press("j", "episodes.erase")
        assert "OpenCode is closed" in ui.words
        ui.press("space", "y")
        assert "Verified" in ui.words
        assert files_holding(talked.settings.store, "Biscuit") == []
        ui.press("enter")
        assert "2 episodes" in ui.words
        ui.press("scope.decommission")
        assert "Last use" in ui.words
        ui.press("X")
        assert "Archive" in ui.words
        ui.press("enter")
        assert "OpenCode is closed" in ui.words
        ui.press("space")
        ui.type(SCOPE)
        ui.press("enter")
        assert "Verified" in ui.words
        ui.press("enter")
        assert "No episodes or facts" in ui.words
    assert files_holding(talked.settings.store, "Lisbon") == []


def test_hostile_text_stays_text_and_read_only_offers_no_change(deck):
    converse(deck, f"{HOSTILE_TEXTS[0]} {KEY}", *HOSTILE_TEXTS[1:])
    with dashboard(make_deck(deck.settings.store, read_only=True), size=(120, 50)) as ui:
        ui.press("9")
        assert "Forgetting curve" in ui.words
        ui.press("G", "d", "r")
        assert not ui.offers("episodes.erase")
        assert HOSTILE_TEXTS[0] in ui.words
        assert not any(text in ui.text for text in (KEY, "\x1b", "delete", "Refused"))


@pytest.mark.slow
def test_the_dashboards_search_finds_them_and_goes_there(talked, snapshot):
    with dashboard(talked) as ui:
        assert ui.text.splitlines()[1].endswith("7 History 9")
        ui.press("/")
        ui.type("lives in Porto")
        ui.press("enter")
        assert without_ids(ui.layout) == snapshot
        ui.press("right", "right", "enter")
        assert (ui.pane.NAME, "It replaced" in ui.words) == ("episodes", True)


@pytest.mark.slow
def test_an_audit_asks_about_retrievals_and_its_labels_are_ratings(talked, snapshot):
    home, cat, _ = (row["id"] for row in episodes(talked))
    fact = facts(talked)["The user lives in Lisbon."]["id"]
    log_retrieval(talked, "What does the cat eat?", [cat, home], [fact])
    with dashboard(talked) as ui:
        ui.press("9", "a", "r", "down", "down", "m")
        assert ui.layout == snapshot(name="step")
        ui.press("enter")
        assert re.sub(r"seed \d+ [^╮]*", "", without_ids(ui.layout)) == snapshot(name="result")
        ui.press("9")
        ratings = [details_of(talked, id_).ratings[0].rating for id_ in (cat, home)]
        assert ratings == ["good", "again"]
        assert "About pets 100% relevant" in ui.words


@pytest.mark.slow
def test_the_index_pane_shows_the_queue_its_failures_and_the_tokens(talked, model):
    model.chat = lambda request: "not JSON"
    converse(talked, *CAT)
    with dashboard(talked) as ui:
        ui.press("6")
        assert "3 episodes, 2 facts; tokens: 162 in 9 calls" in ui.words
        assert "Queued: 2 messages, 0 reviews. Jobs: 0 due, 1 retrying, 0 failed." in ui.words
        assert "segment, 1 attempt: The answer of scripted" in ui.words
        ui.press("index.retry")
    assert [state.retry_at for state in job_states(talked).values()] == [0]
