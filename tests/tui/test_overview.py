import threading

import pytest

from memdeck.tui.panes.overview.charts import TrendChart
from memdeck_core import verdict
from memdeck_core.demo import open_demo
from tests.support.audits import SECRET
from tests.support.events import capture, log, recall
from tests.support.stores import NOW, Fixture, add_memories, make_deck
from tests.support.tui import dashboard
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return open_demo(tmp_path_factory.mktemp("demo"), lambda: NOW, read_only=True)


def highlight(ui, words):
    todos = ui.pane.query_one("#todos")
    for _ in range(todos.option_count):
        if words in todos.highlighted_option.prompt.plain:
            return
        ui.press("down")
    raise AssertionError(f"No to-do says {words!r}:\n{ui.text}")


def follow(ui, words):
    """Open a to-do's evidence, and go on to its pane."""
    highlight(ui, words)
    ui.press("enter", "enter")


@pytest.mark.slow
def test_the_overview_at_two_sizes_and_a_metric_explained(demo, snapshot):
    with dashboard(demo) as ui:
        assert ui.layout == snapshot(name="80x24")
        ui.press("right", "enter")
        assert ui.layout == snapshot(name="capture")
        ui.press("escape", "left", "left")
        assert "Manual rescue by day" in ui.text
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
        ui.press("w", "down", "enter")
        assert "1 of 3 (few)" in ui.text
        assert "200% ✖ warning" in ui.words
        assert "+33 points" not in ui.text
        log(deck, recall(0, time=NOW - 36 * 3_600_000))
        ui.look()
        assert "+33 points" in ui.text


@pytest.mark.slow
def test_each_todo_leads_to_its_pane(demo):
    with dashboard(demo) as ui:
        follow(ui, "secret")
        assert ui.pane.NAME == "findings"
        ui.press("1")
        follow(ui, "nightly-etl")
        assert (ui.pane.NAME, ui.pane.context.name_of(ui.pane.context.scope)) == (
            "overview",
            "nightly-etl",
        )
        follow(ui, "not captured")
        assert ui.pane.NAME == "audit"
        assert "no-positive-signal" in ui.text or "no signal" in ui.text


@pytest.mark.slow
def test_empty_recalls_open_the_doctor_and_bad_vectors_the_index(home):
    with dashboard(Fixture.old("dimension-change", home).deck()) as ui:
        follow(ui, "find nothing")
        assert "Doctor" in ui.text
        ui.press("escape")
        follow(ui, "cut short")
        assert ui.app.focused.current == "cut-vectors"


@pytest.mark.slow
def test_a_product_metric_opens_the_turns_that_it_counted(demo, snapshot):
    with dashboard(demo) as ui:
        ui.press("overview.figures")
        assert "Feedback: 3 useful" in ui.words
        ui.press("enter")
        assert ui.layout == snapshot(name="turns")
        ui.press("down")
        assert "As I said before, database migrations" in ui.words
        ui.press("escape", *["down"] * 4, "enter")
        assert ui.layout == snapshot(name="audited turns")


def test_a_product_metric_that_counted_no_turn_says_so(deck):
    add_memories(deck, "The service is deployed from a tag.")
    log(deck, capture("stored"), recall(1))
    with dashboard(deck) as ui:
        ui.press("overview.figures", "enter")
        assert "It counted no turn." in ui.words


@pytest.mark.slow
def test_a_secret_is_masked_in_its_evidence_and_fixed_from_there(deck):
    add_memories(deck, f"The [/x] deploy bot signs in with the token {SECRET} on every run.")
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("f")
        assert not ui.app.screen.is_modal
    with dashboard(deck) as ui:
        ui.press("enter")
        assert "The [/x] deploy bot" in ui.words
        assert SECRET[8:20] not in ui.text
        ui.press("f", "y")
        assert "secret is stored" not in ui.words
    assert SECRET not in deck.memories().table["text"][0].as_py()


def test_what_is_new_since_the_last_visit_is_marked_here_and_in_findings(deck):
    add_memories(deck, *["The service is deployed from a tag, and never from a branch."] * 2)
    with dashboard(deck) as ui:
        assert "▲ 1 set of duplicates" in ui.text
    add_memories(deck, f"The deploy bot signs in with the token {SECRET} on every run.")
    with dashboard(make_deck(deck.settings.store)) as ui:
        assert "✖ new 1 secret" in ui.text
        assert "▲ 1 set of duplicates" in ui.text
        ui.press("5")
        assert "new secret" in ui.words
        assert "new duplicate" not in ui.words


def test_findings_are_shown_as_pending_until_they_arrive(deck, monkeypatch):
    add_memories(deck, *["The service is deployed from a tag, and never from a branch."] * 2)
    may_scan = threading.Event()

    def read_slowly(assessment, progress):
        progress("Reading texts", 1200, 3000)
        may_scan.wait(60)
        return verdict.WORDING.read(assessment, progress)

    with dashboard(deck) as ui:
        slow = verdict.WORDING._replace(read=read_slowly)
        monkeypatch.setattr(verdict, "PARTS", (verdict.SECRETS, slow))
        ui.press("w", "down")
        ui.press("enter", settle=False)
        ui.wait_for("still checking junk")
        assert "Capture success" in ui.text
        ui.wait_for("Reading texts: 1,200 of 3,000")
        may_scan.set()
        ui.wait_for("1 set of duplicates")


def test_the_first_parts_show_progress_and_the_panes_own_key_does_not_restart_them(
    deck, monkeypatch
):
    add_memories(deck, "The service is deployed from a tag, and never from a branch.")
    may_scan = threading.Event()
    starts = []

    def read_slowly(assessment, progress):
        starts.append(assessment)
        while not may_scan.wait(0.01):
            progress("Reading texts", 5, 9)
        return assessment

    with dashboard(deck) as ui:
        monkeypatch.setattr(verdict, "PARTS", (verdict.SECRETS._replace(read=read_slowly),))
        ui.press("w", "down")
        ui.press("enter", settle=False)
        ui.wait_for("Reading texts: 5 of 9")
        ui.press("1", settle=False)
        may_scan.set()
        ui.settle()
        assert len(starts) == 1


def test_a_scan_stops_when_the_pane_is_left_and_goes_on_when_it_is_opened(deck, monkeypatch):
    add_memories(deck, *["The service is deployed from a tag, and never from a branch."] * 2)
    may_scan = threading.Event()

    def read_slowly(assessment, progress):
        while not may_scan.wait(0.01):
            progress("Reading", 0, 1)
        return verdict.WORDING.read(assessment, progress)

    with dashboard(deck) as ui:
        overview = ui.pane
        monkeypatch.setattr(verdict, "PARTS", (verdict.WORDING._replace(read=read_slowly),))
        ui.press("w", "down")
        ui.press("enter", settle=False)
        ui.wait_for("still checking junk")
        ui.press("2", settle=False)
        wait_for(lambda: not overview.is_loading_data)
        may_scan.set()
        ui.press("1")
        assert "1 set of duplicates" in ui.words
        assert "still checking" not in ui.words


def test_the_charts_follow_the_theme_and_survive_any_size(deck):
    log(deck, capture("stored"), *(capture("skipped", f"[/x]\x1b原因{n}") for n in range(9)))
    with dashboard(deck, size=(100, 36)) as ui:
        ui.press("right")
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
