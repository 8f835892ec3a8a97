"""Waiting, confirming, typing and decommissioning."""

import dataclasses
import threading
from functools import partial

import pytest
from textual.widgets import Input, TextArea

from memdeck.tui.flows import run_change, run_read, run_task, start_flow
from memdeck_core.actions import plan_delete
from memdeck_core.journal import Erasure
from tests.support import outside
from tests.support.stores import add_memories, fingerprint
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."
NAME = "infra new"
OPEN_SCOPE = ("2", "s", "i", "n", "f", "enter")
DECOMMISSION = ("scope.decommission", "X", "enter")


@pytest.fixture
def ui(deck):
    add_memories(deck, "The staging host is called ferret.", scope=NAME)
    with dashboard(deck, size=(80, 24)) as ui:
        ui.press(*OPEN_SCOPE)
        yield ui


@pytest.mark.slow
def test_every_dialog_that_asks_for_typing_takes_it(ui, deck):
    before = fingerprint(deck.settings.store)
    single_keys = ["s", "e", "ctrl+f", "feedback.wrong", "feedback.missing", "scope.name"]
    single_keys += ["scope.clear", "memory.move", "store.erase-phrase"]
    openers = [DECOMMISSION, ("scope.decommission", "X"), *([key] for key in single_keys)]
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


@pytest.mark.slow
def test_the_name_reaches_its_field_from_the_tick_box_too(ui):
    ui.press(*DECOMMISSION, "shift+tab")
    assert ui.app.focused.id == "closed"
    ui.press(*"infra")
    assert ui.app.screen.query_one(Input).value == "infra"


def test_long_work_shows_progress_and_can_be_cancelled(deck, snapshot):
    tick = threading.Event()

    def endless(progress):
        while not tick.wait(0.01):
            progress("Comparing", 3, 10)

    with dashboard(deck) as ui:
        job = partial(run_task, ui.app, "Slow work", endless)
        ui.call(start_flow, ui.app, job, settle=False)
        ui.wait_for(lambda: "Comparing: 3 of 10" in ui.words and "30%" in ui.words)
        assert ui.layout == snapshot
        ui.press("escape")
        assert ui.toasts == ["Cancelled."]
        assert not ui.app.screen.is_modal


def test_a_read_that_reports_no_progress_is_left_at_once(deck):
    release = threading.Event()
    with dashboard(deck) as ui:
        job = partial(run_read, ui.app, "Slow read", lambda _: release.wait())
        try:
            ui.call(start_flow, ui.app, job, settle=False)
            ui.wait_for("Slow read")
            ui.press("escape", settle=False)
            ui.wait_for("Cancelled.")
            assert not ui.app.screen.is_modal
        finally:
            release.set()


@pytest.mark.slow
def test_cancelling_after_the_commit_does_not_claim_that_nothing_changed(deck):
    ids = add_memories(deck, PNPM)

    def endless(_, progress):
        while not threading.Event().wait(0.01):
            progress("Verifying", 0, 0)

    plan = plan_delete(deck, ids)
    plan = dataclasses.replace(plan, operation=Erasure(lambda *_, steps=plan.steps: steps, endless))
    with dashboard(deck) as ui:
        ui.call(start_flow, ui.app, lambda: run_change(ui.app, deck, lambda _: plan))
        ui.press("y", settle=False)
        ui.wait_for("Verifying")
        ui.press("escape")
        assert "too late to cancel" in ui.words
    assert deck.memories().table.num_rows == 0


@pytest.mark.slow
def test_confirming_too_early_says_what_is_missing(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "memory.erase", "y")
        assert "tick the box" in ui.toasts[-1]
        ui.press("escape", "tab", "down", "scope.clear", "x", "enter")
        assert "type the name" in ui.toasts[-1]
    assert deck.memories().table.num_rows == 1


@pytest.mark.slow
def test_a_plan_says_when_it_has_more_to_read(visible):
    with dashboard(visible.deck(embedder="none")) as ui:
        ui.press("2", "tab", "down", "scope.decommission", "X", "enter")
        assert "more lines (pgdn)" in ui.text
        assert "$ memdeck decommission" not in ui.text
        ui.press(*["pagedown"] * 4)
        assert "(pgdn)" not in ui.text
        assert "$ memdeck decommission" in ui.text


@pytest.mark.slow
def test_keeping_one_memory_and_retiring_the_rest(deck, home, snapshot):
    [promoted] = add_memories(
        deck, "Run the linter before every commit.", scope="old", recallCount=4
    )
    add_memories(deck, "The staging host is called ferret.", scope="old")
    with dashboard(deck) as ui:
        ui.press("2", "s", "o", "l", "d", "enter", "scope.decommission")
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
    assert [(row["id"], row["scope"]) for row in outside.contents(deck)] == [(promoted, "global")]
    assert outside.files_holding(deck.settings.store, "ferret") == []
    assert "ferret" in (home / "old-2026-12-24.memdeck.jsonl").read_text()


@pytest.mark.slow
def test_escape_at_any_step_changes_nothing(deck, home):
    add_memories(deck, "The staging host is called ferret.", scope="old")
    before = fingerprint(deck.settings.store)
    with dashboard(deck) as ui:
        ui.press("2", "s", "o", "l", "d", "enter")
        for steps in (
            ["scope.decommission"],
            ["scope.decommission", "X"],
            ["scope.decommission", "X", "enter"],
        ):
            ui.press(*steps)
            assert ui.app.screen.is_modal
            ui.press("escape")
            assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before
    assert not list(home.glob("*.jsonl"))
