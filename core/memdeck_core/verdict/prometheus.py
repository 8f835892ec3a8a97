"""An assessment as Prometheus reads it."""

from dataclasses import asdict

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from memdeck_core.adapter.checks import HealthLevel
from memdeck_core.health.metrics import Figure
from memdeck_core.health.proxies import Proxy
from memdeck_core.text.display import printable
from memdeck_core.verdict.assessment import Assessment


def prometheus_text(assessment: Assessment) -> str:
    """Return an assessment in Prometheus's text format. A rate with no data has no sample.

    Every metric is a gauge, because retention, erasure and a moving window make counts fall.
    """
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
    figures = (*system.metrics, *assessment.figures)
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
    todos = gauge("todos", "Items on the list of what to do, by verdict.", "verdict")
    for level in (HealthLevel.WARNING, HealthLevel.WATCH):
        count = sum(1 for todo in assessment.todos if todo.level is level)
        todos.labels(**scope, verdict=level.value).set(count)
    for reason, count in system.skip_reasons.items():
        skips.labels(**scope, reason=printable(reason)).set(count)
    for kind, count in asdict(system.feedback).items():
        feedback.labels(**scope, kind=kind).set(count)
    return generate_latest(registry).decode()
