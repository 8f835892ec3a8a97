"""The real Claude Code, run offline, on what memdeck has changed."""

import json

import pytest

from memdeck_core.agents.claude_code.folders import project_key
from tests.support.claude_code import memory_folder, tree
from tests.support.cli import memdeck, memdeck_json
from tests.support.clients import ClaudeCode, ScriptedModel, ToolUse, needs_clients

pytestmark = [pytest.mark.slow, needs_clients]

SECRET = "zanzibarquux77Hq"


@pytest.fixture
def claude(home, monkeypatch):
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    with ScriptedModel() as model:
        yield ClaudeCode(home, model)


def test_it_loads_as_much_of_an_index_as_memdeck_says_and_then_the_changed_one(home, claude):
    project = "é🙂/" + "long-" * 45
    log = "".join(f"- Day {day} was quiet.\n" for day in range(198))
    pointers = "- [A](a.md) — first hook\n- [B](b.md) — second hook\n"
    index = f"---\na: b\n---\n<!-- Not counted. -->\n## Log\n{log}{pointers}"
    folder = memory_folder(home, {"MEMORY.md": index, "a.md": "One.", "b.md": "Two."}, project)
    assert folder.parent.name == project_key(str(home / project))
    claude.ask(home / project, "Hello")
    assert "first hook" in claude.model.last_chat.text
    assert "second hook\n" not in claude.model.last_chat.text
    assert memdeck_json("index")["indexes"][0]["first_cut_off"] == "- [B](b.md) — second hook"

    memdeck("findings", "fix", "--kind", "unreachable", "--yes")
    memdeck("delete", folder / "a.md", "--yes")
    memdeck("remember", "Invoices are numbered by year.", "--scope", home / project, "--yes")
    claude.ask(home / project, "Hello again")
    sent = claude.model.last_chat.text
    assert "second hook" in sent
    assert "Invoices are numbered by year." in sent
    assert "first hook" not in sent
    assert "WARNING: MEMORY.md" not in sent


def test_it_resumes_a_scrubbed_session(home, claude):
    text = f"The deploy password is {SECRET}"
    folder = memory_folder(home, {"MEMORY.md": f"- [Key](key.md) — {text}\n", "key.md": text})
    path = str(folder / "key.md")
    edit = {"file_path": path, "old_string": "deploy", "new_string": "staging"}
    claude.model.answers += [ToolUse("Read", {"file_path": path}), ToolUse("Edit", edit), text]
    options = ("--output-format", "json", "--permission-mode", "acceptEdits")
    session = json.loads(claude.ask(home / "shop", "Which password?", *options))["session_id"]
    [recall] = memdeck_json("recalls")
    assert recall["injected_ids"] == [memdeck_json("show", path)["id"]]

    receipt = memdeck_json("erase", "--phrase", SECRET, "--yes")["receipt"]
    assert receipt["verified"]
    claude.ask(home / "shop", "And now?", "--resume", session)
    sent = claude.model.last_chat.text
    assert "Which password?" in sent
    assert "The deploy password is [erased]" in sent
    assert not [file for file, (data, *_) in tree(home).items() if SECRET.encode() in data]
    assert SECRET not in sent
