import json

import pytest

from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.scopes import name_scope
from memdeck_core.search.results import estimate_tokens
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.tools import Caller, call_tool, recalling
from tests.support.clients import make_project
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tools import KEY, call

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


def test_a_session_is_not_given_a_memory_twice_until_it_is_reset(deck):
    add_memories(deck, RULE, RULE)
    first = call(deck, "memory_recall", query=ASKED, session="s1")
    assert first.text.count(RULE) == 1
    again = call(make_deck(deck.settings.store), "memory_recall", query=ASKED, session="s1")
    assert (again.text, len(again.data["already_given"])) == ("", 1)
    assert RULE in call(deck, "memory_recall", query=ASKED, session="s2").text
    call(deck, "memory_session_reset", scope=None, session="s1")
    assert RULE in call(deck, "memory_recall", query=ASKED, session="s1").text
    assert RULE in call(deck, "memory_recall", query=ASKED, session="s1", kept=[]).text


def test_a_prompt_that_only_steers_gets_nothing(deck):
    add_memories(deck, "Go ahead with the release.")
    assert call(deck, "memory_recall", query="ok go ahead").text == ""
    assert call(deck, "memory_recall", query=" ").text == ""


def test_a_block_is_outdated_once_one_of_its_memories_is_deleted(deck):
    [rule] = add_memories(deck, RULE)
    kept = [call(deck, "memory_recall", query=ASKED, session="s1").data["recall_id"]]
    assert call(deck, "memory_recall", query=ASKED, session="s1", kept=kept).data["outdated"] == []
    call(deck, "memory_delete", id=rule, confirm=True)
    reply = call(deck, "memory_recall", query=ASKED, session="s1", kept=kept)
    assert reply.data["outdated"] == kept


def test_a_recall_that_the_client_gave_up_on_is_not_logged(deck):
    add_memories(deck, RULE)
    arguments = {"query": ASKED, "scope": SCOPE, "session": "s1"}
    impatient = Caller(deck, served=True)
    call_tool(impatient, "memory_recall", arguments)
    impatient.gave_up.set()
    second = call_tool(Caller(deck, served=True), "memory_recall", arguments)
    assert RULE in second.text
    assert call_tool(Caller(deck, served=True), "memory_recall", arguments).text == ""
    deck.shared(recalling.RecallLedger).settle()
    assert len(rebuild_recalls(deck)) == 2


@pytest.mark.parametrize("shape", ["{asked}\n{pasted}", "{pasted} So what of {asked}?"])
def test_a_long_prompt_is_clipped_and_its_question_still_found(deck, shape):
    add_memories(deck, RULE)
    pasted = f"worker 7 lost its lease, and logged {KEY}.\n" * 5000
    assert RULE in call(deck, "memory_recall", query=shape.format(asked=ASKED, pasted=pasted)).text
    [recall] = rebuild_recalls(deck)
    assert len(recall.query) < 2100
    assert KEY[-12:] not in recall.query
    assert KEY[:12] not in recall.query


@pytest.mark.parametrize(
    ("limits", "count", "is_cut"),
    [
        ({}, 4, False),
        ({"maxMemories": 1}, 1, False),
        ({"budgetTokens": 256}, 1, False),
        ({"maxCharsPerMemory": 100}, 4, True),
        ({"injectionFloor": 1}, 0, False),
    ],
)
def test_the_plugins_limits_carry_over(home, tmp_path, limits, count, is_cut):
    (home / ".opencode").mkdir()
    (home / ".opencode/lancedb-opencode-pro.json").write_text(json.dumps({"injection": limits}))
    deck = make_deck(tmp_path / "limited")
    add_memories(deck, *(f"{f'{RULE} ' * 7}The end of {number}." for number in range(6)))
    reply = call(deck, "memory_recall", query=ASKED)
    assert len(ids(reply)) == count
    assert reply.text.count("The end") == (0 if is_cut else count)


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_or_a_name_stands_for_its_scope(deck, home, remote):
    project = make_project(home / "shop")
    scope = deck.agent.scope_of(project)
    add_memories(deck, RULE, scope=scope)
    name_scope(deck, scope, "storefront")
    for reference in (str(project), "storefront", scope):
        arguments = {"query": ASKED, "scope": reference}
        assert RULE in call_tool(Caller(deck, remote=remote), "memory_recall", arguments).text
