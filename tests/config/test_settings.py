import json

import pytest

from memdeck_core.agents.opencode.files import PREFIX, local_scope, remote_scope
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.sections import DetectionSettings
from memdeck_core.errors import BadInputError
from memdeck_core.library.opening import load_settings

SIDECAR = "lancedb-opencode-pro.json"


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return path


def origin(settings, key):
    return next(each.origin for each in settings.agent_effective if each.key == key)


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


@pytest.mark.parametrize("content", ['{"dbPath": "x",}', "[1]", "", "[" * 100_000])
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


def test_memdecks_own_settings(home, monkeypatch):
    write(home / "memdeck-config/settings.json", '{"ignoreProcesses": "code", // why\n}')
    assert load_settings().own(DetectionSettings).ignore_processes == "code"
    monkeypatch.setenv("MEMDECK_IGNORE_PROCESSES", "other")
    assert load_settings().own(DetectionSettings).ignore_processes == "other"


def test_scope_ids_are_the_plugins(visible):
    for scope, about in visible.expected["scopes"].items():
        if about["origin"]:
            assert remote_scope(about["origin"] + "\n") == scope
        elif about["directory"]:
            assert local_scope(about["directory"]) == scope


def test_a_file_uri_names_the_same_store_as_its_path(home):
    folder = home / "my störe #1"
    assert load_settings(store=folder.as_uri()).store == load_settings(store=folder).store
    with pytest.raises(BadInputError, match="names the host"):
        load_settings(store="file://store/here")


def test_an_empty_settings_file_holds_no_settings(home):
    write(home / "memdeck-config/settings.json", "\n")
    assert load_settings().notices == ()
