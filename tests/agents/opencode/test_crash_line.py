"""The doctor and every plan tell of a search that is large enough to crash the plugin."""

import json

import pytest

import memdeck_core
from memdeck_core.actions import plan_delete, plan_edit, plan_promote
from memdeck_core.agents.opencode.crash_risk import CRASH
from memdeck_core.agents.opencode.files import PREFIX
from memdeck_core.doctor.run import run_checks
from memdeck_core.journal import apply, with_agent_notes
from tests.support.cli import flags, memdeck
from tests.support.stores import SCOPE, add_memories, make_deck


@pytest.fixture
def full(deck):
    """A store in which a search of SCOPE covers as many rows as is safe."""
    add_memories(deck, *(f"fact {n}" for n in range(600)))
    add_memories(deck, *(f"rule {n}" for n in range(50)), scope="global")
    return deck


def warnings_of(deck, *words):
    plan = json.loads(memdeck(*words, "--dry-run", "--json", *flags(deck)).stdout)
    return [note for note in plan["notes"] if CRASH in note]


def assert_warns(deck, *words):
    [note] = warnings_of(deck, *words)
    assert f"covers 651 rows in {SCOPE}" in note, words


def scope_size(deck):
    [check] = run_checks(deck, only=["scope-size"])
    return check.result


def test_every_way_past_the_line_is_in_its_plan(full, tmp_path):
    [elsewhere] = add_memories(full, "elsewhere", scope="other")
    [hidden] = add_memories(full, "hidden", status="disabled")
    (tmp_path / "in.jsonl").write_text('{"text": "A fact from a file."}')
    assert_warns(full, "remember", "One more.", "--scope", SCOPE)
    assert_warns(full, "import", tmp_path / "in.jsonl", "--scope", SCOPE)
    assert_warns(full, "move", "other", SCOPE)
    assert_warns(full, "rescope", elsewhere, "--scope", SCOPE)
    assert_warns(full, "promote", elsewhere)
    assert_warns(full, "enable", hidden)


def test_it_is_said_once_when_yes_skips_the_plan(full, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "A fact from a file."}')
    for words in (("import", tmp_path / "in.jsonl"), ("remember", "One more.")):
        result = memdeck(*words, "--scope", SCOPE, "--yes", *flags(full))
        assert result.stderr.count(CRASH) == 1, words
        assert CRASH not in result.stdout, words


def test_an_agent_is_told_by_the_write_that_crosses_the_line(full):
    def ingest(text):
        words = ("tool", "memory_ingest", f"text={text}", f"scope={SCOPE}")
        return memdeck(*words, *flags(full)).stdout

    assert f"covers 651 rows in {SCOPE}" in ingest("The ledger closes on Fridays.")
    later = ingest("Invoices are numbered by year.")
    assert "Stored memory" in later
    assert CRASH not in later


def test_undo_and_restore_tell_of_it(full, tmp_path):
    [extra] = add_memories(full, "one too many")
    memdeck("backup", tmp_path / "backup", "--yes", *flags(full))
    apply(full, plan_delete(full, [extra]))
    assert_warns(full, "undo")
    assert_warns(full, "restore", tmp_path / "backup")


def test_demote_counts_only_where_global_rows_are_not_searched(full, monkeypatch):
    add_memories(full, *(f"more {n}" for n in range(50)))
    [id_] = add_memories(full, "shared", scope="global")
    assert warnings_of(full, "demote", id_, "--scope", SCOPE) == []
    monkeypatch.setenv(PREFIX + "INCLUDE_GLOBAL_SCOPE", "false")
    assert_warns(full, "demote", id_, "--scope", SCOPE)


def test_python_plans_and_outcomes_have_the_note_once(full):
    [elsewhere] = add_memories(full, "elsewhere", scope="other")
    plan = memdeck_core.plan_promote(deck=full, ids=[elsewhere])
    assert CRASH in plan.notes[0]
    assert with_agent_notes(full, plan).notes == plan.notes
    assert apply(full, plan_promote(full, [elsewhere])).to_json()["notes"] == list(plan.notes)


def test_a_change_that_enlarges_no_unsafe_search_says_nothing(full):
    [extra] = add_memories(full, "one too many")
    assert warnings_of(full, "remember", "Elsewhere.", "--scope", "other") == []
    assert warnings_of(full, "remember", "Hers.", "--scope", SCOPE, "--user", "ann") == []
    assert warnings_of(full, "disable", extra) == []
    edit = plan_edit(full, extra, "reworded")
    assert with_agent_notes(full, edit) is edit


def test_the_doctor_calls_it_a_problem_until_the_remedy_is_applied(full, monkeypatch):
    assert scope_size(full).status == "ok"
    assert "1,000" not in scope_size(full).detail
    add_memories(full, *(f"more {n}" for n in range(50)), scope="global")
    result = scope_size(full)
    assert result.status == "problem"
    assert f"{SCOPE} covers 700 rows" in result.detail
    assert "retrieval.feedbackWeight" in result.remedy
    monkeypatch.setenv(PREFIX + "FEEDBACK_WEIGHT", "0")
    assert scope_size(make_deck(full.settings.store)).status == "ok"
    assert warnings_of(full, "remember", "One more.", "--scope", SCOPE) == []
