"""The commits that change a table."""

from concurrent.futures import ThreadPoolExecutor

import lance
import pyarrow as pa
import pytest

from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.store.arrow import with_column
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG
from tests.support.stores import OLD_STORES, Fixture, add_memories


def shout(rows):
    return with_column(rows, "text", pa.array([t.upper() for t in rows["text"].to_pylist()]))


def test_a_rewrite_reaches_every_row_of_an_id_in_one_commit(deck):
    add_memories(deck, "one", "two", id="it's \\ odd")
    add_memories(deck, "other")
    table = deck.store.table(MEMORIES)
    version = table.snapshot().version
    table.rewrite(["it's \\ odd"], shout)
    assert table.snapshot().version == version + 1
    assert deck.memories().rows["text"].to_pylist() == ["other", "ONE", "TWO"]


def test_a_rewrite_starts_again_when_another_writer_gets_in_first(deck):
    [first, second] = add_memories(deck, "one", "two")
    table = deck.store.table(MEMORIES)
    calls = []

    def change(rows):
        if not calls:
            lance.dataset(table.uri).delete(f"id = '{second}'")
        calls.append(rows)
        return shout(rows)

    table.rewrite([first], change)
    assert deck.memories().rows["text"].to_pylist() == ["ONE"]


@pytest.mark.parametrize("name", OLD_STORES)
def test_writes_keep_an_old_schema(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    table = deck.store.table(MEMORIES)
    before = table.snapshot()
    table.append([{"id": "new", "text": "x", "scope": "s", "timestamp": 1, "vector": [0.0] * 384}])
    table.rewrite(["new"], shout)
    deck.store.table(EVENTS).append([new_event("feedback", "s", 1, {})])
    assert table.snapshot().schema == before.schema
    assert deck.memories().find("new").text == "X"
    assert deck.events().within(["s"]).num_rows == 1


def test_a_vector_of_the_wrong_width_is_refused(deck):
    with pytest.raises(BadInputError, match="3 dimensions"):
        add_memories(deck, "x", vector=[1.0, 2.0, 3.0])


def test_concurrent_appends_share_commits_and_lose_nothing(deck):
    table = deck.store.table(EVENTS)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: table.append([new_event("recall", "s", n, {})]), range(64)))
    assert sorted(deck.events().rows["timestamp"].to_pylist()) == list(range(64))
    assert table.snapshot().version < 64


def test_a_newer_format_is_refused(deck):
    deck.store.table(LOG).create()
    lance.dataset(deck.store.table(LOG).uri).update_schema_metadata({"memdeck.format": "2"})
    with pytest.raises(StoreError, match="newer memdeck"):
        deck.store.snapshot(LOG)
