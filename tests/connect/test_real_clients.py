"""The real coding agents, connected, against a scripted model. Each run checks many things."""

import json
import os
from contextlib import suppress

import psutil
import pytest

from memdeck_core.agents.connection_checks import CONNECTION_CHECKS
from memdeck_core.agents.opencode.files import scope_of_folder
from memdeck_core.progress import no_progress
from tests.support.cli import memdeck_json
from tests.support.clients import (
    ClaudeCode,
    OpenCode1,
    OpenCode2,
    ScriptedModel,
    ToolUse,
    make_project,
    needs_clients,
)
from tests.support.stores import add_memories, fingerprint, make_deck
from tests.support.tools import KEY
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.slow, needs_clients]

RULE = "Run the database migrations before each deploy."
ABOUT_RULE = "database migrations before deploy"
ABOUT_SECRET = "release bot token for pushing tags"
ELSEWHERE = "In the kiosk, database migrations run after each deploy, never before."
FACT = "Fixed the flaky invoice export by raising the spooler timeout to ninety seconds there."
ABOUT_FACT = "flaky invoice export spooler timeout"
REPORT = "Successfully surveyed the whole repository for the parent, and found nothing of any note."
TOOLS = {f"memory_{name}" for name in ("search", "remember", "forget")}
TOOLS |= {"memory_feedback_useful", "memory_feedback_wrong"}


class Setting:
    """A store with two projects' memories, and a scripted model."""

    def __init__(self, home, model):
        self.home = home
        self.model = model
        self.shop = make_project(home / "shop")
        self.kiosk = make_project(home / "kiosk")
        self.deck = make_deck(home / "store")
        self.options = ("--store", home / "store", "--embedder", "builtin")
        self.scope = scope_of_folder(self.shop)
        secret = f"The release bot token for pushing tags is {KEY} for now."
        self.rule, _ = add_memories(self.deck, RULE, secret, scope=self.scope)
        add_memories(self.deck, ELSEWHERE, scope=scope_of_folder(self.kiosk))

    def client(self, kind):
        # The tests may be running on a checkout that is not installed.
        return kind(self.home, self.model, PYTHONPATH=os.environ.get("PYTHONPATH", ""))

    def run(self, *words, **options):
        return memdeck_json(*words, *self.options, **options)

    @property
    def sent(self):
        return self.model.last_chat.text

    def texts(self):
        return self.deck.memories().within()["text"].to_pylist()

    def turns(self):
        return self.run("recalls", "--scope", self.scope)

    def doctor(self, name):
        [check] = [check for check in CONNECTION_CHECKS if check.name == name]
        return check.run(self.deck, no_progress).detail


@pytest.fixture
def setting(home):
    with ScriptedModel() as model:
        yield Setting(home, model)


def servers_of(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            if "--client" in child.cmdline():
                found.append(child)
    return found


@pytest.mark.parametrize("kind", [OpenCode1, OpenCode2])
def test_opencode(setting, kind):
    model = setting.model
    filler = [f"Ticket {number} moved the widget to shelf {number * 7}." for number in range(5000)]
    add_memories(setting.deck, *filler, scope=setting.scope)
    config = setting.home / ".config/opencode/opencode.jsonc"
    config.parent.mkdir(parents=True)
    original = """{
  "$schema": "https://opencode.ai/config.json", // Mine.
  "plugin": ["lancedb-opencode-pro"],
}
"""
    config.write_text(original)
    setting.run("connect", "opencode", "--yes")
    client = setting.client(kind)

    # A run that exits at once still recalls and captures.
    model.answers = [FACT]
    client.ask(setting.shop, ABOUT_RULE)
    assert RULE in setting.sent
    assert ELSEWHERE not in setting.sent
    assert FACT in setting.texts()
    [turn] = setting.turns()
    assert (turn["injected_ids"], turn["next_reply"]) == ([setting.rule], FACT)
    tools = [each for each in model.last_chat.body["tools"] if "memory" in each["function"]["name"]]
    assert {each["function"]["name"] for each in tools} == TOOLS
    assert len(json.dumps(tools)) < 3000  # That is under 1,000 tokens.

    with client.serving(setting.shop) as server:
        session = server.new_session(setting.shop)
        server.ask(session, ABOUT_FACT)
        assert setting.sent.count(FACT) == 1
        server.ask(session, ABOUT_FACT)
        assert setting.sent.count(FACT) == 1
        server.ask(session, ABOUT_SECRET)
        assert "release bot token for pushing tags is" in setting.sent

        # A summary gets no memories, and afterwards the session may have them again.
        before = len(model.requests)
        server.compact(session)
        assert model.requests[before:]
        assert not any("<recalled-memories>" in request.text for request in model.requests[before:])
        server.ask(session, ABOUT_FACT)
        assert setting.sent.count(FACT) == 1

        # A subagent gets its own recall, and its report is not captured.
        task = {"description": "Look", "prompt": ABOUT_RULE}
        model.answers = [server.delegation(task), REPORT, "It has looked."]
        server.ask(session, "ok go ahead")
        assert RULE in [request for request in model.requests if request.is_chat][-2].text

        model.answers = [ToolUse("memory_search", {"query": ABOUT_RULE})]
        server.ask(server.new_session(setting.kiosk), "ok go ahead")
        assert ELSEWHERE in setting.sent
        assert RULE not in setting.sent

        # Erasure needs nothing closed, and reaches the blocks that a session already has.
        session = server.new_session(setting.shop)
        server.ask(session, ABOUT_RULE)
        assert RULE in setting.sent
        wait_for(lambda: any(turn["session_id"] == session for turn in setting.turns()))
        receipt = setting.run("erase", setting.rule, "--yes")["receipt"]
        assert receipt["verified"]
        assert session in receipt["injected_into"]
        server.ask(session, ABOUT_RULE)
        assert RULE not in setting.sent

        children = servers_of(server.process)
        assert len(children) == 2
        for child in children:
            child.suspend()
        server.ask(session, f"{ABOUT_FACT} while frozen")
        assert FACT not in setting.sent
        for child in children:
            child.resume()
        wait_for(lambda: (server.ask(session, ABOUT_FACT), FACT in setting.sent)[1])
        for child in children:
            child.kill()
        model.answers = ["Still here."]
        server.ask(session, ABOUT_SECRET)
        assert not model.answers

    assert not any("while frozen" in turn["query"] for turn in setting.turns())
    assert REPORT not in setting.texts()
    assert not any(KEY in request.text for request in model.requests)
    assert "memdeck had stopped" in setting.doctor("turns")
    assert "OpenCode is connected, and last recalled" in setting.doctor("connections")
    setting.run("disconnect", "opencode", "--yes")
    assert config.read_text() == original
    assert not list(config.parent.glob("plugins/*"))


def test_opencode_goes_on_where_memdeck_is_missing_or_must_stand_aside(setting, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", str(setting.home / "uninstalled"))
        setting.run("connect", "opencode", "--yes")
    for kind in (OpenCode1, OpenCode2):
        assert "Done." in setting.client(kind).ask(setting.shop, ABOUT_RULE)
    assert "which is gone" in setting.doctor("turns")
    assert "missed 2 recalls and 2 captures" in setting.doctor("turns")

    setting.run("connect", "opencode", "--yes")
    old_plugin = setting.shop / ".opencode/plugins/lancedb-opencode-pro.js"
    old_plugin.parent.mkdir(parents=True)
    old_plugin.write_text("export const StandIn = async () => ({})\n")
    setting.client(OpenCode1).ask(setting.shop, ABOUT_RULE)
    assert RULE not in setting.sent
    assert "a project's settings load lancedb-opencode-pro" in setting.doctor("turns")


def test_claude_code(setting):
    model = setting.model
    settings = setting.home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text('{\n    "hooks": {"Stop": []},\n    "cleanupPeriodDays": 90\n}\n')
    original = fingerprint(settings.parent)["settings.json"]
    setting.run("connect", "claude", "--yes")
    client = setting.client(ClaudeCode)

    model.answers = [FACT]
    client.ask(setting.shop, f"{ABOUT_RULE}\n" + "Traceback: a pasted line of a log\n" * 1000)
    assert RULE in setting.sent
    assert ELSEWHERE not in setting.sent
    assert "memory_clear" not in setting.sent
    [turn] = setting.turns()
    assert (turn["injected_ids"], turn["next_reply"]) == ([setting.rule], FACT)

    # Another process, which resumes the session, knows what it has been given.
    client.ask(setting.shop, ABOUT_RULE, "--continue")
    assert setting.sent.count(RULE) == 1

    with client.conversing(setting.shop) as conversation:
        conversation.ask(ABOUT_FACT)
        assert FACT in setting.sent
        conversation.ask(ABOUT_SECRET)
        assert "release bot token for pushing tags is" in setting.sent
        setting.run("delete", setting.rule, "--yes")
        conversation.ask(ABOUT_RULE)
        assert RULE not in setting.sent
        conversation.ask("/compact")
        conversation.ask(ABOUT_FACT)
        assert setting.sent.count(FACT) == 1

        [child] = servers_of(conversation.process)
        child.suspend()
        model.answers = ["Still here."]
        conversation.send(f"{ABOUT_SECRET} while frozen")
        wait_for(lambda: not model.answers)
        child.resume()
        conversation.wait()
        child.kill()
        model.answers = ["Still here."]
        conversation.ask(ABOUT_FACT)
        assert not model.answers

    assert not any("while frozen" in turn["query"] for turn in setting.turns())
    assert not any(KEY in request.text for request in model.requests)
    assert "Claude Code missed" in setting.doctor("turns")
    setting.run("disconnect", "claude", "--yes")
    assert fingerprint(settings.parent)["settings.json"] == original
    assert "memdeck" not in json.loads((setting.home / ".claude.json").read_text()).get(
        "mcpServers", {}
    )
