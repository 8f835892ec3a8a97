"""What `connect` and `disconnect` do to a user's files, and what the doctor then says."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX
from memdeck_core.agents.opencode.switch import installed_settings
from memdeck_core.journal import apply
from memdeck_core.library import load_settings
from memdeck_core.progress import no_progress
from tests.support.checks import run_check
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, add_memories, fingerprint, make_deck
from tests.support.tools import call

CONFIG = f"""{{
\t// My plugins.
\t"plugin": ["first", "{PLUGIN_NAME}@0.8.3", /* the last */ "last",],
\t"mcp": {{"memdeck": {{"type": "local", "command": ["memdeck", "mcp"]}}}}
}}
"""


@pytest.fixture
def config(home):
    path = home / ".config/opencode/opencode.jsonc"
    path.parent.mkdir(parents=True)
    path.write_text(CONFIG)
    return path


@pytest.fixture
def own(home):
    """The store that the plugin uses by default."""
    return make_deck(home / ".opencode/memory/lancedb")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_connecting_twice_changes_nothing_and_disconnecting_restores_each_byte(
    config, deck, line_end
):
    config.write_bytes(CONFIG.replace("\n", line_end).encode())
    script = config.parent / "plugins/old.js"
    script.parent.mkdir()
    script.write_text(f'export * from "{PLUGIN_NAME}"\n')
    before = fingerprint(config.parent)
    plan = memdeck("connect", "opencode", "--dry-run", *flags(deck)).stdout
    assert f"{PLUGIN_NAME} is switched off" in plan
    assert fingerprint(config.parent) == before

    assert memdeck_json("connect", "opencode", "--yes", *flags(deck))["applied"]
    assert PLUGIN_NAME not in config.read_text()
    assert all(kept in config.read_text() for kept in ("// My plugins.", '"first"', '"last"'))
    assert not script.exists()
    assert deck.agent.is_replaced()
    assert not memdeck_json("connect", "opencode", "--yes", *flags(deck))["applied"]
    memdeck("connect", "opencode", "--yes", "--store", deck.settings.store, "--embedder", "none")

    assert memdeck_json("disconnect", "opencode", "--yes")["applied"]
    assert fingerprint(config.parent) == before
    assert not memdeck_json("disconnect", "opencode", "--yes", *flags(deck))["applied"]


def test_disconnecting_needs_no_journal_and_keeps_later_changes(config, deck, home):
    for client in ("opencode", "claude"):
        memdeck("connect", client, "--yes", *flags(deck))
    claude = home / ".claude.json"
    claude.write_text(json.dumps({"numStartups": 3, **json.loads(claude.read_text())}))
    shutil.rmtree(deck.settings.store)
    for client in ("opencode", "claude"):
        memdeck("disconnect", client, "--yes")
    assert f"{PLUGIN_NAME}@0.8.3" in config.read_text()
    assert not list(config.parent.glob("plugins/*"))
    assert json.loads(claude.read_text()) == {"numStartups": 3, "mcpServers": {}}
    assert "memdeck" not in (home / ".claude/settings.json").read_text()


def test_a_server_that_the_user_had_set_up_comes_back(home):
    claude = home / ".claude.json"
    original = '{"mcpServers": {"memdeck": {"command": "memdeck", "args": ["mcp"]}}}'
    claude.write_text(original)
    memdeck("connect", "claude", "--yes")
    memdeck("connect", "claude", "--yes", "--embedder", "builtin")
    assert json.loads(claude.read_text())["mcpServers"]["memdeck"]["command"] == sys.executable
    memdeck("disconnect", "claude", "--yes")
    assert claude.read_text() == original
    assert not (home / ".claude/settings.json").exists()


def test_the_settings_in_effect_carry_over_but_no_key_does(config, deck, monkeypatch):
    monkeypatch.setenv(f"{PREFIX}EMBEDDING_PROVIDER", "openai")
    monkeypatch.setenv(f"{PREFIX}OPENAI_API_KEY", "only-for-this-test")
    said = memdeck("connect", "opencode", "--yes", "--store", deck.settings.store).stdout
    assert f"{PREFIX}OPENAI_API_KEY is not written" in said
    installed = installed_settings(deck.settings.places)
    assert installed["command"][-2:] == ["--store", deck.settings.store]
    assert installed["environment"][f"{PREFIX}EMBEDDING_PROVIDER"] == "openai"
    assert "only-for-this-test" not in json.dumps(installed)


def test_the_old_plugins_embedder_stays_in_effect_only_if_it_was_on(config):
    memdeck("connect", "opencode", "--yes")
    assert load_settings().agent_configured
    memdeck("disconnect", "opencode", "--yes")
    config.unlink()
    memdeck("connect", "opencode", "--yes")
    assert not load_settings().agent_configured


def test_an_outgrown_plugin_comes_back_only_with_safe_settings(config, own):
    sidecar = config.with_name(f"{PLUGIN_NAME}.json")
    sidecar.write_text('{"maxEntriesPerScope": 100}')
    action = memdeck_json("connect", "opencode", "--yes")["action"]
    add_memories(own, *(f"Note {number}" for number in range(700)))
    assert "memdeck disconnect" in memdeck("undo", action, "--yes", exit_code=1).stderr
    memdeck("disconnect", "opencode", "--yes")
    settings = json.loads(sidecar.read_text())
    assert settings["retrieval"]["feedbackWeight"] == 0
    assert settings["maxEntriesPerScope"] > 700
    assert config.read_text() == CONFIG


def test_what_cannot_be_switched_off_or_read_is_refused(config, home):
    link = config.parent / "plugins" / f"{PLUGIN_NAME}.js"
    link.parent.mkdir()
    link.symlink_to(config)
    assert "Move it out" in memdeck("connect", "opencode", "--yes", exit_code=1).stderr
    assert config.read_text() == CONFIG
    (home / ".claude.json").write_text("{ cut off")
    assert ".claude.json" in memdeck("connect", "claude", "--yes", exit_code=1).stderr
    assert "opencode or claude" in memdeck("connect", "vim", exit_code=1).stderr


def test_the_doctor_offers_connecting_and_reports_missed_turns(config, own):
    [offer] = run_check(own, "turns").problems
    apply(own, offer.fix(own, no_progress))
    assert not run_check(own, "turns").problems
    assert "OpenCode is connected, and has not" in run_check(own, "connections").detail
    assert "scope-size" not in [check.name for check in own.agent.checks()]

    log = own.settings.places.expand(installed_settings(own.settings.places)["missedLog"])
    lines = [{"at": at, "step": "recall", "cause": "slow"} for at in (0, NOW - 1000)]
    log.write_text('ut": "line"}\n' + "\n".join(map(json.dumps, lines)))
    call(own, "memory_recall", query="not by a connected agent")
    [missed] = run_check(own, "turns").problems
    assert "missed 1 recall" in missed.cause
    assert missed.level == "warning"

    with config.with_name("plugins").joinpath("memdeck.js").open("a") as plugin:
        plugin.write("// A line of another version.\n")
    outdated, _ = run_check(own, "turns").problems
    apply(own, outdated.fix(own, no_progress))
    assert len(run_check(own, "turns").problems) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="names a process by a link")
def test_only_an_opencode_that_has_the_old_plugin_blocks_erasure(config, own, home, tmp_path):
    program = tmp_path / "opencode"
    program.symlink_to(shutil.which("sh"))

    @contextmanager
    def running():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [program, "-c", "echo ready; read line"]
        with subprocess.Popen(command, cwd=home, env={"HOME": str(home)}, **pipes) as process:
            process.stdout.readline()
            yield

    [memory] = add_memories(own, "A note to erase.")
    erase = ("erase", memory, "--yes", "--embedder", "builtin")
    with running():
        memdeck("connect", "opencode", "--yes")
        assert "OpenCode is running" in memdeck(*erase, exit_code=1).stderr
    with running():
        assert memdeck_json(*erase)["receipt"]["verified"]
