import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from memdeck_core.recalls import agent_transcripts
from tests.support.conversations import add_session, database
from tests.support.stores import fingerprint, make_deck

TURNS = [("How do we deploy?", "Let me look.", "With Argo CD."), ("謝謝", "不客氣。")]


def turn_texts(deck, session="s"):
    return [(t.user.text, t.reply()) for t in agent_transcripts(deck).transcript(session).turns]


def test_reading_changes_no_byte(deck, home):
    add_session(database(home), "s", TURNS)
    before = fingerprint(database(home).parent)
    assert turn_texts(deck) == [
        ("How do we deploy?", "Let me look.\nWith Argo CD."),
        ("謝謝", "不客氣。"),
    ]
    assert fingerprint(database(home).parent) == before


def test_it_follows_a_running_opencode_without_waiting_for_its_transaction(deck, home):
    add_session(database(home), "s", TURNS)
    with closing(sqlite3.connect(database(home))) as opencode:
        opencode.execute("SELECT * FROM session").fetchall()
        first = agent_transcripts(deck)
        assert agent_transcripts(deck) is first
        unchanged = first.transcript("s")
        add_session(database(home), "later", TURNS)
        opencode.execute("DELETE FROM session")
        assert agent_transcripts(deck).sessions.keys() == {"s", "later"}
        assert agent_transcripts(deck).transcript("s") is unchanged


@pytest.mark.parametrize("in_the_log", [False, True])
def test_a_disk_with_no_room_for_side_files(tmp_path, home, monkeypatch, in_the_log):
    """Permissions do not bind root, so the first attempt is made to fail as it does there."""
    live = tmp_path / "live.db"
    add_session(live, "old")
    with closing(sqlite3.connect(live)) as opencode:
        if in_the_log:
            opencode.execute("SELECT * FROM session").fetchall()
        add_session(live, "s", TURNS)
        for file in (live, *tmp_path.glob("live.db-wal")):
            shutil.copy(file, database(home, file.name.replace("live", "opencode")))
    connect = sqlite3.connect

    def refusing(address, **how):
        return connect(
            address.replace(".db?mode=ro", "/no") if address.endswith("=ro") else address, **how
        )

    monkeypatch.setattr(sqlite3, "connect", refusing)
    before = {file: file.read_bytes() for file in database(home).parent.iterdir()}
    assert len(before) == 1 + in_the_log
    assert len(turn_texts(make_deck(tmp_path / "store"))) == 2
    assert {file: file.read_bytes() for file in database(home).parent.iterdir()} == before


def test_every_channel_and_the_named_database_are_read(tmp_path, home, monkeypatch):
    add_session(database(home), "stable")
    add_session(database(home, "opencode-beta.db"), "beta")
    add_session(tmp_path / "odd #name?.db", "named")
    monkeypatch.setenv("OPENCODE_DB", str(tmp_path / "odd #name?.db"))
    assert agent_transcripts(make_deck(tmp_path / "a")).sessions.keys() == {
        "stable",
        "beta",
        "named",
    }
    elsewhere = make_deck(tmp_path / "a", opencode_data=tmp_path / "empty")
    assert not agent_transcripts(elsewhere).sessions


def test_the_files_of_older_versions(deck, home):
    files = {
        "project/p.json": {"worktree": "/code/app"},
        "session/p/s.json": {"directory": "/code/app/src"},
        "message/s/m1.json": {"role": "user", "time": {"created": 1}},
        "message/s/m2.json": {"role": "assistant", "parentID": "m1", "time": {"created": 2}},
        "part/m1/a.json": {"type": "text", "text": "Hello \ud800"},
        "part/m2/b.json": {"type": "text", "text": "second"},
        "part/m2/a.json": {"type": "text", "text": "first"},
        "part/m2/c.json": None,
    }
    for name, data in files.items():
        path = database(home).parent / "storage" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(data) if data else '{"cut off')
    assert turn_texts(deck) == [("Hello ?", "first\nsecond")]
    assert agent_transcripts(deck).sessions["s"].project_folder == "/code/app"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "are not in"), (b"", "no table of sessions"), (b"not SQLite" * 200, "not a database")],
)
def test_missing_or_broken_is_a_stated_problem(deck, home, content, cause):
    if content is not None:
        database(home).write_bytes(content)
    conversations = agent_transcripts(deck)
    assert conversations.transcript("s") is None
    [problem] = conversations.problems
    assert cause in problem
    assert "--opencode-data" in problem


def test_a_broken_row_costs_only_itself(deck, home):
    add_session(database(home), "s", TURNS)
    with closing(sqlite3.connect(database(home))) as db, db:
        db.execute("UPDATE part SET data = '{' WHERE id = 's-0-1'")
        db.execute("""UPDATE message SET data = '{"role": 7, "time": []}' WHERE id = 's-1-1'""")
    assert turn_texts(deck) == [("How do we deploy?", "With Argo CD."), ("謝謝", "")]
