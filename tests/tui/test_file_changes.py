"""A change of settings in the dashboard: its line in History, and the diff before undoing it."""

from memdeck_core import journal
from tests.support.evals import write
from tests.support.tui import dashboard


def test_history_shows_the_change_and_undo_shows_a_masked_diff(deck, home):
    path = write(home / "settings.json", {"note": "[/x] private", "boost": True})
    request = journal.SetKey(path, ("boost",), False)
    journal.apply(deck, journal.plan_file_edits("settings", "Turn it off", [request]))
    with dashboard(deck) as ui:
        ui.press("7")
        assert "boost: true → false" in ui.words
        ui.press("u")
        assert '+ {"note": "…", "boost": true}' in ui.words
        ui.press("y")
    assert journal.read_json_file(path)["boost"] is True
