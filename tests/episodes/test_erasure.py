import lance
import pyarrow as pa

from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.episodes.changes import plan_delete
from memdeck_core.episodes.labels import give_label
from memdeck_core.episodes.retrieval_log import log_retrieval
from memdeck_core.episodes.worker import work
from memdeck_core.journal.applying import apply
from memdeck_core.store.tables.episodes import QUEUE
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
    apply(chatty, plan_delete(chatty, [first["id"]]))
    assert apply(chatty, plan_erase(chatty, [first["id"]])).report.ok
    assert (episodes(chatty), files_holding(chatty.settings.store, "marmalade")) == ([second], [])


def test_erasing_a_fact_leaves_its_episode_and_it_is_not_learned_again(chatty):
    converse(chatty, *MOVING)
    [(text, fact)] = facts(chatty).items()
    assert apply(chatty, plan_erase(chatty, [fact["id"]])).report.ok
    work(chatty)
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


def test_a_phrase_is_cut_out_of_episodes_and_facts_unless_they_are_to_go_whole(chatty):
    fill(chatty)
    converse(chatty, *CAT)
    assert apply(chatty, plan_erase(chatty, [], ["Lisbon"])).report.ok
    work(chatty)
    assert len(episodes(chatty)) == 2
    assert "The user lives in [erased]." in facts(chatty)
    assert files_holding(chatty.settings.store, "Lisbon") == []

    assert apply(chatty, plan_erase(chatty, [], ["Biscuit"], whole=True)).report.ok
    assert [row["contents"][1] for row in episodes(chatty)] == [MOVING[1]]
    assert files_holding(chatty.settings.store, "Biscuit") == []


def test_an_erased_episode_does_not_come_back_from_what_a_crash_left_queued(deck):
    say(deck, "yak", "gnu", flushed=True)
    rows = deck.store.snapshot(QUEUE).read()
    work(deck)
    deck.store.table(QUEUE).append(rows)
    apply(deck, plan_erase(deck, [episodes(deck)[0]["id"]]))
    work(deck)
    assert (episodes(deck), queued(deck)) == ([], [])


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


def test_a_backup_holds_them(chatty, tmp_path):
    fill(chatty)
    memdeck("backup", tmp_path / "backup", "--yes", *flags(chatty))
    restored = make_deck(tmp_path / "restored")
    memdeck("restore", tmp_path / "backup", "--yes", *flags(restored))
    assert (episodes(restored), facts(restored)) == (episodes(chatty), facts(chatty))


def test_every_table_on_disk_is_in_the_registry(chatty):
    apply(chatty, plan_delete(chatty, [fill(chatty)]))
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


def test_clearing_takes_them_too_and_undo_brings_them_back(chatty):
    def everything():
        return memdeck_json("episodes", "list", *flags(chatty)), facts(chatty), queued(chatty)

    fill(chatty)
    converse(chatty, *CAT, **OTHER)
    say(chatty, "Queued in Lisbon.")
    before = everything()
    said = call(chatty, "memory_clear", scope=SCOPE, confirm=True).text
    assert said.endswith(
        f"0 memories from scope {SCOPE}. 3 episodes, facts or queued messages went too."
    )
    left, *rest = everything()
    assert ([row["scope"] for row in left], rest) == (["other"], [{}, []])
    memdeck("undo", "--yes", *flags(chatty))
    assert everything() == before
    for command in ("clear", "decommission"):
        memdeck(command, "other", "--yes", *flags(chatty))
    assert files_holding(chatty.settings.store, "Biscuit") == []
