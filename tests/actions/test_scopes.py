"""Moving memories between scopes."""

import re

import pytest

from memdeck_core.actions import (
    plan_demote,
    plan_move,
    plan_promote,
)
from memdeck_core.audit.feedback import mark_wrong
from memdeck_core.errors import BadInputError
from memdeck_core.journal import apply
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE
from tests.support import outside
from tests.support.cli import flags, memdeck
from tests.support.stores import SCOPE, add_memories, make_deck


def scopes_of(deck, spec):
    return [row["scope"] for row in outside.contents(deck, spec)]


def test_feedback_moves_even_when_no_memory_is_left(deck):
    memdeck("feedback", "missing", "Tags are signed.", "--scope", SCOPE, *flags(deck))
    memdeck("move", SCOPE, "global", "--yes", *flags(deck))
    assert scopes_of(deck, EVENTS) == ["global"]
    memdeck("undo", "--yes", *flags(deck))
    assert scopes_of(deck, EVENTS) == [SCOPE]


def test_links_and_held_texts_move_with_their_scope(deck):
    memdeck("merge", *add_memories(deck, "one", "two"), "--never", "--yes", *flags(deck))
    guess = ("text=Perhaps it is DNS.", "confidence=0.1", f"scope={SCOPE}")
    memdeck("tool", "memory_ingest", *guess, *flags(deck))
    memdeck("move", SCOPE, "global", "--yes", *flags(deck))
    assert scopes_of(deck, EDGES) == scopes_of(deck, QUARANTINE) == ["global"]


def test_moving_a_scope_takes_its_feedback_and_warns_of_the_cap(deck, monkeypatch):
    ids = add_memories(deck, *map(str, range(51)))
    mark_wrong(deck, ids[0])
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    deck = make_deck(deck.settings.store)
    plan = plan_move(deck, SCOPE, "new")
    assert "over its cap of 50" in plan.notes[-1]
    apply(deck, plan)
    assert [event["scope"] for event in outside.contents(deck, EVENTS)] == ["new"]
    assert deck.memories().within(["new"]).num_rows == 51


def test_only_a_global_memory_is_demoted(deck):
    [local], [shared] = add_memories(deck, "local"), add_memories(deck, "shared", scope="global")
    with pytest.raises(BadInputError, match="not global"):
        plan_demote(deck, [local], "other")
    apply(deck, plan_demote(deck, [shared], "other"))
    assert deck.memories().find(shared).scope == "other"


@pytest.mark.slow
def test_promoting_says_whether_the_plugin_would_recall_it(visible, monkeypatch):
    ids = visible.deck().memories().within([visible.scope("infra")])["id"].to_pylist()

    def injected_in(discount):
        monkeypatch.setenv("LANCEDB_OPENCODE_PRO_GLOBAL_DISCOUNT_FACTOR", discount)
        forecast = plan_promote(visible.deck("local"), ids, forecast=True).notes[1]
        return int(re.search(r"injected in (\d+) of the last \d+ turns", forecast)[1])

    assert injected_in("0") == 0
    assert injected_in("0.7") < injected_in("1")
