"""memdeck finds the plugin, its settings and its project where OpenCode does, and nowhere else."""

import json

import pytest

from memdeck_core.agents.opencode.checks.rollback import rollback_steps
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX, local_scope, remote_scope
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.doctor import run_checks
from memdeck_core.library import load_settings
from memdeck_core.models.choose import choose_embedder
from memdeck_core.scopes import resolve_scope, scope_names
from tests.support.cli import flags, memdeck
from tests.support.stores import add_memories, make_deck

SIDECAR = "lancedb-opencode-pro.json"
LISTED = json.dumps({"plugin": [f"{PLUGIN_NAME}@0.8.3"]})
IMPORTED = f'export {{ default }} from "{PLUGIN_NAME}"'


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return path


def origin(settings, key):
    return next(each.origin for each in settings.agent_effective if each.key == key)


def check(deck, name):
    [report] = run_checks(deck, only=[name])
    return report.result


@pytest.fixture
def notes(home, monkeypatch):
    """The working directory, which is in no git repository."""
    folder = home / "notes"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_each_source_beats_the_ones_before_it(home, monkeypatch):
    project = home / "project"
    (project / ".git").mkdir(parents=True)
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    monkeypatch.setenv(PREFIX + "CONFIG_PATH", "~/named.json")
    folders = (home / ".opencode", home / ".config/opencode", project / ".opencode")
    for value, path in enumerate([*(f / SIDECAR for f in folders), home / "named.json"], 41):
        write(path, {"minCaptureChars": value})
        settings = load_settings()
        assert settings.agent.min_capture_chars == value
        assert origin(settings, "minCaptureChars") == str(path)
    monkeypatch.setenv(PREFIX + "SKIP_SIDECAR", "true")
    assert load_settings().agent.min_capture_chars == 80
    monkeypatch.setenv(PREFIX + "MIN_CAPTURE_CHARS", "99")
    assert load_settings().agent.min_capture_chars == 99


def test_blocks_merge_by_key_except_those_replaced_whole(home):
    weak = {"embedding": {"model": "m", "retry": {"maxAttempts": 9}}, "retrieval": {"rrfK": "7.9"}}
    write(home / ".opencode" / SIDECAR, weak)
    strong = {"embedding": {"retry": {"enabled": "off"}}, "retrieval": {"minScore": 5}}
    write(home / ".config/opencode" / SIDECAR, strong)
    plugin = plugin_settings(load_settings())
    assert (plugin.embedding.model, plugin.retrieval.rrf_k) == ("m", 7)
    assert plugin.retrieval.min_score == 1
    assert (plugin.embedding.retry.enabled, plugin.embedding.retry.max_attempts) == (False, 3)


def test_an_unusable_variable_gives_the_default_and_a_blank_string_falls_through(home, monkeypatch):
    write(home / ".opencode" / SIDECAR, {"dbPath": "~/there", "minCaptureChars": 50})
    monkeypatch.setenv(PREFIX + "MIN_CAPTURE_CHARS", "many")
    monkeypatch.setenv(PREFIX + "DB_PATH", " ")
    settings = load_settings()
    assert (settings.store, settings.agent.min_capture_chars) == (str(home / "there"), 80)
    assert [notice.cause.partition(": ")[0] for notice in settings.notices] == [
        PREFIX + "MIN_CAPTURE_CHARS"
    ]


def test_a_path_in_opencodes_own_config_is_ignored_as_the_plugin_ignores_it(home):
    write(home / ".config/opencode/opencode.json", {"memory": {"dbPath": "/elsewhere"}})
    settings = load_settings()
    assert settings.store == str(home / ".opencode/memory/lancedb")
    assert "ignores memory.dbPath" in str(settings.notices[0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_with_a_warning(home, encoding):
    write(home / ".opencode" / SIDECAR, '{\r\n"dbPath": "~/é"\r\n}', encoding)
    settings = load_settings()
    assert settings.store == str(home / "é")
    assert "the plugin ignores it" in str(settings.notices[0])


def test_a_file_in_a_windows_code_page_is_not_misread_silently(home):
    write(home / ".opencode" / SIDECAR, '{"dbPath": "~/mémoire"}', "cp1252")
    assert "not in UTF-8" in str(load_settings().notices[0])


@pytest.mark.parametrize(
    "content",
    ['{"dbPath": "x",}', '{"dbPath": "x", "a": NaN}', "[1]", "", "[" * 100_000],
    ids=["comma", "nan", "list", "empty", "deep"],
)
def test_an_unusable_file_is_ignored_with_the_cause(home, content):
    write(home / ".opencode" / SIDECAR, content)
    settings = load_settings()
    assert origin(settings, "dbPath") == "default"
    assert "not a valid JSON object" in str(settings.notices[0])


@pytest.mark.parametrize(("given", "days"), [(None, None), (0, 0), (7.5, 7), (-1, 90), ("x", 90)])
def test_retention(home, given, days):
    write(home / ".opencode" / SIDECAR, {"retention": {"effectivenessEventsDays": given}})
    assert load_settings().agent.retention_days == days


def test_a_key_is_never_shown(home):
    write(home / ".opencode" / SIDECAR, {"embedding": {"provider": "openai", "apiKey": "hush"}})
    settings = load_settings()
    assert settings.agent.embedding.openai.api_key == "hush"
    assert "hush" not in repr(settings)


def test_scope_ids_are_the_plugins(visible):
    for scope, about in visible.expected["scopes"].items():
        if about["origin"]:
            assert remote_scope(about["origin"] + "\n") == scope
        elif about["directory"]:
            assert local_scope(about["directory"]) == scope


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
    ("variables", "message"),
    [
        ({"RETENTION_EVENTS_DAYS": "-1"}, "is negative, so the plugin uses 90"),
        ({"VECTOR_WEIGHT": "0", "BM25_WEIGHT": "0"}, "uses 0.7 and 0.3"),
        ({"OPENAI_TIMEOUT_MS": "soon"}, "OPENAI_TIMEOUT_MS"),
    ],
)
def test_a_value_that_the_plugin_replaces_is_reported(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(PREFIX + name, value)
    [notice] = load_settings().notices
    assert message in str(notice)
