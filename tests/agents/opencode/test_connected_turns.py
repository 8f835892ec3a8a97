"""The turns of clients for which memdeck itself recalls, with their replies."""

import json
from datetime import UTC, datetime

import pytest

from memdeck_core import episodes, health, recalls
from memdeck_core.agents.opencode.checks.capture import check_capture
from memdeck_core.recalls.saved import recall_rows, write_recalls
from tests.support.cli import flags, memdeck
from tests.support.conversations import START, TURN, add_session_v2, converse, database
from tests.support.stores import SCOPE, add_memories, make_deck

CONNECTED = "0b6f1c1e-0000-4000-8000-000000000001"
EARLIER = "0b6f1c1e-0000-4000-8000-000000000002"
TURNS = [("How do we deploy?", "With Argo CD."), ("And roll back?", "Which cluster do you use?")]


def add_claude_session(home, session, turns, at=START, gap=TURN):
    records = []
    for number, texts in enumerate(turns):
        for step, (role, text) in enumerate(zip(("user", "assistant"), texts, strict=True)):
            time = datetime.fromtimestamp((at + number * gap + step * 200) / 1000, UTC)
            record = {"type": role, "uuid": f"{number}-{step}", "timestamp": time.isoformat()}
            records.append(record | {"cwd": "/code/app", "message": {"content": text}})
    path = home / ".claude/projects/-code-app" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def log_recall(deck, session, query, at):
    event, row = recall_rows(deck, SCOPE, query, [], session_id=session)
    write_recalls(deck, [(event | {"timestamp": at}, row | {"searchedAt": at})])


def replies(deck):
    return [(recall.turn, recall.reply) for recall in recalls.rebuild_recalls(deck)]


@pytest.mark.parametrize("lead", [-100, 100, 900])
def test_a_recall_gets_its_own_turn_s_reply_whether_it_came_before_or_after(deck, home, lead):
    turns = [*TURNS, (TURNS[0][0], "As I said, with Argo CD.")]
    add_claude_session(home, CONNECTED, turns, gap=1200)
    for number, (prompt, _) in enumerate(turns):
        log_recall(deck, CONNECTED, prompt, START + number * 1200 - lead)
    assert replies(deck) == [(number, reply) for number, (_, reply) in enumerate(turns, 1)]


def test_queued_masked_and_undone_prompts(deck, home):
    add_session_v2(database(home), "s", [*TURNS, ("Use hunter2 to log in", "Logged in.")])
    log_recall(deck, "s", TURNS[1][0], START + 500)
    log_recall(deck, "s", "This prompt was undone", START + TURN + 1000)
    log_recall(deck, "s", "Use [masked] to log in", START + 2 * TURN - 500)
    assert [reply for _, reply in replies(deck)] == [TURNS[1][1], None, "Logged in."]


def test_claude_code_counts_only_once_it_uses_this_store(deck, home):
    add_claude_session(home, EARLIER, TURNS * 2, at=START - 10 * TURN)
    add_claude_session(home, CONNECTED, TURNS)
    assert not recalls.agent_transcripts(deck).sessions

    add_memories(deck, "We deploy with Argo CD.")
    log_recall(deck, CONNECTED, TURNS[1][0], START + TURN)
    conversations = recalls.agent_transcripts(deck)
    assert recalls.agent_transcripts(deck) is conversations
    assert not conversations.problems
    metrics = {each.definition.name: each for each in health.product_metrics(deck)}
    assert (metrics["clarificationBurden"].count, metrics["clarificationBurden"].n) == (1, 1)
    assert episodes.find_backfill(deck, SCOPE).sessions.keys() == {EARLIER, CONNECTED}


def test_connecting_claude_code_opens_its_past_sessions_to_that_store_alone(deck, home, tmp_path):
    add_claude_session(home, EARLIER, TURNS)
    memdeck("connect", "claude", "--yes", *flags(deck))
    assert recalls.agent_transcripts(deck).sessions.keys() == {EARLIER}
    assert not recalls.agent_transcripts(make_deck(tmp_path / "another")).sessions


def test_claude_code_s_turns_without_a_recall_do_not_blame_the_plugin(deck, home):
    converse(deck, home, "ses_1", TURNS, at=START - 10 * TURN)
    add_claude_session(home, CONNECTED, TURNS * 3)
    log_recall(deck, CONNECTED, TURNS[0][0], START)
    assert "has stopped" not in str(check_capture(deck, None).problems)


def test_a_transcript_does_not_bring_back_what_was_erased(deck, home):
    add_memories(deck, "We deploy with Argo CD.")
    add_claude_session(home, CONNECTED, TURNS)
    for number, (prompt, _) in enumerate(TURNS):
        log_recall(deck, CONNECTED, prompt, START + number * TURN)
    memdeck("erase", "--phrase", "Argo CD", "--yes", *flags(deck))
    (_, erased), (_, kept) = replies(deck)
    assert "Argo" not in (erased or "")
    assert kept == TURNS[1][1]
