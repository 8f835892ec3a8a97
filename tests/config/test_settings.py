"""memdeck's own settings file and variables."""

import json

import pytest

from memdeck_core.config.sections import DetectionSettings
from memdeck_core.errors import BadInputError
from memdeck_core.library import load_settings


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return path


def test_memdecks_own_settings(home, monkeypatch):
    write(home / "memdeck-config/settings.json", '{"ignoreProcesses": "code", // why\n}')
    assert load_settings().own(DetectionSettings).ignore_processes == "code"
    monkeypatch.setenv("MEMDECK_IGNORE_PROCESSES", "other")
    assert load_settings().own(DetectionSettings).ignore_processes == "other"


def test_a_file_uri_names_the_same_store_as_its_path(home):
    folder = home / "my störe #1"
    assert load_settings(store=folder.as_uri()).store == load_settings(store=folder).store
    with pytest.raises(BadInputError, match="names the host"):
        load_settings(store="file://store/here")


def test_an_empty_settings_file_holds_no_settings(home):
    write(home / "memdeck-config/settings.json", "\n")
    assert load_settings().notices == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_any_editor_saves_it_and_a_guess_is_reported(home, encoding):
    write(home / "memdeck-config/settings.json", '{"ignoreProcesses": "éditeur"}', encoding)
    settings = load_settings()
    assert settings.own(DetectionSettings).ignore_processes == "éditeur"
    guesses = [notice for notice in settings.notices if "Windows ANSI" in notice.cause]
    assert len(guesses) == (1 if encoding == "cp1252" else 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"ignoreProcesses": "\x81\x8d"}', "not UTF-8 text"), (b" " * 1_000_001, "over 1 MB")],
    ids=["undecodable", "huge"],
)
def test_a_file_that_cannot_be_read_is_ignored_with_the_cause(home, content, cause):
    write(home / "memdeck-config/settings.json", "").write_bytes(content)
    [notice] = load_settings().notices
    assert cause in notice.cause
