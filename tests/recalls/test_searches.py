"""The agent's manual searches, and what a past recall passed over."""

import shutil

import pytest

from memdeck_core import actions, audit, recalls
from memdeck_core.adapter.reasons import why_behind
from memdeck_core.journal import apply
from tests.support.cli import memdeck, memdeck_json
from tests.support.stores import Fixture


def as_expected(search):
    return {
        "event_id": search.event_id,
        "session_id": search.session_id,
        "scope": search.scope,
        "timestamp": search.timestamp,
        "query": search.query,
        "result_ids": list(search.injected_ids),
    }


@pytest.mark.parametrize("name", ["visible", "newer-opencode"])
def test_searches_have_the_true_query_and_results(home, name):
    fixture = Fixture.home(name, home)
    searches = recalls.past_searches(fixture.deck("none")).recalls
    assert [as_expected(search) for search in searches] == fixture.expected["manual_searches"]
    assert not any(search.opens_turn for search in searches)


@pytest.mark.slow
def test_without_conversations_the_stamps_give_results_and_never_wrong_ones(visible, home):
    shutil.rmtree(home / ".local/share/opencode")
    past = recalls.past_searches(visible.deck("none"))
    pairs = list(zip(past.recalls, visible.expected["manual_searches"], strict=True))
    known = [(search, truth) for search, truth in pairs if search.injected_ids]
    assert known
    assert all(set(search.injected_ids) == set(truth["result_ids"]) for search, truth in known)
    assert {search.query for search in past.recalls} == {None}
    assert past.limitations


@pytest.mark.slow
def test_an_erased_phrase_does_not_come_back_in_a_search(visible):
    deck = visible.deck("none")
    apply(deck, actions.plan_erase(deck, [], ["3-D Secure"]))
    searches = recalls.past_searches(visible.deck("none")).recalls
    assert not any("3-D Secure" in f"{search.query} {search.reply}" for search in searches)
    assert searches[0].query == visible.expected["manual_searches"][0]["query"]


@pytest.mark.slow
def test_a_memory_that_lost_to_newer_ones_says_so(visible):
    deck = visible.deck("local")
    turns = recalls.recent_turns(deck)
    turn = next(turn for turn in turns if "fiscal year starts on 1 February" in (turn.query or ""))
    details = audit.turn_details(deck, turn)
    closest = next(item for item in details.items if item.kind == "passed-over")
    assert details.evidence.memories[closest.id].text.startswith("The fiscal year starts")
    assert details.reasons[closest.memory_id].startswith("it is older")


@pytest.mark.slow
def test_the_shell_lists_searches_and_the_recalls_of_a_memory_and_says_why(visible):
    options = ("--store", visible.store, "--embedder", "local")
    truth = visible.expected["manual_searches"][2]
    listed = memdeck_json("recalls", "--manual", "--memory", truth["result_ids"][0], *options)
    assert [(each["query"], each["injected_ids"]) for each in listed] == [
        (truth["query"], truth["result_ids"])
    ]
    shown = memdeck("recalls", truth["event_id"][:8], *options).stdout
    assert truth["query"] in shown
    assert "Passed over" in shown
    assert "Why: it" in shown


def test_a_reason_names_the_factor_that_lost_most():
    rival = {"fusion": 0.8, "recency": 1.0, "scope": 1.0}
    older = {"fusion": 1.0, "recency": 0.5, "scope": 0.7}
    assert why_behind(older, rival, multiplied=True) == "it is older"
    assert why_behind({"words": 0.1}, {"words": 0.4}, multiplied=False).endswith("question")
    assert why_behind(rival, rival, multiplied=True) == "others score as well"
