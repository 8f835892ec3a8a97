"""memdeck's own changes leave `recalls` as it was, with no cache to help."""

import pytest

from memdeck_core.actions import (
    plan_compact,
    plan_decommission,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_erase,
    plan_move,
)
from memdeck_core.journal import apply, plan_undo
from memdeck_core.recalls import injected_memories, past_recalls, save_recalls
from memdeck_core.recalls.recalls import memories_then, rebuild_recalls, unsaved_evidence
from memdeck_core.store.tables.audits import STAMPS
from tests.support.conversations import converse, database
from tests.support.outside import files_holding
from tests.support.recalls import afresh
from tests.support.stores import NOW, add_memories, fingerprint, make_deck


def answers(recalls):
    return [(r.event_id, r.query, r.injected_ids, r.reply, r.evidence) for r in recalls]


def injected_ids(recalls):
    return list(dict.fromkeys(id_ for recall in reversed(recalls) for id_ in recall.injected_ids))


@pytest.mark.slow
def test_deletes_edits_moves_and_a_rewrite_of_every_file(visible):
    before = afresh(visible)
    deck = visible.deck("local")
    ids = [id_ for id_ in injected_ids(before) if deck.memories().get(id_)]
    apply(deck, plan_delete(deck, ids[:20]))
    apply(deck, plan_undo(deck))
    apply(deck, plan_delete(deck, ids[10:30]))
    apply(deck, plan_disable(deck, ids[30:40]))
    apply(deck, plan_edit(deck, ids[40], "Something else altogether."))
    apply(deck, plan_move(deck, visible.scope("infra"), "elsewhere"))
    apply(deck, plan_compact(deck, keep_history=True))
    assert answers(afresh(visible)) == answers(before)


@pytest.mark.slow
@pytest.mark.parametrize("while_saving", ["local", "none"])
def test_compaction_that_removes_every_old_version(visible, home, while_saving):
    before = afresh(visible)
    afresh(visible, "none")
    deck = visible.deck(while_saving)
    apply(deck, plan_compact(deck))
    assert answers(afresh(visible)) == answers(before)
    assert answers(afresh(visible, opencode_data=home / "gone")) == answers(before)


@pytest.mark.slow
def test_saving_twice_writes_nothing_the_second_time(visible):
    deck = visible.deck("none")
    assert len(unsaved_evidence(deck)) == 2
    save_recalls(deck)
    before = fingerprint(visible.store)
    save_recalls(deck)
    assert unsaved_evidence(deck) == {}
    assert fingerprint(visible.store) == before


@pytest.mark.slow
@pytest.mark.parametrize("while_saving", ["local", "none"])
def test_no_part_of_an_erased_reply_comes_back(visible, while_saving):
    before = afresh(visible)
    afresh(visible, "none")
    deck = visible.deck(while_saving)
    turn = next(t for t in visible.expected["turns"] if t["captured_id"] and "\n" in t["reply"])
    last_step = turn["reply"].rpartition("\n")[2]
    assert any(recall.reply == last_step for recall in before)
    apply(deck, plan_erase(deck, [turn["captured_id"]]))
    save_recalls(visible.deck("local"))

    after = afresh(visible)
    assert not files_holding(visible.store, last_step)
    assert last_step not in repr([recall.to_json() for recall in after])
    for old, new in zip(before, after, strict=True):
        assert new.query == old.query
        assert new.reply == old.reply or last_step in old.reply
        if while_saving == "local":
            assert (new.injected_ids, new.evidence) == (old.injected_ids, old.evidence)
        elif old.evidence.is_certain:
            assert sorted(new.injected_ids) == sorted(old.injected_ids)
    using = next(recall for recall in after if turn["captured_id"] in recall.injected_ids)
    assert {m.id: m.text for m in injected_memories(deck, using)}[turn["captured_id"]] is None


def test_saved_recalls_outlive_the_conversation(deck, home):
    converse(deck, home, "s", [("How do we deploy?", "With Argo CD.")])
    save_recalls(deck)
    database(home).unlink()
    [recall] = rebuild_recalls(deck)
    assert (recall.query, recall.reply) == ("How do we deploy?", "With Argo CD.")


def test_an_erasure_that_cannot_read_the_conversations_still_hides_their_copy(deck, home):
    secret = "The safe's code is four, eight, fifteen."
    [memory_id] = add_memories(deck, secret)
    converse(deck, home, "before", [(f"Remember this: {secret}", f"Noted. {secret}")])
    without_conversations = make_deck(deck.settings.store, opencode_data=home / "nowhere")
    save_recalls(without_conversations)
    assert secret in rebuild_recalls(deck)[0].query

    apply(without_conversations, plan_erase(without_conversations, [memory_id]))
    converse(deck, home, "after", [("What is next?", "Tests.")], at=NOW + 1000)
    save_recalls(without_conversations)

    rebuilt = past_recalls(deck)
    texts = [(recall.query, recall.reply) for recall in rebuilt.recalls]
    assert texts == [(None, None), ("What is next?", "Tests.")]
    assert "hidden, as it may hold erased text" in rebuilt.limitations[0]


@pytest.mark.slow
def test_the_cache_does_not_bring_back_a_decommissioned_scope(visible):
    deck = visible.deck("none")
    scope = visible.scope("infra")
    rebuild_recalls(deck)
    apply(deck, plan_decommission(deck, scope))
    save_recalls(deck)
    assert scope not in deck.store.snapshot(STAMPS).read()["scope"].to_pylist()


def test_memories_are_shown_as_they_were_then(visible):
    deck = visible.deck("none")
    recall = rebuild_recalls(deck)[-1]
    texts = [memory.text for memory in injected_memories(deck, recall)]
    then = memories_then(deck, recall)
    apply(deck, plan_delete(deck, recall.injected_ids[:1]))
    apply(deck, plan_edit(deck, recall.injected_ids[1], "Corrected."))

    shown = injected_memories(deck, recall)
    assert [memory.text for memory in shown] == texts
    assert [memory.status_now for memory in shown[:2]] == ["deleted", "active"]
    again = memories_then(deck, recall)
    assert again.rows.select(["id", "text"]) == then.rows.select(["id", "text"])
    assert (again.vectors == then.vectors).all()


@pytest.mark.slow
def test_what_the_plugin_hid_later_existed_then_and_what_it_stored_later_did_not(visible):
    deck = visible.deck("none")
    hidden = set(visible.expected["planted"]["soft_deleted"])
    recall = next(r for r in rebuild_recalls(deck) if hidden & set(r.injected_ids))
    rows = memories_then(deck, recall).rows
    assert set(recall.injected_ids) <= set(rows["id"].to_pylist())
    assert max(rows["timestamp"].to_pylist()) <= recall.timestamp
