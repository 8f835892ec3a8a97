"""An assessment in Prometheus's text format. A rate with no data has no sample, rather than 0."""

from collections.abc import Iterable, Iterator

from memdeck_core.health.assessment import Assessment
from memdeck_core.health.metrics import Figure
from memdeck_core.health.proxies.proxy import Proxy
from memdeck_core.health.ranges import Verdict
from memdeck_core.text.display import printable

Sample = tuple[dict[str, str], float | None]


def prometheus_text(assessment: Assessment) -> str:
    """All are gauges: retention, erasure and a moving window make every count fall at times."""
    system = assessment.system
    rates: list[Figure | Proxy] = [*system.metrics, *system.figures, assessment.duplicates]
    rates += assessment.proxies
    families: dict[tuple[str, str], Iterable[Sample]] = {
        ("health_value", "The value of a rate."): (({"metric": r.name}, r.value) for r in rates),
        ("health_sample_size", "What a rate is out of."): (
            ({"metric": r.name}, r.n) for r in rates
        ),
        ("health_verdict", "1 for the verdict that a system metric has."): (
            ({"metric": metric.name, "verdict": verdict}, int(metric.verdict is verdict))
            for metric in system.metrics
            for verdict in Verdict
        ),
        ("skipped_captures", "Skipped captures, by reason."): (
            ({"reason": reason}, count) for reason, count in system.skip_reasons.items()
        ),
        ("feedback_events", "Feedback events, by kind."): (
            ({"kind": kind}, count) for kind, count in vars(system.feedback).items()
        ),
    }
    scope = {} if assessment.scope is None else {"scope": assessment.scope}
    return "".join(
        f"{line}\n"
        for (name, about), samples in families.items()
        for line in _family(f"memdeck_{name}", about, scope, samples)
    )


def _family(
    name: str, about: str, shared: dict[str, str], samples: Iterable[Sample]
) -> Iterator[str]:
    yield f"# HELP {name} {about}"
    yield f"# TYPE {name} gauge"
    for labels, value in samples:
        if value is not None:
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in (shared | labels).items())
            yield f"{name}{{{pairs}}} {value}"


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
