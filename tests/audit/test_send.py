import json

from memdeck_core.actions.memories import plan_delete, plan_edit
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.audit.feedback import plan_send
from memdeck_core.audit.records import save_labels
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from tests.support.audits import add_audit, add_skips
from tests.support.stores import SCOPE, add_memories


def feedback(deck):
    rows = deck.events().within(kind="feedback", text=True).to_pylist()
    return sorted((row["feedbackType"], row["memoryId"] or row["text"]) for row in rows)


def test_each_memory_gets_one_vote_and_noise_gets_none(deck):
    good, bad, idle, guessed = add_memories(deck, "good", "bad", "idle", "guessed")
    (shared,) = add_memories(deck, "shared", scope="global")
    lost, chatter = add_skips(deck, "Retries need an idempotency key.", "Thanks!")
    turns = [
        {good: "relevant", bad: "misleading", idle: "noise", guessed: None},
        {good: "relevant", bad: "relevant", shared: "relevant"},
        {good: "noise", idle: "unsure"},
    ]
    audit = add_audit(deck, "a1", turns, {lost: "missed", chatter: "rightly-skipped"})
    audit = save_labels(deck, audit, {"t1.4": "relevant"}, model="tiny")

    apply(deck, plan_send(deck, audit))

    wanted = [("useful", good), ("useful", shared), ("wrong", bad)]
    assert feedback(deck) == sorted([*wanted, ("missing", "Retries need an idempotency key.")])
    for row in deck.events().within(kind="feedback").to_pylist():
        voter = {"voter": "tester"} if row["memoryId"] else {}
        assert json.loads(row["metadataJson"]) == {"source": "memdeck-audit", "audit": "a1"} | voter
        assert (row["scope"], row["helpful"]) == (
            SCOPE,
            1 if row["feedbackType"] == "useful" else -1,
        )


def test_sending_is_safe_to_repeat_and_can_be_undone(deck):
    (memory,) = add_memories(deck, "good")
    audit = add_audit(deck, "a1", [{memory: "relevant"}])
    racing = plan_send(deck, audit)

    apply(deck, plan_send(deck, audit))
    assert not apply(deck, racing).applied
    assert plan_send(deck, add_audit(deck, "a2", [{memory: "relevant"}])).is_empty
    apply(deck, plan_undo(deck))
    assert feedback(deck) == []

    apply(deck, plan_send(deck, audit))
    apply(deck, plan_reconcile(deck))
    assert feedback(deck) == [("useful", memory)]


def test_a_changed_label_replaces_the_vote(deck):
    (memory,) = add_memories(deck, "doubtful")
    audit = add_audit(deck, "a1", [{memory: "relevant"}])
    apply(deck, plan_send(deck, audit))

    audit = save_labels(deck, audit, {"t1.1": "misleading"})
    apply(deck, plan_send(deck, audit))
    assert feedback(deck) == [("wrong", memory)]

    apply(deck, plan_send(deck, save_labels(deck, audit, {"t1.1": "noise"})))
    assert feedback(deck) == []


def test_a_memory_that_was_corrected_or_deleted_gets_no_vote(deck):
    corrected, deleted = add_memories(deck, "The port is 80.", "Use npm.")
    audit = add_audit(deck, "a1", [{corrected: "misleading", deleted: "misleading"}])
    apply(deck, plan_edit(deck, corrected, "The port is 8080."))
    apply(deck, plan_delete(deck, [deleted]))

    plan = plan_send(deck, audit)

    assert plan.is_empty
    assert "corrected since it was injected: 1" in " ".join(plan.notes)
    assert "no longer in the store: 1" in " ".join(plan.notes)
