"""Claude Code's files for tests: the home that the real program wrote, and small made-up ones."""

import json
import os
import tarfile
import uuid
from pathlib import Path

from memdeck_core.agents.claude_code.folders import project_key
from memdeck_core.agents.claude_code.rows import FileIds, natural_id
from memdeck_core.library import load_settings, open_deck

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures" / "other-agents" / "claude-code"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text("utf-8"))
LONG_AGO = 1_700_000_000_123_456_789


def unpack_home(home):
    with tarfile.open(FIXTURE / "home.tar.gz") as archive:
        archive.extractall(home, filter="data")


def open_claude(store=None):
    return open_deck(store, agent="claude-code", embedder="builtin")


def tree(folder):
    """Return the bytes, the time and the mode of every file."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in files
    }


def memory_folder(home, files, project="shop"):
    """Make a project and its memories, from texts or bytes by name, and return their folder."""
    (home / project / ".git").mkdir(parents=True, exist_ok=True)
    folder = home / ".claude" / "projects" / project_key(str(home / project)) / "memory"
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, ns=(LONG_AGO, LONG_AGO))
    return folder


def write_as_claude_code(folder, row):
    """Store a memory as the model does. A global one goes where `autoMemoryDirectory` says."""
    memories = folder / "projects" / row["scope"].removeprefix("project:") / "memory"
    if row["scope"] == "global":
        memories = folder / "shared"
    memories.mkdir(parents=True, exist_ok=True)
    (folder / "settings.json").write_text(
        json.dumps({"autoMemoryDirectory": str(folder / "shared")})
    )
    name = f"{row['id']}.md"
    (memories / name).write_text(f"---\nname: note\ntype: project\n---\n\n{row['text']}\n")
    os.utime(memories / name, (row["timestamp"] / 1000,) * 2)
    with (memories / "MEMORY.md").open("a", encoding="utf-8") as index:
        index.write(f"- [Note]({name}) — {row['text']}\n")
    settings = load_settings(store=folder, agent="claude-code")
    FileIds(settings).give({natural_id(row["scope"], name): row["id"]})


# Transcripts


def record(kind, content, **fields):
    """Return a record of a message."""
    return {
        "type": kind,
        "uuid": str(uuid.uuid4()),
        "timestamp": "2026-12-30T04:00:00.000Z",
        "cwd": "/code/shop",
        "message": {"role": kind, "content": content},
        **fields,
    }


def turn(question, read=(), reply="Done."):
    """Return the records of a turn in which the model reads these files."""
    records = [record("user", question)]
    for path in read:
        call_id = f"toolu_{uuid.uuid4().hex}"
        call = {
            "type": "tool_use",
            "id": call_id,
            "name": "Read",
            "input": {"file_path": str(path)},
        }
        content = path.read_text("utf-8")
        lines = enumerate(content.split("\n"), 1)
        shown = "\n".join(f"{number}\t{line}" for number, line in lines)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": shown}
        records.append(record("assistant", [call]))
        records.append(record("user", [result], toolUseResult={"file": {"content": content}}))
    return [*records, record("assistant", [{"type": "text", "text": reply}])]


def append_records(path, records):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(each) + "\n" for each in records)
    return path
