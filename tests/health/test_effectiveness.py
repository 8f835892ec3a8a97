import pytest

from memdeck_core.clock import DAY
from memdeck_core.health.effectiveness import effectiveness
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, OLD_STORES, SCOPE, Fixture, add_memories


@pytest.mark.parametrize("name", ["visible", "newer-opencode", *OLD_STORES[1:]])
def test_equals_the_plugins_output_for_every_scope(name, home):
    fixture = (Fixture.old if name in OLD_STORES else Fixture.home)(name, home)
    deck, expected = fixture.deck(), fixture.expected["memory_effectiveness"]
    assert expected
    for scope, answer in expected.items():
        ours = effectiveness(deck, scope)
        assert {key: ours[key] for key in answer} == answer


def test_a_store_with_no_events_table_counts_nothing(home):
    summary = effectiveness(Fixture.old("v0.1.1", home).deck(), None)
    assert (summary["totalEvents"], summary["capture"]["successRate"]) == (0, 0)


def test_the_whole_store_counts_global_events_once(visible):
    rows = visible.expected["tables"]["effectiveness_events"]["rows"]
    assert effectiveness(visible.deck(), None)["totalEvents"] == rows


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
