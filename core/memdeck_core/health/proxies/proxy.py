"""One product metric, with the turns behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from memdeck_core.adapter.recalls import Call


@dataclass(frozen=True)
class CountedTurn:
    event_id: str
    """Of the recall that opened it, as `memdeck recalls` takes it."""
    scope: str
    timestamp: int
    query: str | None
    reply: str | None
    why: str
    """It may quote stored text."""

    @classmethod
    def of(cls, turn: Call, why: str) -> "CountedTurn":
        return cls(turn.event_id, turn.scope, turn.timestamp, turn.query, turn.reply, why)


@dataclass(frozen=True)
class Proxy:
    name: str
    title: str
    question: str
    basis: str
    """How it was counted."""
    heuristic: bool
    """Whether it rests on a guess at what people meant."""
    value: float | None
    """None when there is nothing to count, which is not zero."""
    count: int
    n: int
    turns: Sequence[CountedTurn]
    """Newest first."""
    unit: str = "turns"
    lacking: str = "no turns"
    """What to say when there is nothing to count."""
    low: float | None = None
    high: float | None = None
    """The 95% interval of one that comes from a sample."""
    parts: Mapping[str, int] = field(default_factory=dict)
    """The count by kind of evidence, and what is kept out of it."""

    @property
    def sample(self) -> str:
        return f"{self.count:,} of {self.n:,} {self.unit}" if self.n else self.lacking

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "value": self.value,
            "n": self.n,
            "count": self.count,
            "low": self.low,
            "high": self.high,
            "heuristic": self.heuristic,
            "basis": self.basis,
            "parts": dict(self.parts),
            "turns": [turn.event_id for turn in self.turns],
        }
