"""Erasing, clearing and backing up reach episodes and facts, even while a model reads them."""

import lance
import numpy as np
import pyarrow as pa
import pytest

from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.episodes import (
    embed_missing,
    give_label,
    log_retrieval,
    plan_delete_episodes,
    run_jobs,
)
from memdeck_core.journal.applying import apply
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.search.expansions import expand_memories
from memdeck_core.store.tables.episodes import EPISODES, QUEUE
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CAT, MOVING, converse, episodes, facts, queued, say, scripted
from tests.support.outside import files_holding
from tests.support.stores import SCOPE, add_memories, make_deck
from tests.support.tools import call

OTHER = {"conversation": "99999999-2222-4333-8444-555555555555", "scope": "other"}


def fill(deck):
    """A row in every table, and Lisbon wherever there can be text."""
    converse(deck, *MOVING, days_ago=7)
    id_ = episodes(deck)[0]["id"]
    log_retrieval(deck, "Is it Lisbon?", [id_])
    give_label(deck, [id_], "relevant")
    log_retrieval(deck, "Still Lisbon?", [id_])
    return id_


def unregistered(deck):
    return set(deck.store.location.tables()) - TABLES_BY_NAME.keys()


def test_erasing_an_episode_takes_its_messages_and_what_was_learned_from_it(chatty):
    id_ = fill(chatty)
    converse(chatty, *CAT)
    done = memdeck_json("erase", id_[:8], "--yes", *flags(chatty))
    assert done["receipt"]["verified"]
    assert [change.get("why") for change in done["changes"]] == [None, "learned from it"]
    assert files_holding(chatty.settings.store, "Lisbon") == []
    assert [row["title"] for row in episodes(chatty)] == ["About pets"]


def test_a_message_that_others_said_too_takes_no_other_episode(chatty):
    shared = "Work: please run the tests again."
    converse(chatty, "Work: the password is marmalade", shared)
    converse(chatty, "Work: all is well", shared)
    first, second = episodes(chatty)
    apply(chatty, plan_delete_episodes(chatty, [first["id"]]))
    assert apply(chatty, plan_erase(chatty, [first["id"]])).report.ok
    assert (episodes(chatty), files_holding(chatty.settings.store, "marmalade")) == ([second], [])


def test_erasing_a_fact_leaves_its_episode_and_it_is_not_learned_again(chatty):
    converse(chatty, *MOVING)
    [(text, fact)] = facts(chatty).items()
    assert apply(chatty, plan_erase(chatty, [fact["id"]])).report.ok
    run_jobs(chatty)
    assert (len(episodes(chatty)), files_holding(chatty.settings.store, text)) == (1, [])


def test_erasing_a_memory_reaches_episodes_and_the_queue_and_says_so(chatty):
    [memory] = add_memories(chatty, CAT[0])
    converse(chatty, *CAT)
    say(chatty, f"Again, {CAT[0]}", "Unrelated.")
    plan = plan_erase(chatty, [memory])
    assert episodes(chatty)[0]["id"] in [change.id for change in plan.changes]
    assert apply(chatty, plan).report.ok
    assert queued(chatty) == ["Again, [erased]", "Unrelated."]
    assert episodes(chatty)[0]["contents"] == ["[erased]", *CAT[1:]]
    assert files_holding(chatty.settings.store, CAT[0]) == []


def test_what_is_erased_while_the_model_reads_it_is_not_stored(chatty, model):
    def erasing(request):
        model.chat = scripted
        apply(chatty, plan_erase(chatty, [], ["Lisbon"]))
        return scripted(request)

    model.chat = erasing
    converse(chatty, *MOVING)
    cut = MOVING[0].replace("Lisbon", "[erased]")
    assert [row["contents"] for row in episodes(chatty)] == [[cut, MOVING[1]]]
    assert files_holding(chatty.settings.store, "Lisbon") == []


@pytest.mark.slow
def test_a_phrase_is_cut_out_of_episodes_and_facts_unless_they_are_to_go_whole(chatty):
    fill(chatty)
    converse(chatty, *CAT)
    assert apply(chatty, plan_erase(chatty, [], ["Lisbon"])).report.ok
    run_jobs(chatty)
    assert len(episodes(chatty)) == 2
    assert "The user lives in [erased]." in facts(chatty)
    assert files_holding(chatty.settings.store, "Lisbon") == []

    assert apply(chatty, plan_erase(chatty, [], ["Biscuit"], whole=True)).report.ok
    assert [row["contents"][1] for row in episodes(chatty)] == [MOVING[1]]
    assert files_holding(chatty.settings.store, "Biscuit") == []


def test_an_erased_episode_does_not_come_back_from_what_a_crash_left_queued(deck):
    say(deck, "yak", "gnu", flushed=True)
    rows = deck.store.snapshot(QUEUE).read()
    run_jobs(deck)
    deck.store.table(QUEUE).append(rows)
    apply(deck, plan_erase(deck, [episodes(deck)[0]["id"]]))
    run_jobs(deck)
    assert (episodes(deck), queued(deck)) == ([], [])


@pytest.mark.slow
def test_decommissioning_empties_every_table_and_its_archive_brings_it_back(chatty, tmp_path):
    fill(chatty)
    say(chatty, "Queued in Lisbon.")
    converse(chatty, *CAT, **OTHER)
    before = memdeck_json("episodes", "list", *flags(chatty)), facts(chatty), queued(chatty)
    archive = tmp_path / "scope.jsonl"
    assert apply(chatty, plan_decommission(chatty, SCOPE, archive)).report.ok
    assert files_holding(chatty.settings.store, "Lisbon") == []
    for spec in (spec for spec in TABLES_BY_NAME.values() if spec.scope):
        assert SCOPE not in chatty.store.snapshot(spec).read()[spec.scope].to_pylist(), spec.name
    assert [row["scope"] for row in episodes(chatty)] == ["other"]
    memdeck("import", archive, "--yes", *flags(chatty))
    after = memdeck_json("episodes", "list", *flags(chatty)), facts(chatty), queued(chatty)
    assert after == before


def test_a_backup_holds_episodes_and_facts(chatty, tmp_path):
    fill(chatty)
    memdeck("backup", tmp_path / "backup", "--yes", *flags(chatty))
    restored = make_deck(tmp_path / "restored")
    memdeck("restore", tmp_path / "backup", "--yes", *flags(restored))
    assert (episodes(restored), facts(restored)) == (episodes(chatty), facts(chatty))


def test_every_table_on_disk_is_in_the_registry(chatty):
    apply(chatty, plan_delete_episodes(chatty, [fill(chatty)]))
    assert len(chatty.store.location.tables()) > 10
    assert unregistered(chatty) == set()

    lance.write_dataset(pa.table({"id": ["a"]}), chatty.store.location.table_uri("memdeck_stray"))
    assert unregistered(chatty) == {"memdeck_stray"}


def test_a_scope_of_episodes_alone_can_be_moved_and_decommissioned(chatty):
    converse(chatty, *MOVING, scope="personal")
    converse(chatty, "Other: as I said, The user lives in Lisbon.", **OTHER)
    memdeck("move", "personal", "global", "--yes", *flags(chatty))
    assert {row["scope"] for row in (episodes(chatty)[0], *facts(chatty).values())} == {"global"}
    memdeck("undo", "--yes", *flags(chatty))
    memdeck("decommission", "personal", "--yes", *flags(chatty))
    assert ([row["scope"] for row in episodes(chatty)], facts(chatty)) == (["other"], {})


def test_clearing_takes_episodes_too_and_undo_brings_them_back(chatty):
    def everything():
        return memdeck_json("episodes", "list", *flags(chatty)), facts(chatty), queued(chatty)

    fill(chatty)
    converse(chatty, *CAT, **OTHER)
    say(chatty, "Queued in Lisbon.")
    before = everything()
    cleared = call(chatty, "memory_clear", scope=SCOPE, confirm=True)
    assert cleared.text.endswith(
        f"0 memories from scope {SCOPE}. 3 episodes, facts or queued messages went too."
    )
    left, *rest = everything()
    assert ([row["scope"] for row in left], rest) == (["other"], [{}, []])
    memdeck("undo", cleared.data["action"], "--yes", *flags(chatty))
    assert everything() == before
    for command in ("clear", "decommission"):
        memdeck(command, "other", "--yes", *flags(chatty))
    assert files_holding(chatty.settings.store, "Biscuit") == []


@pytest.mark.parametrize("shape", ["Segmentation", "Calibration"])
def test_no_episode_or_fact_holds_words_that_were_erased_midway(chatty, model, shape):
    def erasing(request):
        if request.shape == shape:
            model.chat = scripted
            apply(chatty, plan_erase(chatty, [], ["Lisbon"]))
        return scripted(request)

    model.chat = erasing
    converse(chatty, *MOVING)
    [episode] = episodes(chatty)
    assert episode["contents"][0].endswith("since 2019.")
    assert episode["consolidatedAt"] is not None
    assert queued(chatty) == []
    assert files_holding(chatty.settings.store, "Lisbon") == []


def test_no_question_about_a_memory_holds_words_that_were_erased_midway(chatty, model):
    def erasing(request):
        apply(chatty, plan_erase(chatty, [], ["Lisbon"]))
        return {"questions": ["Who lives in Lisbon?"]}

    model.chat = erasing
    expand_memories(chatty, add_memories(chatty, "The office is in Lisbon, by the river."))
    assert chatty.memories().table.num_rows == 1
    assert files_holding(chatty.settings.store, "Lisbon") == []


def test_no_vector_is_made_from_words_that_were_erased_midway(deck, monkeypatch):
    converse(deck, *MOVING)
    [episode] = deck.store.snapshot(EPISODES).read().to_pylist()
    assert "Lisbon" in episode["text"]
    deck.store.table(EPISODES).delete([episode["id"]])
    deck.store.table(EPISODES).append([{**episode, "embeddingModel": "an earlier model"}])
    embed = BuiltinEmbedder.embed

    def erasing(self, texts):
        monkeypatch.setattr(BuiltinEmbedder, "embed", embed)
        apply(deck, plan_erase(deck, [], ["Lisbon"]))
        return embed(self, texts)

    monkeypatch.setattr(BuiltinEmbedder, "embed", erasing)
    embed_missing(deck, EPISODES)
    run_jobs(deck)
    [cut] = deck.store.snapshot(EPISODES).read(["text", "vector"]).to_pylist()
    assert "Lisbon" not in cut["text"]
    assert np.allclose(cut["vector"], BuiltinEmbedder().embed([cut["text"]])[0], atol=1e-6)
