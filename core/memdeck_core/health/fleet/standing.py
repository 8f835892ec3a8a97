"""How one store of the fleet stands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.health.advice import next_steps
from memdeck_core.health.metrics import Metric, percent, system_health
from memdeck_core.health.ranges import Verdict
from memdeck_core.health.steps import Step
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.maintenance.layout import layouts

_DOCTOR = "Run `memdeck doctor` on it if there should be some."


class Condition(StrEnum):
    """Worst first. The last four are the verdicts of a store that reads."""

    UNAVAILABLE = "unavailable"
    DAMAGED = "damaged"
    WARNING = "warning"
    WATCH = "watch"
    NO_DATA = "no-data"
    HEALTHY = "healthy"

    @property
    def verdict(self) -> Verdict:
        unread = self in (Condition.UNAVAILABLE, Condition.DAMAGED)
        return Verdict.WARNING if unread else Verdict(self.value)

    @property
    def label(self) -> str:
        return f"{self.verdict.symbol} {self.value.replace('-', ' ')}"


@dataclass(frozen=True)
class Standing:
    store: str
    condition: Condition
    cause: str
    """The first thing to know about it. It may quote stored text."""
    remedy: str = ""
    memories: int | None = None
    """The active ones. None, as with the rest, for a store that could not be measured."""
    last_event: int | None = None
    metrics: Sequence[Metric] = ()
    steps: Sequence[Step] = ()

    @property
    def urgency(self) -> tuple[int, int, int, str]:
        """Sorts the worst first: by condition, then by the warnings and watches behind it."""
        verdicts = [each.verdict for each in self.metrics] + [each.verdict for each in self.steps]
        warnings, watches = verdicts.count(Verdict.WARNING), verdicts.count(Verdict.WATCH)
        return list(Condition).index(self.condition), -warnings, -watches, self.store

    def as_json(self) -> dict[str, Any]:
        return {
            "store": self.store,
            "verdict": self.condition.value,
            "cause": self.cause,
            "remedy": self.remedy,
            "memories": self.memories,
            "lastEvent": self.last_event,
            "metrics": [metric.as_json() for metric in self.metrics],
            "next": [step.as_json() for step in self.steps],
        }


def standing_of(deck: Deck, since: int | None = None, progress: Progress = no_progress) -> Standing:
    """It calls no model. A store that cannot be opened raises a `StoreError`."""
    store = deck.settings.store
    deck.store.check()
    for table in layouts(deck.store.location):
        if table.damage:
            cause = f"The table {table.name} is damaged: {table.damage}."
            return Standing(store, Condition.DAMAGED, cause, "Run `memdeck repair` on it.")
    system = system_health(deck, None, since)
    steps = next_steps(deck, system, None, since, progress)
    memories = deck.memories().within().num_rows
    last_event = pc.max(deck.events().read(["timestamp"])["timestamp"]).as_py()
    if damage := deck.store.damage():  # A file of the right size can still be unreadable.
        return Standing(store, Condition.DAMAGED, damage[0].cause, damage[0].remedy)
    verdict, cause, remedy = _judge(memories, system.metrics, steps)
    last_event = int(last_event) if last_event and math.isfinite(last_event) else None
    return Standing(
        store, Condition(verdict.value), cause, remedy, memories, last_event, system.metrics, steps
    )


def _judge(
    memories: int, metrics: Sequence[Metric], steps: Sequence[Step]
) -> tuple[Verdict, str, str]:
    """The worst verdict, with its cause and remedy.

    Of the next steps only a warning counts: a store in use always has something to watch.
    """
    advice = [(s.verdict, s.problem, f"Run `{s.fix.command}` on it.") for s in steps]
    reasons = [reason for reason in advice if reason[0] is Verdict.WARNING]
    if not memories:
        reasons.append((Verdict.NO_DATA, "It holds no active memories", _DOCTOR))
    if not any(metric.n for metric in metrics):
        reasons.append((Verdict.NO_DATA, "No captures or recalls to judge by", _DOCTOR))
    for metric in metrics:
        if metric.verdict is not Verdict.HEALTHY:
            cause = f"{metric.title}: {percent(metric.value)}"
            reasons.append((metric.verdict, cause, metric.gauge.remedy if metric.n else _DOCTOR))
    if not reasons:
        _, cause, remedy = advice[0] if advice else (None, "Nothing to do", "")
        return Verdict.HEALTHY, cause, remedy
    return min(reasons, key=lambda reason: list(Verdict).index(reason[0]))
