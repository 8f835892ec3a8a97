"""Ratings, and the strength that follows from them. Nothing else changes an episode's."""

import uuid
from collections import defaultdict
from dataclasses import dataclass

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes.fading import Strength, strengths
from memdeck_core.episodes.model import Episode
from memdeck_core.episodes.rows import next_sequence
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.episodes import RATINGS

STRENGTH_COLUMNS = ["id", "surprise", "endAt", "createdAt"]
"""What `Ratings.history` needs of an episode's row."""


@dataclass(frozen=True)
class Rated:
    rating: str
    label: str
    """The operator's word for it. A model's rating has none."""
    query: str
    timestamp: int


class Ratings:
    """Those that count. A label corrects any rating given in the day before it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._of: dict[str, list[Rated]] = defaultdict(list)
        for row in snapshot.read().sort_by("sequence").to_pylist():
            given = self._of[row["subject"]]
            if row["label"] and given and row["timestamp"] - given[-1].timestamp < DAY:
                given.pop()
            given.append(Rated(row["rating"], row["label"], row["query"], row["timestamp"]))

    def of(self, subject: str) -> list[Rated]:
        return self._of.get(subject, [])

    def history(self, episode: Row) -> tuple[Strength, ...]:
        """It fades from when it was said, however much later it was stored."""
        given = tuple((rated.rating, rated.timestamp) for rated in self.of(episode["id"]))
        return strengths(episode["surprise"], min(episode["endAt"], episode["createdAt"]), given)

    def episode(self, row: Row) -> Episode:
        return Episode.of(row, self.history(row)[-1])


def ratings(deck: Deck) -> Ratings:
    return deck.store.snapshot(RATINGS).derive(Ratings)


def rating_row(deck: Deck, subject: Row, rating: str, query: str, label: str = "") -> Row:
    return {
        "id": str(uuid.uuid4()),
        "conversation": subject["conversation"],
        "scope": subject["scope"],
        "subject": subject["id"],
        "rating": rating,
        "label": label,
        "query": query,
        "timestamp": deck.now(),
        "sequence": next_sequence(),
    }
