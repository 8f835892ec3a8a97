import threading

import pytest

from memdeck.tui.panes.evals import pane
from memdeck_core.evals import EvalStore
from memdeck_core.search import applied_ranker
from tests.support.evals import add_learnable_pack, add_pack, configure, manifest, write
from tests.support.stores import HOSTILE_TEXTS, add_memories, make_deck
from tests.support.tools import call
from tests.support.tui import dashboard


@pytest.mark.slow
def test_with_no_pack_it_says_how_to_get_one(deck, snapshot, tmp_path):
    add_memories(deck, "The API listens on port 8080.")
    cases = ({"prompt": text} for text in HOSTILE_TEXTS)
    source = write(tmp_path / "p.json", manifest(*cases, name="[bold]p", title=HOSTILE_TEXTS[1]))
    with dashboard(deck) as ui:
        ui.press("8")
        assert ui.layout == snapshot
        ui.press("evals.labels")
        assert "Label some turns" in ui.words
        ui.press("escape", "evals.tune")
        assert "Too few labels" in ui.words
        ui.press("escape", "evals.import")
        ui.type(str(source))
        ui.press("enter", "evals.run", "c")
        assert "markup [/x]" in ui.text
        assert "\x1b" not in ui.text


def test_two_runs_are_compared_case_by_case(deck, snapshot):
    port, _ = add_memories(deck, "The API listens on port 8080.", "Lunch is at noon.")
    add_pack(
        deck,
        {"prompt": "Which port does the API use?", "expectedIds": [port]},
        {"prompt": "zebra quagga", "expectNothing": True},
    )
    write(EvalStore.of(deck).runs / "bad.json", {"schemaVersion": 2})
    with dashboard(deck) as ui:
        ui.press("8", "evals.run", "evals.try")
        ui.type("weights.relevant_words=0")
        ui.press("enter")
        ui.clear_toasts()
        assert ui.layout == snapshot(name="pane")
        ui.press("enter", "enter")
        assert ui.layout == snapshot(name="comparison")
        ui.press("escape", "evals.invalid")
        assert "schemaVersion must be 1." in ui.words


def test_shadow_differences_show_what_the_candidate_would_lose(deck):
    add_memories(deck, "The API listens on port 8080.")
    strict = "weights.relevant_meaning=9 weights.relevant_words=9"
    configure(evalHarnessEnabled=True, evalShadowModeEnabled=True, evalShadowCandidate=strict)
    deck = make_deck(deck.settings.store)
    call(deck, "memory_recall", query="Which port does the API listen on?")
    with dashboard(deck) as ui:
        ui.press("8", "evals.shadows")
        assert "it differed in 1" in ui.words
        assert "- The API listens on port 8080." in ui.words


@pytest.mark.slow
def test_a_tuning_shows_its_gain_and_asks_before_it_is_used(deck):
    add_learnable_pack(deck)
    with dashboard(deck) as ui:
        ui.press("8", "evals.tune")
        assert "0.500 → 1.000" in ui.words
        ui.press("enter")
        assert applied_ranker(deck).name == "untuned"
        ui.press("y")
        assert applied_ranker(deck).learned
        assert f"Ranker: {applied_ranker(deck).name}" in ui.text


def test_a_run_can_be_cancelled(deck, monkeypatch):
    add_pack(deck, {"prompt": "port"})
    go_on = threading.Event()
    run_pack = pane.run_pack

    def held_up(*arguments):
        arguments[-1]("Waiting", 0, 1)
        go_on.wait()
        return run_pack(*arguments)

    monkeypatch.setattr(pane, "run_pack", held_up)
    with dashboard(deck) as ui:
        try:
            ui.press("8")
            ui.press("evals.run", settle=False)
            ui.wait_for("Waiting")
            ui.press("escape", settle=False)
        finally:
            go_on.set()
        ui.wait_for("Cancelled.")
    assert not EvalStore.of(deck).runs.exists()
