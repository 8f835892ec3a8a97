import pytest

from memdeck_core.adapter import HealthLevel
from memdeck_core.clock import DAY, HOUR
from memdeck_core.health import (
    CAPTURE_SUCCESS,
    HIT_RATE,
    INJECTION_RATE,
    MANUAL_RESCUE,
    measure_trend,
    percent,
    system_health,
)
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.events import capture
from tests.support.stores import NOW, SCOPE


@pytest.mark.parametrize(
    ("gauge", "values"),
    [
        (CAPTURE_SUCCESS, (0.81, 0.8, 0.5, 0.49)),
        (HIT_RATE, (0.71, 0.7, 0.3, 0.29)),
        (INJECTION_RATE, (0.61, 0.6, 0.2, 0.19)),
        (MANUAL_RESCUE, (0.29, 0.3, 0.5, 0.51)),
    ],
)
def test_the_limits_themselves_are_to_be_watched(gauge, values):
    assert [gauge.judge(value) for value in values] == ["healthy", "watch", "watch", "warning"]


def test_no_events_is_no_data_and_unknown_quality(deck):
    health = system_health(deck)
    assert {(m.value, m.n, m.level) for m in health.metrics} == {(None, 0, HealthLevel.NO_DATA)}
    assert health.level is HealthLevel.NO_DATA
    assert "says nothing of quality" in str(health.feedback)


@pytest.mark.slow
def test_values_are_the_plugins_and_automatic_capture_is_far_lower(visible):
    deck = visible.deck()
    for scope, answer in visible.expected["memory_effectiveness"].items():
        if scope == "global":
            continue
        health = system_health(deck, scope)
        for metric in health.metrics:
            group, key = metric.name.split(".")
            assert metric.value == answer[group][key]
        assert 0.22 <= round(health.automatic_capture.value, 2) <= 0.36


def test_automatic_capture_counts_each_reply_once(deck):
    reasons = ("empty-buffer", "embedding-unavailable", "empty-embedding", "below-min-chars")
    deck.store.table(EVENTS).append(
        [
            capture("stored"),
            capture("stored", source="explicit-remember"),
            capture("stored", scope="global"),
            *(capture("skipped", reason) for reason in reasons),
        ]
    )
    health = system_health(deck, SCOPE)
    assert health.metric(CAPTURE_SUCCESS).sample == "3 of 7"
    assert (health.automatic_capture.count, health.automatic_capture.n) == (1, 3)


def test_the_trend_leaves_out_idle_days_and_impossible_times(deck):
    today = NOW // DAY * DAY
    deck.store.table(EVENTS).append(
        [
            capture("stored", time=today - 9 * DAY),
            capture("skipped", time=today - 9 * DAY + HOUR),
            new_event("recall", SCOPE, today - 4 * DAY, {}),
            capture("stored", time=today),
            *(capture("skipped", time=time) for time in (0, 1e300, float("inf"))),
        ]
    )
    daily = measure_trend(deck, SCOPE)
    values = {start: metric.value for start, metric in daily.of(CAPTURE_SUCCESS).items()}
    assert (daily.period, values) == ("day", {today - 9 * DAY: 0.5, today: 1.0})
    assert measure_trend(deck, SCOPE, since=NOW - DAY).period == "hour"


def test_the_trends_line_pools_quiet_days_and_leaves_busy_ones_alone(deck):
    days = {9: ["stored"] * 20, 8: ["skipped"] * 5, 7: ["stored", "skipped"] * 10}
    deck.store.table(EVENTS).append(
        [capture(outcome, time=NOW - ago * DAY) for ago, day in days.items() for outcome in day]
    )
    assert list(measure_trend(deck).smoothed(CAPTURE_SUCCESS).values()) == [1, 0.8, 0.5]


def test_rounding_never_claims_all_or_none():
    shown = [percent(value) for value in (None, 0, 0.001, 0.999, 1, 2.5)]
    assert shown == ["no data", "0%", "1%", "99%", "100%", "250%"]
