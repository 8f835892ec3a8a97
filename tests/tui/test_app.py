import dataclasses
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from memdeck.tui.context import Context, SwitchDeck, tell_dashboard
from memdeck.tui.flows import run_change, run_task, start_flow
from memdeck.tui.monitor import MonitorReport, StoreWatcher
from memdeck.tui.panes.scopes import ScopesPane
from memdeck.tui.widgets.header import Banner, store_label
from memdeck_core.actions.memories import plan_delete
from memdeck_core.adapter.agent import AgentProcess
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import Erasure
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.tables.common import MEMORIES
from tests.support.stores import Fixture, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."


def test_nothing_heavy_is_imported_before_the_first_frame():
    script = (
        "import sys; from memdeck.tui.app import MemdeckApp; MemdeckApp(None);"
        "print(*{'lance', 'pyarrow', 'numpy', 'plotext', 'httpx'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.strip() == b""


def test_with_no_store_it_says_where_it_looked_and_offers_the_demo(snapshot):
    nowhere = Path("/no/such/store")
    with dashboard(Deck(load_settings(store=nowhere))) as ui:
        assert ui.layout == snapshot
        ui.press("d")
        assert "DEMO" in ui.text
        demo_store = Path(ui.pane.context.deck.settings.store)
        assert demo_store.exists()
    assert not demo_store.exists()


def test_a_folder_that_is_no_store_can_be_tried_again(tmp_path):
    folder = tmp_path / "store"
    folder.write_text("")
    with dashboard(lambda: Deck(load_settings(store=folder))) as ui:
        assert "is a file, not a store's folder" in ui.words
        folder.unlink()
        add_memories(make_deck(folder), PNPM)
        ui.press("r", "2")
        assert PNPM in ui.text


def test_a_missing_events_table_is_explained_and_the_memories_are_shown(home):
    with dashboard(Fixture.old("v0.1.1", home).deck()) as ui:
        ui.press("2")
        assert "▲ This store has no events table" in ui.text
        assert ui.pane.selected_memories()
        ui.press("!")
        assert "Its memories are all here." in ui.words


def test_a_damaged_store_shows_its_last_good_version_and_refuses_changes(deck):
    add_memories(deck, PNPM)
    add_memories(deck, "Lost in the crash.")
    newest = list(manifests(deck.store.location, "memories").values())[-1]
    (Path(deck.settings.store) / "memories.lance/_versions" / newest).write_bytes(b"")
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("2")
        assert "is damaged" in ui.text
        assert PNPM in ui.text
        ui.press("+", "escape", "d", "y")
        assert "memdeck repair" in ui.words


def test_bad_settings_are_reported(home, tmp_path):
    (home / "memdeck-config").mkdir()
    (home / "memdeck-config/settings.json").write_text("{")
    with dashboard(make_deck(tmp_path / "store")) as ui:
        ui.press("!")
        assert "is not a valid JSON object" in ui.words


def test_the_screen_follows_another_writer_and_keeps_the_cursor(deck):
    first, _ = add_memories(deck, PNPM, "Deploy on Tuesdays.")
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("2", "down")
        add_memories(deck, "Written meanwhile.")
        ui.look()
        assert "Written meanwhile." in ui.text
        assert ui.pane.selected_memories() == [first]
        ui.press("6")
        add_memories(deck, "Written while hidden.")
        ui.look()
        ui.press("2")
        assert "Written while hidden." in ui.text


def test_the_timer_looks_by_itself(deck):
    with dashboard(deck, refresh_seconds=0.2) as ui:
        ui.press("2")
        add_memories(deck, PNPM)
        ui.wait_for(PNPM)
        assert ui.pane.selected_memories()


def test_a_store_that_vanishes_is_reported_until_it_returns(deck, tmp_path):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2")
        shutil.move(deck.settings.store, tmp_path / "aside")
        ui.look()
        assert "▲ There is no store at" in ui.text
        shutil.move(tmp_path / "aside", deck.settings.store)
        ui.look()
        assert "▲" not in ui.text
        assert PNPM in ui.text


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


def test_numbers_out_of_range_and_a_blank_scope_are_shown(deck):
    add_memories(deck, PNPM, scope="", timestamp=1e300, lastRecalled=-1e300, recallCount=1e300)
    with dashboard(deck) as ui:
        ui.press("2")
        assert "(no scope)" in ui.text
        ui.press("i")
        assert PNPM in ui.text


@pytest.mark.parametrize(
    ("keys", "read_only", "why"),
    [
        (["2", "X"], False, "First choose one scope, in Scopes."),
        (["6", "+"], False, "First select a memory."),
        (["2", "ctrl+a", "e"], False, "It takes one memory, and several are selected."),
        (["2", "d"], True, "memdeck is in read-only mode."),
        (["5", "h"], True, "memdeck is in read-only mode."),
    ],
)
def test_a_key_that_does_not_apply_says_why(deck, keys, read_only, why):
    add_memories(deck, PNPM, "Deploy on Mondays.")
    with dashboard(make_deck(deck.settings.store, read_only=read_only)) as ui:
        ui.press(*keys)
        assert ui.toasts == [why]


def test_confirming_too_early_says_what_is_missing(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "E", "y")
        assert "tick the box" in ui.toasts[-1]
        ui.press("escape", "tab", "down", "D", "x", "enter")
        assert "type the name" in ui.toasts[-1]
    assert deck.memories().table.num_rows == 1


@pytest.mark.parametrize("read_only", [False, True])
def test_what_the_plugin_wrote_back_is_deleted_again_unless_read_only(deck, read_only):
    ids = add_memories(deck, PNPM)
    stale = deck.store.snapshot(MEMORIES).read_all()
    apply(deck, plan_delete(deck, ids))
    with dashboard(make_deck(deck.settings.store, read_only=read_only)) as ui:
        deck.store.table(MEMORIES).append(stale)
        written_back = fingerprint(deck.settings.store)
        ui.look()
        if read_only:
            assert "The plugin has written back 1 memory" in ui.text
            assert fingerprint(deck.settings.store) == written_back
        else:
            assert ui.toasts == [
                "OpenCode had overwritten your change to 1 memory. memdeck applied it again."
            ]
            assert deck.memories().table.num_rows == 0


def test_an_interrupted_action_is_reported_and_finished_on_request(deck, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    doomed, _ = add_memories(deck, PNPM, "Stored twice.")
    deck.store.table(MEMORIES).append(deck.store.snapshot(MEMORIES).read_all().slice(1))
    with monkeypatch.context() as patch:
        patch.setattr("memdeck_core.journal.log.mark", crash)
        with pytest.raises(KeyboardInterrupt):
            apply(deck, plan_delete(deck, [doomed]))
    with dashboard(deck) as ui:
        ui.press("6")
        assert "Action 1 (delete) has not finished" in ui.text
        assert "unfinished" in ui.text
        ui.press("Z", "y")
        assert "finished" not in ui.text
    assert deck.memories().rows["text"].to_pylist() == ["Stored twice."]


def test_a_running_plugin_is_in_the_header_and_in_the_dialog(deck, monkeypatch, snapshot):
    monkeypatch.setattr(
        "memdeck_core.agents.opencode.detect.running_plugins",
        lambda _: [AgentProcess(7, "opencode")],
    )
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "d")
        assert "● OpenCode is running" in ui.text
        assert ui.layout == snapshot
        ui.press("n", "E")
        assert "Close OpenCode and try again" in ui.words


def test_help_belongs_to_what_has_the_focus(deck, snapshot):
    apply(deck, plan_delete(deck, add_memories(deck, PNPM)))
    with dashboard(deck) as ui:
        ui.press("6", "?")
        assert "u Undo the highlighted change" in ui.words
        assert ui.layout.splitlines()[:9] == snapshot, "the rest lists every other command"
        ui.press("?", "2", "?")
        assert "Scopes shows what the agent remembers" in ui.words
        ui.press("escape", "u", "?")
        assert "esc n Cancel" in ui.words


def test_the_palette_runs_what_a_key_would(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "ctrl+p")
        ui.type("promote the")
        ui.wait_for("to global (p)")
        ui.press("enter")
        ui.wait_for("Promote 1 memory")
        ui.press("y")
    assert deck.memories().table["scope"].to_pylist() == ["global"]


def test_the_header_and_the_key_bar_take_clicks(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.click("2 Scopes")
        ui.click("all time")
        ui.click("last 7 days")
        assert ui.pane.context.since == deck.now() - 7 * 86_400_000
        ui.click("d delete")
        ui.click("Confirm")
    assert deck.memories().table.num_rows == 0


def test_long_work_shows_progress_and_can_be_cancelled(deck, snapshot):
    tick = threading.Event()

    def endless(progress):
        while not tick.wait(0.01):
            progress("Comparing", 3, 10)

    with dashboard(deck) as ui:
        job = lambda: run_task(ui.app, "Slow work", endless)  # noqa: E731
        ui.call(start_flow, ui.app, job, settle=False)
        ui.wait_for(lambda: "Comparing: 3 of 10" in ui.words and "30%" in ui.words)
        assert ui.layout == snapshot
        ui.press("escape")
        assert ui.toasts == ["Cancelled."]
        assert not ui.app.screen.is_modal


def test_the_header_shows_the_end_of_the_stores_path(home):
    context = Context(make_deck(home / "記憶 [a]" / "lancedb"))
    assert store_label(context, 40) == str(Path("~/記憶 [a]/lancedb"))
    assert store_label(context, 15) == str(Path("…憶 [a]/lancedb"))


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


def test_switching_to_another_users_deck(deck):
    add_memories(deck, PNPM)
    add_memories(deck.for_user("ada"), "Ada's own.")
    with dashboard(deck) as ui:
        ui.press("2")
        ui.call(tell_dashboard, ui.app, SwitchDeck(deck.for_user("ada")))
        assert "user ada" in ui.text
        assert "Ada's own." in ui.text
        assert PNPM not in ui.text


def test_a_look_that_ends_after_a_switch_is_dropped(deck, monkeypatch):
    release, begun = threading.Event(), threading.Event()

    def look(watcher, *, thorough):
        is_old = not begun.is_set()
        begun.set()
        release.wait()
        return MonitorReport(1, {}, ("Of the store that was left.",) * is_old)

    shown = []
    with dashboard(deck) as ui:
        monkeypatch.setattr(StoreWatcher, "look", look)
        monkeypatch.setattr(Banner, "watch_warnings", lambda _, warnings: shown.extend(warnings))
        ui.press("f5", settle=False)
        ui.wait_for(begun.is_set)
        ui.call(tell_dashboard, ui.app, SwitchDeck(deck.for_user("ada")), settle=False)
        ui.wait_for("user ada")
        release.set()
        ui.settle()
    assert shown == []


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


def test_q_quits(deck):
    with dashboard(deck) as ui:
        ui.press("q")
    assert ui.app.return_code == 0
