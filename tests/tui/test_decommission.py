from tests.support import outside
from tests.support.stores import add_memories, fingerprint
from tests.support.tui import dashboard


def test_keeping_one_memory_and_retiring_the_rest(deck, home, snapshot):
    [kept] = add_memories(deck, "Run the linter before every commit.", scope="old", recallCount=4)
    add_memories(deck, "The staging host is called ferret.", scope="old")
    with dashboard(deck) as ui:
        ui.press("2", "s", "o", "l", "d", "enter", "X")
        assert ui.layout == snapshot(name="survey")
        ui.press("p")
        assert "Whether it would ever be recalled is unknown" in ui.words
        ui.press("y")
        assert "came from it, and stay: 1" in ui.words
        ui.press("X")
        assert ui.layout == snapshot(name="archive")
        ui.press("enter")
        assert "Decommission old" in ui.words
        ui.press("space", "o", "l", "d", "enter")
        assert "Verified" in ui.words
    assert [(row["id"], row["scope"]) for row in outside.contents(deck)] == [(kept, "global")]
    assert outside.files_holding(deck.settings.store, "ferret") == []
    assert "ferret" in (home / "old-2026-12-24.memdeck.jsonl").read_text()


def test_escape_at_any_step_changes_nothing(deck, home):
    add_memories(deck, "The staging host is called ferret.", scope="old")
    before = fingerprint(deck.settings.store)
    with dashboard(deck) as ui:
        ui.press("2", "s", "o", "l", "d", "enter")
        for steps in (["X"], ["X", "X"], ["X", "X", "enter"]):
            ui.press(*steps)
            assert ui.app.screen.is_modal
            ui.press("escape")
            assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before
    assert not list(home.glob("*.jsonl"))
