"""Applying again what a running agent has overwritten."""

import pytest

from memdeck_core.actions import (
    plan_consolidate,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_enable,
    plan_erase,
    plan_move,
    plan_promote,
    plan_reconcile,
)
from memdeck_core.journal import apply, plan_undo
from tests.support import outside
from tests.support.cli import flags, memdeck
from tests.support.stores import SCOPE, add_memories, fingerprint

TEXT = "Deploys go through the staging cluster first."
CHANGES = {
    "delete": lambda deck, id_: plan_delete(deck, [id_]),
    "erase": lambda deck, id_: plan_erase(deck, [id_]),
    "disable": lambda deck, id_: plan_disable(deck, [id_]),
    "promote": lambda deck, id_: plan_promote(deck, [id_]),
    "move": lambda deck, id_: plan_move(deck, SCOPE, "new"),
    "edit": lambda deck, id_: plan_edit(deck, id_, "Deploys go straight to production."),
    "merge": lambda deck, id_: plan_consolidate(deck, SCOPE),
}


def without_usage(deck):
    return sorted(
        ({**row, "lastRecalled": 0, "recallCount": 0} for row in outside.contents(deck)), key=repr
    )


@pytest.mark.parametrize("kind", CHANGES)
def test_what_a_stale_copy_undid_is_applied_again_each_time(deck, kind):
    id_, _ = add_memories(deck, TEXT, TEXT)
    stale = outside.row_of(deck, id_)
    apply(deck, CHANGES[kind](deck, id_))
    wanted = without_usage(deck)
    for recalls in (1, 2):
        outside.write_back(deck, stale, lastRecalled=recalls)
        assert without_usage(deck) != wanted
        apply(deck, plan_reconcile(deck, mend=False))
        assert without_usage(deck) == wanted
        assert plan_reconcile(deck).is_empty


def test_looking_warns_and_writes_nothing(deck):
    [id_] = add_memories(deck, TEXT)
    stale = outside.row_of(deck, id_)
    apply(deck, plan_delete(deck, [id_]))
    outside.recall(deck, stale)
    before = fingerprint(deck.settings.store)
    assert "memdeck reconcile" in memdeck("list", "--json", *flags(deck)).stderr
    assert fingerprint(deck.settings.store) == before
    assert memdeck("reconcile", "--yes", *flags(deck)).stderr == ""


def test_undo_passes_over_a_reconcile_and_retires_the_tombstone(deck):
    [id_] = add_memories(deck, TEXT)
    stale = outside.row_of(deck, id_)
    apply(deck, plan_delete(deck, [id_]))
    outside.recall(deck, stale)
    apply(deck, plan_reconcile(deck))
    apply(deck, plan_undo(deck))
    assert plan_reconcile(deck).is_empty
    assert outside.contents(deck) == [stale]


@pytest.mark.parametrize("scope", [SCOPE, "third"])
def test_a_deliberate_demote_is_left_alone_even_after_later_recalls(deck, scope):
    [id_] = add_memories(deck, TEXT)
    apply(deck, plan_promote(deck, [id_]))
    outside.recall(deck, outside.row_of(deck, id_))
    outside.write_back(deck, outside.row_of(deck, id_), scope=scope)
    outside.recall(deck, outside.row_of(deck, id_))
    assert plan_reconcile(deck).is_empty


def test_a_deliberate_forget_or_delete_is_left_alone(deck):
    forgotten, deleted = add_memories(deck, "one", "two", status="disabled")
    apply(deck, plan_enable(deck, [forgotten, deleted]))
    outside.write_back(deck, outside.row_of(deck, forgotten), status="disabled")
    outside.dataset(deck).delete(f"id = '{deleted}'")
    assert plan_reconcile(deck).is_empty


def test_duplicate_rows_and_unreadable_tags_are_mended_only_when_asked(deck):
    add_memories(deck, "same", id="twice", lastRecalled=9, tags="a,b")
    add_memories(deck, "same", id="twice", lastRecalled=1)
    add_memories(deck, "one text", "another text", id="clash")
    add_memories(deck, "fine", id="tagged", tags='["a"]')
    assert plan_reconcile(deck, mend=False).is_empty
    apply(deck, plan_reconcile(deck))
    rows = [(r["id"], r["lastRecalled"], r["tags"]) for r in outside.contents(deck)]
    assert rows == [*[("clash", 0, None)] * 2, ("tagged", 0, '["a"]'), ("twice", 9, None)]
