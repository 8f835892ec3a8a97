import json

import pytest

from memdeck_core.config import log_failure, logfile
from memdeck_core.config.logfile import log_action
from memdeck_core.library import load_settings
from tests.support.cli import memdeck


@pytest.fixture
def log():
    return load_settings().places.log_file


def _failure(text):
    def look_up():
        return {}[text]

    try:
        try:
            look_up()
        except KeyError as error:
            raise ExceptionGroup(text, [PermissionError(13, text, text)]) from error
    except ExceptionGroup as group:
        group.add_note(text)
        return group


def test_a_failure_is_logged_by_type_and_place_but_quotes_nothing(log):
    assert str(log) in log_failure(_failure("the launch code"))
    logged = log.read_text("utf-8")
    for expected in ("ExceptionGroup", "from PermissionError EACCES", "from KeyError", "look_up"):
        assert expected in logged
    assert "launch" not in logged


def test_an_action_is_logged_without_the_keys_in_its_uri(log):
    log_action(load_settings(store="s3://me:se/cret@bucket/db?token=abc"), "7", "delete", "done")
    assert log.read_text("utf-8").endswith("action 7 (delete) done in 's3://bucket/db'\n")


def test_the_log_stays_small(log, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_BYTES", 1000)
    settings = load_settings()
    for number in range(60):
        log_action(settings, str(number), "delete", "done")
    sizes = [file.stat().st_size for file in log.parent.iterdir()]
    assert len(sizes) == 3
    assert max(sizes) <= 1000
    assert "action 59 " in log.read_text("utf-8")


def test_a_log_that_cannot_be_written_is_no_error(log, capsys):
    log.mkdir(parents=True)
    log_action(load_settings(), "1", "delete", "done")
    assert log_failure(_failure("x")) == ""
    assert capsys.readouterr() == ("", "")


def test_the_doctor_names_the_log(log):
    checks = json.loads(memdeck("doctor", "own-files", "--json").stdout)
    assert str(log) in next(check["detail"] for check in checks if check["check"] == "own-files")
