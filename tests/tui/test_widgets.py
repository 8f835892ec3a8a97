"""The table and the action list, each in an app of its own."""

import pyarrow as pa
from rich.cells import cell_len
from textual.app import App
from textual.content import Content

from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.table import ArrowTable, Column
from tests.support.tui import running


class TableApp(App):
    def __init__(self, texts):
        super().__init__()
        self.drawn = set()
        self.opened = []
        self.rows = pa.table(
            {"id": [f"r{n}" for n in range(len(texts))], "text": texts, "n": range(len(texts))}
        )
        columns = [Column("text", "Text", format=self.format), Column("n", "No.", 6, right=True)]
        self.table = ArrowTable(columns, markable=True, empty="Nothing here.")

    def format(self, row):
        self.drawn.add(row["id"])
        return row["text"]

    def compose(self):
        yield self.table

    def on_mount(self):
        self.table.set_rows(self.rows)

    def on_arrow_table_selected(self, selected):
        self.opened.append(selected.row["id"])


class ActionListApp(App):
    def compose(self):
        yield ActionList()


def fill(ui, *names):
    entries = {name: Content.assemble(("x", "#ff0000"), name) for name in names}
    listed = ui.app.query_one(ActionList)
    ui.call(listed.set_entries, entries)
    return listed


def test_only_the_rows_on_screen_are_converted():
    app = TableApp([f"row {n}" for n in range(100_000)])
    with running(app, (40, 10)) as ui:
        ui.press("pagedown", "end")
        assert "▸ row 99999" in ui.text.splitlines()[-1]
        ui.press("pageup")
        assert app.table.current["n"] == 99_990
    assert len(app.drawn) < 40


def test_the_cursor_and_marks_follow_their_rows():
    app = TableApp(["pear", "apple", "fig", "cherry"])
    with running(app, (40, 10)) as ui:
        ui.press("space", "space", "o")
        assert [line[:8].rstrip() for line in ui.text.splitlines()[:5]] == [
            "  Text▲",
            " ●apple",
            "  cherry",
            "▸ fig",
            " ●pear",
        ]
        ui.call(app.table.set_rows, app.rows.slice(1))
        assert (app.table.current["text"], app.table.selection) == ("fig", ["r1"])
        ui.press("ctrl+a")
        assert app.table.selection == ["r2"]
        ui.press("ctrl+a")
        assert sorted(app.table.selection) == ["r1", "r2", "r3"]
        ui.call(app.table.set_rows, [])
        ui.press("down", "space", "enter", "o")
        ui.call(app.table.action_reverse)
        assert app.table.selection == app.opened == []
        assert "Nothing here." in ui.text


def test_the_mouse_moves_marks_sorts_and_opens():
    app = TableApp(["pear", "apple", "fig"])
    with running(app, (40, 10)) as ui:
        ui.click("apple")
        assert app.table.selection == ["r1"]
        ui.click((0, 3))
        assert app.table.marked == ["r2"]
        ui.click("No.")
        ui.click("No.")
        assert "fig" in ui.text.splitlines()[1]
        ui.click("pear", times=2)
        assert app.opened == ["r0"]


def test_wide_characters_keep_the_columns_in_line():
    app = TableApp(["部署前" * 20, "x部署前" * 20, "🙂 e\u0301\ttab\nbreak", "plain"])
    with running(app, (41, 10)) as ui:
        assert {cell_len(line) for line in ui.text.splitlines()[:5]} == {40}


def test_the_cursor_stays_at_the_top_or_on_the_entry_that_it_was_moved_to():
    with running(ActionListApp()) as ui:
        fill(ui, "b", "c")
        assert fill(ui, "a", "b", "c").current == "a"
        ui.press("down")
        assert fill(ui, "urgent", "a", "b").current == "b"


def test_only_the_highlighted_entry_loses_its_own_colours():
    with running(ActionListApp()) as ui:
        listed = fill(ui, "a", "b")
        lines = [ui.call(listed.render_line, y) for y in (0, 1)]
    colours = [{s.style.color.name for s in line if s.style and s.style.color} for line in lines]
    assert ["#ff0000" in each for each in colours] == [False, True]
