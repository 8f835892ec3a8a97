"""What a search gives back."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places
from memdeck_core.search.scoring import Scored
from memdeck_core.store.memories import Memory

INDEXES = "indexes"
"""Among a search's stages if only the rows that the indexes named were scored."""


class Mode(StrEnum):
    HYBRID = "hybrid"
    LEXICAL = "lexical"


@dataclass(frozen=True)
class Hit:
    memory: Memory
    score: float
    relevant: bool
    """Whether it is good enough to inject."""
    factors: dict[str, float]
    """The score is their sum."""
    cosine: float | None
    coverage: float
    """The share of the query's words that it holds, rare ones counting more."""

    @property
    def id(self) -> str:
        return self.memory.id

    def to_json(self) -> dict[str, Any]:
        memory = self.memory
        return {
            "id": memory.id,
            "text": memory.text,
            "score": self.score,
            "relevant": self.relevant,
            "scope": memory.scope,
            "status": memory.status,
            "category": memory.category,
            "timestamp": memory.timestamp,
            "cosine": self.cosine,
            "coverage": self.coverage,
            "factors": self.factors,
        }


@dataclass(frozen=True)
class Ranking:
    """Every row in reach or on the shortlist, with its score and the filters that it passes."""

    corpus: Corpus
    scored: Scored
    filters: dict[str, Mask]

    def best(self, limit: int) -> Places:
        """Best first; of equals, the newest."""
        places = np.flatnonzero(
            np.logical_and.reduce([self.scored.matched, *self.filters.values()])
        )
        scores = self.scored.scores[places]
        if 0 < limit < len(places):
            kept = scores >= np.partition(scores, -limit)[-limit]
            places, scores = places[kept], scores[kept]
        times = self.corpus.rows["timestamp"].to_numpy()[places]
        best: Places = places[np.lexsort((-places, -times, -scores))[:limit]]
        return best

    def hits(self, places: Places) -> list[Hit]:
        scored = self.scored
        return [
            Hit(
                Memory.from_row(row),
                float(scored.scores[place]),
                bool(scored.relevant[place]),
                {name: float(values[place]) for name, values in scored.factors.items()},
                None if math.isnan(cosine := float(scored.cosines[place])) else cosine,
                float(scored.coverage[place]),
            )
            for place, row in zip(places, self.corpus.rows.take(places).to_pylist(), strict=True)
        ]


@dataclass(frozen=True)
class Found:
    query: str
    mode: Mode
    hits: list[Hit]
    notices: tuple[str, ...]
    """What was left out or skipped, and why. Front ends show each."""
    stages: tuple[str, ...]
    """The optional stages that shaped this order."""
    ranking: Ranking = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "mode": self.mode,
            "results": [hit.to_json() for hit in self.hits],
            "stages": list(self.stages),
            "notices": list(self.notices),
        }
