"""OpenCode's conversations. However spoilt, they cost only what they themselves would tell."""

import sqlite3
from contextlib import closing

from memdeck_core.errors import MemdeckError
from tests.fuzz.harness import SESSION, target
from tests.fuzz.mutations import as_json, encoded, overwritten, spoilt_value
from tests.support.conversations import SCHEMA, START, add_session, database

_TOOL = {
    "type": "tool",
    "tool": "memory_search",
    "state": {
        "input": {"query": "port", "limit": 3, "scope": "global"},
        "output": "1. [abc] (global) The API listens on port 8080.",
        "time": {"start": START + 400, "end": START + 600},
    },
}
_ASKED = {"role": "user", "time": {"created": START}}
_ANSWERED = {
    "role": "assistant",
    "parentID": "m1",
    "time": {"created": START + 100, "completed": START + 2000},
}
_PARTS = {
    "m1/p1": {"type": "text", "text": "Which port? I already told you."},
    "m2/p2": _TOOL,
    "m2/p3": {"type": "text", "text": "Fixed: it listens on port 8080."},
}
_ROWS = {
    "project": [["p", "/code/app"]],
    "session": [[SESSION, "p", None, "/code/app", START]],
    "message": [["m1", SESSION, START, START, _ASKED], ["m2", SESSION, START, START, _ANSWERED]],
    "part": [[path[3:], path[:2], SESSION, part] for path, part in _PARTS.items()],
}
_FILES = {
    "project/p": {"worktree": "/code/app"},
    f"session/p/{SESSION}": {"directory": "/code/app", "time": {"created": START}},
    f"message/{SESSION}/m1": _ASKED,
    f"message/{SESSION}/m2": _ANSWERED,
    **{f"part/{path}": part for path, part in _PARTS.items()},
}


def _use(bench):
    try:
        for command in ("recalls", "scopes", "health"):
            bench.memdeck(command)
    except MemdeckError as error:
        raise AssertionError("Conversations may not stop a command.") from error
    bench.assert_untouched()


def _cell(value):
    if isinstance(value, str):
        return value if value.isprintable() else encoded(value)
    fits = value is None or isinstance(value, float) or (type(value) is int and abs(value) < 2**63)
    return value if fits else as_json(value)


@target(spoilt_value(_ROWS))
def conversation_rows(bench, tables):
    with closing(sqlite3.connect(database(bench.home))) as db, db:
        db.executescript(SCHEMA.replace("WAL", "OFF"))
        for table, sample in _ROWS.items():
            rows, width = tables.get(table), len(sample[0])
            for row in rows if isinstance(rows, list) else ():
                if isinstance(row, list) and len(row) == width:
                    insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * width)})"
                    db.execute(insert, [_cell(value) for value in row])
    _use(bench)


def _databases(bench):
    path = database(bench.home)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA page_size = 512; {SCHEMA}")
    add_session(path, SESSION, [("Which port?", "It is 8080.")])
    return overwritten(path.read_bytes())


@target(_databases)
def conversation_database(bench, content):
    bench.write(database(bench.home), content)
    _use(bench)


@target(spoilt_value(_FILES))
def conversation_files(bench, files):
    for name in _FILES.keys() & files.keys():
        bench.write(f".local/share/opencode/storage/{name}.json", as_json(files[name]).encode())
    _use(bench)
