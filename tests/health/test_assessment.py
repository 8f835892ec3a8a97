import numpy as np
import pytest

from memdeck_core.adapter import Area, TodoLink
from memdeck_core.demo import open_demo
from memdeck_core.health import advice, assess, duplicate_rate
from memdeck_core.journal.applying import apply
from memdeck_core.progress import no_progress
from tests.support.events import capture, log, recall
from tests.support.stores import NOW, SCOPE, Fixture, add_memories


def levels_by_link(deck, scope=None):
    return {step.link: step.level for step in assess(deck, scope).steps}


def test_a_low_capture_rate_leads_to_the_skips_of_the_scope_that_has_most(deck):
    log(deck, capture("stored"), capture("skipped", "below-min-chars", scope="project:a"))
    log(deck, *(capture("skipped", "no-positive-signal") for _ in range(3)))
    assert levels_by_link(deck) == {TodoLink(Area.AUDIT, SCOPE, "skips"): "warning"}


def test_no_events_is_never_an_all_clear(deck):
    assert levels_by_link(deck) == {TodoLink(Area.DOCTOR): "no-data"}


def test_empty_recalls_lead_to_the_doctor_once(deck):
    log(deck, *(recall(0) for _ in range(4)))
    assert [step.link for step in assess(deck).steps] == [TodoLink(Area.DOCTOR)]


def test_healthy_metrics_with_no_labels_still_ask_for_an_audit(deck):
    log(deck, capture("stored"), recall(3))
    assert assess(deck).system.level == "healthy"
    assert levels_by_link(deck) == {TodoLink(Area.AUDIT, SCOPE, "recalls"): "watch"}


def test_a_failing_scope_is_named_when_the_total_hides_it(deck):
    log(deck, *(recall(3) for _ in range(90)), *(recall(0, scope="project:a") for _ in range(10)))
    first = assess(deck).steps[0]
    assert (first.cause, first.link) == (
        "project:a: hit rate 0%",
        TodoLink(Area.OVERVIEW, "project:a"),
    )


def test_a_change_of_model_leads_to_the_index(home):
    steps = assess(Fixture.old("dimension-change", home).deck()).steps
    assert steps[0].link == TodoLink(Area.INDEX, topic="width-mismatch")


@pytest.mark.slow
def test_every_kind_of_problem_in_the_demo_is_on_the_list(tmp_path):
    steps = assess(open_demo(tmp_path / "demo", lambda: NOW)).steps
    topics = {step.link.topic for step in steps if step.link.area is Area.FINDINGS}
    assert topics == {
        "secret",
        "injection",
        "contradiction",
        "leak",
        "duplicate",
        "junk",
        "wrong",
        "missing",
    }
    levels = [step.level for step in steps]
    assert levels == sorted(levels, key=lambda level: level != "warning")


def test_a_store_too_large_to_scan_says_so(deck, monkeypatch):
    monkeypatch.setattr(advice, "MAX_SCANNED", 1)
    add_memories(deck, "The same thing.", "The same thing.")
    assert levels_by_link(deck)[TodoLink(Area.FINDINGS)] == "no-data"


def test_duplicates_go_by_cosine_within_a_scope_and_not_by_the_flag(deck):
    flagged = '{"isPotentialDuplicate":true}'
    add_memories(deck, "Use pnpm here.", "Deploys need a tag.", metadataJson=flagged)
    add_memories(deck, "Use pnpm here.", "use pnpm here")
    add_memories(deck, "Deploys need a tag.", scope="project:other")
    add_memories(deck, "Deploys need a tag.", status="merged")
    add_memories(deck, "not embedded", "nor this", vector=np.zeros(256))
    rate = duplicate_rate(deck, None)
    assert (rate.count, rate.n, rate.flagged) == (2, 7, 2)


def test_a_step_for_bad_rows_carries_its_evidence_and_a_fix_that_works(deck):
    hidden = add_memories(deck, "Its status is null.", status=None)
    step = assess(deck).steps[0]
    assert (step.kind, list(step.ids)) == ("hidden-by-null", hidden)
    apply(deck, step.fix(deck, no_progress))
    assert step.kind not in [each.kind for each in assess(deck).steps]
