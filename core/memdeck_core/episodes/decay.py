"""How an episode fades with time, and how ratings strengthen or weaken it.

The model is FSRS-6, a scheduler for spaced repetition, with its default weights. An episode's
strength is never stored: it follows from its surprise and its ratings alone.
"""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import fsrs

from memdeck_core.clock import DAY, to_datetime
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Episode
from memdeck_core.episodes.tables import next_sequence
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.episodes import RATINGS
from memdeck_core.store.tables.spec import Row

STRENGTH_COLUMNS = ["id", "surprise", "endAt", "createdAt"]
"""These are the columns of an episode that `Ratings.history` reads."""

_SCHEDULER = fsrs.Scheduler(learning_steps=(), relearning_steps=(), enable_fuzzing=False)
_NEW_CARD, _ = _SCHEDULER.review_card(fsrs.Card(card_id=1), fsrs.Rating.Good, to_datetime(0))
_BOOST_BY_SURPRISE = 0.5
_LABEL_PRECEDENCE = {"noise": 0, "relevant": 1, "misleading": 2}


@dataclass(frozen=True)
class Strength:
    """How well an episode is remembered, as of its last review."""

    stability: float
    """The days that it takes for retrievability to fall to 90%."""
    difficulty: float
    reviewed_at: int

    @classmethod
    def initial(cls, surprise: float, moment: int) -> Self:
        """Return the strength of a new episode. A surprising one lasts longer."""
        plain = cls._from_card(_NEW_CARD, moment)
        return cls(plain.stability * (1 + _BOOST_BY_SURPRISE * surprise), plain.difficulty, moment)

    def retrievability(self, now: int) -> float:
        """Return how much of the episode is left, from 1 when it was reviewed down towards 0."""
        return float(_SCHEDULER.get_card_retrievability(self._card(), to_datetime(now)))

    def reviewed(self, rating: str, moment: int) -> Self:
        """Return the strength after a review that gave this rating."""
        moment = max(moment, self.reviewed_at)
        grade = fsrs.Rating[rating.capitalize()]
        card, _ = _SCHEDULER.review_card(self._card(), grade, to_datetime(moment))
        return self._from_card(card, moment)

    @classmethod
    def _from_card(cls, card: fsrs.Card, moment: int) -> Self:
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


@dataclass(frozen=True)
class GivenRating:
    """A rating that a model or an operator gave to an episode or a fact."""

    rating: str
    label: str
    """The operator's word for it. A model's rating has none."""
    query: str
    timestamp: int


class Ratings:
    """The ratings that count. A label that follows a rating within a day takes its place."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._rows: dict[str, list[Row]] = defaultdict(list)
        for row in _current_rows(snapshot):
            earlier = self._rows[row["subject"]]
            if row["label"] and earlier and row["timestamp"] - earlier[-1]["timestamp"] < DAY:
                earlier[-1] = _prevailing(earlier[-1], row)
            else:
                earlier.append(row)

    def of(self, subject: str) -> list[GivenRating]:
        """Return the ratings of the episode or fact with this id, oldest first."""
        return [
            GivenRating(row["rating"], row["label"], row["query"] or "", row["timestamp"])
            for row in self._rows.get(subject, ())
        ]

    def history(self, episode: Row) -> tuple[Strength, ...]:
        """Return an episode's first strength, and its strength after each rating.

        An episode fades from when it was said, however much later it was stored.
        """
        start = min(episode["endAt"], episode["createdAt"])
        rows = self._rows.get(episode["id"], ())
        reviews = tuple((row["rating"], row["timestamp"]) for row in rows)
        return _strengths(episode["surprise"], start, reviews)

    def episode(self, row: Row) -> Episode:
        """Return the episode in this row, with its present strength."""
        return Episode.from_row(row, self.history(row)[-1])


def current_ratings(deck: Deck) -> Ratings:
    """Return the ratings in the latest version of the store."""
    return deck.store.snapshot(RATINGS).derive(Ratings)


def rating_row(deck: Deck, subject: Row, rating: str, **columns: str | None) -> Row:
    """Return a new row that rates an episode or a fact."""
    return {
        "id": str(uuid.uuid4()),
        "conversation": subject["conversation"],
        "scope": subject["scope"],
        "subject": subject["id"],
        "rating": rating,
        "timestamp": deck.now(),
        "sequence": next_sequence(),
        **columns,
    }


def forgetting_curve(history: tuple[Strength, ...], moments: list[int]) -> list[float]:
    """Return the retrievability at each moment, by the strength that the episode had then."""
    curve = []
    for moment in moments:
        earlier = [strength for strength in history if strength.reviewed_at <= moment]
        strength = earlier[-1] if earlier else history[0]
        curve.append(strength.retrievability(moment))
    return curve


@lru_cache(maxsize=16_384)
def _strengths(
    surprise: float, start: int, reviews: tuple[tuple[str, int], ...]
) -> tuple[Strength, ...]:
    """Return the first strength, and the strength after each pair of a rating and its time."""
    history = [Strength.initial(surprise, start)]
    for rating, moment in reviews:
        history.append(history[-1].reviewed(rating, moment))
    return tuple(history)


def _current_rows(snapshot: Snapshot) -> list[Row]:
    """Return the ratings in order, without the audit labels that were changed or taken back."""
    rows: list[Row] = snapshot.read().sort_by("sequence").to_pylist()
    latest = {(row["subject"], row["retrieval"] or row["id"]): row for row in rows}
    current = [row for row in latest.values() if row["rating"]]
    return sorted(current, key=lambda row: row["sequence"])


def _prevailing(earlier: Row, label: Row) -> Row:
    """Return which counts, of a rating and a label that came on the same day.

    A label corrects what came before it. But being noise for one query undoes no help that was
    given with another, so within an audit the order of the sample decides nothing.
    """
    if earlier["retrieval"] and label["retrieval"]:
        return max(label, earlier, key=lambda row: _LABEL_PRECEDENCE[row["label"]])
    return label
