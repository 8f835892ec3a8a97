from memdeck_core.actions import plan_delete, plan_edit
from memdeck_core.journal import apply
from tests.support.stores import add_memories, fingerprint, make_deck
from tests.support.tui import dashboard


def texts(deck):
    return sorted(deck.memories().table["text"].to_pylist())


def test_an_empty_history_says_what_it_is_for(deck, snapshot):
    with dashboard(deck) as ui:
        ui.press("7")
        assert ui.layout == snapshot


def test_any_change_is_undone_after_a_restart(deck, snapshot):
    pnpm, port = add_memories(deck, "Use pnpm, not npm.", "The API listens on 8080.")
    apply(deck, plan_delete(deck, [pnpm]))
    apply(deck, plan_edit(deck, port, "The API listens on 9090."))
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("7", "down")
        assert ui.layout == snapshot(name="pane")
        ui.press("u")
        assert ui.layout == snapshot(name="dialog")
        ui.press("y")
        assert "undone" in ui.text
        assert "3 changes" in ui.text
        ui.press("u")
        assert "already undone" in ui.words
    assert texts(deck) == ["The API listens on 9090.", "Use pnpm, not npm."]


def test_read_only_mode_has_no_undo(deck):
    apply(deck, plan_delete(deck, add_memories(deck, "Use pnpm, not npm.")))
    before = fingerprint(deck.settings.store)
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("7", "u")
        assert "u undo" not in ui.text
        assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before
