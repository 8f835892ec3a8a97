import pytest

from memdeck_core.audit import describe_skips, find_skip, plan_keep, ranked_skips, skip_evidence
from memdeck_core.audit.skips import skip_rows
from memdeck_core.journal import apply, plan_undo
from tests.support.audits import add_audit, add_skips
from tests.support.stores import add_memories, make_deck


def order(deck):
    return ranked_skips(deck)["id"].to_pylist()


def test_lasting_knowledge_comes_before_longer_chatter_in_both_languages(deck):
    rule, chinese_rule, *_ = add_skips(
        deck,
        "Workers must drain first, because SIGTERM drops jobs.",
        "部署前必須先停止排程，否則會重複扣款。",
        "Let me look through the rest of the files and see what is there, then we can go over "
        "it all together and pick the next thing to work on, if that is fine with you?",
        "好的，我先看一下這個檔案裡面有些什麼內容，再跟你說接下來可以怎麼處理，這樣可以嗎？",
    )

    assert set(order(deck)[:2]) == {rule, chinese_rule}


@pytest.mark.slow
def test_the_plugins_own_lasting_skips_come_early_with_their_messages(visible):
    deck = visible.deck()
    truth = {skip["event_id"]: skip for skip in visible.expected["skips"]}
    turns = {turn["turn"]: turn for turn in visible.expected["turns"]}

    ranked = order(deck)

    assert not any(truth[event]["durable"] for event in ranked[len(ranked) // 3 :])
    known = [skip for skip in describe_skips(deck, skip_rows(deck)) if skip.message]
    assert len(known) > 0.9 * len(ranked)
    assert all(skip.message == turns[truth[skip.event_id]["turn"]]["user"] for skip in known)


def test_a_label_outranks_the_heuristic_until_the_skip_is_stored(deck):
    likely, unlikely, middling = add_skips(
        deck, "It must be 8080, because of nginx.", "Ok", "Port 81"
    )
    add_audit(deck, "a1", skips={likely: "rightly-skipped", unlikely: "missed"})
    assert order(deck) == [unlikely, middling, likely]

    outcome = apply(deck, plan_keep(deck, find_skip(deck, unlikely[:8]), "Replies are terse."))

    skip = find_skip(deck, unlikely)
    assert order(deck)[0] == middling
    assert deck.memories().get(skip.stored_as).text == "Replies are terse."
    assert plan_keep(deck, skip).is_empty
    apply(deck, plan_undo(deck, outcome.action))
    assert order(deck)[0] == unlikely


def test_the_nearest_memory_is_found_with_or_without_an_embedder(deck):
    _, near = add_memories(deck, "Use pnpm for installs.", "資料庫遷移要在部署前執行。 Migrations")
    (event,) = add_skips(deck, "Migrations: 部署前先做資料庫遷移")

    for embedder, basis in (("builtin", "meaning"), ("none", "words")):
        view = make_deck(deck.settings.store, embedder=embedder)
        evidence = skip_evidence(view, [find_skip(view, event)])[event]
        assert (evidence.nearest.id, evidence.basis) == (near, f"closest by {basis}")
