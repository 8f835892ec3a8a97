from textual.app import App
from textual.content import Content

from memdeck.tui.widgets.action_list import ActionList
from tests.support.tui import running


class Listing(App):
    def compose(self):
        yield ActionList()


def fill(ui, *names):
    entries = {name: Content.assemble(("x", "#ff0000"), name) for name in names}
    listed = ui.app.query_one(ActionList)
    ui.call(listed.set_entries, entries)
    return listed


def test_the_cursor_stays_at_the_top_or_on_the_entry_that_it_was_moved_to():
    with running(Listing()) as ui:
        fill(ui, "b", "c")
        assert fill(ui, "a", "b", "c").current == "a"
        ui.press("down")
        assert fill(ui, "urgent", "a", "b").current == "b"


def test_only_the_highlighted_entry_loses_its_own_colours():
    with running(Listing()) as ui:
        listed = fill(ui, "a", "b")
        lines = [ui.call(listed.render_line, y) for y in (0, 1)]
    colours = [{s.style.color.name for s in line if s.style and s.style.color} for line in lines]
    assert ["#ff0000" in each for each in colours] == [False, True]
