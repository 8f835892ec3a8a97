import pytest

from memdeck.tui.panes.overview.metrics import TrendChart
from memdeck_core.demo import open_demo
from tests.support.events import capture, log, recall
from tests.support.stores import NOW, Fixture, add_memories
from tests.support.tui import dashboard


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return open_demo(tmp_path_factory.mktemp("demo"), lambda: NOW, read_only=True)


def choose_step(ui, words):
    steps = ui.pane.query_one("#steps")
    for _ in range(steps.option_count):
        if words in steps.highlighted_option.prompt.plain:
            return ui.press("enter")
        ui.press("down")
    raise AssertionError(f"No step says {words!r}:\n{ui.text}")


@pytest.mark.slow
def test_the_overview_at_two_sizes_and_a_metric_explained(demo, snapshot):
    with dashboard(demo) as ui:
        assert ui.layout == snapshot(name="80x24")
        ui.press("right", "enter")
        assert ui.layout == snapshot(name="capture")
        ui.press("escape", "left")
        assert "Manual rescue ratio by day" in ui.text
        ui.resize(132, 40)
        assert ui.layout == snapshot(name="132x40")


def test_an_unused_store_and_one_with_no_events(deck, snapshot):
    with dashboard(deck) as ui:
        assert ui.layout == snapshot(name="unused")
        add_memories(deck, "The service is deployed from a tag, and never from a branch.")
        ui.look()
        assert ui.layout == snapshot(name="no events")


def test_it_follows_the_store_and_the_window(deck):
    log(deck, recall(0, time=NOW - 3 * 86_400_000))
    with dashboard(deck) as ui:
        assert "0% ✖ warning" in ui.words
        log(deck, recall(2), recall(0, manual=True), recall(0, manual=True))
        ui.look()
        assert "1 of 4 (few)" in ui.text
        ui.press("w", "down", "enter", "right", "left")
        assert "1 of 3 (few)" in ui.text
        assert "200% ✖ warning" in ui.words


@pytest.mark.slow
def test_each_step_leads_to_its_fix(demo):
    with dashboard(demo) as ui:
        choose_step(ui, "secret")
        assert ui.pane.NAME == "findings"
        ui.press("1")
        choose_step(ui, "nightly-etl")
        assert (ui.pane.NAME, ui.pane.context.name_of(ui.pane.context.scope)) == (
            "overview",
            "nightly-etl",
        )
        choose_step(ui, "not captured")
        assert ui.pane.NAME == "audit"
        assert "no-positive-signal" in ui.text or "no signal" in ui.text


@pytest.mark.slow
def test_empty_recalls_open_the_doctor_and_bad_vectors_the_index(home):
    with dashboard(Fixture.old("dimension-change", home).deck()) as ui:
        choose_step(ui, "find nothing")
        assert "Doctor" in ui.text
        ui.press("escape")
        choose_step(ui, "cut short")
        assert ui.app.focused.current == "cut-vectors"


@pytest.mark.slow
def test_a_product_metric_opens_the_turns_that_it_counted(demo, snapshot):
    with dashboard(demo) as ui:
        ui.press("tab", "enter")
        assert "From users: 3 useful" in ui.words
        ui.press("escape", "down", "enter")
        assert ui.layout == snapshot(name="turns")
        ui.press("down")
        assert "As I said before, database migrations" in ui.words
        ui.press("escape", *["down"] * 4, "enter")
        assert ui.layout == snapshot(name="no turns")


def test_the_charts_follow_the_theme_and_survive_any_size(deck):
    log(deck, capture("stored"), *(capture("skipped", f"[/x]\x1b原因{n}") for n in range(9)))
    with dashboard(deck) as ui:
        assert "others" in ui.text
        chart = ui.pane.query_one(TrendChart)
        colours = set()
        for theme in ("dark", "light"):
            ui.call(setattr, ui.app, "theme", theme)
            primary = ui.app.current_theme.primary.lower()
            strips = ui.call(chart.render_lines, chart.outer_size.region)
            dots = [s for strip in strips for s in strip if "•" in s.text]
            assert {dot.style.color.triplet.hex for dot in dots} == {primary}
            colours.add(primary)
        assert len(colours) == 2
        for size in ((30, 10), (50, 17), (250, 70)):
            ui.resize(*size)
        assert "Capture success by hour" in ui.text
