import numpy as np

from memdeck_core.demo import open_demo
from memdeck_core.health import advice
from memdeck_core.health.assessment import assess
from memdeck_core.health.duplicates import duplicates
from memdeck_core.health.steps import Fix, Place
from tests.support.events import capture, log, recall
from tests.support.stores import NOW, SCOPE, Fixture, add_memories


def fixes(deck, scope=None):
    return {step.fix: step.verdict for step in assess(deck, scope).steps}


def test_a_low_capture_rate_leads_to_the_skips_of_the_scope_that_has_most(deck):
    log(deck, capture("stored"), capture("skipped", "below-min-chars", scope="project:a"))
    log(deck, *(capture("skipped", "no-positive-signal") for _ in range(3)))
    assert fixes(deck) == {Fix(Place.AUDIT, SCOPE, "skips"): "warning"}


def test_no_events_is_never_an_all_clear(deck):
    assert fixes(deck) == {Fix(Place.DOCTOR): "no-data"}


def test_empty_recalls_lead_to_the_doctor_once(deck):
    log(deck, *(recall(0) for _ in range(4)))
    assert [step.fix for step in assess(deck).steps] == [Fix(Place.DOCTOR)]


def test_healthy_metrics_with_no_labels_still_ask_for_an_audit(deck):
    log(deck, capture("stored"), recall(3))
    assert assess(deck).system.verdict == "healthy"
    assert fixes(deck) == {Fix(Place.AUDIT, SCOPE, "recalls"): "watch"}


def test_a_failing_scope_is_named_when_the_total_hides_it(deck):
    log(deck, *(recall(3) for _ in range(90)), *(recall(0, scope="project:a") for _ in range(10)))
    first = assess(deck).steps[0]
    assert (first.problem, first.fix) == (
        "project:a: hit rate 0%",
        Fix(Place.OVERVIEW, "project:a"),
    )


def test_a_change_of_model_leads_to_the_index(home):
    steps = assess(Fixture.old("dimension-change", home).deck()).steps
    assert steps[0].fix == Fix(Place.INDEX, topic="width-mismatch")


def test_every_kind_of_problem_in_the_demo_is_on_the_list(tmp_path):
    steps = assess(open_demo(tmp_path / "demo", lambda: NOW)).steps
    found = {step.fix.topic for step in steps if step.fix.place is Place.FINDINGS}
    assert found == {
        "secret",
        "injection",
        "contradiction",
        "leak",
        "duplicate",
        "junk",
        "wrong",
        "missing",
    }
    verdicts = [step.verdict for step in steps]
    assert verdicts == sorted(verdicts, key=lambda verdict: verdict != "warning")


def test_a_store_too_large_to_scan_says_so(deck, monkeypatch):
    monkeypatch.setattr(advice, "MOST_SCANNED", 1)
    add_memories(deck, "The same thing.", "The same thing.")
    assert fixes(deck)[Fix(Place.FINDINGS)] == "no-data"


def test_duplicates_go_by_cosine_within_a_scope_and_not_by_the_flag(deck):
    flagged = '{"isPotentialDuplicate":true}'
    add_memories(deck, "Use pnpm here.", "Deploys need a tag.", metadataJson=flagged)
    add_memories(deck, "Use pnpm here.", "use pnpm here")
    add_memories(deck, "Deploys need a tag.", scope="project:other")
    add_memories(deck, "Deploys need a tag.", status="merged")
    add_memories(deck, "not embedded", "nor this", vector=np.zeros(256))
    found = duplicates(deck, None)
    assert (found.count, found.n, found.flagged) == (2, 7, 2)
