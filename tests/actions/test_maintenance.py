from memdeck_core.clock import DAY
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.tables.common import EVENTS
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import add_memories


def test_compaction_wins_space_and_keeps_rows_recalls_and_undo(visible, home):
    deck = visible.deck("local")
    rows, recalls = outside.contents(deck), memdeck_json("recalls", *flags(deck))
    memdeck("delete", rows[0]["id"], "--yes", *flags(deck))

    report = memdeck_json("compact", "--yes", *flags(deck))

    assert report["bytes_after"] < report["bytes_before"] / 10
    assert len(outside.dataset(deck).versions()) == len(outside.dataset(deck).get_fragments()) == 1
    elsewhere = {"MEMDECK_DATA_DIR": str(home / "no cache")}
    assert memdeck_json("recalls", *flags(deck), env=elsewhere) == recalls
    memdeck("undo", "--yes", *flags(deck))
    assert outside.contents(deck) == rows


def test_compaction_can_keep_history(deck):
    for text in "abc":
        add_memories(deck, text)
    memdeck("compact", "--keep-history", "--yes", *flags(deck))
    assert len(outside.dataset(deck).get_fragments()) == 1
    assert outside.dataset(deck).checkout_version(2).count_rows() == 1


def test_reindex_replaces_the_plugins_misnamed_indexes(deck):
    add_memories(deck, "one", "two")
    add_memories(deck, "not embedded", vector=[0.0] * 256)
    outside.dataset(deck).create_scalar_index("text", "INVERTED")
    for _ in range(2):
        memdeck("reindex", "--yes", *flags(deck))
    indexes = table_layout(deck.store.location, "memories").indexes
    assert {(index.name, index.rows) for index in indexes} == {("vector", 3), ("text", 3)}


def test_longer_history_outlasts_the_commit_that_would_have_cut_it(visible):
    deck = visible.deck()
    oldest = outside.dataset(deck).versions()[0]["version"]
    assert "of disk" in memdeck("keep-history", 3650, "--yes", *flags(deck)).stdout
    assert table_layout(deck.store.location, "memories").history.keep_days == 3650
    assert outside.dataset(deck).versions()[0]["version"] == oldest


def test_retention_takes_exactly_the_scope_asked_for_into_an_archive(visible, tmp_path):
    deck, scope, archive = visible.deck(), visible.scope("shop-api"), tmp_path / "events.jsonl"
    before, cutoff = outside.contents(deck, EVENTS), visible.now - 10 * DAY
    memdeck("expire", "shop-api", "--older-than", 10, "--archive", archive, "--yes", *flags(deck))
    kept = [event for event in before if event["scope"] != scope or event["timestamp"] >= cutoff]
    assert outside.contents(deck, EVENTS) == kept != before
    memdeck("import", archive, "--yes", *flags(deck))
    assert outside.contents(deck, EVENTS) == before
