from tests.support.stores import add_memories, make_deck
from tests.support.tui import dashboard


def choose(ui, job, path=""):
    ui.press("B")
    ui.type(job)
    ui.press("enter")
    ui.type(path)
    ui.press("enter")


def texts(deck):
    return sorted(deck.memories().table["text"].to_pylist())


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


def test_read_only_mode_exports_but_never_over_a_file_and_offers_no_change(deck, home):
    add_memories(deck, "first")
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("B")
        assert "Export" in ui.text
        assert "Restore" not in ui.text
        ui.press("escape")
        choose(ui, "export")
        assert "Wrote 1 memory" in ui.words
        ui.press("escape")
        choose(ui, "export")
        assert "already exists" in ui.words
    assert '"first"' in next(home.glob("*.jsonl")).read_text()
