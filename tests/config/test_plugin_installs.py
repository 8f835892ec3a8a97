"""memdeck finds the plugin, its settings and its project where OpenCode does, and nowhere else."""

import json

import pytest

from memdeck_core.agents.opencode.checks.rollback import rollback_steps
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX, local_scope
from memdeck_core.doctor.run import run_checks
from memdeck_core.library.opening import load_settings
from memdeck_core.models.choose import choose_embedder
from memdeck_core.scopes.catalog import resolve_scope, scope_names
from tests.support.cli import flags, memdeck
from tests.support.stores import add_memories, make_deck

LISTED = json.dumps({"plugin": [f"{PLUGIN_NAME}@0.8.3"]})
IMPORTED = f'export {{ default }} from "{PLUGIN_NAME}"'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def check(deck, name):
    [found] = run_checks(deck, only=[name])
    return found.result


@pytest.fixture
def notes(home, monkeypatch):
    """The working directory, which is in no git repository."""
    folder = home / "notes"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".config/opencode/config.json", LISTED),
        (".config/opencode/opencode.jsonc", LISTED),
        (".opencode/opencode.json", LISTED),
        ("custom/opencode.json", LISTED),
        ("project/opencode.json", LISTED),
        ("project/src/opencode.json", LISTED),
        ("project/src/.opencode/opencode.json", LISTED),
        (".config/opencode/plugins/memory.js", IMPORTED),
        (f".config/opencode/plugin/{PLUGIN_NAME}.js", ""),
        (".opencode/plugins/memory.ts", IMPORTED),
        ("custom/plugins/memory.js", IMPORTED),
        ("project/.opencode/plugins/memory.js", IMPORTED),
    ],
)
def test_an_empty_store_gets_the_plugins_embedder_however_it_is_installed(
    home, monkeypatch, path, text
):
    (home / "project/.git").mkdir(parents=True)
    (home / "project/src").mkdir()
    monkeypatch.chdir(home / "project/src")
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(home / "custom"))
    assert not load_settings().agent_configured
    write(home / path, text)
    settings = load_settings()
    assert choose_embedder(settings, None).model == "nomic-embed-text"
    assert str(home / path) in rollback_steps(settings)[1]


def test_the_plugin_is_noticed_in_a_variable(monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", LISTED)
    assert load_settings().agent_configured


def test_the_plugin_is_noticed_behind_a_link(home):
    script = write(home / "node_modules" / PLUGIN_NAME / "dist/index.js", "")
    (home / ".opencode/plugins").mkdir(parents=True)
    (home / ".opencode/plugins/memory.js").symlink_to(script)
    assert load_settings().agent_configured


def test_the_plugin_is_noticed_in_a_renamed_clone(home):
    write(home / "fork/package.json", json.dumps({"name": PLUGIN_NAME}))
    write(home / ".opencode/opencode.json", '{"plugin": ["../fork"]}')
    assert load_settings().agent_configured


def test_other_plugins_are_not_taken_for_it(home):
    write(home / ".opencode/plugins/notify.js", "export default {}")
    write(home / ".opencode/opencode.json", '{"plugin": ["other", "./missing.js", [], 7]}')
    assert not load_settings().agent_configured


def test_a_memory_block_is_ignored_and_reported(home, tmp_path):
    block = {"embedding": {"model": "mxbai-embed-large"}, "minCaptureChars": 40}
    config = write(home / ".config/opencode/opencode.json", json.dumps({"memory": block}))
    deck = make_deck(tmp_path / "store")
    assert deck.settings.agent.embedding.model == "nomic-embed-text"
    assert deck.settings.agent.min_capture_chars == 80
    assert not deck.settings.agent_configured
    result = check(deck, "settings-files")
    assert result.status == "problem"
    assert str(config) in result.detail
    assert "ignores memory.embedding, memory.minCaptureChars" in result.detail


def test_outside_git_a_memory_is_stored_where_the_plugin_looks(deck, notes):
    memdeck("remember", "Deploys go through staging.", "--yes", *flags(deck))
    memdeck("remember", "Tests run nightly.", "--scope", notes, "--yes", *flags(deck))
    shared = local_scope("/")
    assert deck.memories().table["scope"].to_pylist() == [shared, shared]
    assert scope_names(deck)[shared] == "no-repository"
    assert resolve_scope(deck, str(notes)) == shared


def test_outside_git_a_settings_file_is_ignored_and_reported(home, notes, tmp_path):
    path = write(notes / ".opencode" / f"{PLUGIN_NAME}.json", '{"dbPath": "~/other"}')
    assert load_settings().store == str(home / ".opencode/memory/lancedb")
    assert f"{path}: is ignored" in check(make_deck(tmp_path / "store"), "settings-files").detail
    (notes / ".git").mkdir()
    assert load_settings().store == str(home / "other")


def test_memories_under_the_folders_own_id_are_found_and_called_stranded(notes, tmp_path):
    deck = make_deck(tmp_path / "store")
    own = local_scope(notes)
    add_memories(deck, "captured here", scope=own)
    add_memories(deck, "shared", scope=local_scope("/"))
    assert resolve_scope(deck, str(notes)) == own
    assert f"memdeck move {own} {local_scope('/')}" in check(deck, "search-results").remedy


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"RETENTION_EVENTS_DAYS": "-1"}, "is negative, so the plugin uses 90"),
        ({"VECTOR_WEIGHT": "0", "BM25_WEIGHT": "0"}, "uses 0.7 and 0.3"),
        ({"OPENAI_TIMEOUT_MS": "soon"}, "OPENAI_TIMEOUT_MS"),
    ],
)
def test_a_value_that_the_plugin_replaces_is_reported(monkeypatch, variables, said):
    for name, value in variables.items():
        monkeypatch.setenv(PREFIX + name, value)
    [notice] = load_settings().notices
    assert said in str(notice)
