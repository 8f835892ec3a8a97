import pytest

from memdeck_core.actions.votes import AUDIT_SOURCE
from memdeck_core.audit.feedback import mark_wrong
from memdeck_core.audit.model import Label
from memdeck_core.health import product_metrics
from memdeck_core.store.events import new_event
from tests.support.audits import add_audit
from tests.support.conversations import START, TURN, converse, log, recall_event
from tests.support.stores import SCOPE, Fixture, add_memories


def metrics(deck, **where):
    return {proxy.definition.name: proxy for proxy in product_metrics(deck, **where)}


@pytest.mark.parametrize(
    "name", [pytest.param("visible", marks=pytest.mark.slow), "newer-opencode"]
)
def test_agreement_with_the_labelled_turns(home, name):
    fixture = Fixture.home(name, home)
    number = {recall["event_id"]: recall["turn"] for recall in fixture.expected["recalls"]}
    proxies = metrics(fixture.deck())
    for metric, is_one, most_missed in (
        ("repeatedContext", lambda t: t["repeats_memory"], 0),
        ("clarificationBurden", lambda t: t["asks_clarification"], 1),
        ("manualRescue", lambda t: "memory_search" in t["tools"], 0),
        (
            "correctionSignals",
            lambda t: t["corrects_memory"] or "memory_feedback_missing" in t["tools"],
            0,
        ),
    ):
        counted = {number[turn.call.event_id] for turn in proxies[metric].turns}
        labelled = {turn["turn"] for turn in fixture.expected["turns"] if is_one(turn)}
        assert counted <= labelled
        assert len(labelled - counted) <= most_missed


def test_with_nothing_to_count_there_is_no_value(deck):
    assert [(proxy.value, proxy.n) for proxy in product_metrics(deck)] == [(None, 0)] * 6


@pytest.mark.slow
def test_without_conversations_the_events_still_count(visible, home):
    proxies = metrics(visible.deck(opencode_data=home / "nowhere"))
    assert proxies["repeatedContext"].sample == "no conversations"
    assert proxies["manualRescue"].count == len(visible.expected["manual_searches"])
    assert proxies["correctionSignals"].parts["feedback"] == 4


def test_restating_counts_only_a_person_s_statement_of_an_earlier_memory(deck, home):
    english = "Releases are tagged from the stable branch on Fridays."
    chinese = "部署前必須先執行資料庫遷移。"
    add_memories(deck, english, chinese)
    add_memories(deck, "Invoices are rendered by the nightly worker queue.", timestamp=deck.now())
    said = (
        "We tag releases from the stable branch, on Fridays. Cut one now.",
        "記得，部署前要先執行資料庫遷移。",
        "Are releases tagged from the stable branch on Fridays?",
        "Invoices are rendered by the nightly worker queue.",
    )
    events = converse(deck, home, "s", [(message, "ok") for message in said])
    converse(deck, home, "agent", [(english, "ok")], parent="s")
    proxy = metrics(deck)["repeatedContext"]
    assert (proxy.sample, [turn.call.event_id for turn in proxy.turns]) == (
        "2 of 4 turns",
        events[1::-1],
    )
    assert metrics(deck, since=START + TURN)["repeatedContext"].sample == "1 of 3 turns"
    assert metrics(deck, scope="other")["repeatedContext"].value is None


def test_feedback_and_audit_labels_are_counted_apart(deck, home):
    [memory] = add_memories(deck, "Use pnpm.")
    converse(deck, home, "s", [("one", "1"), ("two", "2")])
    wrong = {"sessionID": "s", "feedbackType": "wrong", "memoryId": memory}
    log(
        deck,
        new_event("feedback", SCOPE, START + 900, {}, **wrong),
        new_event("feedback", SCOPE, START + TURN + 900, {"source": AUDIT_SOURCE}, **wrong),
        recall_event("other", START, 2, "elsewhere") | {"id": "a-1"},
    )
    mark_wrong(deck, memory)
    add_audit(deck, "a", [{"m": Label.RELEVANT, "n": Label.NOISE}, {"m": Label.MISLEADING}])

    proxies = metrics(deck, scope=SCOPE)
    assert proxies["correctionSignals"].sample == "1 of 2 turns"
    assert proxies["correctionSignals"].parts["feedback outside any turn"] == 1
    assert proxies["sampledUsefulness"].sample == "1 of 3 memories"
    hits = proxies["relevantHitRate"]
    assert hits.low < hits.value == 0.5 < hits.high
    assert [turn.call.event_id for turn in hits.turns] == ["a-1"]
