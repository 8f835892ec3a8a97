import pytest

from memdeck_core.clock import DAY
from memdeck_core.health.stats import memory_stats
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, OLD_STORES, SCOPE, Fixture, add_memories, make_deck

OF_THE_PROCESS = ("dbPath", "index", "embedderHealth")


@pytest.mark.parametrize("name", ["visible", "newer-opencode", *OLD_STORES])
def test_equals_the_plugins_output_in_all_that_describes_the_store(name, home):
    fixture = (Fixture.old if name in OLD_STORES else Fixture.home)(name, home)
    deck, expected = fixture.deck(), fixture.expected["memory_stats"]
    assert expected
    for scope, answer in expected.items():
        ours = memory_stats(deck, scope)
        for key, value in answer.items():
            if key not in OF_THE_PROCESS:
                assert ours[key] == value
            elif isinstance(value, dict):
                assert set(ours[key]) >= set(value)


def test_a_newly_configured_model_makes_every_vector_incompatible(visible, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_EMBEDDING_MODEL", "mxbai-embed-large:latest")
    stats = memory_stats(visible.deck(), "global")
    assert stats["incompatibleVectors"] == stats["recentCount"] > 0


def test_expired_events_and_a_failing_embedder_show(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RETENTION_EVENTS_DAYS", "7")
    deck = make_deck(tmp_path / "store")
    add_memories(deck, "stored yesterday")
    failure = {"outcome": "skipped", "skipReason": "embedding-unavailable"}
    deck.store.table(EVENTS).append(
        [new_event("capture", SCOPE, time, {}, **failure) for time in (NOW - 8 * DAY, NOW)]
    )
    stats = memory_stats(deck, SCOPE)
    assert stats["eventTtl"]["scopeBreakdown"] == {SCOPE: 1}
    assert (stats["embedderHealth"]["status"], stats["searchMode"]) == ("degraded", "bm25-only")
