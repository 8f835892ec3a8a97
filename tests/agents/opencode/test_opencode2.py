"""OpenCode 2's tables, alone and beside those that an upgrade leaves behind."""

import json
import sqlite3
from contextlib import closing

import pytest

from memdeck_core import doctor, recalls
from tests.support.clients import (
    OpenCode1,
    OpenCode2,
    ScriptedModel,
    ToolUse,
    make_project,
    needs_clients,
)
from tests.support.conversations import START, TURN, add_session, add_session_v2, database

TURNS = [("How do we deploy?", "Let me look.", "With Argo CD."), ("謝謝", "不客氣。")]
AS_READ = [("How do we deploy?", "Let me look.\nWith Argo CD."), ("謝謝", "不客氣。")]


def turn_texts(deck, session):
    turns = recalls.agent_transcripts(deck).transcript(session).turns
    return [(turn.user.text, turn.reply()) for turn in turns if not turn.is_compaction]


def run_sql(home, script):
    with closing(sqlite3.connect(database(home))) as db:
        db.executescript(script)


def finish_upgrade(home, at):
    run_sql(
        home,
        f"""CREATE TABLE kv (key, value, time_updated);
        INSERT INTO kv VALUES ('migration.v1-v2', '{{"phase":"completed"}}', {at})""",
    )


def test_a_fresh_install(deck, home):
    add_session_v2(database(home), "s", TURNS)
    assert turn_texts(deck, "s") == AS_READ
    assert recalls.agent_transcripts(deck).sessions["s"].project_folder == "/code/app"
    assert not recalls.agent_transcripts(deck).problems


def test_each_session_of_an_upgraded_database_is_read_where_it_was_last_written(deck, home):
    upgraded_at = START + TURN // 2
    add_session(database(home), "went on in 2", TURNS[:1])
    add_session_v2(database(home), "went on in 2", TURNS)
    add_session(database(home), "went on in 1", TURNS)
    add_session_v2(database(home), "went on in 1", TURNS[:1])
    add_session(database(home), "deleted in 2", TURNS[:1])
    add_session(database(home), "new in 1", TURNS, at=upgraded_at + 1)
    add_session_v2(database(home), "new in 2", TURNS, at=upgraded_at + 1)
    finish_upgrade(home, upgraded_at)
    sessions = recalls.agent_transcripts(deck).sessions
    assert sessions.keys() == {"went on in 2", "went on in 1", "new in 1", "new in 2"}
    assert [turn_texts(deck, session) for session in sessions] == [AS_READ] * 4


def test_an_unfinished_upgrade_loses_no_session(deck, home):
    add_session(database(home), "not copied", TURNS)
    add_session(database(home), "half copied", TURNS)
    add_session_v2(database(home), "half copied", TURNS[:1])
    assert turn_texts(deck, "not copied") == turn_texts(deck, "half copied") == AS_READ


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("CREATE TABLE session_v3 AS SELECT id FROM session_v2", "session_v3"),
        ("CREATE TABLE chat (title, directory); INSERT INTO chat VALUES (1, 2)", "chat"),
        ("ALTER TABLE session_v2 RENAME TO thread", "no table of sessions"),
        ("ALTER TABLE session_v2 RENAME directory TO folder", "no such column"),
        ("ALTER TABLE session_message RENAME seq TO position", "no such column"),
        ("DROP TABLE session_message", "no such table"),
        ("UPDATE session_message SET type = 'turn'", "form of the messages"),
        ("UPDATE session_message SET data = replace(data, 'content', 'parts')", "form of the"),
    ],
)
def test_the_doctor_reports_a_layout_that_it_does_not_know(deck, home, change, cause):
    add_session_v2(database(home), "s", TURNS)
    run_sql(home, change)
    [problem] = doctor.check_conversations(deck, None).problems
    assert cause in str(problem)
    assert "upgrade memdeck" in str(problem)


def test_other_new_tables_and_types_and_a_broken_row_are_no_alarm(deck, home):
    add_session_v2(database(home), "s", TURNS)
    note = json.dumps({"text": "The weather has changed."})
    run_sql(
        home,
        f"""CREATE TABLE session_inbox AS SELECT id FROM session_v2;
        CREATE TABLE session_v3 (id);
        INSERT INTO session_message VALUES ('note', 's', 'weather', 99, {START}, '{note}');
        UPDATE session_message SET data = '{{' WHERE id = 's-0-1'""",
    )
    assert turn_texts(deck, "s") == [("How do we deploy?", "With Argo CD."), AS_READ[1]]
    assert not recalls.agent_transcripts(deck).problems


@pytest.mark.slow
@needs_clients
def test_what_the_real_opencodes_write(deck, home, tmp_path):
    project = make_project(tmp_path / "shop")
    with ScriptedModel() as model:
        model.answers = ["From one."]
        OpenCode1(home, model).ask(project, "Old")
        [old] = recalls.agent_transcripts(deck).sessions
        with OpenCode2(home, model).serving(project) as server:
            new = server.new_session(project)
            task = {"agent": "general", "description": "Look", "prompt": "Look around"}
            model.answers = [ToolUse("subagent", task), "Nothing here.", "From two.", "Forked."]
            server.ask(new, "New")
            fork = server.http.post(f"/api/session/{new}/fork", json={}).json()["data"]["id"]
            server.ask(fork, "Fork")
            assert turn_texts(deck, old) == [("Old", "From one.")]
            server.http.delete(f"/api/session/{old}").raise_for_status()

    conversations = recalls.agent_transcripts(deck)
    assert not conversations.problems
    [child] = conversations.sessions.keys() - {new, fork}
    assert conversations.sessions[child].is_child
    assert conversations.sessions[new].project_folder == str(project)
    assert turn_texts(deck, new) == [("New", "From two.")]
    assert turn_texts(deck, fork) == [("Fork", "Forked.")]
