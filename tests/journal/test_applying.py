"""A plan touches only the rows that were previewed, and undo writes them back exactly."""

import pytest

from memdeck_core.actions import (
    plan_clear,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_move,
    plan_promote,
    plan_reconcile,
    plan_remember,
)
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.journal import apply, history, plan_undo
from tests.support import outside
from tests.support.stores import OLD_STORES, SCOPE, Fixture, add_memories, fingerprint, make_deck

CHANGES = {
    "delete": lambda deck, id_, scope: plan_delete(deck, [id_]),
    "clear": lambda deck, id_, scope: plan_clear(deck, scope),
    "promote": lambda deck, id_, scope: plan_promote(deck, [id_]),
    "move": lambda deck, id_, scope: plan_move(deck, scope, "elsewhere"),
    "edit": lambda deck, id_, scope: plan_edit(deck, id_, "Reworded."),
    "remember": lambda deck, id_, scope: plan_remember(deck, "New.", scope),
}


@pytest.mark.slow
def test_undo_restores_every_column_of_every_row_after_a_restart(visible):
    [doubled] = visible.expected["ids_with_several_rows"]
    deck = visible.deck()
    before, scope = outside.contents(deck), deck.memories().find(doubled).scope
    for kind, make in CHANGES.items():
        untouched = fingerprint(visible.store)
        plan = make(deck, doubled, scope)
        assert fingerprint(visible.store) == untouched, kind
        apply(deck, plan)
        assert outside.contents(deck) != before, kind
        deck = visible.deck()
        apply(deck, plan_undo(deck))
        assert outside.contents(deck) == before, kind


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores_are_changed_and_restored_in_their_own_schema(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    before, schema = outside.contents(deck), outside.dataset(deck).schema
    memory = next(row for row in before if row["scope"] != "global")
    for kind in ("clear", "promote", "edit"):
        assert apply(deck, CHANGES[kind](deck, memory["id"], memory["scope"])).applied
        apply(deck, plan_undo(deck))
    assert (outside.contents(deck), outside.dataset(deck).schema) == (before, schema)


def test_undo_restores_a_column_that_memdeck_does_not_know(deck):
    [id_] = add_memories(deck, "one")
    outside.dataset(deck).add_columns({"later": "'kept'"})
    apply(deck, plan_delete(deck, [id_]))
    apply(deck, plan_undo(deck))
    assert outside.row_of(deck, id_)["later"] == "kept"


def test_rows_written_or_changed_after_the_preview_are_left_alone(deck):
    previewed, moved, recalled = add_memories(deck, "previewed", "moved", "recalled")
    plan = plan_clear(deck, SCOPE)
    [later] = add_memories(deck, "later")
    outside.write_back(deck, outside.row_of(deck, moved), scope="global")
    outside.recall(deck, outside.row_of(deck, recalled))
    outcome = apply(deck, plan)
    assert {c.id for c in outcome.changes} == {previewed, recalled}
    assert [c.id for c in outcome.left_alone] == [moved]
    assert {row["id"] for row in outside.contents(deck)} == {later, moved}


def test_a_row_that_is_briefly_absent_is_still_changed(deck):
    gone, promoted = add_memories(deck, "gone", "promoted")
    for id_, plan in (
        (gone, plan_delete(deck, [gone])),
        (promoted, plan_promote(deck, [promoted])),
    ):
        row = outside.row_of(deck, id_)
        outside.dataset(deck).delete(f"id = '{id_}'")
        assert apply(deck, plan).applied
        assert id_ not in [row["id"] for row in outside.contents(deck)]
        outside.recall(deck, row)
    apply(deck, plan_reconcile(deck))
    assert [(r["id"], r["scope"]) for r in outside.contents(deck)] == [(promoted, "global")]


def test_undo_keeps_the_usage_recorded_since(deck):
    [id_] = add_memories(deck, "one")
    apply(deck, plan_promote(deck, [id_]))
    outside.recall(deck, outside.row_of(deck, id_))
    apply(deck, plan_undo(deck))
    assert (deck.memories().find(id_).scope, deck.memories().find(id_).recall_count) == (SCOPE, 1)


def test_undo_gives_each_row_of_an_id_its_own_value_back(deck):
    add_memories(deck, "one", id="twice", status="disabled")
    add_memories(deck, "one", id="twice")
    before = outside.contents(deck)
    apply(deck, plan_disable(deck, ["twice"]))
    assert deck.memories().find("twice").status == "disabled"
    apply(deck, plan_undo(deck))
    assert outside.contents(deck) == before


def test_undo_goes_by_sequence_whatever_the_clock_says(deck):
    first, second = add_memories(deck, "one", "two")
    apply(deck, plan_delete(deck, [first]))
    earlier = make_deck(deck.settings.store, now=5)
    apply(earlier, plan_delete(earlier, [second]))
    assert [c.id for c in apply(deck, plan_undo(deck)).changes] == [second]
    assert [c.id for c in apply(deck, plan_undo(deck)).changes] == [first]
    with pytest.raises(NotFoundError, match="nothing to undo"):
        plan_undo(deck)
    apply(deck, plan_undo(deck, "4"))
    assert [(a.id, a.undone) for a in history(deck)][-2:] == [("2", True), ("1", False)]
    assert deck.memories().get(first) is None


def test_undo_out_of_order_is_refused_only_for_the_same_rows(deck):
    first, second = add_memories(deck, "one", "two")
    for plan in (plan_promote, plan_delete):
        apply(deck, plan(deck, [first]))
    apply(deck, plan_delete(deck, [second]))
    with pytest.raises(RefusedError, match="undo 2"):
        plan_undo(deck, "1")
    assert apply(deck, plan_undo(deck, "2")).applied


def test_one_undo_confirmed_twice_is_applied_once(deck):
    apply(deck, plan_delete(deck, add_memories(deck, "one")))
    plan = plan_undo(deck)
    assert [apply(deck, plan).applied for _ in range(2)] == [True, False]
    assert len(outside.contents(deck)) == 1
