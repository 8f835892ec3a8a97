import pytest

from tests.support.stores import HOSTILE_TEXTS, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard

NOTES = ("Amounts are stored as integer cents", "Deploy on Tuesday", "Refunds are retried twice")


def ask(ui, query):
    ui.press("ctrl+f")
    ui.type(query)
    ui.press("enter")


def choose_scope(ui, name):
    ui.press("s")
    ui.type(name)
    ui.press("enter")


@pytest.mark.parametrize("size", [(80, 24), (130, 32)])
def test_both_rankings_with_their_factors(deck, size, snapshot):
    add_memories(deck, *NOTES, category="fact")
    with dashboard(deck, size=size) as ui:
        ask(ui, "how are amounts stored")
        choose_scope(ui, "0123")
        assert ui.layout == snapshot


@pytest.mark.slow
def test_explains_any_memory_and_goes_to_it(deck):
    add_memories(deck, *NOTES)
    [hidden] = add_memories(deck, "Amounts were floats once", status="disabled")
    before = fingerprint(deck.settings.store)
    with dashboard(deck, size=(130, 32)) as ui:
        ask(ui, "amounts stored w/ risk")
        choose_scope(ui, "0123")
        ui.press("right", "down")
        assert "Returned at rank 2. Injected." in ui.words
        ui.press("w")
        ui.type("floats")
        ui.press("enter")
        assert ui.words.count("Not returned: it is disabled.") == 2
        ui.press("enter")
        assert ui.pane.selected_memories() == [hidden]
    assert fingerprint(deck.settings.store) == before


@pytest.mark.slow
def test_filters_mistakes_and_an_embedder_that_is_off(deck):
    add_memories(deck, "deploy by hand", category="fact")
    add_memories(deck, "deploy on Tuesday", category="decision")
    with dashboard(make_deck(deck.settings.store, embedder="none"), size=(130, 32)) as ui:
        ask(ui, "deploy kind:decision")
        choose_scope(ui, "all")
        assert "Searching by words alone" in ui.words
        assert "Press s to choose a scope" in ui.words
        assert "on Tuesday" in ui.words
        assert "by hand" not in ui.words
        ask(ui, "deploy since:soon")
        assert "is not a time" in ui.words


def test_the_reranker_is_skipped_when_it_cannot_load(deck, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDECK_RERANKER", str(tmp_path / "none"))
    add_memories(deck, *NOTES)
    with dashboard(make_deck(deck.settings.store)) as ui:
        ask(ui, "refunds")
        ui.press("r")
        assert "Skipped the rerank stage" in ui.words
        assert "Refunds are retried" in ui.words


@pytest.mark.slow
def test_stored_text_stays_text(deck):
    add_memories(deck, *HOSTILE_TEXTS, "password = hunter2-Xy7!kq93")
    with dashboard(deck, size=(130, 32)) as ui:
        ask(ui, "[/x] escape password")
        for _ in HOSTILE_TEXTS:
            assert not {"\x1b", "\u202e"} & set(ui.text)
            assert "hunter2" not in ui.text
            ui.press("down")
        assert "[/x] and [bold]" in ui.text
