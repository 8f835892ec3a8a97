"""The four system metrics: how each is counted, where it is healthy, and its trend over time.

These say whether capture and recall run at all. They come from the events alone, so they are
quick at any size. Whether the memories help is the subject of `proxies`.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from memdeck_core.adapter.checks import HealthLevel
from memdeck_core.clock import DAY, HOUR
from memdeck_core.deck import Deck
from memdeck_core.health.counting import EventKind, EventTally, counted_scopes, event_counts
from memdeck_core.text.display import counted

SKIP_REASONS = {
    "no-positive-signal": 'the reply has no success word, such as "fixed" or "done"',
    "below-min-chars": "the reply is shorter than the least that is captured",
    "empty-buffer": "the session went idle with no reply, so nothing was lost",
    "embedding-unavailable": "the embedder failed, so the reply was lost",
    "empty-embedding": "the second event that an embedder's failure logs",
}

_SMALL_SAMPLE = 20
_PERIOD_LENGTHS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_MAX_PERIODS = 92


@dataclass(frozen=True)
class Gauge:
    """The definition of a system metric, with its limits and what a bad value means."""

    name: str
    """The metric's path in the output of `memory_effectiveness`."""
    title: str
    column: str
    """The word that heads the metric's column in the fleet."""
    fraction: Callable[[EventTally], tuple[int, int]]
    """Returns the numerator and the denominator."""
    healthy: float
    warning: float
    """A value at either limit, or between the two, is one to watch."""
    meaning: str
    remedy: str
    caveat: str
    """How this way of counting misleads."""
    is_share: bool = True
    """False for a ratio of two separate counts, which can exceed 1."""

    @property
    def higher_is_better(self) -> bool:
        """Whether the healthy range lies above the warning range."""
        return self.healthy > self.warning

    @property
    def limits(self) -> tuple[str, str]:
        """The healthy range and the warning range, in words."""
        if self.higher_is_better:
            return f"above {self.healthy:.0%}", f"below {self.warning:.0%}"
        return f"below {self.healthy:.0%}", f"above {self.warning:.0%}"

    @property
    def range_text(self) -> str:
        """Both ranges in one phrase."""
        healthy, warning = self.limits
        return f"healthy {healthy}, warning {warning}"

    def judge(self, value: float | None) -> HealthLevel:
        """Return the level of the range in which a value lies."""
        if value is None:
            return HealthLevel.NO_DATA
        if value < min(self.healthy, self.warning):
            return HealthLevel.WARNING if self.higher_is_better else HealthLevel.HEALTHY
        if value > max(self.healthy, self.warning):
            return HealthLevel.HEALTHY if self.higher_is_better else HealthLevel.WARNING
        return HealthLevel.WATCH

    def measure(self, tally: EventTally, earlier: EventTally | None = None) -> "Metric":
        """Return this metric's value for some events, beside its value for the earlier ones."""
        count, total = self.fraction(tally)
        previous = self.measure(earlier).value if earlier else None
        excused = tally.selective if self in (HIT_RATE, INJECTION_RATE) else 0
        return Metric(self.name, self.title, count, total, self, previous, excused)


CAPTURE_SUCCESS = Gauge(
    "capture.successRate",
    "Capture success",
    "Capture",
    lambda tally: (tally.events[EventKind.STORED], tally.attempts),
    healthy=0.8,
    warning=0.5,
    meaning="A low rate means that most replies were not kept, which is right for small talk.",
    remedy="Audit the skipped captures for lost knowledge.",
    caveat="Explicit remembers and global events count as successes. Storing more would raise "
    "the rate and fill memory with junk.",
)
HIT_RATE = Gauge(
    "recall.hitRate",
    "Hit rate",
    "Hit",
    lambda tally: (tally.with_results.total(), tally.searches),
    healthy=0.7,
    warning=0.3,
    meaning="A low rate means that searches come back empty. A high one says nothing of quality.",
    remedy="Run the doctor: look for an empty or wrong scope, or a changed embedding model.",
    caveat="A search that scores by rank finds something even for a nonsense query. Only an "
    "audit tells how many recalls bring anything relevant.",
)
INJECTION_RATE = Gauge(
    "recall.injectionRate",
    "Injection rate",
    "Injection",
    # A manual search never injects, so with no other recall there is nothing to judge.
    lambda tally: (tally.injected.total(), tally.searches if tally.automatic else 0),
    healthy=0.6,
    warning=0.2,
    meaning="A low rate means that few prompts get a memory. Manual searches never inject.",
    remedy="Run the doctor: check the embedder, then the thresholds on scores.",
    caveat="Every recall counts, also one for a title or a tool's step, and a manual search "
    "counts as a recall that failed to inject.",
)
MANUAL_RESCUE = Gauge(
    "recall.manualRescueRatio",
    "Manual rescue",
    "Rescue",
    lambda tally: (tally.events[EventKind.MANUAL], tally.events[EventKind.AUTOMATIC]),
    healthy=0.3,
    warning=0.5,
    meaning="A high ratio means that people search by hand for what recall should have brought.",
    remedy="Audit recent recalls to see what was passed over.",
    caveat="Any manual search counts, whatever it was for. It is set against every automatic "
    "recall, of which one turn can have several.",
    is_share=False,
)
GAUGES = (CAPTURE_SUCCESS, HIT_RATE, INJECTION_RATE, MANUAL_RESCUE)


@dataclass(frozen=True)
class Figure:
    """A rate that is `count` out of `n`."""

    name: str
    title: str
    count: int
    n: int

    @property
    def value(self) -> float | None:
        """The rate, or None if there is nothing to count, which is neither zero nor healthy."""
        return self.count / self.n if self.n else None

    @property
    def sample(self) -> str:
        """The counts behind the rate, as in "3 of 7"."""
        return f"{self.count:,} of {self.n:,}"

    def to_json(self) -> dict[str, object]:
        """Return the figure as `health --json` prints it."""
        return {"name": self.name, "value": self.value, "count": self.count, "n": self.n}


@dataclass(frozen=True)
class Metric(Figure):
    """The measured value of a gauge."""

    gauge: Gauge
    previous: float | None = None
    """The value in the window of the same length before this one, if there is one."""
    excused: int = 0
    """The recalls in which memdeck gave nothing on purpose, which the ranges were not made for."""

    @property
    def change(self) -> str:
        """The change from the window before in percentage points, as in "+6", or "" if unknown."""
        if self.value is None or self.previous is None:
            return ""
        points = round(100 * self.value) - round(100 * self.previous)
        return f"{points:+}" if points else "±0"

    @property
    def label(self) -> str:
        """The level in words. It avoids "healthy", which being in range does not show."""
        level = self.level
        if level is not HealthLevel.HEALTHY:
            return level.label
        is_in_range = self.gauge.judge(self.value) is level
        return f"{level.symbol} {'in range' if is_in_range else 'selective'}"

    @property
    def level(self) -> HealthLevel:
        """The range in which the value lies. Silence on purpose counts only if it never ends."""
        if self.excused and self.count:
            return self.gauge.judge(self.count / (self.n - self.excused))
        if self.excused and self.is_small_sample:
            return HealthLevel.NO_DATA
        return self.gauge.judge(self.value)

    @property
    def is_small_sample(self) -> bool:
        """Whether there are events, but too few to say much."""
        return 0 < self.n < _SMALL_SAMPLE

    @property
    def sample(self) -> str:
        """The counts behind the value, as in "3 of 7" or, for the ratio, "3 in 55 recalls"."""
        if self.gauge.is_share:
            return super().sample
        return f"{self.count:,} in {counted(self.n, 'recall')}"

    @property
    def qualified_sample(self) -> str:
        """The sample, with a note if it is small."""
        return f"{self.sample} (few)" if self.is_small_sample else self.sample

    def to_json(self) -> dict[str, object]:
        """Return the metric as `health --json` prints it."""
        return {
            **super().to_json(),
            "verdict": self.level.value,
            "previous": self.previous,
            "healthy": self.gauge.healthy,
            "warning": self.gauge.warning,
            "meaning": self.gauge.meaning,
            "remedy": self.gauge.remedy,
        }


@dataclass(frozen=True)
class FeedbackCounts:
    """What was said through the agent's feedback tools. Audit labels are counted apart."""

    helpful: int
    unhelpful: int
    wrong: int
    missing: int

    @property
    def total(self) -> int:
        """The number of feedback events of all kinds."""
        return self.helpful + self.unhelpful + self.wrong + self.missing

    def __str__(self) -> str:
        if not self.total:
            return "none was given, which says nothing of quality"
        return (
            f"{self.helpful:,} useful, {self.unhelpful:,} not useful, "
            f"{self.wrong:,} wrong, {self.missing:,} missing"
        )


@dataclass(frozen=True)
class SystemHealth:
    """The system metrics of one scope and period, with the plainer figures that they hide."""

    metrics: tuple[Metric, ...]
    automatic_capture: Figure
    """This leaves out explicit remembers, global events, idle sessions and doubled skips."""
    automatic_hits: Figure
    automatic_injections: Figure
    manual_hits: Figure
    skip_reasons: dict[str, int]
    """The commonest reason comes first."""
    feedback: FeedbackCounts
    events: int

    @property
    def figures(self) -> tuple[Figure, ...]:
        """The plainer figures, in the order in which they are shown."""
        return (
            self.automatic_capture,
            self.automatic_hits,
            self.automatic_injections,
            self.manual_hits,
        )

    @property
    def level(self) -> HealthLevel:
        """The most urgent of the metrics' levels."""
        return HealthLevel.worst(metric.level for metric in self.metrics)

    def metric(self, gauge: Gauge) -> Metric:
        """Return the measured value of one gauge."""
        return next(metric for metric in self.metrics if metric.gauge is gauge)


@dataclass(frozen=True)
class Trend:
    """The events of one scope, counted period by period."""

    period: str
    """The shortest of "hour", "day", "week" and "month" that keeps a chart readable."""
    tallies: dict[int, EventTally]
    """The tallies by the start of their periods, which are cut in UTC."""

    def of(self, gauge: Gauge) -> dict[int, Metric]:
        """Return a metric by period. A period with nothing to count is left out, and is not 0."""
        metrics = {start: gauge.measure(tally) for start, tally in self.tallies.items()}
        return {start: metric for start, metric in metrics.items() if metric.n}

    def smoothed(self, gauge: Gauge) -> dict[int, float]:
        """Return each period's value, pooled with earlier ones until the sample is not small."""
        pool: deque[Metric] = deque()
        values = {}
        for start, metric in self.of(gauge).items():
            pool.append(metric)
            while sum(each.n for each in pool) - pool[0].n >= _SMALL_SAMPLE:
                pool.popleft()
            values[start] = sum(each.count for each in pool) / sum(each.n for each in pool)
        return values


def system_health(deck: Deck, scope: str | None = None, since: int | None = None) -> SystemHealth:
    """Measure the system metrics of one scope, or of the whole store.

    A scope's metrics include the global events, as those of `memory_effectiveness` do. The whole
    store's metrics count each of them once.
    """
    counts = event_counts(deck)
    tally = counts.tally(counted_scopes(deck, scope), since)
    own_scope = None if scope is None else (scope,)
    captured = counts.automatic_captures(own_scope, since)
    replies = captured + counts.tally(own_scope, since).replies_skipped
    events = tally.events
    earlier = None
    if since is not None:
        earlier = counts.tally(counted_scopes(deck, scope), since - (deck.now() - since), since)
    return SystemHealth(
        metrics=tuple(gauge.measure(tally, earlier) for gauge in GAUGES),
        automatic_capture=Figure(
            "capture.auto.successRate", "Replies that were captured", captured, replies
        ),
        automatic_hits=Figure(
            "recall.auto.hitRate",
            "Automatic recalls that found a memory",
            tally.with_results[EventKind.AUTOMATIC],
            tally.automatic,
        ),
        automatic_injections=Figure(
            "recall.auto.injectionRate",
            "Automatic recalls that gave a memory",
            tally.injected[EventKind.AUTOMATIC],
            tally.automatic,
        ),
        manual_hits=Figure(
            "recall.manual.hitRate",
            "Manual searches that found a memory",
            tally.with_results[EventKind.MANUAL],
            events[EventKind.MANUAL],
        ),
        skip_reasons=dict(sorted(tally.skip_reasons.items(), key=lambda item: (-item[1], item[0]))),
        feedback=FeedbackCounts(
            helpful=events[EventKind.HELPFUL],
            unhelpful=events[EventKind.UNHELPFUL],
            wrong=events[EventKind.WRONG],
            missing=events[EventKind.MISSING],
        ),
        events=events.total(),
    )


def measure_trend(deck: Deck, scope: str | None = None, since: int | None = None) -> Trend:
    """Count the events period by period, from the first one until now."""
    counts = event_counts(deck)
    scopes = counted_scopes(deck, scope)
    now = deck.now()
    period = _period_for(now - (counts.first_time(scopes, since) or now))
    tallies = counts.by_period(scopes, since, _PERIOD_LENGTHS[period])
    # One event from a machine with a wrong clock would squeeze all others into a corner.
    return Trend(period, {start: tally for start, tally in tallies.items() if start <= now + DAY})


def percent(value: float | None) -> str:
    """Format a rate. Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if value is None:
        return "no data"
    rounded = round(value * 100)
    if 0 < value < 1:
        rounded = min(max(rounded, 1), 99)
    return f"{rounded}%"


def _period_for(span: int) -> str:
    """Return the shortest period that divides a span of time into few enough parts."""
    for period, length in _PERIOD_LENGTHS.items():
        if span <= length * _MAX_PERIODS:
            return period
    return "month"
