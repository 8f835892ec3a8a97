"""The tools that remove, move and merge."""

import pytest

from memdeck_core.agents.opencode.crash_risk import CRASH
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import history
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, SCOPE, add_memories, make_deck
from tests.support.tools import call


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("memory_delete", {"id": True}),
        ("memory_forget", {"id": True}),
        ("memory_forget", {"id": True, "force": True}),
        ("memory_scope_promote", {"id": True}),
        ("memory_clear", {}),
        ("memory_consolidate", {}),
        ("memory_consolidate_all", {}),
    ],
)
def test_each_change_is_journalled_and_can_be_undone(deck, name, arguments):
    first, _ = add_memories(deck, "Use pnpm.", "Use pnpm.")

    def state():
        return deck.memories().table.select(["id", "scope", "status"]).sort_by("id")

    before = state()
    call(deck, name, **arguments | ({"id": first[:8]} if arguments else {}), confirm=True)
    assert (state() != before, len(history(deck))) == (True, 1)
    apply(deck, plan_undo(deck, "1"))
    assert state() == before


@pytest.mark.parametrize("archive", [None, "old.jsonl"])
def test_event_cleanup_stays_in_its_scope(deck, home, monkeypatch, archive):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RETENTION_EVENTS_DAYS", "30")
    deck = make_deck(deck.settings.store)
    odd = "x' OR scope LIKE 'project:%"
    events = [new_event("recall", s, t, {}) for s, t in ((odd, 1), (odd, NOW), (SCOPE, 1))]
    deck.store.table(EVENTS).append(events)
    assert call(deck, "memory_event_cleanup", scope=odd, dryRun=True).data["wouldDelete"] == 1
    done = call(deck, "memory_event_cleanup", scope=odd, archivePath=archive, confirm=True).data
    assert (done["deletedCount"], done["remainingCount"]) == (1, 0)
    assert deck.events().rows["id"].to_pylist() == [event["id"] for event in events[1:]]
    assert not archive or events[0]["id"] in (home / archive).read_text("utf-8")


def test_a_move_that_could_crash_the_agent_says_so_in_its_text(deck):
    [first, second] = add_memories(deck, "First.", "Second.", scope="other")
    harmless = call(deck, "memory_scope_promote", id=first, scope="other", confirm=True)
    assert harmless.text == f"Promoted memory {first} to global scope."

    add_memories(deck, *(f"Fact {n}." for n in range(649)))
    promoted = call(deck, "memory_scope_promote", id=second, scope="other", confirm=True)
    assert promoted.text.startswith(f"Promoted memory {second} to global scope. ")
    assert promoted.text.count(CRASH) == 1


def test_a_demotion_that_could_crash_the_agent_says_so_in_its_text(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_INCLUDE_GLOBAL_SCOPE", "false")
    deck = make_deck(tmp_path / "store")
    add_memories(deck, *(f"Fact {n}." for n in range(650)))
    [shared] = add_memories(deck, "Shared.", scope="global")
    demoted = call(deck, "memory_scope_demote", id=shared, confirm=True)
    assert demoted.text.startswith(f"Demoted memory {shared} from global to {SCOPE}. ")
    assert demoted.text.count(CRASH) == 1
