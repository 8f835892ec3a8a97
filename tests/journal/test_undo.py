"""A bare undo takes back the operator's last change, and nothing is changed again unasked."""

import json

import pytest

from memdeck_core.actions import plan_reconcile
from memdeck_core.clock import DAY
from memdeck_core.episodes.retrieval import awaiting_review, log_retrieval
from memdeck_core.episodes.reviews import give_label
from memdeck_core.journal import apply, history, plan_undo
from memdeck_core.scopes import scope_names
from memdeck_core.store.tables.episodes import RATINGS
from tests.actions.test_reconcile import CHANGES, TEXT
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CAT, converse, episodes
from tests.support.stores import NOW, SCOPE, add_memories, make_deck
from tests.support.tools import active_texts, call, offer
from tests.support.tui import dashboard

UPDATES = ["edit", "disable", "move", "promote", "merge"]


def run(deck, *words):
    return memdeck_json(*words, "--yes", *flags(deck))


def state_of(deck, id_):
    row = deck.memories().get(id_).row
    return row["text"], row["scope"], row["status"]


def import_notes(deck, folder, count):
    path = folder / "notes.jsonl"
    path.write_text("\n".join(json.dumps({"text": f"Note {n}."}) for n in range(count)))
    run(deck, "import", path, "--scope", SCOPE)


@pytest.fixture
def capped(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    deck = make_deck(tmp_path / "store")
    add_memories(deck, "Kept.", importance=1.0)
    return deck


@pytest.mark.parametrize("kind", UPDATES)
def test_an_imported_memory_is_not_changed_again(deck, tmp_path, kind):
    id_, _ = add_memories(deck, TEXT, TEXT)
    memdeck("export", tmp_path / "old.jsonl", *flags(deck))
    apply(deck, CHANGES[kind](deck, id_))
    run(deck, "delete", id_)
    imported = run(deck, "import", tmp_path / "old.jsonl")

    assert run(deck, "reconcile")["changes"] == []
    assert state_of(deck, id_) == (TEXT, SCOPE, "active")
    assert run(deck, "undo")["undoes"] == imported["action"]
    run(deck, "undo", history(deck)[0].id)
    assert plan_reconcile(deck).is_empty
    assert state_of(deck, id_) == (TEXT, SCOPE, "active")


@pytest.mark.slow
def test_opening_the_dashboard_leaves_an_imported_memory_alone(deck, tmp_path):
    [id_] = add_memories(deck, TEXT)
    memdeck("export", tmp_path / "old.jsonl", *flags(deck))
    run(deck, "edit", id_, "--text", "Deploys go straight to production.")
    run(deck, "delete", id_)
    run(deck, "import", tmp_path / "old.jsonl")
    with dashboard(deck) as ui:
        ui.press("2")
    assert active_texts(deck) == [TEXT]
    assert history(deck)[0].kind == "import"


@pytest.mark.parametrize("kind", ["edit", "disable", "delete"])
def test_a_restored_memory_is_not_changed_again(deck, tmp_path, kind):
    [id_] = add_memories(deck, TEXT)
    run(deck, "backup", tmp_path / "old.backup")
    apply(deck, CHANGES[kind](deck, id_))
    run(deck, "restore", tmp_path / "old.backup")
    assert run(deck, "reconcile")["changes"] == []
    assert active_texts(make_deck(deck.settings.store)) == [TEXT]


@pytest.mark.parametrize("kind", [*UPDATES, "delete"])
def test_a_change_that_the_plugin_overwrote_stays_undone(deck, kind):
    id_, _ = add_memories(deck, TEXT, TEXT)
    stale = outside.row_of(deck, id_)
    apply(deck, CHANGES[kind](deck, id_))
    outside.write_back(deck, stale, lastRecalled=1)
    apply(deck, plan_undo(deck))
    assert plan_reconcile(deck).is_empty
    assert state_of(deck, id_) == (TEXT, SCOPE, "active")


def test_such_a_delete_can_be_done_again(deck):
    [id_] = add_memories(deck, TEXT)
    stale = outside.row_of(deck, id_)
    run(deck, "delete", id_)
    outside.write_back(deck, stale, lastRecalled=1)
    undo = run(deck, "undo")
    run(deck, "undo", undo["action"])
    assert active_texts(deck) == []


def test_an_edit_is_still_guarded_after_its_memory_is_deleted_and_brought_back(deck):
    [id_] = add_memories(deck, TEXT)
    stale = outside.row_of(deck, id_)
    run(deck, "edit", id_, "--text", "Deploys go straight to production.")
    run(deck, "delete", id_)
    run(deck, "undo")
    outside.write_back(deck, stale, lastRecalled=1)
    run(deck, "reconcile")
    assert active_texts(deck) == ["Deploys go straight to production."]


def test_nothing_is_pruned_unless_the_operator_set_a_cap(deck):
    add_memories(deck, *(f"Note {n}." for n in range(3200)))
    assert offer(deck, "The billing API listens on port 8080.").pruned == 0
    assert len(active_texts(deck)) == 3201


def test_undo_takes_back_the_import_and_not_the_pruning_after_it(capped, tmp_path):
    import_notes(capped, tmp_path, 60)
    assert offer(capped, "The billing API listens on port 8080.").pruned == 12
    newest = memdeck_json("history", *flags(capped))[0]
    assert (newest["kind"], newest["automatic"]) == ("prune", True)

    run(capped, "undo")
    assert sorted(active_texts(capped)) == ["Kept.", "The billing API listens on port 8080."]
    refusal = memdeck("undo", "--yes", *flags(capped), exit_code=1)
    assert "what memdeck did by itself" in refusal.stderr


def test_undo_passes_over_the_compaction_hook(deck):
    old, new, deleted, *_ = add_memories(deck, "Old.", "New.", TEXT, "Use pnpm.", "Use pnpm.")
    call(deck, "memory_link", source=old, kind="contradicts", target=new, confirm=True)
    run(deck, "delete", deleted)
    call(deck, "memory_session_compacted", confirm=True)
    run(deck, "undo")
    assert sorted(active_texts(deck)) == [TEXT, "New.", "Use pnpm."]


def test_undo_takes_back_a_consolidation_that_was_asked_for(deck):
    add_memories(deck, TEXT, TEXT)
    memdeck("tool", "memory_consolidate", "confirm=true", f"scope={SCOPE}", *flags(deck))
    run(deck, "undo")
    assert active_texts(deck) == [TEXT, TEXT]


def test_undo_passes_over_a_citation_that_expired(deck):
    [id_] = add_memories(deck, TEXT, citationSource="import", timestamp=NOW - 30 * DAY)
    run(deck, "edit", id_, "--text", "Deploys go straight to production.")
    call(deck, "memory_validate_citation", id=id_)
    run(deck, "undo")
    assert active_texts(deck) == [TEXT]
    assert deck.memories().get(id_).row["citationStatus"] == "expired"


def test_undo_takes_back_each_naming_of_a_scope(deck):
    deleted, _ = add_memories(deck, TEXT, "Kept.")
    run(deck, "delete", deleted)
    for name in ("shop", "orders", "--reset"):
        memdeck("name-scope", SCOPE, name, *flags(deck))
    for name in ("orders", "shop", SCOPE):
        run(deck, "undo")
        assert scope_names(deck)[SCOPE] == name
    assert active_texts(deck) == ["Kept."]


def test_undo_takes_back_the_label_of_an_episode(deck):
    converse(deck, *CAT, days_ago=7)
    id_ = episodes(deck)[0]["id"]
    log_retrieval(deck, "cat food", [id_])
    give_label(deck, [id_], "noise")
    assert awaiting_review(deck).num_rows == 0
    run(deck, "undo")
    assert deck.store.snapshot(RATINGS).count() == 0
    assert awaiting_review(deck)["subject"].to_pylist() == [id_]


@pytest.mark.slow
def test_the_undo_key_takes_back_a_name_given_in_the_dashboard(deck):
    add_memories(deck, TEXT)
    with dashboard(deck) as ui:
        ui.press("2", "s", "p", "r", "o", "enter", "scope.name")
        ui.type("shop")
        ui.press("enter")
        assert scope_names(deck)[SCOPE] == "shop"
        ui.press("u")
        ui.press("y")
    assert scope_names(deck)[SCOPE] == SCOPE


def test_undo_passes_over_what_an_agent_changed_through_a_tool(deck):
    by_operator, by_agent = add_memories(deck, TEXT, "Use pnpm.")
    run(deck, "delete", by_operator)
    call(deck, "memory_delete", id=by_agent, confirm=True)
    assert history(deck)[0].actor == "agent:tester"

    run(deck, "undo")
    assert active_texts(deck) == [TEXT]
    assert "for an agent" in memdeck("undo", "--yes", *flags(deck), exit_code=1).stderr
    run(deck, "undo", "2")
    assert sorted(active_texts(deck)) == [TEXT, "Use pnpm."]
