"""A dialog that asks for typing takes it at once, and no letter runs a command."""

import pytest
from textual.widgets import Input, TextArea

from tests.support.stores import add_memories, fingerprint
from tests.support.tui import dashboard

NAME = "infra new"
OPEN_SCOPE = ("2", "s", "i", "n", "f", "enter")
DECOMMISSION = ("X", "X", "enter")


@pytest.fixture
def ui(deck):
    add_memories(deck, "The staging host is called ferret.", scope=NAME)
    with dashboard(deck, size=(80, 24)) as ui:
        ui.press(*OPEN_SCOPE)
        yield ui


def test_every_dialog_that_asks_for_typing_takes_it(ui, deck):
    before = fingerprint(deck.settings.store)
    openers = [DECOMMISSION, ("X", "X"), *zip("sWMenDm"), ("ctrl+f",), ("ctrl+e",)]
    for keys in openers:
        ui.press(*keys)
        dialog = ui.app.screen
        assert dialog.is_modal, keys
        assert isinstance(dialog.focused, Input | TextArea), keys
        ui.type("nyq?d")
        assert ui.app.screen is dialog, keys
        assert "nyq?d" in ui.text, keys
        ui.press("escape")
        assert not ui.app.screen.is_modal, keys
    assert fingerprint(deck.settings.store) == before


def test_the_name_alone_does_not_decommission(ui, deck):
    ui.press(*DECOMMISSION)
    ui.type(NAME)
    ui.press("enter")
    assert "First close OpenCode" in ui.toasts[-1]
    assert deck.memories().table.num_rows == 1

    ui.press("space", "enter")
    assert "Verified" in ui.words
    assert deck.memories().table.num_rows == 0


def test_the_name_reaches_its_field_from_the_tick_box_too(ui):
    ui.press(*DECOMMISSION, "shift+tab")
    assert ui.app.focused.id == "closed"
    ui.press(*"infra")
    assert ui.app.screen.query_one(Input).value == "infra"
