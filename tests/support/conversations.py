"""OpenCode's conversations, and the events that the plugin logs for them, made on the spot."""

import json
import sqlite3
import uuid
from contextlib import closing

from memdeck_core.store import EVENTS
from memdeck_core.store.events import AUTOMATIC_RECALL, new_event
from tests.support.stores import NOW, SCOPE

SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS project (id PRIMARY KEY, worktree);
    CREATE TABLE IF NOT EXISTS session (id, project_id, parent_id, directory, time_created);
    CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, time_updated, data);
    CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, data);
"""
SCHEMA_V2 = """
    CREATE TABLE IF NOT EXISTS project (id PRIMARY KEY, worktree);
    CREATE TABLE IF NOT EXISTS session_v2 (id, project_id, parent_id, directory, time_created);
    CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, time_created, data);
"""
START = NOW - 3_600_000
TURN = 60_000


def database(home, name="opencode.db"):
    path = home / ".local/share/opencode" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def add_session(path, session, turns=(), *, folder="/code/app", root=None, parent=None, at=START):
    """Each turn is the user's message and then the text of each step. Turns are a minute apart."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        root = root or folder
        db.execute("INSERT OR IGNORE INTO project VALUES (?, ?)", (root, root))
        db.execute(
            "INSERT INTO session VALUES (?, ?, ?, ?, ?)", (session, root, parent, folder, at)
        )
        for number, texts in enumerate(turns):
            for step, text in enumerate(texts):
                id_ = f"{session}-{number}-{step}"
                made = at + number * TURN + step * 2000
                data = {"role": "user", "time": {"created": made}}
                if step:
                    times = {"created": made - 1900, "completed": made}
                    data = {"role": "assistant", "parentID": f"{session}-{number}-0", "time": times}
                row = (id_, session, made, made, json.dumps(data))
                db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
                part = json.dumps({"type": "text", "text": text})
                db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (id_, id_, session, part))


def add_session_v2(path, session, turns, *, folder="/code/app", at=START):
    """The same as `add_session`, in the tables of OpenCode 2."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA_V2)
        db.execute("INSERT OR IGNORE INTO project VALUES (?, ?)", (folder, folder))
        db.execute(
            "INSERT INTO session_v2 VALUES (?, ?, NULL, ?, ?)", (session, folder, folder, at)
        )
        for number, texts in enumerate(turns):
            for step, text in enumerate(texts):
                made = at + number * TURN + step * 2000
                kind = "user"
                data = {"time": {"created": made}, "text": text}
                if step:
                    kind = "assistant"
                    times = {"created": made - 1900, "completed": made}
                    data = {"time": times, "content": [{"type": "text", "text": text}]}
                id_ = f"{session}-{number}-{step}"
                row = (id_, session, kind, number * 10 + step, made, json.dumps(data))
                db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)


def recall_event(session, at, count=0, scope=SCOPE, source=AUTOMATIC_RECALL):
    id_ = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session} {at} {scope}"))
    fields = {"id": id_, "sessionID": session, "resultCount": count, "source": source}
    return new_event("recall", scope, at, {}, **fields)


def capture_event(session, at, outcome="considered", reason="", scope=SCOPE, text=""):
    fields = {"sessionID": session, "outcome": outcome, "skipReason": reason, "text": text}
    return new_event("capture", scope, at, {"source": "auto-capture"}, **fields)


def log(deck, *events):
    deck.store.table(EVENTS).append(list(events))
    return [event["id"] for event in events]


def converse(deck, home, session, turns, *, scope=SCOPE, count=0, at=START, **about):
    """A session, with a recall for each turn's first step. Returns those events' ids."""
    add_session(database(home), session, turns, at=at, **about)
    times = (at + number * TURN + 500 for number in range(len(turns)))
    return log(deck, *(recall_event(session, moment, count, scope) for moment in times))
