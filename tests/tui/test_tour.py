"""Every registered pane, whoever wrote it, is held to the same promises."""

import re

import pytest

from memdeck_core.actions import plan_delete
from memdeck_core.audit import mark_wrong
from memdeck_core.journal import apply, plan_undo
from memdeck_core.store import EVENTS, new_event
from tests.support.stores import (
    HOSTILE_TEXTS,
    OLD_STORES,
    Fixture,
    add_memories,
    fingerprint,
    make_deck,
)
from tests.support.tui import PANE_KEYS, dashboard

ACTS_ON_A_TERMINAL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LOOKING = ("down", "tab", "down", "tab", "?", "escape")


def tour(ui):
    """Each screen seen on the way."""
    for name, its_key in PANE_KEYS.items():
        for key in (its_key, *LOOKING):
            ui.press(key)
            yield ui.text
        assert (ui.pane.NAME, ui.pane.error) == (name, None)


@pytest.mark.slow
def test_a_tour_changes_no_byte_of_the_store_or_of_opencode(visible, home):
    folders = (visible.store, home / ".local/share/opencode")
    before = [fingerprint(folder) for folder in folders]
    with dashboard(visible.deck()) as ui:
        list(tour(ui))
        ui.press("s", "down", "enter", "w", "down", "enter", "2", "enter", "escape", "d", "n")
        ui.resize(160, 48)
        list(tour(ui))
    assert all(before)
    assert [fingerprint(folder) for folder in folders] == before


@pytest.mark.parametrize("name", OLD_STORES)
@pytest.mark.slow
def test_every_pane_opens_on_a_store_from_an_old_plugin(home, name):
    with dashboard(Fixture.old(name, home).deck()) as ui:
        for pane, key in PANE_KEYS.items():
            ui.press(key)
            assert (ui.pane.NAME, ui.pane.error) == (pane, None)


@pytest.mark.slow
def test_hostile_text_stays_text(tmp_path):
    nasty = "[/x]\x1b[2J\u202e"
    deck = make_deck(tmp_path / "store [bold] é")
    deck.actor = nasty
    columns = {"scope": nasty, "category": nasty, "metadataJson": '{"[/x]":"\\u001b[2J"}'}
    ids = add_memories(deck, *HOSTILE_TEXTS, **columns)
    add_memories(deck, *HOSTILE_TEXTS, embeddingModel=nasty, **columns)
    skip = {"outcome": "skipped", "skipReason": nasty, "text": nasty}
    deck.store.table(EVENTS).append([new_event("capture", nasty, deck.now(), {}, **skip)])
    mark_wrong(deck, ids[0], nasty)
    apply(deck, plan_delete(deck, ids))
    apply(deck, plan_undo(deck))
    with dashboard(deck, size=(160, 48)) as ui:
        ui.press("s", "end", "down", "enter")
        screens = list(tour(ui))
        ui.press("2")
        for key in (*["enter", "escape", "e", "escape", "down"] * 4, "D", "escape", "+", "s"):
            ui.press(key)
            screens.append(ui.text)
    assert not [screen for screen in screens if ACTS_ON_A_TERMINAL.search(screen)]
    for shown in ("[/x] and [bold]more[/bold]", "␛[31mred", "<U+202E>override", "部署前必須"):
        assert any(shown in screen for screen in screens)
