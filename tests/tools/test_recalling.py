import pytest

from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.search.results import estimate_tokens
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.tools import recalling
from tests.support.stores import NOW, add_memories, fingerprint, make_deck
from tests.support.tools import call

RULE = "Run the database migrations before each deploy."
ASKED = "database migrations before deploy"


def ids(reply):
    return [result["id"] for result in reply.data["results"]]


def test_a_recall_is_logged_whole_with_its_reply(deck):
    rule, _ = add_memories(deck, RULE, "Invoices are kept for ten years.")
    block = call(deck, "memory_recall", query=ASKED, session="s1")
    recall_id = block.text.rpartition("recall_id: ")[2]
    call(deck, "memory_report_reply", scope=None, recall_id=recall_id, reply="Migrating first.")
    (recall,) = rebuild_recalls(deck)
    assert (recall.query, list(recall.injected_ids), recall.reply, recall.evidence) == (
        (ASKED, [rule], "Migrating first.", "logged")
    )
    memory = deck.memories().get(rule)
    assert (memory.recall_count, memory.last_recalled) == (1, NOW)
    explained = call(make_deck(deck.settings.store), "memory_explain_recall").text
    assert f'Query: "{ASKED}"\nResults: 1\n\n{rule[:8]}: ' in explained


@pytest.mark.slow
def test_recalls_and_replies_leave_few_fragments(deck):
    add_memories(deck, RULE)
    for _ in range(55):
        recall_id = call(deck, "memory_recall", query=ASKED).data["recall_id"]
        call(deck, "memory_report_reply", scope=None, recall_id=recall_id, reply="Migrating.")
    assert all(len(deck.store.snapshot(spec).fragments) < 50 for spec in (EVENTS, RECALLS))


def test_nonsense_finds_nothing_and_counts_as_a_miss(deck):
    add_memories(deck, RULE)
    assert call(deck, "memory_search", query="qwxz plugh").text == "No relevant memory found."
    assert call(deck, "memory_recall", query="qwxz plugh").text == ""
    recalls = call(deck, "memory_effectiveness").data["recall"]
    assert (recalls["requested"], recalls["manual"]["requested"], recalls["hitRate"]) == (2, 1, 0)


def test_the_block_stays_within_its_budget(deck):
    _, short = add_memories(deck, f"{ASKED}. " * 100, RULE)
    block = call(deck, "memory_recall", query=ASKED, budget_tokens=150)
    assert ids(block) == [short]
    assert estimate_tokens(block.text) <= 150


def test_a_fault_in_shadow_mode_fails_no_recall(deck, monkeypatch):
    [memory_id] = add_memories(deck, RULE)
    recorded = []

    def faulty(deck, result):
        recorded.append((result.event_id, result.hits[0].id))
        raise ZeroDivisionError

    monkeypatch.setattr(recalling, "_record_for_shadow_mode", faulty)
    reply = call(deck, "memory_recall", query=ASKED)
    assert ids(reply) == [memory_id]
    assert recorded == [(reply.data["recall_id"], memory_id)]
    assert deck.memories().get(memory_id).recall_count == 1


def test_a_read_only_store_is_recalled_and_not_written(deck):
    (id_,) = add_memories(deck, RULE)
    before = fingerprint(deck.settings.store)
    looking = make_deck(deck.settings.store, read_only=True)
    assert ids(call(looking, "memory_search", query=ASKED)) == [id_]
    assert fingerprint(deck.settings.store) == before
