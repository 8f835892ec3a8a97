"""The summary of a fragmented table: it saves opening files, holds no text, and never misleads."""

import random
import zlib

import lance
import numpy as np
import pyarrow as pa
import pytest

from memdeck_core import actions, journal
from memdeck_core.store import small_files
from memdeck_core.store.arrow import to_matrix, with_column
from memdeck_core.store.kept_files import small_files_folder
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support.events import capture, log, recall
from tests.support.stores import add_memories, make_deck


@pytest.fixture(autouse=True)
def few_files_are_many(monkeypatch):
    monkeypatch.setattr(small_files, "_MANY_FILES", 3)
    monkeypatch.setattr(small_files, "_FEW_VALUES", 3)


@pytest.fixture
def opened(monkeypatch):
    """The ids of the fragments whose files were read."""
    ids = set()
    real_scan = small_files.scan

    def spy(dataset, columns, fragments):
        ids.update(fragment.fragment_id for fragment in fragments)
        return real_scan(dataset, columns, fragments)

    monkeypatch.setattr(small_files, "scan", spy)
    return ids


def one_by_one(deck, count):
    return [add_memories(deck, f"Shard {number} is in Lisbon.")[0] for number in range(count)]


def next_start(deck, spec=MEMORIES):
    return make_deck(deck.settings.store).store.snapshot(spec)


def summary_of(deck, spec=MEMORIES):
    return small_files_folder(deck.settings) / f"{spec.name}.arrow.z"


def assert_as_stored(snapshot):
    stored = snapshot.dataset.to_table()
    names = [name for name in stored.column_names if name != "vector"]
    assert snapshot.read(names).to_pylist() == stored.select(names).to_pylist()
    lengths = np.linalg.norm(to_matrix(stored["vector"]), axis=1)
    assert snapshot.vector_lengths == pytest.approx(lengths, nan_ok=True)


def test_a_later_start_opens_the_new_files_and_one_for_each_value(deck, opened):
    for number in range(10):
        log(deck, recall(number))
        log(deck, capture("stored"))
    first = next_start(deck, EVENTS).read().to_pylist()
    assert opened == set(range(20))
    opened.clear()
    log(deck, recall(1))
    assert next_start(deck, EVENTS).read().to_pylist()[:20] == first
    assert opened == {18, 19, 20}


def test_a_column_that_an_old_plugin_left_without_a_type_does_not_turn_it_off(deck):
    deck.store.table(MEMORIES).open().add_columns(pa.field("untyped", pa.null()))
    one_by_one(deck, 4)
    assert next_start(deck).read(["text", "untyped"]).num_rows == 4
    assert summary_of(deck).exists()
    assert_as_stored(next_start(deck))


def test_a_summary_holds_no_text(deck):
    ids = add_memories(deck, "Shard 0 is in Lisbon.", tags='["Porto"]', category="Faro")
    ids += one_by_one(deck, 3)
    next_start(deck).read()
    summary = pa.ipc.open_stream(zlib.decompress(summary_of(deck).read_bytes())).read_all()
    cells = [cell for row in summary.to_pylist() for cell in row.values()]
    assert [cell for cell in cells if isinstance(cell, str)] == ids


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_a_new_start_reads_what_is_stored(tmp_path, seed):
    deck = make_deck(tmp_path / "a store, 100% naïve")
    chance = random.Random(seed)
    table = deck.store.table(MEMORIES)
    ids = one_by_one(deck, 6)

    def add():
        texts = chance.choices(["a", "b", "", "c"], k=chance.choice([1, 1, 2, 20]))
        ids.extend(add_memories(deck, *texts, tags=chance.choice([None, "[]", '["x"]'])))

    def add_without_a_vector():
        ids.extend(add_memories(deck, "no vector", vector=None))

    def move():
        table.rewrite(chance.sample(ids, 2), lambda rows: with_column(rows, "scope", rows["text"]))

    def delete():
        table.delete(chance.sample(ids, 2))

    def add_a_column():
        table.open().add_columns({f"extra{table.snapshot().version}": "upper(text)"})

    def replace_a_column_with_nulls():
        table.open().drop_columns(["tags"])
        table.open().add_columns(pa.field("tags", pa.string()))

    def damage_the_summary():
        content = bytearray(summary_of(deck).read_bytes())
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        summary_of(deck).write_bytes(content)

    changes = [add, add_without_a_vector, move, delete, damage_the_summary] * 3
    changes += [add_a_column, replace_a_column_with_nulls]
    assert_as_stored(next_start(deck))
    for change in (*chance.sample(changes, len(changes)), lambda: upkeep.compact(table)):
        change()
        assert_as_stored(next_start(deck))
        assert_as_stored(table.snapshot())


@pytest.mark.parametrize("harm", ["remove", "empty", "overwrite"])
def test_damage_to_a_file_that_the_summary_stands_for_is_noticed(deck, harm):
    for _ in range(5):
        log(deck, recall(1))
    next_start(deck, EVENTS).read()
    uri = deck.store.table(EVENTS).uri
    name = lance.dataset(uri).get_fragment(0).metadata.files[0].path
    file = deck.store.location.folder / f"{EVENTS.name}.lance/data/{name}"
    if harm == "remove":
        file.unlink()
    else:
        file.write_bytes(bytes(file.stat().st_size if harm == "overwrite" else 0))
    snapshot = next_start(deck, EVENTS)
    assert snapshot.read().num_rows == 4
    assert snapshot.damage.fragments == {0: 1}


def test_an_erasure_deletes_the_summary(deck):
    ids = one_by_one(deck, 5)
    next_start(deck).read()
    assert summary_of(deck).exists()
    journal.apply(deck, actions.plan_erase(deck, ids[:1]))
    assert not summary_of(deck).exists()


def test_a_reader_that_an_erasure_overtakes_leaves_no_summary(deck, monkeypatch):
    ids = one_by_one(deck, 5)
    real_read = small_files._read_whole

    def read_and_be_overtaken(*arguments):
        rows = real_read(*arguments)
        monkeypatch.setattr(small_files, "_read_whole", real_read)
        journal.apply(deck, actions.plan_erase(deck, ids[:1]))
        return rows

    monkeypatch.setattr(small_files, "_read_whole", read_and_be_overtaken)
    assert next_start(deck).read().num_rows == 5
    assert not summary_of(deck).exists()
