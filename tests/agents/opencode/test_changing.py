"""Changing the plugin's settings in the file that wins, and the fixes that checks offer."""

import json

import pytest

from memdeck_core import journal
from memdeck_core.agents.opencode.files import PREFIX
from memdeck_core.errors import RefusedError
from memdeck_core.progress import no_progress
from tests.support.checks import run_check
from tests.support.clients import make_project
from tests.support.conversations import START, TURN, converse
from tests.support.evals import write
from tests.support.stores import add_memories, make_deck

NAME = "lancedb-opencode-pro.json"
USUAL = f".config/opencode/{NAME}"
NO_RECENCY = {"retrieval.recencyBoost": False}
BOOST_ON = {"retrieval": {"recencyBoost": True}}


def changed_files(deck):
    """Turn the recency boost off, and return the files that this changed."""
    deck = make_deck(deck.settings.store)
    outcome = journal.apply(deck, deck.agent.plan_settings(NO_RECENCY))
    assert deck.settings.agent.retrieval.recency_boost is False
    assert deck.agent.plan_settings(NO_RECENCY).is_empty
    return [change.detail["file"] for change in outcome.changes]


def fix(deck, check):
    """Make the check's fix, and return its status afterwards."""
    deck = make_deck(deck.settings.store)
    journal.apply(deck, run_check(deck, check).fix(deck, no_progress))
    return run_check(deck, check).status


def test_a_missing_file_is_created_and_goes_again(deck, home):
    assert changed_files(deck) == [str(home / USUAL)]
    journal.apply(deck, journal.plan_undo(deck))
    assert not (home / USUAL).exists()


def test_a_projects_file_is_changed_only_if_it_has_the_key(deck, home, monkeypatch):
    project = make_project(home / "app")
    monkeypatch.chdir(project)
    weakest = write(home / ".opencode" / NAME, {})
    own = write(project / ".opencode" / NAME, {"retrieval": {"rrfK": 30}})
    assert changed_files(deck) == [str(weakest)]
    write(own, BOOST_ON)
    assert changed_files(deck) == [str(own)]


def test_the_file_of_another_project_would_hide_the_change_and_is_changed_too(deck, home):
    project = make_project(home / "app")
    add_memories(deck, "Use pnpm, not npm.")
    converse(deck, home, "session", [("question", "answer")], folder=str(project))
    own = write(project / ".opencode" / NAME, BOOST_ON)
    assert changed_files(deck) == [str(home / USUAL), str(own)]


def test_the_file_that_a_variable_names_wins(deck, home, monkeypatch):
    write(home / USUAL, BOOST_ON)
    named = write(home / "named.json", BOOST_ON)
    monkeypatch.setenv(PREFIX + "CONFIG_PATH", str(named))
    assert changed_files(deck) == [str(named)]


@pytest.mark.parametrize("variable", ["RECENCY_BOOST", "SKIP_SIDECAR"])
def test_a_change_that_a_variable_would_override_is_refused(deck, monkeypatch, variable):
    monkeypatch.setenv(PREFIX + variable, "true")
    with pytest.raises(RefusedError, match=variable):
        changed_files(deck)


@pytest.mark.parametrize("content", [b"{} // a comment", b"\xef\xbb\xbf{}"])
def test_a_file_that_the_plugin_ignores_is_not_changed_in_vain(deck, home, content):
    write(home / USUAL, {}).write_bytes(content)
    with pytest.raises(RefusedError, match="ignore"):
        changed_files(deck)


def test_the_crash_is_fixed_and_bringing_it_back_is_warned_of(deck):
    add_memories(deck, *(f"Fact number {number}." for number in range(660)))
    assert fix(deck, "scope-size") == "ok"
    plan = make_deck(deck.settings.store).agent.plan_settings({"retrieval.feedbackWeight": 0.3})
    assert any("crashes" in note for note in plan.notes)


def test_a_cap_that_deletes_memories_is_raised(deck, home):
    write(home / USUAL, {"maxEntriesPerScope": 50})
    add_memories(deck, *(f"Fact number {number}." for number in range(50)))
    assert fix(deck, "scope-size") == "ok"


def test_a_threshold_that_lets_nothing_through_is_reset(deck, home):
    write(home / USUAL, {"retrieval": {"minScore": 1}})
    add_memories(deck, "Use pnpm, not npm.", timestamp=1000)
    assert fix(deck, "search-results") == "ok"


def test_stranded_memories_are_moved(deck, home):
    add_memories(deck, "Use pnpm, not npm.")
    turns = [("question", "answer")]
    converse(deck, home, "old", turns)
    converse(deck, home, "new", turns, scope="project:renamed", at=START + TURN)
    assert fix(deck, "search-results") == "ok"


@pytest.mark.parametrize("key", ["recencyBoost", "retrieval.recencyBoost"])
def test_a_key_in_the_wrong_place_is_moved(deck, home, key):
    path = write(home / USUAL, {key: False})
    assert fix(deck, "settings-files") == "ok"
    assert json.loads(path.read_text()) == {"retrieval": {"recencyBoost": False}}
