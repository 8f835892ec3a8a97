"""Everything that `memdeck health` and the Overview say about one scope and period."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.health.advice import stream_steps
from memdeck_core.health.duplicates import Duplicates, duplicates
from memdeck_core.health.metrics import SystemHealth, system_health
from memdeck_core.health.proxies.product import product_metrics
from memdeck_core.health.proxies.proxy import Proxy
from memdeck_core.health.steps import Step
from memdeck_core.progress import Progress, no_progress


@dataclass(frozen=True)
class Assessment:
    scope: str | None
    since: int | None
    system: SystemHealth
    proxies: list[Proxy]
    duplicates: Duplicates
    steps: list[Step]

    @property
    def relevant_hits(self) -> Proxy:
        """The hit rate that means something."""
        return next(proxy for proxy in self.proxies if proxy.name == "relevantHitRate")

    def as_json(self) -> dict[str, Any]:
        system = self.system
        return {
            "scope": self.scope,
            "since": self.since,
            "verdict": system.verdict.value,
            "metrics": [metric.as_json() for metric in system.metrics],
            "figures": [figure.as_json() for figure in (*system.figures, self.duplicates)],
            "proxies": [proxy.as_json() for proxy in self.proxies],
            "skipReasons": system.skip_reasons,
            "feedback": dict(vars(system.feedback)),
            "next": [step.as_json() for step in self.steps],
        }


def assess(
    deck: Deck, scope: str | None = None, since: int | None = None, progress: Progress = no_progress
) -> Assessment:
    """Slower than `system_health`, since it reads conversations and vectors. It calls no model."""
    *_, whole = stream_assessment(deck, scope, since, progress)
    return whole


def stream_assessment(
    deck: Deck, scope: str | None, since: int | None, progress: Progress
) -> Iterator[Assessment]:
    """As `assess`, but first one whose steps still lack the findings."""
    system, proxies = system_health(deck, scope, since), product_metrics(deck, scope, since)
    repeats = duplicates(deck, scope, progress)
    for steps in stream_steps(deck, system, scope, since, progress):
        yield Assessment(scope, since, system, proxies, repeats, steps)
