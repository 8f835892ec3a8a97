import shutil
from datetime import timedelta
from pathlib import Path

import lance
import pytest

from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.layout import layouts, store_size, table_layout
from memdeck_core.store.tables.common import MEMORIES
from tests.support.stores import add_memories, fingerprint


def folder_size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def test_the_plugins_store_is_measured_and_left_as_it_was(visible):
    location = visible.deck().store.location
    before = fingerprint(visible.store)
    found = {layout.name: layout for layout in layouts(location)}
    for name, facts in visible.expected["tables"].items():
        layout = found[name]
        assert layout.rows == facts["rows"]
        assert layout.versions == facts["version"] - facts["oldest_version"] + 1
        assert abs(layout.history.oldest - facts["oldest_version_timestamp"]) <= 1
        assert (layout.history.keep_days, layout.damage) == (14, "")
    history = found["memories"].history
    assert history.size / 14 < history.bytes_a_day < history.size / 12
    assert store_size(location) == folder_size(visible.store)
    assert fingerprint(visible.store) == before


def test_reclaimable_is_what_a_cleanup_frees(visible):
    location = visible.deck().store.location
    before = table_layout(location, "memories")
    dataset = lance.dataset(location.table_uri("memories"))
    dataset.cleanup_old_versions(retain_versions=1, delete_unverified=True)
    after = table_layout(location, "memories")
    assert before.reclaimable == pytest.approx(before.size - after.size, rel=0.01)
    assert after.reclaimable == 0


def test_an_index_covers_only_the_rows_that_it_was_built_on(deck):
    add_memories(deck, "first", "second")
    lance.dataset(deck.store.table(MEMORIES).uri).create_scalar_index("text", "INVERTED", "text")
    add_memories(deck, "third")
    layout = table_layout(deck.store.location, "memories")
    [index] = layout.indexes
    assert (index.name, index.columns, index.rows, layout.rows) == ("text", ("text",), 2, 3)


@pytest.mark.parametrize("days", [0.5, 30, 45, 400])
def test_the_age_limit_is_read_as_lance_spells_it(deck, days):
    options = {"interval": 20, "older_than_seconds": int(timedelta(days).total_seconds())}
    uri = deck.store.location.table_uri("other")
    lance.write_dataset(MEMORIES.schema.empty_table(), uri, auto_cleanup_options=options)
    assert table_layout(deck.store.location, "other").history.keep_days == days


def test_damage_is_reported_beside_what_can_be_measured(deck):
    for text in ("first", "second", "third"):
        add_memories(deck, text)
    location = deck.store.location
    table = location.folder / "memories.lance"
    oldest, *_, newest = manifests(location, "memories").values()
    kept = lance.dataset(table).get_fragments()[0].metadata.files[0].path
    for name in (f"_versions/{oldest}", f"_versions/{newest}", f"data/{kept}"):
        (table / name).write_bytes(b"")
    layout = table_layout(location, "memories")
    assert (layout.rows, layout.versions) == (2, 4)
    assert "manifest" in layout.damage
    assert "data file" in layout.damage

    shutil.rmtree(table / "_versions")
    layout = table_layout(location, "memories")
    assert (layout.size, layout.damage) == (folder_size(table), "it has no version")
