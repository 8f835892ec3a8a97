"""Everything that `memdeck health` and the Overview say about one scope and period."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.checks import HealthLevel, Todo
from memdeck_core.deck import Deck
from memdeck_core.health.advice import step_json, stream_steps
from memdeck_core.health.metrics import Figure, SystemHealth, system_health
from memdeck_core.health.proxies import RELEVANT_HIT_RATE, Proxy, product_metrics
from memdeck_core.health.summaries import duplicate_marks
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.similar_pairs import close_pairs
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.text.display import printable

_MAX_COMPARED = 5000
"""Only the newest memories are compared. The work is quadratic, and is done at every commit."""


@dataclass(frozen=True)
class DuplicateRate(Figure):
    """The share of memories that repeat a newer one of their scope, or come close to it."""

    threshold: float
    """The cosine from which two memories count as duplicates."""
    flagged: int
    """The number of memories that the agent has flagged as duplicates."""

    def to_json(self) -> dict[str, object]:
        """Return the figure as `health --json` prints it."""
        return {**super().to_json(), "threshold": self.threshold, "flagged": self.flagged}


@dataclass(frozen=True)
class Assessment:
    """The metrics of one scope and period, and what to do about them."""

    scope: str | None
    """None stands for the whole store."""
    since: int | None
    system: SystemHealth
    proxies: list[Proxy]
    duplicates: DuplicateRate
    steps: list[Todo]

    @property
    def relevant_hits(self) -> Proxy:
        """The share of audited turns that were given a relevant memory."""
        return next(proxy for proxy in self.proxies if proxy.definition is RELEVANT_HIT_RATE)

    def to_json(self) -> dict[str, Any]:
        """Return the assessment as `health --json` prints it."""
        system = self.system
        return {
            "scope": self.scope,
            "since": self.since,
            "verdict": system.level.value,
            "metrics": [metric.to_json() for metric in system.metrics],
            "figures": [figure.to_json() for figure in (*system.figures, self.duplicates)],
            "proxies": [proxy.to_json() for proxy in self.proxies],
            "skipReasons": system.skip_reasons,
            "feedback": asdict(system.feedback),
            "next": [step_json(step) for step in self.steps],
        }


def assess(
    deck: Deck, scope: str | None = None, since: int | None = None, progress: Progress = no_progress
) -> Assessment:
    """Assess one scope, or the whole store.

    This reads conversations and vectors, so it is slower than `system_health`. It calls no model.
    """
    *_, complete = stream_assessment(deck, scope, since, progress)
    return complete


def stream_assessment(
    deck: Deck, scope: str | None, since: int | None, progress: Progress
) -> Iterator[Assessment]:
    """Yield the assessment twice: first without the findings among its steps, and then whole."""
    system = system_health(deck, scope, since)
    proxies = product_metrics(deck, scope, since)
    duplicates = duplicate_rate(deck, scope, progress)
    for steps in stream_steps(deck, system, scope, since, progress):
        yield Assessment(scope, since, system, proxies, duplicates, steps)


def duplicate_rate(
    deck: Deck, scope: str | None, progress: Progress = no_progress
) -> DuplicateRate:
    """Measure duplicates by cosine. The agent's flag is no guide: it may be on every capture."""
    memories = deck.memories()
    scopes = None if scope is None else (scope,)
    threshold = deck.settings.agent.dedup.consolidate_threshold
    rows = _newest_active(memories, scopes)
    count = 0
    for each in pc.unique(rows["scope"]).to_pylist():
        in_scope = rows.filter(is_in(rows["scope"], [each]))
        count += _count_repeats(memories, in_scope, threshold, progress)
    flagged = duplicate_marks(deck, scopes)["flaggedCount"]
    return DuplicateRate(
        "duplicates.byCosine", "Near-duplicates", count, rows.num_rows, threshold, flagged
    )


def prometheus_text(assessment: Assessment) -> str:
    """Return an assessment in Prometheus's text format. A rate with no data has no sample.

    Every metric is a gauge, because retention, erasure and a moving window make counts fall.
    """
    # The Overview imports this module, and should not wait for a library that it never uses.
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    scope = {} if assessment.scope is None else {"scope": printable(assessment.scope)}

    def gauge(name: str, about: str, *labels: str) -> Gauge:
        return Gauge(name, about, [*scope, *labels], namespace="memdeck", registry=registry)

    values = gauge("health_value", "The value of a rate.", "metric")
    sizes = gauge("health_sample_size", "What a rate is out of.", "metric")
    levels = gauge(
        "health_verdict", "1 for the verdict that a system metric has.", "metric", "verdict"
    )
    skips = gauge("skipped_captures", "Skipped captures, by reason.", "reason")
    feedback = gauge("feedback_events", "Feedback events, by kind.", "kind")

    system = assessment.system
    figures = (*system.metrics, *system.figures, assessment.duplicates)
    rates: dict[str, Figure | Proxy] = {figure.name: figure for figure in figures}
    rates |= {proxy.definition.name: proxy for proxy in assessment.proxies}
    for name, rate in rates.items():
        sizes.labels(**scope, metric=name).set(rate.n)
        if rate.value is not None:
            values.labels(**scope, metric=name).set(rate.value)
    for metric in system.metrics:
        for level in HealthLevel:
            sample = levels.labels(**scope, metric=metric.name, verdict=level.value)
            sample.set(1 if metric.level is level else 0)
    for reason, count in system.skip_reasons.items():
        skips.labels(**scope, reason=printable(reason)).set(count)
    for kind, count in asdict(system.feedback).items():
        feedback.labels(**scope, kind=kind).set(count)
    return generate_latest(registry).decode()


def _newest_active(memories: Memories, scopes: tuple[str] | None) -> pa.Table:
    """Return the memories to compare, newest first, without copying the texts of the others."""
    rows = memories.table
    is_wanted = pc.equal(rows["status"], ACTIVE)
    if scopes:
        is_wanted = pc.and_(is_wanted, is_in(rows["scope"], scopes))
    positions = np.flatnonzero(is_wanted)
    newest_first = np.argsort(-rows["timestamp"].to_numpy()[positions], kind="stable")
    return rows.take(positions[newest_first[:_MAX_COMPARED]])


def _count_repeats(memories: Memories, rows: pa.Table, threshold: float, progress: Progress) -> int:
    """Count the rows that have the text of an earlier row, or a vector close to its vector."""
    text_codes = rows["text"].combine_chunks().dictionary_encode().indices.to_numpy()
    _, first_positions = np.unique(text_codes, return_index=True)
    distinct = rows.take(first_positions)
    is_close = np.zeros(distinct.num_rows, bool)
    for pairs in close_pairs(memories, distinct, threshold, progress):
        is_close[pairs.second] = True
    return int(rows.num_rows - distinct.num_rows + np.count_nonzero(is_close))
