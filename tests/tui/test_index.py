import pytest

from memdeck_core.clock import DAY
from memdeck_core.errors import StoreError
from memdeck_core.health import index_health
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.layout import table_layout
from tests.support.events import log, recall
from tests.support.stores import NOW, Fixture, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard


def layout(deck):
    return table_layout(deck.store.location, "memories")


def confirm(ui):
    """Also where the dialog asks whether OpenCode is closed."""
    if "OpenCode is closed" in ui.words:
        ui.press("space")
    ui.press("y")


@pytest.fixture
def used(deck):
    for text in ("Use pnpm.", "Deploy from a tag.", "Tests need Postgres."):
        add_memories(deck, text)
    return deck


@pytest.mark.slow
def test_the_plugins_store(visible, snapshot):
    with dashboard(visible.deck()) as ui:
        ui.press("6")
        assert ui.layout == snapshot
        ui.press("down")
        assert "─ effectiveness_events ─" in ui.text


def test_a_change_of_model(home, snapshot):
    with dashboard(Fixture.old("dimension-change", home).deck(), size=(100, 30)) as ui:
        ui.press("6")
        assert ui.layout == snapshot


def test_an_empty_store_says_that_there_is_nothing_wrong(deck):
    with dashboard(deck) as ui:
        ui.press("6")
        assert "No memory has been embedded yet" in ui.text
        assert "✔ No damage" in ui.text


@pytest.mark.slow
def test_compact_reindex_and_history_length(used, snapshot):
    with dashboard(used) as ui:
        ui.press("6", "index.compact")
        assert ui.layout == snapshot
        ui.press("enter")
        confirm(ui)
        assert (layout(used).fragments, layout(used).versions) == (1, 1)
        ui.press("escape", "index.reindex", "y", "escape")
        assert "covers 3 of 3 rows" in ui.words
        ui.press("index.history")
        ui.type("soon")
        ui.press("enter")
        assert "not a number of days" in ui.words
        ui.press("escape", "index.history")
        ui.type("60")
        ui.press("enter", "y")
        assert "kept for 60 days" in ui.words


@pytest.mark.slow
def test_old_events_go_to_an_archive(used, home):
    log(used, recall(1, time=NOW - 40 * DAY), recall(1))
    with dashboard(used) as ui:
        ui.press("6", "index.expire", "enter")
        ui.type("30")
        ui.press("enter", "enter", "y")
    assert used.events().rows["timestamp"].to_pylist() == [NOW]
    assert len(list(home.glob("memdeck-events-*.jsonl"))) == 1


@pytest.mark.parametrize(
    "fault", [{"tags": "a,b"}, {"status": None}, {"vector": [0.0] * 256}], ids=str
)
def test_f_on_a_problem_mends_it(used, fault):
    add_memories(used, "The faulty one.", **fault)
    assert index_health(used).problems
    with dashboard(used) as ui:
        ui.press("6", "f")
        confirm(ui)
    assert index_health(used).problems == ()


@pytest.mark.slow
def test_reembed_replaces_the_vectors_of_another_model(used):
    add_memories(used, "From before.", embeddingModel="earlier", timestamp=1)
    with dashboard(used) as ui:
        ui.press("6")
        assert "earlier, 256 dimensions, 1 memory" in ui.text
        ui.press("index.reembed", "enter", "enter")
        confirm(ui)
    assert [model.memories for model in index_health(used).models] == [4]


@pytest.mark.slow
def test_a_problem_that_needs_a_person_shows_the_memory(used):
    [broken] = add_memories(used, "The faulty one.", metadataJson="{oops")
    add_memories(used, "A later one.")
    with dashboard(used) as ui:
        ui.press("6", "tab", "enter")
        assert ui.pane.selected_memories() == [broken]


@pytest.mark.slow
def test_a_damaged_table_is_shown_and_repaired(used):
    *_, newest = manifests(used.store.location, "memories").values()
    (used.store.location.folder / "memories.lance/_versions" / newest).write_bytes(b"")
    with dashboard(used) as ui:
        ui.press("6", "tab")
        assert "✖ The table memories is damaged" in ui.words
        ui.press("f")
        confirm(ui)
    assert layout(used).damage == ""


@pytest.mark.slow
def test_read_only_mode_keeps_the_doctor_and_backup_alone(used):
    before = fingerprint(used.settings.store)
    with dashboard(make_deck(used.settings.store, read_only=True)) as ui:
        ui.press("6")
        assert not any(map(ui.offers, ["index.compact", "index.reindex", "index.repair"]))
        assert ui.text.splitlines()[-1].count("^p doctor  backup") == 1
        ui.press("store.files")
        assert "Back up" in ui.text
        ui.press("escape", "index.doctor")
        assert "Doctor: " in ui.text
    assert fingerprint(used.settings.store) == before


def test_memories_that_cannot_be_read_are_a_problem(used, monkeypatch):
    def fail(_):
        raise StoreError("The disk is on fire.", "Put it out.")

    monkeypatch.setattr("memdeck.tui.panes.index.index_health", fail)
    with dashboard(used) as ui:
        ui.press("6")
        assert "✖ The disk is on fire. Run the doctor." in ui.text
