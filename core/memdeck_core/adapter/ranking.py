"""The interface to a copy of an agent's own search, which shows what the agent would be given."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from memdeck_core.adapter.recalls import Call
    from memdeck_core.config.options import Option
    from memdeck_core.progress import Progress
    from memdeck_core.search.query import Query
    from memdeck_core.search.results import Explanation, Mode
    from memdeck_core.store.memories import Memories, Memory

Overrides = Mapping[str, Any]
"""Values to try in place of the agent's settings, by their keys in its settings file."""


@dataclass(frozen=True)
class AgentQuery:
    """This is a question as the agent would put it to its memory."""

    text: str
    vector: ArrayLike | None
    """The text's vector, or None if the embedder was down."""
    scope: str
    now: int


@dataclass(frozen=True)
class AgentHit:
    """This is a memory with the score that the agent gives it."""

    id: str
    text: str
    category: str
    row: int
    """The memory's index in `Memories.rows`."""
    score: float
    cosine: float
    word_score: float
    vector_rank: int | None
    """The rank by vector, or None if vectors took no part."""
    word_rank: int | None
    """The rank by words, or None if words took no part."""
    factors: dict[str, float]
    """The numbers whose product is the score, by name."""


@dataclass(frozen=True)
class AgentResults(ABC):
    """This is the agent's answer to a search by the operator."""

    query: str
    mode: Mode
    hits: list[AgentHit]
    injected: list[str]
    """The ids that an automatic recall would put into the prompt."""
    relevant: frozenset[str]
    """The ids of the hits that memdeck's own search finds relevant."""
    notices: tuple[str, ...]

    @abstractmethod
    def explain(self, memory: Memory) -> Explanation[AgentHit]:
        """Say why the memory was, or was not, returned and injected."""

    def to_json(self) -> dict[str, Any]:
        """Return the results as `search --json` prints them."""
        results = [
            {
                "id": hit.id,
                "text": hit.text,
                "score": hit.score,
                "relevant": hit.id in self.relevant,
                "injected": hit.id in self.injected,
                "vector_score": hit.cosine,
                "bm25_score": hit.word_score,
                "factors": hit.factors,
            }
            for hit in self.hits
        ]
        return {
            "query": self.query,
            "mode": self.mode,
            "results": results,
            "injected_ids": self.injected,
            "notices": list(self.notices),
        }


@dataclass(frozen=True)
class Suggestion:
    """This is a change of settings that often helps, with the words for it."""

    overrides: Overrides
    title: str
    """What the change does, in the imperative."""
    cause: str
    """What must be going wrong, if the change helps."""


@dataclass(frozen=True)
class ReplayedRecall:
    """This is one past turn, asked again of the memories of its time."""

    turn: Call
    closest: tuple[str, ...]
    """The memory that is clearly closest to the question, with its copies. There may be none."""
    given: Sequence[tuple[str, ...] | None]
    """The injected ids under each candidate, or None where the turn was not replayed under it."""
    given_then: tuple[str, ...] | None
    """The injected ids under the settings of the turn's own time, if it has a closest memory."""


@dataclass(frozen=True)
class Replays:
    """These are the turns that could be asked again."""

    recalls: Sequence[ReplayedRecall]
    problem: str | None
    """Why the questions of the other turns could not be embedded."""


class AgentRanking(ABC):
    """This searches as the agent does, faults included. It changes nothing and logs no recall."""

    mode: str
    """The agent's own word for how it searches, such as "hybrid"."""
    importance_weight: float
    """How much an importance of 1 adds to a score, as a share of that score."""
    half_life_hours: float
    """The age at which a memory stops counting as recent."""

    @property
    def is_in_use(self) -> bool:
        """Whether this search serves the agent's turns. Otherwise memdeck's does."""
        return True

    @abstractmethod
    def search(self, query: Query, scope: str, limit: int) -> AgentResults:
        """Search the store as it is now, keeping what is needed to explain the results."""

    @abstractmethod
    def rank(
        self,
        query: AgentQuery,
        memories: Memories,
        limit: int,
        overrides: Overrides,
        until: int | None = None,
    ) -> tuple[list[AgentHit], list[AgentHit]]:
        """Return what a recall would inject, and what the agent's search would find.

        With `until`, the memories that were stored after that moment take no part.
        """

    @abstractmethod
    def inject(self, query: AgentQuery, memories: Memories) -> list[AgentHit]:
        """Return what an automatic recall would put into the prompt, in the prompt's order."""

    @abstractmethod
    def describe_global(self) -> str:
        """Return a sentence that says how a global memory fares in this ranking."""

    @abstractmethod
    def options(self) -> Mapping[str, Option]:
        """Return the settings that decide what is injected, which are the keys of `Overrides`."""

    @abstractmethod
    def replay(
        self,
        turns: Sequence[Call],
        candidates: Sequence[Overrides],
        progress: Progress,
        *,
        may_embed: bool,
        every_turn: bool,
    ) -> Replays:
        """Ask past turns again under each candidate, with the memories of each turn's time.

        Results are kept, and without `may_embed` only kept ones are returned. Without
        `every_turn`, the candidates are tried only on the turns that have a closest memory.
        """

    def suggestions(self) -> Sequence[Suggestion]:
        """Return the changes to the present settings that are worth a replay, simplest first."""
        return ()

    def tuning_grid(self) -> Sequence[Sequence[Overrides]]:
        """Return the settings that tuning tries. It picks one choice from each group in turn."""
        return ()


def nested_settings(overrides: Overrides) -> dict[str, Any]:
    """Return the overrides as nested objects, the way that a settings file has them."""
    nested: dict[str, Any] = {}
    for key, value in overrides.items():
        section, _, name = key.rpartition(".")
        parent = nested.setdefault(section, {}) if section else nested
        parent[name] = value
    return nested


def settings_snippet(overrides: Overrides) -> str:
    """Return the overrides as JSON, to be merged into a settings file."""
    return json.dumps(nested_settings(overrides))


def settings_words(overrides: Overrides) -> list[str]:
    """Return the overrides as the KEY=VALUE words that commands take."""
    return [f"{key}={str(value).lower().removesuffix('.0')}" for key, value in overrides.items()]
