"""The commands that copy or handle files, and the palette that finds any command."""

import shlex

import pytest

from tests.support.cli import memdeck
from tests.support.stores import add_memories, make_deck
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."


def from_the_palette(ui, typed, entry):
    ui.press("ctrl+p")
    ui.type(typed)
    ui.wait_for(entry)
    ui.press("enter")


def choose(ui, job, path=""):
    ui.press("store.files")
    ui.type(job)
    ui.press("enter")
    ui.type(path)
    ui.press("enter")


def texts(deck):
    return sorted(deck.memories().table["text"].to_pylist())


def test_texts_ids_and_the_shell_command_can_be_copied(deck):
    [id_] = add_memories(deck.for_user("ada"), PNPM)
    with dashboard(deck.for_user("ada")) as ui:
        ui.press("2", "y")
        assert ui.app.clipboard == PNPM
        ui.press("memory.copy-id")
        assert ui.app.clipboard == id_
        ui.press("d", "ctrl+y", "enter")
        assert ui.toasts[-1] == "Cancelled: nothing was changed."
        program, *words = shlex.split(ui.app.clipboard)
    assert deck.for_user("ada").memories().table.num_rows == 1
    memdeck(*words, "--yes")
    assert (program, deck.for_user("ada").memories().table.num_rows) == ("memdeck", 0)


@pytest.mark.parametrize(
    ("keys", "read_only", "why"),
    [
        (["7", "e"], False, "First select a memory."),
        (["2", "ctrl+a", "e"], False, "It takes one memory, and several are selected."),
        (["2", "d"], True, "memdeck is in read-only mode."),
        (["4", "a"], True, "memdeck is in read-only mode."),
    ],
)
@pytest.mark.slow
def test_a_key_that_does_not_apply_says_why(deck, keys, read_only, why):
    add_memories(deck, PNPM, "Deploy on Mondays.")
    with dashboard(make_deck(deck.settings.store, read_only=read_only)) as ui:
        ui.press(*keys)
        assert ui.toasts == [why]


def test_the_palette_runs_what_a_key_would(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2", "ctrl+p")
        ui.type("promote the")
        ui.wait_for("memories to global")
        ui.press("enter")
        ui.wait_for("Promote 1 memory")
        ui.press("y")
    assert deck.memories().table["scope"].to_pylist() == ["global"]


@pytest.mark.slow
def test_the_palette_finds_what_belongs_to_another_pane_or_needs_a_scope(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        from_the_palette(ui, "embedding model", "mend vectors")
        ui.wait_for("A local model")
        ui.press("escape")
        from_the_palette(ui, "retire a project", "Decommission the scope")
        ui.wait_for("Decommission which scope?")
        ui.press("enter", "enter")
        assert "Feedback none" in ui.words, "Enter shows the memory in full"


@pytest.mark.slow
def test_back_up_import_and_restore(deck, home):
    add_memories(deck, "first")
    (home / "notes.csv").write_text("text,importance\nimported,0.5\nbad,high\n")
    with dashboard(deck) as ui:
        choose(ui, "back up")
        ui.press("y")
        assert "read back whole" in ui.words
        ui.press("escape")

        choose(ui, "import", "notes.csv")
        assert "Refused line 3" in ui.words
        ui.press("y")
        assert texts(deck) == ["first", "imported"]

        choose(ui, "restore", next(home.glob("*.backup")).name)
        assert "OpenCode" in ui.words
        ui.press("space", "y")
        assert "The store as it was" in ui.words
    assert texts(deck) == ["first"]


@pytest.mark.slow
def test_read_only_mode_exports_but_never_over_a_file_and_offers_no_change(deck, home):
    add_memories(deck, "first")
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("store.files")
        assert "Export" in ui.text
        assert "Restore" not in ui.text
        ui.press("escape")
        choose(ui, "export")
        assert "Wrote 1 memory" in ui.words
        ui.press("escape")
        choose(ui, "export")
        assert "already exists" in ui.words
    assert '"first"' in next(home.glob("*.jsonl")).read_text()
