import pytest

from memdeck_core.actions import plan_erase
from memdeck_core.audit import (
    Label,
    LabellingSession,
    audit_rates,
    audit_result,
    find_audit,
    finish_audit,
    plan_send,
    save_labels,
    step_evidence,
)
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT, pooled_rates
from memdeck_core.audit.records import operator_labels
from memdeck_core.errors import BadInputError, NotFoundError, RefusedError
from memdeck_core.journal import apply
from memdeck_core.store import EVENTS
from memdeck_core.store.tables.audits import AUDIT_LABELS
from tests.support.audits import add_audit, add_skips
from tests.support.stores import add_memories, make_deck


def test_the_last_label_stands_whatever_the_clock_says(deck):
    audit = add_audit(deck, "a1", [{"m1": "noise", "m2": None}])

    save_labels(make_deck(deck.settings.store, now=1), audit, {"t1.1": "relevant"})

    reopened = find_audit(make_deck(deck.settings.store), "a")
    assert [reopened.label(item) for item in reopened.items] == [Label.RELEVANT, None]
    assert reopened.next_screen() == reopened.screens[0]
    assert deck.events().rows.num_rows == 0


def test_a_wrong_label_or_item_saves_nothing(deck):
    audit = add_audit(deck, "a1", [{"m1": None}])

    with pytest.raises(BadInputError, match="relevant, noise, misleading, unsure"):
        save_labels(deck, audit, {"t1.1": "missed"})
    with pytest.raises(NotFoundError, match="no item"):
        save_labels(deck, audit, {"t1.1": "noise", "t9.9": "noise"})
    assert not find_audit(deck, "a1").marks


def test_rates_leave_out_the_unlabelled_the_unsure_and_a_models_labels(deck):
    turns = [{"a": "relevant", "b": "noise", "c": "unsure"}, {"a": "noise", "b": None}, {"c": None}]
    audit = add_audit(deck, "a1", turns)

    audit = save_labels(deck, audit, {"t2.2": "relevant", "t1.2": "misleading"}, model="tiny")

    rates = audit_rates(audit)
    assert (rates["relevant"].count, rates["relevant"].n, rates["misleading"].count) == (1, 3, 0)
    assert (rates[TURNS_WITH_RELEVANT].value, rates["unsure"].value) == (0.5, 0.25)
    assert rates["missed"].value is None
    assert len(operator_labels(deck)) == 4


def test_audits_add_up_and_a_turn_drawn_twice_counts_once(deck):
    add_audit(deck, "a1", [{"m": "noise"}] * 20)
    add_audit(deck, "a2", [{"m": "noise"}] * 19 + [{"m": "relevant"}], events="a1")
    latest = finish_audit(
        deck, add_audit(deck, "a3", [{"m": "relevant"}] * 15 + [{"m": "noise"}] * 5)
    )

    overlapping = audit_result(deck, find_audit(deck, "a2"))
    improved = audit_result(deck, latest)

    assert not overlapping.changes["relevant"].beyond_chance
    assert any("also judged 20" in caveat for caveat in overlapping.caveats)
    assert improved.changes["relevant"].value == pytest.approx(0.7)
    assert improved.changes["relevant"].beyond_chance
    assert (improved.pooled["relevant"].count, improved.pooled["relevant"].n) == (16, 40)
    assert improved.pooled == pooled_rates(deck)
    assert 40 < improved.wanted["relevant"] < 60
    assert improved.needed["relevant"] == 0, "Every recent turn is labelled"
    assert find_audit(deck, "latest").finished == deck.now()


def test_an_erased_memory_and_a_removed_event_leave_a_working_audit(deck):
    erased, kept = add_memories(deck, "The door code is kept in the blue folder.", "Use pnpm.")
    (skip,) = add_skips(deck, "Retries need an idempotency key.")
    stale = add_audit(deck, "a1", [{erased: "relevant", kept: "relevant"}], {skip: "missed"})

    apply(deck, plan_erase(deck, [erased]))
    deck.store.table(EVENTS).delete([skip])
    audit = save_labels(deck, stale, {"t1.1": "misleading"})

    turn, skipped = step_evidence(deck, audit, audit.steps).values()
    assert [memory.text for memory in turn.memories.values()] == ["Use pnpm."]
    assert (turn.message.text, skipped.reply.text) == (None, None)
    assert erased not in deck.store.snapshot(AUDIT_LABELS).read()["memoryId"].to_pylist()
    assert audit_rates(audit)["missed"].count == 1
    assert [change.id for change in plan_send(deck, audit).changes] == [kept]


def test_labels_that_could_not_be_saved_are_saved_with_the_next(deck):
    session = LabellingSession(deck, add_audit(deck, "a1", [{"a": None, "b": None}]))
    session.toggle(session.screen.items[0], Label.RELEVANT)
    deck.store.read_only = True
    with pytest.raises(RefusedError):
        session.save()

    deck.store.read_only = False
    session.settle()
    session.save()

    marks = find_audit(deck, "a1").marks
    assert {item: mark.label for item, mark in marks.items()} == {
        "t1.1": "relevant",
        "t1.2": "noise",
    }
    assert not session.has_unsaved
