"""How an episode fades and is strengthened: FSRS-6, with its default weights."""

from dataclasses import dataclass
from functools import lru_cache

import fsrs

from memdeck_core.clock import to_datetime

_SCHEDULER = fsrs.Scheduler(learning_steps=(), relearning_steps=(), enable_fuzzing=False)
_FIRST_GOOD, _ = _SCHEDULER.review_card(fsrs.Card(card_id=1), fsrs.Rating.Good, to_datetime(0))
_BOOST_BY_SURPRISE = 0.5


@dataclass(frozen=True)
class Strength:
    stability: float
    """The days that it takes for retrievability to fall to 90%."""
    difficulty: float
    reviewed_at: int

    @classmethod
    def at_first(cls, surprise: float, moment: int) -> "Strength":
        first = cls._of(_FIRST_GOOD, moment)
        return cls(first.stability * (1 + _BOOST_BY_SURPRISE * surprise), first.difficulty, moment)

    def retrievability(self, now: int) -> float:
        return float(_SCHEDULER.get_card_retrievability(self._card(), to_datetime(now)))

    def reviewed(self, rating: str, moment: int) -> "Strength":
        moment = max(moment, self.reviewed_at)
        grade = fsrs.Rating[rating.capitalize()]
        return self._of(_SCHEDULER.review_card(self._card(), grade, to_datetime(moment))[0], moment)

    @classmethod
    def _of(cls, card: fsrs.Card, moment: int) -> "Strength":
        assert card.stability is not None
        assert card.difficulty is not None
        return cls(card.stability, card.difficulty, moment)

    def _card(self) -> fsrs.Card:
        return fsrs.Card(
            card_id=1,
            state=fsrs.State.Review,
            stability=self.stability,
            difficulty=self.difficulty,
            last_review=to_datetime(self.reviewed_at),
        )


@lru_cache(maxsize=16_384)
def strengths(
    surprise: float, start: int, ratings: tuple[tuple[str, int], ...]
) -> tuple[Strength, ...]:
    """At first, and after each (rating, time)."""
    found = [Strength.at_first(surprise, start)]
    for rating, moment in ratings:
        found.append(found[-1].reviewed(rating, moment))
    return tuple(found)


def forgetting_curve(history: tuple[Strength, ...], moments: list[int]) -> list[float]:
    """Retrievability at each moment, by the strength that the episode had then."""
    return [
        next((s for s in reversed(history) if s.reviewed_at <= m), history[0]).retrievability(m)
        for m in moments
    ]
