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
from memdeck_core.store.tables.episodes import RATINGS
from memdeck_core.store.tables.spec import Row

STRENGTH_COLUMNS = ["id", "surprise", "endAt", "createdAt"]
"""What `Ratings.history` needs of an episode's row."""

_GRAVITY = {"noise": 0, "relevant": 1, "misleading": 2}


@dataclass(frozen=True)
class Rated:
    rating: str
    label: str
    """The operator's word for it. A model's rating has none."""
    query: str
    timestamp: int


class Ratings:
    """Those that count: of each day's, the one that `_stands` says."""

    def __init__(self, snapshot: Snapshot) -> None:
        kept: dict[str, list[Row]] = defaultdict(list)
        for row in _last_words(snapshot):
            given = kept[row["subject"]]
            if row["label"] and given and row["timestamp"] - given[-1]["timestamp"] < DAY:
                given[-1] = _stands(given[-1], row)
            else:
                given.append(row)
        self._of = {
            subject: [
                Rated(r["rating"], r["label"], r["query"] or "", r["timestamp"]) for r in rows
            ]
            for subject, rows in kept.items()
        }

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


def rating_row(deck: Deck, subject: Row, rating: str, **columns: str | None) -> Row:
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


def _last_words(snapshot: Snapshot) -> list[Row]:
    """In order, less the audit labels that were since changed or taken back."""
    rows: list[Row] = snapshot.read().sort_by("sequence").to_pylist()
    last = {(row["subject"], row["retrieval"] or row["id"]): row for row in rows}
    return sorted((row for row in last.values() if row["rating"]), key=lambda row: row["sequence"])


def _stands(earlier: Row, label: Row) -> Row:
    """A label corrects what came before it. But being noise for one query undoes no help given
    with another, so within an audit the order of the sample decides nothing."""
    both_audited = earlier["retrieval"] and label["retrieval"]
    return max(label, earlier, key=lambda row: _GRAVITY[row["label"]]) if both_audited else label
