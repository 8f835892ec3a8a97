"""What a user of other terminal programs expects: a palette, a clipboard, a way to stop."""

import shlex
import threading

from memdeck.tui.flows import run_read, start_flow
from memdeck.tui.panes.scopes import ScopesPane
from tests.support.cli import memdeck
from tests.support.stores import add_memories
from tests.support.tui import PANE_KEYS, dashboard

PNPM = "Use pnpm, not npm."


def from_the_palette(ui, typed, entry):
    ui.press("ctrl+p")
    ui.type(typed)
    ui.wait_for(entry)
    ui.press("enter")


def test_the_palette_finds_what_belongs_to_another_pane_or_needs_a_scope(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        from_the_palette(ui, "embedding model", "mend vectors (5 e)")
        ui.wait_for("A local model")
        ui.press("escape")
        from_the_palette(ui, "retire a project", "Decommission the scope")
        ui.wait_for("Decommission which scope?")
        ui.press("enter", "enter")
        assert "Feedback none" in ui.words, "Enter shows the memory in full"


def test_texts_ids_and_the_shell_command_can_be_copied(deck):
    [id_] = add_memories(deck.for_user("ada"), PNPM)
    with dashboard(deck.for_user("ada")) as ui:
        ui.press("2", "y")
        assert ui.app.clipboard == PNPM
        ui.press("Y")
        assert ui.app.clipboard == id_
        ui.press("d", "ctrl+y", "enter")
        assert ui.toasts[-1] == "Cancelled: nothing was changed."
        program, *words = shlex.split(ui.app.clipboard)
    assert deck.for_user("ada").memories().table.num_rows == 1
    memdeck(*words, "--yes")
    assert (program, deck.for_user("ada").memories().table.num_rows) == ("memdeck", 0)


def test_every_tab_has_its_name_at_80_columns_and_its_key_in_less(deck):
    with dashboard(deck) as ui:
        tabs = " ".join(f"{key} {name.title()}" for name, key in PANE_KEYS.items())
        assert tabs in ui.words
        ui.resize(50, 24)
        ui.press("4")
        assert "1 2 3 4 Findings 5 6 7" in ui.words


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


def test_a_read_that_reports_no_progress_is_left_at_once(deck):
    release = threading.Event()
    with dashboard(deck) as ui:
        job = lambda: run_read(ui.app, "Slow read", lambda _: release.wait())  # noqa: E731
        try:
            ui.call(start_flow, ui.app, job, settle=False)
            ui.wait_for("Slow read")
            ui.press("escape", settle=False)
            ui.wait_for("Cancelled.")
            assert not ui.app.screen.is_modal
        finally:
            release.set()


def test_a_plan_says_when_it_has_more_to_read(visible):
    with dashboard(visible.deck(embedder="none")) as ui:
        ui.press("2", "tab", "down", "X", "X", "enter")
        assert "more lines (pgdn)" in ui.text
        assert "$ memdeck decommission" not in ui.text
        ui.press(*["pagedown"] * 4)
        assert "(pgdn)" not in ui.text
        assert "$ memdeck decommission" in ui.text
