import pytest

from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.agents.opencode.files import local_scope
from memdeck_core.episodes import enqueue_backfill, find_backfill
from memdeck_core.journal.applying import apply
from memdeck_core.recalls.calls import agent_transcripts
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import add_session, database
from tests.support.episodes import episodes, queued
from tests.support.outside import files_holding
from tests.support.stores import NOW, add_memories, fingerprint

PROJECT = "sales-reports"
APP = local_scope("/code/app")
PRIVATE = "The door code of the Lisbon office is marmalade."
TURNS = [("What is the door code?", "Looking.", PRIVATE), ("And lunch?", "At noon.")]


def unread(deck, scope=APP, **options):
    sessions = find_backfill(deck, scope, **options).sessions.values()
    return [message.content for session in sessions for message in session.values()]


@pytest.mark.slow
def test_it_reads_one_project_at_its_real_times_and_only_once(visible):
    deck = visible.deck()
    command = ("backfill", PROJECT, *flags(deck))
    untouched = fingerprint(visible.store)
    expected = memdeck_json(*command, "--dry-run")["messages"]
    memdeck(*command, "--read-only", exit_code=1)
    assert fingerprint(visible.store) == untouched

    done = memdeck_json(*command)
    made = episodes(deck)
    assert done["messages"] == expected == sum(len(row["contents"]) for row in made) > 10
    talks = agent_transcripts(deck)
    own = [id_ for id_, session in talks.sessions.items() if PROJECT in session.directory]
    sessions = [{(m.text, m.created) for m in talks.transcript(id_).messages} for id_ in own]
    for row in made:
        assert any(
            said >= set(zip(row["contents"], row["times"], strict=True)) for said in sessions
        )

    filled = fingerprint(visible.store)
    assert memdeck_json(*command)["messages"] == 0
    assert fingerprint(visible.store) == filled

    apply(deck, plan_decommission(deck, visible.scope(PROJECT)))
    assert (find_backfill(deck, visible.scope(PROJECT)).messages, episodes(deck)) == (0, [])


@pytest.mark.slow
def test_text_erased_before_the_first_backfill_is_left_out(visible):
    deck = visible.deck()
    scope = visible.scope(PROJECT)
    said = unread(deck, scope)
    memory = next(m for m in deck.memories().within([scope]).to_pylist() if m["text"] in said)
    apply(deck, plan_erase(deck, [memory["id"]]))
    assert memdeck_json("backfill", PROJECT, *flags(deck))["messages"] > 10
    assert files_holding(visible.store, memory["text"]) == []


def test_without_conversations_it_says_where_it_looked(deck):
    assert "--opencode-data" in memdeck("backfill", *flags(deck), exit_code=1).stderr


def test_an_erased_text_bars_its_turn_in_any_project_even_with_no_record_of_it(deck, home):
    add_session(database(home), "s1", TURNS)
    add_memories(deck, f"Looking.\n{PRIVATE}", scope="elsewhere")
    planned = find_backfill(deck, APP)
    apply(deck, plan_erase(deck, deck.memories().table["id"].to_pylist()))
    assert unread(deck) == unread(deck, unchecked=True) == list(TURNS[1])
    enqueue_backfill(deck, planned)
    assert queued(deck) == list(TURNS[1])


def test_a_decommissioned_scope_is_read_only_from_then_on(deck, home):
    add_session(database(home), "s1", TURNS)
    add_memories(deck, "Use pnpm.", scope=APP)
    apply(deck, plan_decommission(deck, APP))
    add_session(database(home), "s2", [("Anew?", "Yes.")], at=NOW + 1)
    assert unread(deck, unchecked=True) == unread(deck) == ["Anew?", "Yes."]


def test_sessions_that_an_erasure_could_not_read_are_left_out_unless_asked_for(deck, home):
    apply(deck, plan_erase(deck, add_memories(deck, PRIVATE)))
    add_session(database(home), "s1", TURNS)
    command = ("backfill", "--scope", APP, "--dry-run", *flags(deck))
    add_memories(deck, "Use pnpm.", scope=APP)
    assert "5 messages that may hold erased text" in memdeck(*command).stderr
    assert [memdeck_json(*command, *more)["messages"] for more in ((), ["--unchecked"])] == [0, 5]
