"""The view of the memories, in which one id is one memory."""

import numpy as np
import pytest

from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import OLD_STORES, Fixture, add_memories, fingerprint


def test_one_id_is_one_memory(visible):
    before = fingerprint(visible.store)
    memories = visible.deck().memories()
    assert memories.rows.num_rows == 157
    assert memories.vectors.shape == (157, 384)
    assert memories.model == "all-minilm"
    for scope, about in visible.expected["scopes"].items():
        statuses = memories.within([scope], hidden=True)["status"].to_pylist()
        for status in ("active", "disabled", "merged"):
            assert statuses.count(status) == about["counts"][f"{status}_ids"]
    assert fingerprint(visible.store) == before


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores_are_read_whole(name, tmp_path):
    old = Fixture.old(name, tmp_path)
    deck = old.deck()
    tables = old.expected["tables"]
    deck.store.check()
    assert deck.memories().rows.num_rows == tables["memories"]["rows"]
    assert deck.events().with_text.num_rows == tables.get(EVENTS.name, {"rows": 0})["rows"]
    assert deck.memories().model == "all-minilm"


def test_an_id_with_an_active_row_is_active(deck):
    add_memories(deck, "kept", id="twice", lastRecalled=1)
    add_memories(deck, "hidden", id="twice", status="disabled", lastRecalled=9)
    assert deck.memories().find("tw").text == "kept"


def test_ids_resolve_by_unambiguous_prefix(deck):
    for name in ("abc", "abcd", "abx"):
        add_memories(deck, name, id=name)
    memories = deck.memories()
    assert memories.find("abc").id == "abc"
    with pytest.raises(BadInputError, match="ambiguous"):
        memories.find("ab")
    for nothing in ("zz", "", " "):
        with pytest.raises(NotFoundError):
            memories.find(nothing)


def test_nulls_and_broken_json_are_shown(deck):
    add_memories(deck, "odd", id="a", metadataJson="{oops", timestamp=float("nan"), vector=None)
    add_memories(deck, "null status", id="b", status=None)
    memories = deck.memories()
    assert memories.find("a").metadata is None
    assert memories.find("a").timestamp == 0
    assert np.isnan(memories.vectors[0]).all()
    assert memories.rows["visible"].to_pylist() == [True, False]
