"""Votes, reports of missing memories, and sending an audit's labels as both."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from memdeck_core.actions import (
    memory_history,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_erase,
    plan_reconcile,
    plan_remember,
)
from memdeck_core.audit import (
    mark_useful,
    mark_wrong,
    plan_send,
    report_missing,
    save_labels,
    withdraw_vote,
)
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.health import effectiveness
from memdeck_core.journal import apply, plan_undo
from memdeck_core.scopes import current_scope, list_scopes
from memdeck_core.search.scoring import Votes, count_votes
from memdeck_core.store import EVENTS
from memdeck_core.store.events import new_event
from tests.support import outside
from tests.support.audits import add_audit, add_skips
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, SCOPE, Fixture, add_memories, make_deck
from tests.support.tools import call
from tests.support.tui import dashboard

TEXT = "The staging database listens on port 5432."


def votes(deck, memory):
    """Count the events on a memory as the plugin's ranking does."""
    return count_votes(deck.events().rows, None, 0, float("inf")).get(memory, Votes())


def log_vote(deck, memory, metadata, **fields):
    event = new_event("feedback", SCOPE, NOW - 1000, metadata, memoryId=memory, **fields)
    deck.store.table(EVENTS).append([event])


def feedback(deck):
    rows = deck.events().within(kind="feedback", text=True).to_pylist()
    return sorted((row["feedbackType"], row["memoryId"] or row["text"]) for row in rows)


def test_a_vote_by_prefix_is_logged_with_the_full_id_in_the_memorys_scope(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    mark_useful(deck, memory[:8])
    rows = deck.events().with_text.to_pylist()
    mark_useful(deck, memory[:8], helpful=False)
    rows += deck.events().with_text.to_pylist()
    mark_wrong(deck, memory[:8], " outdated ")
    rows += deck.events().with_text.to_pylist()

    assert {(row["memoryId"], row["scope"]) for row in rows} == {(memory, SCOPE)}
    assert [(row["feedbackType"], row["helpful"], row["reason"]) for row in rows] == [
        ("useful", 1, ""),
        ("useful", 0, ""),
        ("wrong", -1, "outdated"),
    ]


def test_a_vote_on_a_global_memory_can_be_kept_to_one_project(deck):
    (shared,) = add_memories(deck, "Prefer tabs.", scope="global")

    assert mark_useful(deck, shared)["scope"] == "global"
    assert mark_useful(deck, shared, scope=SCOPE)["scope"] == SCOPE


def test_a_vote_that_could_not_count_and_an_empty_report_are_refused(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    with pytest.raises(BadInputError, match="would not count"):
        mark_wrong(deck, memory, scope="project:other")
    with pytest.raises(BadInputError, match="empty"):
        report_missing(deck, " \n", SCOPE)
    assert deck.events().rows.num_rows == 0


@pytest.mark.parametrize("name", ["v0.1.1", "v0.2.0"])
def test_feedback_fits_a_store_with_an_old_events_table_or_none(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    memory = deck.memories().table.to_pylist()[0]
    before = effectiveness(deck, memory["scope"])["feedback"]["wrong"]

    mark_wrong(deck, memory["id"])

    assert effectiveness(deck, memory["scope"])["feedback"]["wrong"] == before + 1


def test_the_commands_print_the_event_that_they_wrote(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    vote = memdeck_json("feedback", "useful", memory[:8], "--no", *flags(deck))
    report = memdeck_json(
        *flags(deck), "feedback", "missing", "Port 81", "--scope", SCOPE, "--label", "ports"
    )
    refusal = memdeck("feedback", "wrong", memory, "--read-only", *flags(deck), exit_code=1)

    assert (vote["memoryId"], vote["helpful"]) == (memory, 0)
    assert (report["text"], json.loads(report["labelsJson"])) == ("Port 81", ["ports"])
    assert "read-only" in refusal.stderr
    assert deck.events().rows["id"].to_pylist() == [vote["id"], report["id"]]


@pytest.mark.slow
def test_three_presses_are_one_vote_which_can_be_withdrawn(deck):
    (memory,) = add_memories(deck, TEXT)
    with dashboard(deck) as ui:
        ui.press("2", "feedback.useful", "feedback.useful", "feedback.useful")
        assert votes(deck, memory) == Votes(helpful=1)
        ui.press("feedback.not-useful")
        assert votes(deck, memory) == Votes(unhelpful=1)
        ui.press("feedback.withdraw")
        assert votes(deck, memory) == Votes()


def test_the_command_line_and_the_tools_share_one_vote(deck):
    (memory,) = add_memories(deck, TEXT)
    same_person = Deck(deck.settings)

    memdeck("feedback", "useful", memory, *flags(deck))
    call(same_person, "memory_feedback_useful", id=memory, helpful=True)
    assert votes(deck, memory) == Votes(helpful=1)
    call(same_person, "memory_feedback_wrong", id=memory)
    assert votes(deck, memory) == Votes(wrong=1)
    call(same_person, "memory_feedback_withdraw", id=memory)
    assert votes(deck, memory) == Votes()

    vote = memdeck_json("feedback", "wrong", memory, *flags(deck))
    assert memdeck_json("feedback", "withdraw", memory, *flags(deck))["withdrawn"] == [vote["id"]]
    assert "no vote" in memdeck("feedback", "withdraw", memory, *flags(deck)).stdout


def test_undo_takes_back_the_vote_and_not_the_change_before_it(deck):
    memory, other = add_memories(deck, TEXT, "Use pnpm.")
    apply(deck, plan_disable(deck, [other]))
    memdeck("feedback", "useful", memory, *flags(deck))
    memdeck("feedback", "wrong", memory, *flags(deck))

    apply(deck, plan_undo(deck))

    assert votes(deck, memory) == Votes(helpful=1)
    assert deck.memories().get(other).status == "disabled"


def test_other_peoples_votes_and_the_plugins_stay_but_unsigned_repeats_go(deck):
    (memory,) = add_memories(deck, TEXT)
    source = {"source": "memory_feedback_useful"}
    for metadata in (source, source | {"via": "memdeck"}, source | {"via": "memdeck"}):
        log_vote(deck, memory, metadata, feedbackType="useful", helpful=1)

    mark_wrong(deck, memory)
    mark_useful(Deck(deck.settings, actor="colleague"), memory, helpful=False)
    assert votes(deck, memory) == Votes(helpful=1, unhelpful=1, wrong=1)

    withdraw_vote(deck, memory)
    assert votes(deck, memory) == Votes(helpful=1, unhelpful=1)


def test_votes_cast_at_once_or_in_several_scopes_leave_one(deck):
    (memory,) = add_memories(deck, TEXT, scope="global")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda scope: mark_useful(deck, memory, scope=scope), [None, SCOPE] * 2))
    assert votes(deck, memory) == Votes(helpful=1)


def test_an_audit_and_a_vote_by_hand_replace_each_other(deck):
    (memory,) = add_memories(deck, TEXT)
    mark_useful(deck, memory)
    assert plan_send(deck, add_audit(deck, "a1", [{memory: "relevant"}])).is_empty

    plan = plan_send(deck, add_audit(deck, "a2", [{memory: "misleading"}]))
    mark_useful(deck, memory, helpful=False)
    apply(deck, plan)
    assert votes(deck, memory) == Votes(wrong=1)

    mark_useful(deck, memory)
    assert votes(deck, memory) == Votes(helpful=1)


def test_a_correction_lifts_the_penalty_and_its_undo_restores_it(deck):
    (memory,) = add_memories(deck, TEXT)
    log_vote(deck, memory, {"source": "memory_feedback_wrong"}, feedbackType="wrong")
    mark_wrong(deck, memory)

    apply(deck, plan_edit(deck, memory, "The staging database listens on port 6543."))
    assert votes(deck, memory) == Votes()
    assert effectiveness(deck, SCOPE)["feedback"]["wrong"] == 2
    assert [happening.kind for happening in memory_history(deck, memory)].count("wrong") == 2

    apply(deck, plan_undo(deck))
    assert votes(deck, memory) == Votes(wrong=2)


def test_a_correction_that_is_left_alone_lifts_nothing(deck):
    (memory,) = add_memories(deck, TEXT)
    mark_wrong(deck, memory)
    plan = plan_edit(deck, memory, "The staging database listens on port 6543.")
    apply(deck, plan_disable(deck, [memory]))

    assert not apply(deck, plan).applied
    assert votes(deck, memory) == Votes(wrong=1)


def test_erasing_a_memory_takes_its_lifted_and_replaced_votes(deck):
    (memory,) = add_memories(deck, TEXT)
    mark_wrong(deck, memory, "The ferret moved it.", undoable=True)
    mark_wrong(deck, memory, "The ferret moved it again.", undoable=True)
    apply(deck, plan_edit(deck, memory, "The staging database listens on port 6543."))

    apply(deck, plan_erase(deck, [memory]))

    assert outside.files_holding(deck.settings.store, "ferret") == []


def test_a_report_starts_no_scope_outside_a_project_or_by_a_typo(deck):
    add_memories(deck, TEXT, scope="shop")

    outside_project = memdeck("feedback", "missing", "Tags.", *flags(deck), exit_code=1)
    typo = memdeck("feedback", "missing", "Tags.", "--scope", "shpo", *flags(deck), exit_code=1)

    assert "in no project" in outside_project.stderr
    assert "Did you mean shop" in typo.stderr
    assert [info.scope for info in list_scopes(deck)] == ["shop"]


def test_a_report_goes_to_a_project_that_has_no_memory_yet(deck, home, monkeypatch):
    subprocess.run(["git", "init", "-q", str(home / "shop")], check=True)
    monkeypatch.chdir(home / "shop")

    report = memdeck_json("feedback", "missing", "Tags are signed.", *flags(deck))

    assert report["scope"] == current_scope(make_deck(deck.settings.store))


def test_a_plan_says_that_it_starts_a_scope(deck):
    add_memories(deck, TEXT, scope="shop")
    assert "This starts a new scope, shpo." in plan_remember(deck, "Use pnpm.", "shpo").notes
    assert not plan_remember(deck, "Use pnpm.", "shop").notes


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


@pytest.mark.parametrize("voter", ["the operator", "the agent"])
def test_a_memory_that_was_since_marked_wrong_gets_no_useful_vote(deck, voter):
    (memory,) = add_memories(deck, TEXT)
    audit = add_audit(deck, "a1", [{memory: "relevant"}])
    if voter == "the agent":
        log_vote(deck, memory, {"source": "memory_feedback_wrong"}, feedbackType="wrong")
    else:
        mark_wrong(deck, memory)

    plan = plan_send(deck, audit)

    assert plan.is_empty
    assert "Left out, since marked wrong: 1." in plan.notes


def test_a_label_on_a_later_turn_replaces_the_operators_wrong_vote(deck):
    (memory,) = add_memories(deck, TEXT)
    mark_wrong(make_deck(deck.settings.store, now=NOW - 3_600_000), memory)
    apply(deck, plan_send(deck, add_audit(deck, "a1", [{memory: "relevant"}])))
    assert votes(deck, memory) == Votes(helpful=1)
