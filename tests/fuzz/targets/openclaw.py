"""OpenClaw's settings, and the rows and files of memory-lancedb-pro."""

import json

from hypothesis import strategies as st

from tests.fuzz.harness import target
from tests.fuzz.mutations import as_json, spoilt_bytes, spoilt_json, spoilt_value
from tests.support.openclaw import PRO, append_row, pro_row

_TEXT = "The quokka cluster is in Perth."
_PLUGIN = {
    "dbPath": "~/${NAME}/pro",
    "embedding": {"provider": "openai", "model": "m", "apiKey": ["k"], "dimensions": 4},
    "mdMirror": {"dir": "mirror"},
    "scopes": {"agentAccess": {"main": ["global"]}},
}
_SETTINGS = {
    "$include": ["openclaw.json", "other.json5"],
    "agents": {"list": [{"id": "main", "workspace": "~/work"}], "defaults": {"workspace": "w"}},
    "plugins": {"entries": {PRO: {"config": _PLUGIN}}},
}
_METADATA = {
    "l0_abstract": _TEXT,
    "l2_content": "More of it.",
    "fact_key": f"cases:{_TEXT.lower()}",
    "state": "confirmed",
    "source": "manual",
    "valid_from": 1,
    "valid_until": 4e12,
    "injected_count": 2,
    "last_injected_at": 1_790_000_000_000,
    "access_count": 1,
    "corpus_path": "memory/a.md",
    "corpus_workspace_dir": "/workspace",
    "corpus_absolute_path": "/workspace/memory/a.md",
}
_LINE = f"- 2026-11-19T03:29:25.774Z [fact:global] agent=main source=x {_TEXT}\n"


def _store(bench):
    return bench.home / ".openclaw/memory/lancedb-pro"


def _run(bench, *words):
    return bench.memdeck(*words, "--store", _store(bench))


@target(spoilt_json(_SETTINGS))
def openclaw_settings(bench, content):
    append_row(_store(bench), pro_row("one", _TEXT))
    bench.write(".openclaw/openclaw.json", content)
    assert str(_store(bench)) in json.dumps(json.loads(bench.memdeck("stores", "--json")))
    _run(bench, "delete", "one", "--dry-run")


@target(st.tuples(st.sampled_from(["one", "corpus:one"]), spoilt_value(_METADATA).map(as_json)))
def pro_metadata(bench, case):
    memory_id, metadata = case
    bench.write(".openclaw/workspace/memory/a.md", _LINE.encode())
    append_row(_store(bench), pro_row(memory_id, _TEXT) | {"metadata": metadata})
    for words in (("list", "--all"), ("recalls",), ("findings",)):
        _run(bench, *words)
    for words in (("edit", memory_id, "--text", "New."), ("delete", memory_id), ("undo",)):
        _run(bench, *words, "--yes")
    assert json.loads(_run(bench, "show", memory_id, "--json"))["text"] == "New."


@target(st.tuples(spoilt_bytes(_LINE.encode() * 2), spoilt_json([pro_row("x", _TEXT)], lines=True)))
def pro_side_files(bench, case):
    note = bench.write(".openclaw/workspace/memory/a.md", case[0])
    backup = bench.write(".openclaw/memory/backups/memory-backup-1.jsonl", case[1])
    append_row(_store(bench), pro_row("one", _TEXT))
    _run(bench, "delete", "one", "--yes")
    _run(bench, "undo", "--yes")
    assert note.read_bytes() == case[0]
    _run(bench, "erase", "--phrase", "quokka", "--yes")
    assert b"quokka" not in note.read_bytes()
    assert backup.exists()
