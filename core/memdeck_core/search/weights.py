"""The numbers that shape memdeck's ranking. docs/guides/search.md says how they combine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    meaning: float = 1.0
    words: float = 1.6
    """Scaled down where memories differ a lot, and where the query's words occur in none."""
    identifier: float = 0.3
    from_previous: float = 0.65
    """The share of the gap to the memory before it, in its session, that a memory makes up."""
    from_nearby: float = 0.5
    """The same for the memory after it, and the one two before."""

    recency: float = 0.008
    importance: float = 0.008
    feedback: float = 0.012
    """These three are the most that each can add, so they only ever settle near ties."""

    hyde: float = 0.25
    reranker: float = 0.92
    rerank_depth: int = 20

    relevant_meaning: float = 0.26
    relevant_words: float = 0.75
    """The share of the query's words that makes a memory relevant, whatever its vector says."""
    relevant_words_alone: float = 0.45
    """The same, for a memory whose vector cannot be compared."""
