"""Changing files outside the store: only the asked-for bytes move, and undo puts them back."""

import json
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdeck_core import journal
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal import AddEntry, RemoveEntry, RemoveFile, RemoveKey, SetKey, WriteFile
from memdeck_core.journal.file_edits import FileDrafts, FileEdit
from memdeck_core.journal.json_source import parse_source
from memdeck_core.journal.outside_files import OutsideFile
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.dying import Killed, is_killed
from tests.support.stores import make_deck

CONFIG = """\
// My settings. Old key: hunter2-in-a-comment
{
\t"model": "big", // the good one
\t"apiKey": "plainlookingword",
\t"plugin": [
\t\t"old", // keep an eye on it
\t\t"other"
\t],
\t"limit": 1.50 // as typed
}
"""


@pytest.fixture
def config(home):
    path = home / "config.jsonc"
    path.write_text(CONFIG)
    return path


def plan(*requests):
    return journal.plan_file_edits("settings", "Change settings", requests)


def change(deck, *requests):
    return journal.apply(deck, plan(*requests))


def undo(deck, action=None):
    return journal.apply(deck, journal.plan_undo(deck, action))


def three_requests(path):
    return (
        SetKey(path, ("retrieval", "boost"), False),
        RemoveEntry(path, ("plugin",), "old"),
        AddEntry(path, ("plugin",), "new"),
    )


CHANGED = """\
// My settings. Old key: hunter2-in-a-comment
{
\t"model": "big", // the good one
\t"apiKey": "plainlookingword",
\t"plugin": [
\t\t// keep an eye on it
\t\t"other",
\t\t"new"
\t],
\t"limit": 1.50, // as typed
\t"retrieval": {
\t\t"boost": false
\t}
}
"""


@pytest.mark.parametrize(
    ("encoding", "line_break"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_all_else_stays_and_undo_restores_every_byte(deck, config, encoding, line_break):
    original = CONFIG.replace("\n", line_break).encode(encoding)
    config.write_bytes(original)
    change(deck, *three_requests(config))
    assert config.read_bytes() == CHANGED.replace("\n", line_break).encode(encoding)
    assert plan(*three_requests(config)).is_empty
    undo(deck)
    assert config.read_bytes() == original


def test_a_link_and_a_mode_stay(deck, config, home):
    config.chmod(0o640)
    link = home / "link.json"
    link.symlink_to(config)
    change(deck, SetKey(link, ("limit",), 2))
    assert link.is_symlink()
    assert config.stat().st_mode & 0o777 == 0o640
    assert journal.read_json_file(config)["limit"] == 2


def test_neither_the_plan_nor_the_journal_holds_what_else_is_in_the_file(deck, config):
    planned = plan(SetKey(config, ("model",), "small"), *three_requests(config))
    assert '+ \t"model": "small", // …' in planned.diff
    journal.apply(deck, planned)
    kept = json.dumps(planned.to_json()) + journal.history(deck)[0].steps_json
    assert "plainlookingword" not in kept
    assert "hunter2" not in kept


def test_a_secret_is_never_journalled(config):
    config.write_text('{"server": {"password": "Zx81!kq0Lm3vv"}}')
    with pytest.raises(RefusedError, match="secret"):
        plan(RemoveKey(config, ("server",)))


def test_undo_takes_back_its_own_keys_and_keeps_later_edits(deck, config):
    change(deck, *three_requests(config), SetKey(config, ("limit",), 2))
    config.write_text(config.read_text().replace('"big"', '"huge"').replace(": 2,", ": 3,"))
    undoing = journal.plan_undo(deck)
    assert f"limit in {config} has changed since: left alone." in undoing.notes
    journal.apply(deck, undoing)
    assert journal.read_json_file(config) == {**parse_source(CONFIG), "model": "huge", "limit": 3}


def test_a_value_that_changed_after_the_preview_is_left_alone(deck, config):
    planned = plan(SetKey(config, ("limit",), 2), SetKey(config, ("fast",), True))
    config.write_text(CONFIG.replace("1.50", "7"))
    outcome = journal.apply(deck, planned)
    assert [each.id for each in outcome.left_alone] == ["limit"]
    assert journal.read_json_file(config) == {**parse_source(CONFIG), "limit": 7, "fast": True}


def test_a_later_change_of_the_same_key_is_undone_first(deck, config):
    first = change(deck, SetKey(config, ("limit",), 2))
    change(deck, SetKey(config, ("limit",), 3))
    with pytest.raises(RefusedError, match="same settings"):
        undo(deck, first.action)


def test_files_come_and_go_without_a_store(deck, home):
    script = home / "plugins" / "ours.js"
    new = home / "new" / "settings.json"
    change(deck, WriteFile(script, "export {}\n"), AddEntry(new, ("hooks", "Stop"), {"run": "x"}))
    assert json.loads(new.read_text()) == {"hooks": {"Stop": [{"run": "x"}]}}
    change(deck, RemoveFile(script))
    assert not script.exists()
    assert len(memdeck_json("history", *flags(deck))) == 2
    assert "+ (1 line)" in memdeck("undo", "--dry-run", *flags(deck)).stdout
    memdeck("undo", "--yes", *flags(deck))
    assert script.read_text() == "export {}\n"
    memdeck("undo", "--yes", *flags(deck))
    assert not script.exists()
    assert not new.exists()


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ('{"name": "José"}'.encode("cp1252"), RefusedError, "not in UTF-8"),
        (b'{"a": 1', BadInputError, "not valid JSON"),
        (b"{,}", BadInputError, "not valid JSON"),
        (b"[1]", BadInputError, "no JSON object"),
        (b'{"a": 5}', BadInputError, "a is not an object"),
    ],
)
def test_a_file_that_cannot_be_changed_safely_is_refused(config, content, error, cause):
    config.write_bytes(content)
    with pytest.raises(error, match=cause):
        plan(SetKey(config, ("a", "b"), 1))


def test_read_only_mode_changes_nothing(tmp_path, config):
    with pytest.raises(RefusedError, match="read-only"):
        change(make_deck(tmp_path / "store", read_only=True), SetKey(config, ("limit",), 2))
    assert config.read_text() == CONFIG


def die_between_two_files(deck, home, monkeypatch):
    write = OutsideFile.write

    def write_and_die(file, text):
        write(file, text)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(OutsideFile, "write", write_and_die)
        assert is_killed(deck, plan(WriteFile(home / "a", "1"), WriteFile(home / "b", "2")), 99)
    assert len(journal.unfinished(deck)) == 1


def test_the_next_writer_finishes_what_a_crash_left(deck, home, monkeypatch):
    die_between_two_files(deck, home, monkeypatch)
    journal.recover(deck)
    assert (home / "b").read_text() == "2"
    assert not journal.unfinished(deck)


def test_a_journal_from_another_machine_writes_no_file(deck, home, monkeypatch):
    die_between_two_files(deck, home, monkeypatch)
    shutil.rmtree(os.environ["MEMDECK_DATA_DIR"])
    journal.recover(deck)
    assert not (home / "b").exists()


SPACES = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' /* ", } */ ', " // a, [b\n", "# }\n"])
NAMES = st.sampled_from("abcd")


@st.composite
def objects(draw):
    members = [
        f'{draw(SPACES)}"{name}"{draw(SPACES)}:{draw(SPACES)}[1, "//"]{draw(SPACES)}'
        for name in draw(st.lists(NAMES, unique=True))
    ]
    trailing = "," if members and draw(st.booleans()) else ""
    return "{" + ",".join(members) + trailing + draw(SPACES) + "}"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    text=objects(), name=NAMES, after=st.sampled_from([None, '{"x": 1}']), index=st.integers(0, 4)
)
def test_any_layout_stays_valid_and_comes_back(text, name, after, index):
    values = parse_source(text)
    before = json.dumps(values.pop(name)) if name in values else None
    if before is None and after is None:
        after = "3"
    drafts = FileDrafts()
    drafts.attempt(FileEdit("absent.json", (), None, text))
    drafts.attempt(FileEdit("absent.json", (name,), before, after, index=index))
    expected = {**values, name: json.loads(after)} if after else values
    assert parse_source(drafts.text("absent.json")) == expected
    drafts.attempt(drafts.made[-1].reversed())
    assert drafts.text("absent.json") == text
