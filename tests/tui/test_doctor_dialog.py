import pytest

from memdeck.tui.dialogs.doctor import DoctorDialog, open_doctor
from memdeck.tui.flows import start_flow
from memdeck_core.verdict import examine
from tests.support.stores import add_memories, make_deck
from tests.support.tui import dashboard


def double_a_row(deck):
    add_memories(deck, "doubled [/x]", id="[/x]")
    add_memories(deck, "doubled [/x]", id="[/x]")


def test_the_worst_comes_first_with_its_remedy(deck, snapshot):
    double_a_row(deck)
    checks = examine(deck, only=["dimensions", "rows", "capture", "scope-size"])
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.call(
            ui.app.push_screen, DoctorDialog(make_deck(deck.settings.store, read_only=True), checks)
        )
        assert ui.layout == snapshot
        ui.press("f", "y")
        assert ui.app.clipboard == "Run `memdeck reconcile`."
        assert "Scope size" not in ui.text
        ui.press("h", "down")
        assert "Scope size" in ui.text
        assert "What to do" not in ui.text
        ui.press("escape")
        assert not ui.app.screen.is_modal


@pytest.mark.slow
def test_one_key_plans_the_remedy_and_the_checks_run_again(deck):
    double_a_row(deck)
    with dashboard(deck) as ui:
        ui.call(start_flow, ui.app, lambda: open_doctor(ui.app, deck))
        ui.wait_for("duplicate row")
        ui.press("f")
        assert deck.memories().rows.num_rows == 2
        ui.press("y")
        ui.wait_for(
            lambda: isinstance(ui.app.screen, DoctorDialog) and "duplicate row" not in ui.words
        )
    assert deck.memories().rows.num_rows == 1
