"""Whether memory helps, judged turn by turn.

There are two kinds of evidence, which are never mixed. The operator's labels say whether memory
helped in a turn. The replay says whether the agent was given the memory that memdeck takes for
the answer, which is only an estimate.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from memdeck_core.adapter.checks import HealthLevel
from memdeck_core.audit.estimates import Estimate, Observation, estimate
from memdeck_core.audit.model import SHORT_SAMPLE
from memdeck_core.clock import DAY
from memdeck_core.health.metrics import percent

_MOSTLY = 0.5
_GOOD = 0.7
_SELDOM = 0.3
"""Many turns need no memory, so labels are a warning in themselves only under this share."""
_FEWEST_ESTIMATED = 5
_TURNS_POOLED = 5


class Basis(StrEnum):
    """The kind of evidence that a figure rests on."""

    LABELS = "labels"
    ESTIMATE = "estimate"


class JudgedTurn(NamedTuple):
    """A turn, and how memory did in it."""

    timestamp: int
    went_well: bool
    """Whether memory helped or, for an estimate, whether the right memory was given."""
    was_missed: bool
    """Whether it went badly although a suitable memory existed."""


@dataclass(frozen=True)
class Score:
    """How memory did in some turns, by one kind of evidence."""

    basis: Basis
    turns: Sequence[JudgedTurn] = ()
    """The oldest turn comes first."""

    @classmethod
    def of(cls, basis: Basis, turns: Iterable[JudgedTurn]) -> "Score":
        """Return the score of turns that come in any order."""
        return cls(basis, sorted(turns))

    @property
    def n(self) -> int:
        """The number of turns that were judged."""
        return len(self.turns)

    @property
    def count(self) -> int:
        """The number of turns that went well."""
        return sum(1 for turn in self.turns if turn.went_well)

    @property
    def missed(self) -> int:
        """The number of turns in which a suitable memory was passed over."""
        return sum(1 for turn in self.turns if turn.was_missed)

    @property
    def value(self) -> float | None:
        """The share of turns that went well, or None if none was judged."""
        return self.count / self.n if self.n else None

    @property
    def interval(self) -> Estimate:
        """The share with its 95% interval."""
        turns = enumerate(self.turns)
        return estimate([Observation(turn.went_well, number) for number, turn in turns])

    @property
    def is_enough(self) -> bool:
        """Whether there are enough turns to go by."""
        return self.n >= (SHORT_SAMPLE if self.basis is Basis.LABELS else _FEWEST_ESTIMATED)

    @property
    def level(self) -> HealthLevel:
        """How well memory does. It is a warning if the right memory is mostly missed."""
        if not self.is_enough:
            return HealthLevel.NO_DATA
        share = self.count / self.n
        if self.missed > self.count or share < _SELDOM:
            return HealthLevel.WARNING
        is_good = share >= (_MOSTLY if self.basis is Basis.LABELS else _GOOD)
        return HealthLevel.HEALTHY if is_good else HealthLevel.WATCH

    @property
    def title(self) -> str:
        """The name of the figure."""
        if self.basis is Basis.LABELS:
            return "Turns where memory helped"
        return "Right memory, estimated"

    def between(self, start: int | None, end: int | None = None) -> "Score":
        """Return the score of a period, which includes its start and not its end."""
        turns = [turn for turn in self.turns if turn.timestamp >= (start or 0)]
        if end is not None:
            turns = [turn for turn in turns if turn.timestamp < end]
        return Score(self.basis, turns)

    def smoothed(self) -> dict[int, float]:
        """Return a share for the last turn of each day, pooled with the turns on either side."""
        last_of_day = {turn.timestamp // DAY: number for number, turn in enumerate(self.turns)}
        shares = {}
        for number in last_of_day.values():
            pool = self.turns[max(0, number - _TURNS_POOLED) : number + _TURNS_POOLED + 1]
            shares[self.turns[number].timestamp] = Score(self.basis, pool).count / len(pool)
        return shares

    def to_json(self) -> dict[str, object]:
        """Return the share and its counts."""
        return {"value": self.value, "n": self.n, "count": self.count}

    def __str__(self) -> str:
        return f"{self.count:,} of {self.n:,} ({percent(self.value)})" if self.n else "no data"
