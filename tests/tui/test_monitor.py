"""How the dashboard keeps up with a store that changes, is damaged or vanishes."""

import shutil
import threading
from pathlib import Path

import pytest

from memdeck.tui.context import SwitchDeck, tell_dashboard
from memdeck.tui.monitor import MonitorReport, StoreWatcher
from memdeck.tui.widgets.header import Banner
from memdeck_core.actions import plan_delete
from memdeck_core.adapter import AgentProcess
from memdeck_core.journal import apply
from memdeck_core.store import MEMORIES, manifests
from tests.support.stores import Fixture, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."


def test_a_missing_events_table_is_explained_and_the_memories_are_shown(home):
    with dashboard(Fixture.old("v0.1.1", home).deck()) as ui:
        ui.press("2")
        assert "▲ This store has no events table" in ui.text
        assert ui.pane.selected_memories()
        ui.press("!")
        assert "Its memories are all here." in ui.words


@pytest.mark.slow
def test_a_damaged_store_shows_its_last_good_version_and_refuses_changes(deck):
    add_memories(deck, PNPM)
    add_memories(deck, "Lost in the crash.")
    newest = list(manifests(deck.store.location, "memories").values())[-1]
    (Path(deck.settings.store) / "memories.lance/_versions" / newest).write_bytes(b"")
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("2")
        assert "is damaged" in ui.text
        assert PNPM in ui.text
        ui.press("feedback.useful", "escape", "d", "y")
        assert "memdeck repair" in ui.words


@pytest.mark.slow
def test_the_screen_follows_another_writer_and_keeps_the_cursor(deck):
    first, _ = add_memories(deck, PNPM, "Deploy on Tuesdays.")
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("2", "down")
        add_memories(deck, "Written meanwhile.")
        ui.look()
        assert "Written meanwhile." in ui.text
        assert ui.pane.selected_memories() == [first]
        ui.press("7")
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


@pytest.mark.slow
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


@pytest.mark.parametrize("read_only", [False, True])
def test_what_the_agent_wrote_back_is_deleted_again_unless_read_only(deck, read_only):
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


@pytest.mark.slow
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
        ui.press("7")
        assert "Action 1 (delete) has not finished" in ui.text
        assert "unfinished" in ui.text
        ui.press("store.reconcile", "y")
        assert "finished" not in ui.text
    assert deck.memories().rows["text"].to_pylist() == ["Stored twice."]


@pytest.mark.slow
def test_a_running_agent_is_in_the_header_and_in_the_dialog(deck, monkeypatch, snapshot):
    monkeypatch.setattr(
        "memdeck_core.agents.opencode.detect.running_plugins",
        lambda _: [AgentProcess(7, "opencode")],
    )
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "d")
        assert "● running" in ui.text.splitlines()[0]
        assert ui.layout == snapshot
        ui.press("n", "memory.erase")
        assert "Close OpenCode and try again" in ui.words


@pytest.mark.slow
def test_switching_to_another_users_deck(deck):
    add_memories(deck, PNPM)
    add_memories(deck.for_user("ada"), "Ada's own.")
    with dashboard(deck) as ui:
        ui.press("2")
        ui.call(tell_dashboard, ui.app, SwitchDeck(deck.for_user("ada")))
        assert "user ada" in ui.text
        assert "Ada's own." in ui.text
        assert PNPM not in ui.text


@pytest.mark.slow
def test_a_look_that_ends_after_a_switch_is_dropped(deck, monkeypatch):
    release = threading.Event()
    begun = threading.Event()

    def look(watcher, *, thorough):
        is_old = not begun.is_set()
        begun.set()
        release.wait()
        warnings = ("Of the store that was left.",) if is_old else ()
        return MonitorReport(1, {}, warnings)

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
