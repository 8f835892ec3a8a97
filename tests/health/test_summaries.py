import pytest

from memdeck_core import effectiveness
from memdeck_core.clock import DAY
from memdeck_core.health import memory_stats
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, OLD_STORES, SCOPE, Fixture, add_memories, make_deck

OF_THE_PROCESS = ("dbPath", "index", "embedderHealth")
VISIBLE = pytest.param("visible", marks=pytest.mark.slow)


@pytest.mark.parametrize("name", [VISIBLE, "newer-opencode", *OLD_STORES[1:]])
def test_effectiveness_equals_the_plugins_output_for_every_scope(name, home):
    fixture = (Fixture.old if name in OLD_STORES else Fixture.home)(name, home)
    deck, expected = fixture.deck(), fixture.expected["memory_effectiveness"]
    assert expected
    for scope, answer in expected.items():
        ours = effectiveness(deck, scope)
        assert {key: ours[key] for key in answer} == answer


def test_a_store_with_no_events_table_counts_nothing(home):
    summary = effectiveness(Fixture.old("v0.1.1", home).deck(), None)
    assert (summary["totalEvents"], summary["capture"]["successRate"]) == (0, 0)


@pytest.mark.slow
def test_the_whole_store_counts_global_events_once(visible):
    rows = visible.expected["tables"]["effectiveness_events"]["rows"]
    assert effectiveness(visible.deck(), None)["totalEvents"] == rows


@pytest.mark.slow
def test_global_is_left_out_when_the_plugin_leaves_it_out(visible, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_INCLUDE_GLOBAL_SCOPE", "false")
    scope, answers = visible.scope("shop-api"), visible.expected["memory_effectiveness"]
    own = answers[scope]["totalEvents"] - answers["global"]["totalEvents"]
    assert effectiveness(visible.deck(), scope)["totalEvents"] == own


def test_a_period_holds_its_start_and_not_its_end(deck):
    times = (NOW - DAY - 1, NOW - DAY, NOW)
    deck.store.table(EVENTS).append([new_event("recall", SCOPE, time, {}) for time in times])
    assert effectiveness(deck, SCOPE, since=NOW - DAY)["recall"]["requested"] == 2
    assert effectiveness(deck, SCOPE, since=NOW - DAY, until=NOW)["recall"]["requested"] == 1


def test_odd_values_are_read_as_the_plugin_reads_them(deck):
    deck.store.table(EVENTS).append(
        [
            new_event("capture", SCOPE, NOW, {}, outcome=None),
            new_event("capture", SCOPE, NOW, {}, outcome="skipped", skipReason=None),
            new_event("recall", SCOPE, float("nan"), {}, source=None, resultCount=None),
            new_event("feedback", SCOPE, NOW, {}, feedbackType="other", helpful=None),
            new_event("heartbeat", SCOPE, NOW, {}),
        ]
    )
    for metadata in ('{"isPotentialDuplicate": true}', '{"isPotentialDuplicate":1}', '{"status"'):
        add_memories(deck, metadata, metadataJson=metadata)
    summary = effectiveness(deck, SCOPE)
    assert summary["totalEvents"] == 4
    assert (summary["capture"]["considered"], summary["capture"]["skipReasons"]) == (1, {})
    assert summary["recall"]["auto"]["requested"] == 1
    assert summary["feedback"]["useful"]["negative"] == 1
    assert summary["duplicates"] == {"flaggedCount": 1, "consolidatedCount": 0}


@pytest.mark.parametrize("name", [VISIBLE, "newer-opencode", *OLD_STORES])
def test_stats_equal_the_plugins_output_in_all_that_describes_the_store(name, home):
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


@pytest.mark.slow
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
