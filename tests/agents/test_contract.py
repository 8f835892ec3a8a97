"""What memdeck must do for every agent. A new agent adds one line to `WRITERS`."""

import json
import os
import re
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from click.testing import CliRunner

from memdeck.cli.main import cli
from memdeck_core.adapter.agent import Capability
from memdeck_core.agents.claude_code.agent import ClaudeCode
from memdeck_core.agents.memory_lancedb.agent import MemoryLanceDB
from memdeck_core.agents.memory_lancedb_pro.agent import MemoryLanceDBPro
from memdeck_core.agents.opencode.agent import OpenCode
from memdeck_core.library import open_deck, opening
from memdeck_core.store.table import Table
from memdeck_core.store.tables.common import MEMORIES
from tests.agents.notes_agent import Notes, write_note
from tests.support.claude_code import write_as_claude_code
from tests.support.cli import memdeck, memdeck_json
from tests.support.openclaw import write_as_plain, write_as_pro
from tests.support.stores import NOW, add_memories, make_deck
from tests.support.tui import dashboard

SHOP = "project:0123456789abcdef"
OPENCODE = re.compile(".{0,50}(?:opencode|plugin).{0,50}", re.IGNORECASE)
PANES = (
    "Overview",
    "Memories",
    "Recalls",
    "Audit",
    "Findings",
    "Index",
    "History",
    "Evals",
    "Episodes",
)
PASSWORD = "zanzibarquux77!Hq"
MEMORIES_BY_NAME = {
    "deploy": (SHOP, "Deploy the shop with the blue-green script, never by hand."),
    "tests": (SHOP, "The integration tests need a local Postgres on port 5433."),
    "copy": (SHOP, "The integration tests need a local Postgres on port 5433."),
    "secret": (SHOP, f"The deploy password is {PASSWORD}"),
    "style": ("global", "The operator prefers short commit messages."),
}
IDS = {
    name: str(uuid.UUID(int=(n + 1) << 120, version=4)) for n, name in enumerate(MEMORIES_BY_NAME)
}
TEXTS = {IDS[name]: text for name, (_, text) in MEMORIES_BY_NAME.items()}


def write_as_opencode(folder, row):
    add_memories(make_deck(folder), row.pop("text"), **row)


WRITERS = {
    OpenCode: write_as_opencode,
    ClaudeCode: write_as_claude_code,
    MemoryLanceDBPro: write_as_pro,
    MemoryLanceDB: write_as_plain,
    Notes: write_note,
}
"""For each agent, a function that stores one memory as the agent itself would."""


@dataclass
class Installed:
    """One agent, with its store filled, as the commands find it."""

    agent_class: type
    folder: Path

    @cached_property
    def deck(self):
        return open_deck(self.folder, embedder="builtin", clock=lambda: NOW)

    def lacks(self, capability):
        return capability not in self.deck.agent.capabilities

    def write(self, memory_id, scope, text, age=0):
        row = {"id": memory_id, "text": text, "scope": scope, "metadataJson": "{}"}
        WRITERS[self.agent_class](self.folder, {**row, "timestamp": NOW - 86_400_000 - age})


def with_speed(agent_class):
    """OpenClaw's two plugins have quick tests of their own."""
    is_slow = agent_class in (MemoryLanceDB, MemoryLanceDBPro)
    return pytest.param(agent_class, marks=pytest.mark.slow if is_slow else ())


@pytest.fixture(params=list(map(with_speed, WRITERS)), ids=lambda agent: agent.name)
def agent(request, home, monkeypatch):
    folder = home / "memory"
    monkeypatch.setattr(opening, "AGENTS", (request.param,))
    monkeypatch.setattr(request.param, "running_processes", lambda self: [])
    monkeypatch.setenv("MEMDECK_STORE", str(folder))
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    monkeypatch.setenv("MEMDECK_NOW", str(NOW))
    installed = Installed(request.param, folder)
    for age, (name, (scope, text)) in enumerate(MEMORIES_BY_NAME.items()):
        installed.write(IDS[name], scope, text, age)
    return installed


def texts():
    """Return each stored text by id, as a new run of memdeck reads it."""
    table = open_deck(os.environ["MEMDECK_STORE"]).memories().table
    return dict(zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True))


def without(*names):
    gone = [IDS[name] for name in names]
    return {memory_id: text for memory_id, text in TEXTS.items() if memory_id not in gone}


def files_in(folder):
    """Return the content and the modification time of every file."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def output_of(*words, exit_code=0):
    """Return all that a command prints, on one line."""
    return " ".join(memdeck(*words, exit_code=exit_code).output.split())


def doctor():
    """Return the doctor's checks, whatever its exit status."""
    return json.loads(CliRunner().invoke(cli, ["doctor", "--json"], catch_exceptions=False).stdout)


LOOKING = (
    ("scopes",),
    ("list", "--all"),
    ("show", IDS["deploy"]),
    ("search", "deploy script", "--scope", SHOP),
    ("findings",),
    ("health",),
    ("index",),
    ("recalls",),
    ("history",),
    ("stats", "--scope", SHOP),
    ("fleet",),
    ("delete", IDS["deploy"], "--dry-run"),
    ("edit", IDS["deploy"], "--text", "Deploy by hand.", "--dry-run"),
    ("erase", IDS["secret"], "--dry-run"),
)


def test_every_supported_agent_is_tested():
    assert set(opening.AGENTS) <= set(WRITERS)


# Looking


def test_browsing(agent):
    assert {row["id"] for row in memdeck_json("list")} == set(TEXTS)
    assert {SHOP, "global"} <= {row["scope"] for row in memdeck_json("scopes")}
    assert [row["id"] for row in memdeck_json("list", "--scope", "global")] == [IDS["style"]]
    assert "blue-green" in output_of("show", IDS["deploy"][:8])


def test_what_the_agent_writes_is_seen_at_once(agent):
    before = agent.deck.memories()
    assert agent.deck.memories() is before
    agent.write("later", SHOP, "The shop now has a staging server.")
    assert agent.deck.memories().get("later").text == "The shop now has a staging server."
    assert before.get("later") is None


def test_search(agent):
    results = memdeck_json("search", "blue-green deploy script", "--scope", SHOP)["results"]
    assert results[0]["id"] == IDS["deploy"]
    assert "reembed" not in output_of("search", "deploy", "--scope", SHOP)


def test_findings(agent):
    kinds = {finding["kind"] for finding in memdeck_json("findings")}
    assert {"secret", "duplicate"} <= kinds
    assert PASSWORD not in output_of("findings")


def test_health_is_not_judged_without_evidence(agent):
    report = output_of("health")
    assert "✔" not in report
    assert "reembed" not in report
    if agent.lacks(Capability.EVENTS):
        assert "not available" in report


def test_the_doctor_blames_nothing_on_the_store(agent):
    checks = doctor()
    by_name = {check["check"]: check for check in checks}
    assert by_name["store"]["status"] == "ok"
    assert not [check for check in checks if "reembed" in check["remedy"]]
    if agent.lacks(Capability.VECTORS):
        assert by_name["dimensions"]["status"] == "unchecked"
        assert "not available" in by_name["dimensions"]["detail"]
        assert all(check["ok"] for check in checks)


def test_reports(agent, tmp_path):
    memdeck("tool", "memory_recall", "query=blue-green deploy script", f"scope={SHOP}")
    memdeck("audit", "start", "--scope", SHOP)
    memdeck("audit", "report", "--output", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "secret" in report.lower()
    assert report.startswith("# Memory audit")
    assert PASSWORD not in report


def test_export(agent, tmp_path):
    memdeck("export", tmp_path / "all.jsonl")
    lines = (tmp_path / "all.jsonl").read_text("utf-8").splitlines()
    assert {row["id"]: row["text"] for row in map(json.loads, lines)} == TEXTS


def test_looking_writes_nothing(agent, tmp_path):
    before = files_in(agent.folder)
    for words in LOOKING:
        memdeck(*words)
    doctor()
    memdeck("backup", tmp_path / "backup", "--yes")
    assert files_in(agent.folder) == before
    assert not list(Path(os.environ["MEMDECK_DATA_DIR"]).rglob("*.lance"))


@pytest.mark.parametrize("agent", [each for each in WRITERS if each is not OpenCode], indirect=True)
def test_no_other_agent_is_named(agent):
    outputs = {words[0]: output_of(*words) for words in LOOKING}
    outputs["doctor"] = json.dumps(doctor())
    mentions = {name: OPENCODE.findall(output) for name, output in outputs.items()}
    assert {name: phrases for name, phrases in mentions.items() if phrases} == {}


def test_every_pane_opens(agent):
    before = files_in(agent.folder)
    with dashboard(agent.deck, size=(120, 40)) as ui:
        screens = {}
        for key, title in enumerate(PANES, 1):
            ui.press(str(key))
            screens[title] = " ".join(re.sub("[─│]", " ", ui.text).split())
    assert any(text[:20] in screens["Memories"] for text in TEXTS.values())
    assert files_in(agent.folder) == before
    if agent.lacks(Capability.EVENTS):
        assert "not available" in screens["Overview"]
    if agent.deck.agent.recall_history is None:
        assert "not available" in screens["Audit"]
    if not isinstance(agent.deck.agent, OpenCode):
        assert not OPENCODE.findall(" ".join(screens.values()))


# Changing


def test_edit_and_undo(agent):
    memdeck("edit", IDS["deploy"], "--text", "Deploy with the canary script.", "--yes")
    assert texts() == {**TEXTS, IDS["deploy"]: "Deploy with the canary script."}
    memdeck("undo", "--yes")
    assert texts() == TEXTS


def test_delete_and_undo(agent):
    before = agent.deck.store.snapshot(MEMORIES).read_all().sort_by("id")
    memdeck("delete", IDS["deploy"], IDS["style"], "--yes")
    assert texts() == without("deploy", "style")
    memdeck("undo", "--yes")
    assert agent.deck.store.snapshot(MEMORIES).read_all().sort_by("id") == before
    assert [action["kind"] for action in memdeck_json("history")] == ["undo", "delete"]


def test_remember_promote_and_undo(agent):
    memdeck("remember", "The shop's invoices are numbered by year.", "--scope", SHOP, "--yes")
    assert len(texts()) == len(TEXTS) + 1
    memdeck("promote", IDS["deploy"], "--yes")
    assert agent.deck.memories().get(IDS["deploy"]).scope == "global"
    memdeck("undo", "--yes")
    memdeck("undo", "--yes")
    assert texts() == TEXTS
    assert agent.deck.memories().get(IDS["deploy"]).scope == SHOP


def test_read_only_mode_changes_nothing(agent):
    before = files_in(agent.folder)
    assert "read-only" in output_of("delete", IDS["deploy"], "--yes", "--read-only", exit_code=1)
    assert files_in(agent.folder) == before


def test_the_next_change_finishes_one_that_crashed(agent, monkeypatch):
    def crash_halfway(table, keys):
        delete(table, sorted(keys)[:1])
        raise KeyboardInterrupt

    delete = Table.delete
    with monkeypatch.context() as patch:
        patch.setattr(Table, "delete", crash_halfway)
        memdeck("delete", IDS["deploy"], IDS["tests"], "--yes", exit_code=1)
    assert texts() == without("deploy")

    memdeck("delete", IDS["style"], "--yes")
    assert texts() == without("deploy", "tests", "style")
    memdeck("undo", "--yes")
    memdeck("undo", "--yes")
    assert texts() == TEXTS


def test_erasure_leaves_the_text_in_no_file(agent, home):
    memdeck("edit", IDS["secret"], "--text", f"The new password is {PASSWORD}", "--yes")
    receipt = memdeck_json("erase", IDS["secret"], "--yes")["receipt"]
    assert receipt["verified"]
    assert texts() == without("secret")
    holders = [path for path, (data, _) in files_in(home).items() if PASSWORD.encode() in data]
    assert not holders


def test_backup_and_restore(agent, tmp_path):
    memdeck("backup", tmp_path / "backup", "--yes")
    memdeck("delete", IDS["deploy"], "--yes")
    memdeck("remember", "This came after the backup.", "--scope", SHOP, "--yes")
    before_restoring = texts()

    replaced = memdeck_json("restore", tmp_path / "backup", "--yes")["replaced"]
    assert texts() == TEXTS
    memdeck("restore", replaced, "--yes")
    assert texts() == before_restoring


def test_erased_text_stays_out_of_a_restored_store(agent, home, tmp_path):
    memdeck("backup", tmp_path / "backup", "--yes")
    memdeck("restore", tmp_path / "backup", "--yes")  # The folder that it keeps has the text too.
    assert memdeck_json("erase", IDS["secret"], "--yes")["receipt"]["verified"]
    memdeck("restore", tmp_path / "backup", "--yes")
    assert texts() == without("secret")
    assert not any(PASSWORD.encode() in data for data, _ in files_in(home).values())


def test_import(agent, tmp_path):
    memdeck("export", tmp_path / "all.jsonl")
    memdeck("delete", IDS["deploy"], "--yes")
    memdeck("import", tmp_path / "all.jsonl", "--yes")
    assert texts() == TEXTS


# What an agent lacks


@pytest.mark.parametrize(
    ("capability", "words"),
    [
        (Capability.VECTORS, ("reembed", "--dry-run")),
        (Capability.COMPACT, ("compact", "--dry-run")),
        (Capability.COMPACT, ("reindex", "--dry-run")),
        (Capability.COMPACT, ("keep-history", "30", "--dry-run")),
        (Capability.EVENTS, ("effectiveness", "--scope", SHOP)),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_a_command_that_needs_a_capability_works_or_says_not_available(agent, capability, words):
    if agent.lacks(capability):
        assert "not available" in output_of(*words, exit_code=1)
    else:
        assert "not available" not in output_of(*words)


def test_what_cannot_be_shown_reads_not_available(agent):
    if agent.deck.agent.recall_history is None:
        assert "not available" in output_of("recalls")
    if agent.deck.agent.ranking is None:
        assert "not available" in output_of(
            "search", "deploy", "--scope", SHOP, "--ranking", "plugin", exit_code=1
        )
    if agent.lacks(Capability.VECTORS):
        assert "not available" in output_of("index")
    if "status" not in agent.deck.memories().snapshot.schema.names:
        assert "not available" in output_of("disable", IDS["deploy"], "--yes", exit_code=1)
        assert "not available" in output_of("consolidate", "--all", "--yes", exit_code=1)
