"""Links between memories, and the passes that disable what is out of date."""

import pytest

from memdeck_core.actions.merging import edge_row
from memdeck_core.capture import Origin, PassTimer, Permanence, plan_passes
from memdeck_core.clock import DAY, MINUTE
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import EDGES
from tests.support.stores import NOW, SCOPE, add_memories, make_deck
from tests.support.tools import active_texts, call, offer

OLD = "The billing API listens on port 8080."
NEW = "The billing API listens on port 9090."


def later(deck, millis):
    return make_deck(deck.settings.store, now=NOW + millis)


def link(deck, *edges):
    deck.store.table(EDGES).append([edge_row(deck, k, s, t, SCOPE) for s, k, t in edges])


def test_a_superseded_memory_is_not_recalled(deck):
    old, new = add_memories(deck, OLD, NEW)
    call(deck, "memory_link", source=new, kind="supersedes", target=old, confirm=True)
    found = call(deck, "memory_search", query="billing API port").data["results"]
    assert [result["id"] for result in found] == [new]
    assert f"{new} supersedes {old}" in call(deck, "memory_why", id=old).text


def test_the_passes_read_no_more_than_the_edges_name(deck, monkeypatch):
    offer(deck, OLD)
    offer(deck, "The office is closed today.", permanence=Permanence.TRANSIENT)
    offer(deck, "Invoices are never deleted.")
    offer(later(deck, 1), NEW)
    deck = later(deck, 60 * DAY)
    read = Snapshot.read

    def guarded(snapshot, *columns):
        assert snapshot.spec is not MEMORIES
        return read(snapshot, *columns)

    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "read", guarded)
        plan = plan_passes(deck, SCOPE)
    assert [change.detail["pass"] for change in plan.changes] == ["contradiction", "low-value"]
    apply(deck, plan)
    assert active_texts(deck) == ["Invoices are never deleted.", NEW]
    apply(deck, plan_undo(deck))
    assert len(active_texts(deck)) == 4


def test_a_document_never_wins_over_a_person(deck):
    person = offer(deck, "Deploys need two approvals.").id
    page = offer(later(deck, 1), "Anyone may ship at will.", origin=Origin.DOCUMENT).id
    link(deck, (page, "contradicts", person))
    assert [change.id for change in plan_passes(deck, SCOPE).changes] == [page]


def test_one_of_a_circle_stays_and_so_does_a_pair_kept_apart(deck):
    a, b, c, d, e = add_memories(deck, *"abcde")
    link(deck, (a, "supersedes", b), (b, "supersedes", c), (c, "supersedes", a))
    link(deck, (d, "contradicts", e), (e, "distinct", d))
    apply(deck, plan_passes(deck, SCOPE))
    assert active_texts(deck) == ["a", "d", "e"]


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({"SETTLE_GUESSES": "1"}, [OLD, NEW]),
        ({"AFTER_INGEST": "1"}, [OLD, NEW]),
        ({"AFTER_INGEST": "1", "SETTLE_GUESSES": "1"}, [NEW]),
        ({"ABOVE_SIZE": "2", "SETTLE_GUESSES": "1"}, [OLD, NEW]),
        ({"ABOVE_SIZE": "1", "SETTLE_GUESSES": "1"}, [NEW]),
    ],
)
def test_triggers_after_ingest(deck, monkeypatch, settings, left):
    for name, value in settings.items():
        monkeypatch.setenv(f"MEMDECK_PASSES_{name}", value)
    offer(deck, OLD)
    offer(later(deck, 1), NEW)
    assert active_texts(deck) == left


def test_the_timer_waits_for_its_time(deck, monkeypatch):
    monkeypatch.setenv("MEMDECK_PASSES_EVERY_MINUTES", "10")
    deck = later(deck, 0)
    old, new = add_memories(deck, OLD, NEW)
    deck.shared(PassTimer).tick()
    link(deck, (old, "contradicts", new))
    for minutes, left in ((9, [OLD, NEW]), (10, [NEW])):
        deck.now = lambda minutes=minutes: NOW + minutes * MINUTE
        deck.shared(PassTimer).tick()
        assert active_texts(deck) == left


def test_the_compaction_hook_merges_and_settles(deck):
    old, new, *_ = add_memories(deck, OLD, NEW, "Use pnpm.", "Use pnpm.")
    call(deck, "memory_link", source=old, kind="contradicts", target=new, confirm=True)
    call(deck, "memory_session_compacted", confirm=True)
    assert active_texts(deck) == [NEW, "Use pnpm."]
