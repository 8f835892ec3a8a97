"""Editing, hiding, showing and deleting memories."""

import pytest

from memdeck_core.actions import (
    plan_delete,
    plan_disable,
    plan_edit,
    plan_enable,
)
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal import apply
from memdeck_core.store.tables.journal import LOG
from tests.support import outside
from tests.support.stores import Fixture, add_memories


def test_an_edit_is_embedded_again_and_stays_out_of_the_log(deck):
    edited, twin = add_memories(deck, "Port 8080.", "The port is 9090.")
    apply(deck, plan_edit(deck, edited, "The port is 9090."))
    assert outside.row_of(deck, edited)["vector"] == outside.row_of(deck, twin)["vector"]
    assert "port" not in repr(outside.contents(deck, LOG)).lower()
    with pytest.raises(BadInputError, match="empty"):
        plan_edit(deck, edited, " \n")


def test_enable_shows_the_plugin_whatever_was_hidden(deck):
    marked = '{"a":1,"status":"merged","mergedInto":"x"}'
    hidden = ({"status": "disabled"}, {"status": None}, {"metadataJson": marked})
    ids = [add_memories(deck, "hidden", **columns)[0] for columns in hidden]
    apply(deck, plan_enable(deck, ids))
    assert deck.memories().rows["visible"].to_pylist() == [True] * 3
    assert deck.memories().find(ids[2]).metadata == {"a": 1}


def test_a_store_with_no_status_column_refuses_to_disable(tmp_path):
    deck = Fixture.old("v0.1.1", tmp_path).deck()
    with pytest.raises(RefusedError, match="older than"):
        plan_disable(deck, [outside.contents(deck)[0]["id"]])


@pytest.mark.slow
def test_a_delete_says_how_many_events_hold_the_text(visible):
    deck = visible.deck()
    captured = next(t["captured_id"] for t in visible.expected["turns"] if t["captured_id"])
    assert plan_delete(deck, [captured]).notes[0].startswith("2 events still hold the text")
