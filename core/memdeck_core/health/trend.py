"""The system metrics, period by period."""

from collections import deque
from dataclasses import dataclass

from memdeck_core.clock import DAY, HOUR
from memdeck_core.deck import Deck
from memdeck_core.health.effectiveness import reach
from memdeck_core.health.metrics import SMALL_SAMPLE, Metric, measure
from memdeck_core.health.ranges import Gauge
from memdeck_core.health.tally import Tally, event_kinds

_MOST_PERIODS = 92
_PERIODS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}


@dataclass(frozen=True)
class Trend:
    period: str
    """The shortest of hour, day, week and month that keeps the chart readable. Cut in UTC."""
    tallies: dict[int, Tally]

    def of(self, gauge: Gauge) -> dict[int, Metric]:
        """By the period's start. A period with nothing to count is left out, not drawn as 0."""
        metrics = {start: measure(gauge, tally) for start, tally in self.tallies.items()}
        return {start: metric for start, metric in metrics.items() if metric.n}

    def steadied(self, gauge: Gauge) -> dict[int, float]:
        """Each period's value, pooled with those before it until the sample is no longer small."""
        window: deque[Metric] = deque()
        values = {}
        for start, metric in self.of(gauge).items():
            window.append(metric)
            while sum(each.n for each in window) - window[0].n >= SMALL_SAMPLE:
                window.popleft()
            values[start] = sum(each.count for each in window) / sum(each.n for each in window)
        return values


def trend(deck: Deck, scope: str | None = None, since: int | None = None) -> Trend:
    kinds, scopes, now = event_kinds(deck), reach(deck, scope), deck.now()
    span = now - (kinds.first_time(scopes, since) or now)
    period = next((name for name, n in _PERIODS.items() if span <= n * _MOST_PERIODS), "month")
    tallies = kinds.by_period(scopes, since, _PERIODS[period])
    # One event from a machine with a wrong clock would squeeze all others into a corner.
    return Trend(period, {start: t for start, t in tallies.items() if start <= now + DAY})
