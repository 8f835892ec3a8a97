import threading

import pytest

from memdeck_core.verdict import fleet
from tests.support.fleet import store_with
from tests.support.tui import dashboard


@pytest.mark.slow
def test_enter_opens_a_store_and_the_fleet_leads_back(monkeypatch):
    monkeypatch.setenv("MEMDECK_FLEET_STORES", "~/poor,~/[red]gone")
    store_with("poor", "Only the poor store holds this.", stored=2)
    with dashboard(store_with("fine")) as ui:
        ui.press("2", "0")
        rows = [line for line in ui.text.splitlines() if " ~/" in line]
        assert [row.split("~/")[1].split()[0] for row in rows] == ["[red]gone", "poor", "fine"]
        ui.press("enter")
        assert "does not exist" in ui.words
        ui.press("escape", "0", "down")
        assert "Capture success: 20% (2 of 10)" in ui.words
        ui.press("enter")
        assert "Only the poor store holds this." in ui.words
        for key in "134567":
            ui.press(key)
        ui.press("2", "0", "end", "enter")
        assert "Deploys go through staging." in ui.words
        assert "Only the poor" not in ui.words


def test_rows_fill_in_as_each_store_answers(monkeypatch):
    monkeypatch.setenv("MEMDECK_FLEET_STORES", "~/slow")
    store_with("slow", stored=2)
    judge = fleet.store_status
    released = threading.Event()

    def slowly(deck, *arguments):
        if deck.settings.store.endswith("slow"):
            released.wait()
        return judge(deck, *arguments)

    monkeypatch.setattr(fleet, "store_status", slowly)
    with dashboard(store_with("fine")) as ui:
        ui.press("0", settle=False)
        ui.wait_for("✔ healthy opencode (open) ~/fine")
        assert "… asking ~/slow" in ui.words
        released.set()
        ui.wait_for("▸ ✖ warning opencode ~/slow")
        ui.press("r")
        assert "Fleet: 2 stores, all time" in ui.words
