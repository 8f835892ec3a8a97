"""How an audit ends, and the audit of a fix."""

import pytest

from memdeck_core import audit as audits
from memdeck_core.audit import FollowUp, ItemKind
from memdeck_core.errors import NotFoundError
from memdeck_core.scopes import resolve_scope
from tests.support.audits import add_audit, true_labels
from tests.support.stores import NOW


@pytest.mark.parametrize(
    ("turns", "skips", "sentence", "follow_up"),
    [
        ([{"a": "relevant"}, {"b": "noise"}], {}, "Memory helped in 1 of 2 turns.", "OVERVIEW"),
        (
            [{"a": "misleading"}],
            {},
            "Memory helped in 0 of 1 turn. In 1 a memory misled.",
            "CORRECT",
        ),
        (
            [],
            {"e": "missed"},
            "No turn has been judged. 1 skipped reply should have been stored.",
            "CAPTURE",
        ),
        ([{"a": "relevant"}, {"b": None}], {}, "Memory helped in 1 of 1 turn.", "LABEL"),
    ],
)
def test_an_audit_ends_with_a_sentence_and_a_next_step(deck, turns, skips, sentence, follow_up):
    conclusion = audits.audit_result(deck, add_audit(deck, "a1", turns, skips)).conclusion
    assert (conclusion.sentence, conclusion.follow_up) == (sentence, FollowUp[follow_up])


@pytest.mark.slow
def test_an_audit_draws_searches_and_asks_for_no_more_labels_than_there_are(visible):
    deck = visible.deck("local")
    audit = audits.start_audit(deck, resolve_scope(deck, "shop-api"), 15, seed=1)
    searches = {
        step.event_id: [item.memory_id for item in step.items]
        for step in audit.steps_of(ItemKind.SEARCH)
    }
    truths = visible.expected["manual_searches"][:3]
    assert searches == {truth["event_id"]: truth["result_ids"] for truth in truths}

    result = audits.audit_result(deck, audits.save_labels(deck, audit, true_labels(visible, audit)))
    assert result.conclusion.follow_up is FollowUp.RANKING
    assert result.rates["turns-with-relevant"].n == 15, "Searches are no turns"
    assert result.rates["searches-with-relevant"].n == 3
    assert result.needed["missed"] == audit.population.skips - 15 < result.wanted["missed"]
    assert "too few" in audits.describe_trend(result)[-1]


@pytest.mark.slow
def test_the_audit_of_a_fix_draws_from_both_sides_and_labels_nothing_twice(visible):
    deck = visible.deck("local")
    times = sorted(turn["timestamp"] for turn in visible.expected["recalls"])
    fixed_at = times[len(times) // 2]

    def sides(audit):
        after = [screen.items[0].timestamp >= fixed_at for screen in audit.screens]
        return after.count(False), after.count(True)

    first = audits.start_comparison(deck, None, fixed_at)
    before_count, after_count = sides(first)
    assert after_count == 12
    assert before_count >= 8, "Only a project's first turns have no memory to judge"
    audits.save_labels(deck, first, true_labels(visible, first))
    outcomes = audits.turn_outcomes(deck)
    assert len(outcomes) == before_count + after_count
    assert len({turn.scope for turn in outcomes}) > 1
    assert audits.find_audit(deck, "latest").scope is None

    second = audits.start_comparison(deck, None, fixed_at)
    assert sides(second)[0] <= 12 - before_count
    assert sides(second)[1] == 12
    assert {turn.event_id for turn in outcomes}.isdisjoint(item.event_id for item in second.items)
    with pytest.raises(NotFoundError, match="no unlabelled turn since the fix"):
        audits.start_comparison(deck, None, NOW)
