"""Opening the store, and the header, the help and the keys around the panes."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from memdeck.tui.context import Context
from memdeck.tui.widgets.header import store_label
from memdeck_core.actions import plan_delete
from memdeck_core.deck import Deck
from memdeck_core.journal import apply
from memdeck_core.library import load_settings
from tests.support.stores import add_memories, make_deck
from tests.support.tui import dashboard, dashboard_app, screen_text, wait_until_calm

PNPM = "Use pnpm, not npm."


def test_nothing_heavy_is_imported_before_the_first_frame():
    script = (
        "import sys; from memdeck.tui.app import MemdeckApp; MemdeckApp(None);"
        "print(*{'lance', 'pyarrow', 'numpy', 'plotext', 'httpx'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.strip() == b""


@pytest.mark.slow
def test_with_no_store_it_says_where_it_looked_and_offers_the_demo(snapshot):
    nowhere = Path("/no/such/store")
    with dashboard(Deck(load_settings(store=nowhere))) as ui:
        assert ui.layout == snapshot
        ui.press("d")
        assert "DEMO" in ui.text
        demo_store = Path(ui.pane.context.deck.settings.store)
        assert demo_store.exists()
    assert not demo_store.exists()


@pytest.mark.slow
def test_a_folder_that_is_no_store_can_be_tried_again(tmp_path):
    folder = tmp_path / "store"
    folder.write_text("")
    with dashboard(lambda: Deck(load_settings(store=folder))) as ui:
        assert "is a file, not a store's folder" in ui.words
        folder.unlink()
        add_memories(make_deck(folder), PNPM)
        ui.press("r", "2")
        assert PNPM in ui.text


def test_bad_settings_are_reported(home, tmp_path):
    (home / "memdeck-config").mkdir()
    (home / "memdeck-config/settings.json").write_text("{")
    with dashboard(make_deck(tmp_path / "store")) as ui:
        ui.press("!")
        assert "is not a valid JSON object" in ui.words


@pytest.mark.slow
def test_numbers_out_of_range_and_a_blank_scope_are_shown(deck):
    add_memories(deck, PNPM, scope="", timestamp=1e300, lastRecalled=-1e300, recallCount=1e300)
    with dashboard(deck) as ui:
        ui.press("2")
        assert "(no scope)" in ui.text
        ui.press("i")
        assert PNPM in ui.text


@pytest.mark.slow
def test_help_belongs_to_what_has_the_focus(deck, snapshot):
    apply(deck, plan_delete(deck, add_memories(deck, PNPM)))
    with dashboard(deck) as ui:
        ui.press("7", "?")
        assert "u Undo the highlighted change" in ui.words
        assert ui.layout.splitlines()[:9] == snapshot, "the rest lists every other command"
        ui.press("?", "2", "?")
        assert "Memories shows what the agent remembers" in ui.words
        ui.press("escape", "u", "?")
        assert "esc n Cancel" in ui.words


@pytest.mark.slow
def test_the_header_and_the_key_bar_take_clicks(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.click("2 Memories")
        ui.click("all time")
        ui.click("last 7 days")
        assert ui.pane.context.since == deck.now() - 7 * 86_400_000
        ui.click("d delete")
        ui.click("Confirm")
    assert deck.memories().table.num_rows == 0


def test_the_header_shows_the_end_of_the_stores_path(home):
    context = Context(make_deck(home / "記憶 [a]" / "lancedb"))
    assert store_label(context, 40) == str(Path("~/記憶 [a]/lancedb"))
    assert store_label(context, 15) == str(Path("…憶 [a]/lancedb"))


@pytest.mark.slow
def test_keys_typed_ahead_reach_the_field_that_the_first_one_opens(deck):
    add_memories(deck, PNPM, "Deploy on Tuesdays.")
    with dashboard(deck) as ui:
        ui.press("2")
        ui.type("/pnpm")
        assert "1 memory, filtered" in ui.text
        ui.press("enter")
        ui.type("wlast 90")
        ui.press("enter")
        assert "last 90 days ▾" in ui.text


def test_q_quits(deck):
    with dashboard(deck) as ui:
        ui.press("q")
    assert ui.app.return_code == 0


@pytest.mark.slow
def test_every_tab_has_its_name_at_80_columns_and_its_key_in_less(deck):
    with dashboard(deck) as ui:
        tabs = "1 Overview 2 Memories 3 Recalls 4 Audit 5 Findings 6 Index 7 History"
        assert " ".join(ui.text.splitlines()[1].split()) == tabs
        ui.resize(50, 24)
        ui.press("5")
        assert "1 2 3 4 5 Findings 6 7" in ui.words


def test_the_tabs_are_drawn_and_can_be_chosen_before_the_store_is_open(deck):
    opened = threading.Event()

    def open_slowly():
        opened.wait(60)
        return deck

    async def choose_while_waiting():
        with dashboard_app(open_slowly) as app:
            async with app.run_test() as pilot:
                await pilot.press("7")
                assert "1 Overview  2 Memories" in screen_text(app)
                assert "Opening the store" in screen_text(app)
                opened.set()
                await wait_until_calm(pilot)
                assert app.screen.pane.NAME == "history"

    asyncio.run(choose_while_waiting())
