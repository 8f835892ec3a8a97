"""The system metrics against their ranges, and the plainer figures that belong beside them."""

from dataclasses import dataclass

from memdeck_core.deck import Deck
from memdeck_core.health.effectiveness import reach
from memdeck_core.health.ranges import GAUGES, Gauge, Verdict
from memdeck_core.health.tally import Kind, Tally, event_kinds

SMALL_SAMPLE = 20

SKIP_REASONS = {
    "no-positive-signal": 'the reply has no success word, such as "fixed" or "done"',
    "below-min-chars": "the reply is shorter than minCaptureChars",
    "empty-buffer": "the session went idle with no reply, so nothing was lost",
    "embedding-unavailable": "the embedder failed, so the reply was lost",
    "empty-embedding": "the second event that an embedder's failure logs",
}


def percent(value: float | None) -> str:
    """Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if value is None:
        return "no data"
    whole = round(value * 100)
    return f"{min(max(whole, 1), 99) if 0 < value < 1 else whole}%"


@dataclass(frozen=True)
class Figure:
    """A rate with its evidence."""

    name: str
    title: str
    count: int
    n: int

    @property
    def value(self) -> float | None:
        """None when there is nothing to count, which is neither zero nor healthy."""
        return self.count / self.n if self.n else None

    @property
    def sample(self) -> str:
        return f"{self.count:,} of {self.n:,}"

    def as_json(self) -> dict[str, object]:
        return {"name": self.name, "value": self.value, "count": self.count, "n": self.n}


@dataclass(frozen=True)
class Metric(Figure):
    gauge: Gauge

    @property
    def verdict(self) -> Verdict:
        return self.gauge.judge(self.value)

    @property
    def small_sample(self) -> bool:
        return 0 < self.n < SMALL_SAMPLE

    @property
    def sample(self) -> str:
        return super().sample if self.gauge.is_share else f"{self.count:,} per {self.n:,}"

    def as_json(self) -> dict[str, object]:
        return {
            **super().as_json(),
            "verdict": self.verdict.value,
            "healthy": self.gauge.healthy,
            "warning": self.gauge.warning,
            "meaning": self.gauge.meaning,
            "remedy": self.gauge.remedy,
        }


@dataclass(frozen=True)
class Feedback:
    """What was said through the plugin's feedback tools. Audit labels are counted apart."""

    helpful: int
    unhelpful: int
    wrong: int
    missing: int

    @property
    def total(self) -> int:
        return self.helpful + self.unhelpful + self.wrong + self.missing

    def __str__(self) -> str:
        if not self.total:
            return "none, so quality unknown"
        return (
            f"{self.helpful:,} useful, {self.unhelpful:,} not useful, "
            f"{self.wrong:,} wrong, {self.missing:,} missing"
        )


@dataclass(frozen=True)
class SystemHealth:
    """Whether the machinery turns. It does not say whether the memories are any good."""

    metrics: tuple[Metric, ...]
    automatic_capture: Figure
    """Without explicit remembers, global events, idle sessions and doubled skips."""
    automatic_hits: Figure
    automatic_injections: Figure
    manual_hits: Figure
    skip_reasons: dict[str, int]
    """Commonest first."""
    feedback: Feedback
    events: int

    @property
    def figures(self) -> tuple[Figure, ...]:
        return (
            self.automatic_capture,
            self.automatic_hits,
            self.automatic_injections,
            self.manual_hits,
        )

    @property
    def verdict(self) -> Verdict:
        """The most urgent of the metrics' verdicts."""
        return min((metric.verdict for metric in self.metrics), key=list(Verdict).index)

    def metric(self, gauge: Gauge) -> Metric:
        return next(metric for metric in self.metrics if metric.gauge is gauge)


def measure(gauge: Gauge, tally: Tally) -> Metric:
    return Metric(gauge.name, gauge.title, *gauge.count(tally), gauge)


def system_health(deck: Deck, scope: str | None = None, since: int | None = None) -> SystemHealth:
    """A scope's metrics count global events, as the plugin's do. The store's count them once."""
    kinds = event_kinds(deck)
    tally = kinds.tally(reach(deck, scope), since)
    alone = None if scope is None else (scope,)
    captured = kinds.captured(alone, since)
    replies = captured + kinds.tally(alone, since).replies_skipped
    events = tally.events
    automatic, manual = events[Kind.AUTOMATIC], events[Kind.MANUAL]
    return SystemHealth(
        metrics=tuple(measure(gauge, tally) for gauge in GAUGES),
        automatic_capture=Figure(
            "capture.auto.successRate", "Automatic capture", captured, replies
        ),
        automatic_hits=Figure(
            "recall.auto.hitRate", "Automatic recall hits", tally.found[Kind.AUTOMATIC], automatic
        ),
        automatic_injections=Figure(
            "recall.auto.injectionRate",
            "Automatic injections",
            tally.injected[Kind.AUTOMATIC],
            automatic,
        ),
        manual_hits=Figure(
            "recall.manual.hitRate", "Manual search hits", tally.found[Kind.MANUAL], manual
        ),
        skip_reasons=dict(sorted(tally.skip_reasons.items(), key=lambda item: (-item[1], item[0]))),
        feedback=Feedback(
            events[Kind.HELPFUL], events[Kind.UNHELPFUL], events[Kind.WRONG], events[Kind.MISSING]
        ),
        events=events.total(),
    )
