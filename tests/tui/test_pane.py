"""How a pane loads in the background, and how it fails."""

import threading

import pytest

from memdeck.tui.context import ScopeChosen, tell_dashboard
from memdeck.tui.panes.history import HistoryPane
from memdeck.tui.panes.scopes import ScopesPane
from memdeck_core.actions import plan_delete
from memdeck_core.errors import StoreError
from memdeck_core.journal import apply
from tests.support.stores import add_memories
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."


def test_a_pane_that_fails_to_load_says_why_and_recovers(deck, monkeypatch, snapshot):
    def fail(*_):
        raise StoreError("The disk is on fire.", "Put it out.")

    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        with monkeypatch.context() as patch:
            patch.setattr(ScopesPane, "load", fail)
            ui.press("2", "f5", "h", "d")
            ui.clear_toasts()
            assert ui.layout == snapshot
        ui.press("f5", "d")
        assert "Delete 1 memory" in ui.text


def test_a_pane_that_fails_to_draw_says_why_and_the_dashboard_lives(deck, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is on fire.", "Put it out.")

    add_memories(deck, PNPM)
    monkeypatch.setattr(ScopesPane, "show", fail)
    with dashboard(deck) as ui:
        ui.press("2")
        assert "The disk is on fire." in ui.text


@pytest.mark.slow
def test_a_slow_load_shows_its_progress_and_can_be_stopped(deck, monkeypatch):
    def endless(pane, _):
        while not threading.Event().wait(0.01):
            pane.report_progress("Comparing", 3, 10)

    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2")
        with monkeypatch.context() as patch:
            patch.setattr(ScopesPane, "load", endless)
            ui.press("f5", settle=False)
            ui.wait_for("Comparing: 3 of 10 (esc stops)")
            assert PNPM in ui.text
            ui.press("escape")
            assert "Stopped. f5 reads the store again." in ui.words
        ui.press("f5")
        assert PNPM in ui.text


def test_a_partial_result_is_shown_while_the_load_goes_on(deck, monkeypatch):
    apply(deck, plan_delete(deck, add_memories(deck, PNPM)))
    release = threading.Event()
    load_whole = HistoryPane.load

    def load_in_two_parts(pane, context):
        yield []
        release.wait()
        yield from load_whole(pane, context)

    monkeypatch.setattr(HistoryPane, "load", load_in_two_parts)
    with dashboard(deck) as ui:
        try:
            ui.press("7", settle=False)
            ui.wait_for("memdeck has not changed this store")
        finally:
            release.set()
        ui.settle()
        assert "Delete 1 memory" in ui.text


def test_choosing_another_scope_cuts_a_load_short(deck, monkeypatch):
    add_memories(deck, PNPM, scope="shop")
    add_memories(deck, "Indent with tabs.", scope="global")
    load_whole = ScopesPane.load

    def load_without_end_for_all_scopes(pane, context):
        yield from load_whole(pane, context)
        while context.scope is None and not threading.Event().wait(0.01):
            pane.report_progress("Comparing", 3, 10)

    monkeypatch.setattr(ScopesPane, "load", load_without_end_for_all_scopes)
    with dashboard(deck) as ui:
        ui.press("2", settle=False)
        ui.wait_for("Indent with tabs.")
        ui.call(tell_dashboard, ui.app, ScopeChosen("shop"))
        assert "shop: 1 memory" in ui.text
        assert ui.pane.error is None
