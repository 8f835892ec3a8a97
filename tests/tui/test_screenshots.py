"""One SVG screenshot of each pane and each dialog, which shows what a text snapshot cannot.

`pytest tests/tui/test_screenshots.py --snapshot-update` renews them. A failure writes
snapshot_report.html, with the old and the new side by side. To be the same on every machine, a
screen must show no temporary path, no random id, and no time but that of the deck's fixed clock.
"""

import random
import threading
import uuid
from functools import partial
from pathlib import Path

import pytest

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.doctor import DoctorDialog
from memdeck.tui.dialogs.tables import TableDialog
from memdeck.tui.flows import run_task, start_flow
from memdeck.tui.pane import Pane
from memdeck_core.actions import plan_delete, plan_edit
from memdeck_core.deck import Deck
from memdeck_core.demo import open_demo
from memdeck_core.journal import apply
from memdeck_core.library import load_settings
from memdeck_core.verdict import examine
from tests.support.audits import add_drawn_audit, add_project
from tests.support.credentials import FAKE_KEY
from tests.support.episodes import CAT, CORRECTION, MOVING, converse, scripted
from tests.support.evals import add_pack
from tests.support.fleet import store_with
from tests.support.model_server import ModelServer
from tests.support.stores import NOW, Fixture, add_memories, make_deck
from tests.support.tui import (
    dashboard_app,
    dashboard_classes,
    screen_text,
    send_keys,
    wait_until,
    wait_until_calm,
    without_web_font,
)

LIMIT = (
    "The public gateway allows each client token {} requests a minute before it starts "
    "answering with an error, and support can raise that quota for a single merchant."
)
CHOOSE_SHOP = ("s", "s", "h", "enter")
TWO_RUNS = ("8", "evals.run", "evals.try", *"weights.relevant_words=0", "enter")
SCREENSHOTS = Path(__file__).parent / "__snapshots__" / "test_screenshots"


@pytest.fixture
def looks_the_same(snap_compare, monkeypatch):
    """Give a function that presses keys in a deck's dashboard, and compares the screen."""

    def compare(deck, *keys, then=None, size=(80, 24), demo=False):
        async def drive(pilot):
            await wait_until_calm(pilot)
            for key in keys:
                await send_keys(pilot, [key])
                await wait_until_calm(pilot)
            pilot.app.clear_notifications()
            await (then or wait_until_calm)(pilot)

        monkeypatch.setattr(type(deck.agent), "running_processes", lambda _: [])
        with dashboard_app(deck, demo=demo) as app:
            export = app.export_screenshot
            app.export_screenshot = lambda **options: without_web_font(export(**options))
            return snap_compare(app, terminal_size=size, run_before=drive)

    return compare


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return open_demo(tmp_path_factory.mktemp("demo"), lambda: NOW, read_only=True)


@pytest.fixture
def shop(deck):
    """Give a deck with two scopes, a secret, a contradiction and some junk."""
    add_memories(deck, "Indent with tabs.", scope="global", recallCount=12)
    texts = (LIMIT.format(100), LIMIT.format(300), f"Bill with {FAKE_KEY}.", "Done, tests pass.")
    add_memories(deck, *texts, "The API listens on port 8080.", scope="shop", category="fact")
    return deck


@pytest.fixture
def audited(deck, home):
    add_project(deck, home)
    add_drawn_audit(deck)
    return deck


@pytest.fixture
def with_pack(deck):
    port, _ = add_memories(deck, "The API listens on port 8080.", "Lunch is at noon.")
    answerable = {"prompt": "Which port does the API use?", "expectedIds": [port]}
    add_pack(deck, answerable, {"prompt": "zebra quagga", "expectNothing": True})
    return deck


def test_every_pane_and_dialog_has_a_screenshot():
    screens = [node for node in dashboard_classes() if issubclass(node, Pane | Dialog)]
    names = {screen.__name__ for screen in screens if screen not in (Pane, Dialog, TableDialog)}
    saved = {path.stem.removeprefix("test_").replace("_", "") for path in SCREENSHOTS.iterdir()}
    assert {name for name in names if name.lower() not in saved} == set()


def test_opening_screen(looks_the_same):
    assert looks_the_same(Deck(load_settings(store=Path("/no/such/store"))))


# Panes


@pytest.mark.slow
def test_overview_pane(looks_the_same, demo):
    assert looks_the_same(demo, size=(110, 34), demo=True)


def test_scopes_pane(looks_the_same, shop):
    assert looks_the_same(shop, "2", "space", size=(130, 30))


def test_recalls_pane(looks_the_same, audited):
    assert looks_the_same(audited, "3", "down", size=(100, 30))


def test_audit_pane(looks_the_same, audited):
    assert looks_the_same(audited, "4", "r", "down", "down", "m")


@pytest.mark.slow
def test_audit_pane_results(looks_the_same, audited):
    assert looks_the_same(audited, "4", "r", "enter", "enter", "r", "enter")


@pytest.mark.slow
def test_audit_pane_skips(looks_the_same, audited):
    assert looks_the_same(audited, "4", "escape", "audit.skips")


def test_findings_pane(looks_the_same, shop):
    assert looks_the_same(shop, "5", "down")


@pytest.mark.slow
def test_index_pane(looks_the_same, home):
    assert looks_the_same(Fixture.old("dimension-change", home).deck(), "6", size=(100, 30))


def test_history_pane(looks_the_same, deck):
    pnpm, port = add_memories(deck, "Use pnpm, not npm.", "The API listens on 8080.")
    apply(deck, plan_delete(deck, [pnpm]))
    apply(deck, plan_edit(deck, port, "The API listens on 9090."))
    assert looks_the_same(deck, "7")


@pytest.mark.slow
def test_evals_pane(looks_the_same, with_pack):
    assert looks_the_same(with_pack, *TWO_RUNS)


@pytest.mark.slow
def test_episodes_pane(looks_the_same, tmp_path, monkeypatch):
    ids = random.Random(1)
    with ModelServer(chat=scripted) as server, monkeypatch.context() as patch:
        server.serve_chat(monkeypatch)
        patch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4))
        deck = make_deck(tmp_path / "store")
        for texts, days in ((MOVING, 40), (CAT, 7), (CORRECTION, 2)):
            converse(deck, *texts, days_ago=days)
    assert looks_the_same(deck, "9", "down", size=(100, 30))


# Dialogs


@pytest.mark.slow
def test_choice_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "store.files")


@pytest.mark.slow
def test_prompt_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "feedback.wrong", *"Moved")


@pytest.mark.slow
def test_editor_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "e")


def test_confirm_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", *CHOOSE_SHOP, "scope.clear")


@pytest.mark.slow
def test_notice_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "u")


@pytest.mark.slow
def test_help_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "5", "?")


@pytest.mark.slow
def test_memory_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "down", "down", "enter")


@pytest.mark.slow
def test_review_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", "store.consolidate")


@pytest.mark.slow
def test_decommission_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "2", *CHOOSE_SHOP, "scope.decommission")


@pytest.mark.slow
def test_search_dialog(looks_the_same, shop):
    keys = (*CHOOSE_SHOP, "ctrl+f", *"API port", "enter")
    assert looks_the_same(shop, "2", *keys, size=(120, 30))


@pytest.mark.slow
def test_list_dialog(looks_the_same, with_pack):
    assert looks_the_same(with_pack, *TWO_RUNS, "c")


@pytest.mark.slow
def test_evidence_dialog(looks_the_same, shop):
    assert looks_the_same(shop, "enter")


@pytest.mark.slow
def test_likely_dialog(looks_the_same, deck):
    add_memories(deck, "User prefers coffee as a drink.", "User's favourite drink is coffee.")
    assert looks_the_same(deck, "5", "l")


@pytest.mark.slow
def test_checklist_dialog(looks_the_same, deck):
    add_memories(deck, "User prefers coffee as a drink.", "User's favourite drink is coffee.")
    assert looks_the_same(deck, "2", "memory.erase")


@pytest.mark.slow
def test_figures_dialog(looks_the_same, demo):
    assert looks_the_same(demo, "overview.figures", demo=True)


@pytest.mark.slow
def test_turns_dialog(looks_the_same, demo):
    assert looks_the_same(demo, "overview.figures", "down", "enter", demo=True)


@pytest.mark.slow
def test_fleet_dialog(looks_the_same, monkeypatch):
    # The highlighted store's whole path is shown, so the worst one must have a fixed path.
    monkeypatch.setenv("MEMDECK_FLEET_STORES", "~/poor,/no/such/store")
    store_with("poor", stored=2)
    assert looks_the_same(store_with("fine"), "2", "0", size=(120, 24))


@pytest.mark.slow
def test_doctor_dialog(looks_the_same, deck):
    add_memories(deck, "Stored twice.", id="twice")
    add_memories(deck, "Stored twice.", id="twice")
    # The other checks look at the machine.
    examination = examine(deck, only=["dimensions", "rows", "capture", "scope-size"])

    async def open_dialog(pilot):
        await pilot.app.push_screen(DoctorDialog(deck, examination))
        await wait_until_calm(pilot)

    assert looks_the_same(deck, "2", then=open_dialog)


@pytest.mark.slow
def test_progress_dialog(looks_the_same, shop):
    def endless(progress):
        while not threading.Event().wait(0.01):
            progress("Comparing", 3, 10)

    async def start_job(pilot):
        start_flow(pilot.app, partial(run_task, pilot.app, "Comparing memories", endless))
        await wait_until(pilot, lambda: "30%" in screen_text(pilot.app))

    assert looks_the_same(shop, "2", then=start_job)
