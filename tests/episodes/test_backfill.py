from memdeck_core.actions.apply import apply
from memdeck_core.actions.decommission import plan_decommission
from memdeck_core.actions.erase import plan_erase
from memdeck_core.episodes.backfill import find_unread
from memdeck_core.replay.conversations import conversations
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import episodes
from tests.support.outside import files_holding
from tests.support.stores import fingerprint

PROJECT = "sales-reports"


def test_it_reads_one_project_at_its_real_times_and_only_once(visible):
    deck = visible.deck()
    command = ("backfill", PROJECT, *flags(deck))
    untouched = fingerprint(visible.store)
    expected = memdeck_json(*command, "--dry-run")["messages"]
    memdeck(*command, "--read-only", exit_code=1)
    assert fingerprint(visible.store) == untouched

    done, made = memdeck_json(*command), episodes(deck)
    assert done["messages"] == expected == sum(len(row["contents"]) for row in made) > 10
    talks = conversations(deck)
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
    assert (find_unread(deck, visible.scope(PROJECT)).messages, episodes(deck)) == (0, [])


def test_text_erased_before_the_first_backfill_is_left_out(visible):
    deck, scope = visible.deck(), visible.scope(PROJECT)
    unread = find_unread(deck, scope)
    said = {m.content for session in unread.sessions.values() for m in session.values()}
    memory = next(m for m in deck.memories().within([scope]).to_pylist() if m["text"] in said)
    apply(deck, plan_erase(deck, [memory["id"]]))
    assert memdeck_json("backfill", PROJECT, *flags(deck))["messages"] > 10
    assert files_holding(visible.store, memory["text"]) == []


def test_without_conversations_it_says_where_it_looked(deck):
    assert "--opencode-data" in memdeck("backfill", *flags(deck), exit_code=1).stderr
