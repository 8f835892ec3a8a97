"""Which running processes stop a change that would break the plugin."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memdeck_core.agents.opencode.detect import running_plugins
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX
from tests.support.cli import flags, memdeck
from tests.support.plugin_client import PluginClient, needs_node
from tests.support.stores import add_memories, fingerprint, make_deck

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names a process by a link")


@pytest.fixture
def opencode(home, tmp_path):
    """Starts a process called OpenCode that has not loaded LanceDB, as before its first turn."""
    program = tmp_path / "opencode"
    program.symlink_to(shutil.which("sh"))

    @contextmanager
    def start(folder=home, **variables):
        with subprocess.Popen(
            [program, "-c", "echo ready; read line"],
            cwd=folder,
            env={"HOME": str(home), "PWD": str(folder), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            process.stdout.readline()
            yield process.pid

    return start


def seen(deck):
    return [process.pid for process in running_plugins(deck.settings)]


def make_project(folder, store):
    (folder / ".git").mkdir(parents=True)
    (folder / ".opencode").mkdir()
    (folder / ".opencode" / f"{PLUGIN_NAME}.json").write_text(json.dumps({"dbPath": str(store)}))


def test_a_server_started_in_the_home_folder_protects_a_projects_store(deck, home, opencode):
    make_deck(home / ".opencode/memory/lancedb")
    make_project(home / "project", deck.settings.store)
    [id_] = add_memories(deck, "fact")
    before = fingerprint(deck.settings.store)
    with opencode() as pid:
        refusal = memdeck("erase", id_, "--yes", *flags(deck), exit_code=1).stderr
        assert f"process {pid}" in refusal
        assert fingerprint(deck.settings.store) == before
        memdeck("compact", "--yes", *flags(deck), env={"MEMDECK_IGNORE_PROCESSES": str(pid)})
    assert seen(deck) == []


def test_another_store_in_its_folder_or_variables_does_not_clear_it(deck, tmp_path, opencode):
    other = make_deck(tmp_path / "other").settings.store
    make_project(tmp_path / "project", other)
    for folder in (other, tmp_path / "project"):
        with opencode(folder, MEMDECK_STORE=other) as pid:
            assert seen(deck) == [pid]


def test_an_environment_that_fixes_the_store_decides(deck, tmp_path, opencode):
    named = tmp_path / "named.json"
    named.write_text(json.dumps({"dbPath": str(tmp_path / "other")}))
    for name, value, counts in (
        ("DB_PATH", str(tmp_path / "other"), False),
        ("DB_PATH", deck.settings.store, True),
        ("DB_PATH", "relative/to/a/project", True),
        ("SKIP_SIDECAR", "true", False),
        ("CONFIG_PATH", str(named), False),
        ("CONFIG_PATH", str(tmp_path / "missing.json"), True),
    ):
        with opencode(**{PREFIX + name: value}) as pid:
            assert seen(deck) == ([pid] if counts else []), (name, value)


def test_another_installation_counts_for_its_home_and_for_projects(deck, tmp_path, opencode):
    their_home = tmp_path / "their-home"
    theirs = make_deck(their_home / "memories")
    make_project(tmp_path / "project", tmp_path / "project/memories")
    shared = make_deck(tmp_path / "project/memories")
    with opencode(their_home, HOME=str(their_home)) as pid:
        assert seen(theirs) == [pid]
        assert pid in seen(shared)
        assert seen(deck) == []


@needs_node
@pytest.mark.slow
def test_another_client_is_cleared_by_its_arguments_and_not_by_its_folder(
    deck, tmp_path, monkeypatch
):
    folder = make_deck(tmp_path / "folder")
    unrelated = make_deck(tmp_path / "unrelated")
    monkeypatch.chdir(folder.settings.store)
    with PluginClient(deck.settings.store) as plugin:
        assert seen(deck) == [plugin.process.pid]
        assert seen(folder) == [plugin.process.pid]
        assert seen(unrelated) == []
