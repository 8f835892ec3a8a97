"""One standing vote for each person and memory, and where a report of a missing memory goes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.history import memory_history
from memdeck_core.actions.memories import plan_disable, plan_edit, plan_remember
from memdeck_core.audit.feedback import mark_useful, mark_wrong, plan_send, withdraw_vote
from memdeck_core.deck import Deck
from memdeck_core.health.summaries import effectiveness
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.scopes.catalog import current_scope, list_scopes
from memdeck_core.search.scoring import Votes, count_votes
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support import outside
from tests.support.audits import add_audit
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, SCOPE, add_memories, make_deck
from tests.support.tools import call
from tests.support.tui import dashboard

TEXT = "The staging database listens on port 5432."


def votes(deck, memory):
    """Count the events on a memory as the plugin's ranking does."""
    return count_votes(deck.events().rows, None, 0, float("inf")).get(memory, Votes())


def log_vote(deck, memory, metadata, **fields):
    event = new_event("feedback", SCOPE, NOW - 1000, metadata, memoryId=memory, **fields)
    deck.store.table(EVENTS).append([event])


def test_three_presses_are_one_vote_which_can_be_withdrawn(deck):
    (memory,) = add_memories(deck, TEXT)
    with dashboard(deck) as ui:
        ui.press("2", "+", "+", "+")
        assert votes(deck, memory) == Votes(helpful=1)
        ui.press("-")
        assert votes(deck, memory) == Votes(unhelpful=1)
        ui.press("V")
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
