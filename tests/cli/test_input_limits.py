"""Input that is too large, out of range or not quite JSON is refused or reported."""

import pytest

from memdeck_core.actions.reconcile import unreadable_tags
from memdeck_core.health.index import index_health
from memdeck_core.library.opening import load_settings
from memdeck_themes.loader import load_themes
from tests.support.cli import flags, memdeck
from tests.support.stores import add_memories


@pytest.mark.parametrize(
    "words",
    [
        ("search", "--all-scopes", "--queries"),
        ("import", "--yes", "--format", "jsonl"),
        ("restore", "--yes"),
    ],
)
def test_an_endless_file_is_refused(deck, words):
    result = memdeck(*words, "/dev/zero", *flags(deck), exit_code=1)
    assert "over the limit of 10 MB" in result.stderr or "is not a file" in result.stderr


def test_too_many_queries_are_refused(deck, tmp_path):
    file = tmp_path / "queries.txt"
    file.write_text("a\n" * 100_001)
    words = ("search", "--all-scopes", "--queries", file, *flags(deck))
    assert "100,000 queries" in memdeck(*words, exit_code=1).stderr


def test_a_tools_standard_input_has_a_limit(deck):
    words = ("tool", "memory_search", "query=-", *flags(deck))
    assert "limit of 10 MB" in memdeck(*words, input="a" * 10_000_001, exit_code=1).stderr


def test_an_endless_theme_is_ignored(tmp_path):
    (tmp_path / "mine.toml").symlink_to("/dev/zero")
    assert load_themes(tmp_path)[1] == {tmp_path / "mine.toml": "it is over 1 MB"}


@pytest.mark.parametrize(
    ("variable", "value", "applies", "wanted"),
    [
        ("MEMDECK_EPISODE_BATCH", "500", "200", "a whole number from 2 to 200"),
        ("MEMDECK_EPISODE_BATCH", "7.5", "7", "a whole number from 2 to 200"),
        ("MEMDECK_CHAT_TIMEOUT_MS", "-1", "100", "a whole number, at least 100"),
        ("LANCEDB_OPENCODE_PRO_MIN_SCORE", "20", "1.0", "a number from 0 to 1"),
    ],
)
def test_a_setting_out_of_range_is_reported(deck, monkeypatch, variable, value, applies, wanted):
    monkeypatch.setenv(variable, value)
    [notice] = load_settings().notices
    assert notice.cause.startswith(f"{variable}: ")
    assert f"so {applies} applies" in notice.cause
    assert notice.remedy == f"Set it to {wanted}."
    assert variable in memdeck("list", *flags(deck)).stderr


def test_a_setting_at_the_end_of_its_range_is_not_reported(monkeypatch):
    monkeypatch.setenv("MEMDECK_EPISODE_BATCH", "200")
    assert load_settings().notices == ()


def test_trying_a_setting_out_of_range_is_refused(deck):
    result = memdeck("try-settings", "retrieval.minScore=20", *flags(deck), exit_code=1)
    assert "a number from 0 to 1" in result.stderr


@pytest.mark.parametrize(
    ("tags", "is_broken"),
    [("[NaN]", True), ("[-Infinity]", True), ('["NaN"]', False), (f"[{'9' * 5000}]", False)],
    ids=["NaN", "Infinity", "text", "long number"],
)
def test_the_doctor_and_the_index_read_tags_as_javascript_does(deck, tags, is_broken):
    ids = add_memories(deck, "tagged", tags=tags)
    kinds = [problem.kind for problem in index_health(deck).problems]
    assert kinds == (["broken-tags"] if is_broken else [])
    assert unreadable_tags(deck.memories()) == (list(ids) if is_broken else [])
