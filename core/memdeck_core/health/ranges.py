"""The four system metrics: how each is counted, its range, and what a bad value calls for."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from memdeck_core.health.tally import Kind, Tally


class Verdict(StrEnum):
    """Most urgent first."""

    WARNING = "warning"
    WATCH = "watch"
    NO_DATA = "no-data"
    HEALTHY = "healthy"

    @property
    def symbol(self) -> str:
        """So that a verdict can be read without colour."""
        return {"warning": "✖", "watch": "▲", "no-data": "○", "healthy": "✔"}[self.value]

    @property
    def label(self) -> str:
        return f"{self.symbol} {self.value.replace('-', ' ')}"


@dataclass(frozen=True)
class Gauge:
    name: str
    """As in the plugin's `memory_effectiveness`."""
    title: str
    short_title: str
    count: Callable[[Tally], tuple[int, int]]
    """The numerator and the denominator."""
    healthy: float
    warning: float
    """Both limits themselves lie in the band between, which is `watch`."""
    meaning: str
    remedy: str
    caveat: str
    """How the plugin's way of counting misleads."""
    is_share: bool = True
    """False for a ratio of two separate counts, which can pass 1."""

    @property
    def higher_is_better(self) -> bool:
        return self.healthy > self.warning

    @property
    def limits(self) -> tuple[str, str]:
        """Where it is healthy, and where it is a warning."""
        good, bad = ("above", "below") if self.higher_is_better else ("below", "above")
        return f"{good} {self.healthy:.0%}", f"{bad} {self.warning:.0%}"

    @property
    def range_text(self) -> str:
        return "healthy {}, warning {}".format(*self.limits)

    def judge(self, value: float | None) -> Verdict:
        if value is None:
            return Verdict.NO_DATA
        sign = 1 if self.higher_is_better else -1
        if sign * value > sign * self.healthy:
            return Verdict.HEALTHY
        return Verdict.WARNING if sign * value < sign * self.warning else Verdict.WATCH


CAPTURE_SUCCESS = Gauge(
    "capture.successRate",
    "Capture success",
    "Capture rate",
    lambda tally: (tally.events[Kind.STORED], tally.attempts),
    healthy=0.8,
    warning=0.5,
    meaning="A low rate means that most replies were not kept, which is right for small talk.",
    remedy="Audit the skipped captures for lost knowledge.",
    caveat="The plugin counts explicit remembers and global events as successes. Storing more "
    "would raise the rate and fill memory with junk.",
)
HIT_RATE = Gauge(
    "recall.hitRate",
    "Recall hit rate",
    "Hit rate",
    lambda tally: (tally.found.total(), tally.recalls),
    healthy=0.7,
    warning=0.3,
    meaning="A low rate means that searches come back empty. A high one says nothing of quality.",
    remedy="Run the doctor: look for an empty or wrong scope, or a changed embedding model.",
    caveat="The plugin scores by rank, so even a nonsense query finds something. Only an audit "
    "tells how many recalls bring anything relevant.",
)
INJECTION_RATE = Gauge(
    "recall.injectionRate",
    "Injection rate",
    "Injection rate",
    lambda tally: (tally.injected.total(), tally.recalls),
    healthy=0.6,
    warning=0.2,
    meaning="A low rate means that few prompts get a memory. Manual searches never inject.",
    remedy="Run the doctor: check the embedder, then minScore and injectionFloor.",
    caveat="The plugin recalls for every call to the model, titles and tool steps included, and "
    "counts manual searches as recalls that failed to inject.",
)
MANUAL_RESCUE = Gauge(
    "recall.manualRescueRatio",
    "Manual rescue ratio",
    "Rescue ratio",
    lambda tally: (tally.events[Kind.MANUAL], tally.events[Kind.AUTOMATIC]),
    healthy=0.3,
    warning=0.5,
    meaning="A high ratio means that people search by hand for what recall should have brought.",
    remedy="Audit recent recalls to see what was passed over.",
    caveat="Any manual search counts, whatever it was for. It is set against every automatic "
    "recall, of which one turn can have several.",
    is_share=False,
)
GAUGES = (CAPTURE_SUCCESS, HIT_RATE, INJECTION_RATE, MANUAL_RESCUE)
