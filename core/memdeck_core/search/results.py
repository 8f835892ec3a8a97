"""What a search returns, why a memory is or is not in it, and what a text costs in a prompt."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, TypeVar

import numpy as np

from memdeck_core.adapter.ranking import AgentHit
from memdeck_core.adapter.reasons import why_behind
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.indexed import Shortlist
from memdeck_core.search.scoring import RowScores
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import ACTIVE, Memory
from memdeck_core.text.patterns import regex

INDEXES = "indexes"
"""This is among a search's stages if only the rows that the indexes named were scored."""

OUT_OF_SCOPE = "Not returned: it is in a scope that this search does not reach."

_HAN = regex("[\u4e00-\u9fff]")
_CODE_KEYWORDS = (
    "function,async,await,const,let,var,return,class,interface,type,import,export,from,default,"
    "extends,implements,new,this,super,def ,async def,func ,fn ,pub fn,impl ,struct ,enum ,"
    "=>,->,::,if (,for (,while (,try {,catch (,throw "
)


class Mode(StrEnum):
    """A search goes by vectors and words together, or by words alone."""

    HYBRID = "hybrid"
    LEXICAL = "lexical"


@dataclass(frozen=True)
class Hit:
    """A hit is a memory with its score for one query."""

    memory: Memory
    score: float
    relevant: bool
    """Whether the memory is good enough to inject."""
    factors: dict[str, float]
    """The numbers whose sum is the score, by name."""
    cosine: float | None
    coverage: float
    """The share of the query's words that the memory contains. Rare words count more."""

    @property
    def id(self) -> str:
        """Return the memory's id."""
        return self.memory.id

    def to_json(self) -> dict[str, Any]:
        """Return the hit as `search --json` prints it."""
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
    """A ranking has every row that was scored, with its score and the filters that it passes."""

    corpus: Corpus
    scored: RowScores
    filters: dict[str, Mask]

    def best(self, limit: int) -> RowIndices:
        """Return the best rows that pass the filters, best first. The newer row wins a tie."""
        is_eligible = np.logical_and.reduce([self.scored.matched, *self.filters.values()])
        indices = np.flatnonzero(is_eligible)
        scores = self.scored.scores[indices]
        if 0 < limit < len(indices):
            makes_the_cut = scores >= np.partition(scores, -limit)[-limit]
            indices = indices[makes_the_cut]
            scores = scores[makes_the_cut]
        times = self.corpus.rows["timestamp"].to_numpy()[indices]
        best: RowIndices = indices[np.lexsort((-indices, -times, -scores))[:limit]]
        return best

    def hits(self, indices: RowIndices) -> list[Hit]:
        """Return these rows as hits."""
        rows = self.corpus.rows.take(indices).to_pylist()
        memories = map(Memory.from_row, rows)
        return [self._hit(index, memory) for index, memory in zip(indices, memories, strict=True)]

    def _hit(self, index: int, memory: Memory) -> Hit:
        scored = self.scored
        cosine = float(scored.cosines[index])
        return Hit(
            memory=memory,
            score=float(scored.scores[index]),
            relevant=bool(scored.relevant[index]),
            factors={name: float(values[index]) for name, values in scored.factors.items()},
            cosine=None if math.isnan(cosine) else cosine,
            coverage=float(scored.coverage[index]),
        )


@dataclass(frozen=True)
class SearchResults:
    """These are the hits of one search, with the ranking from which they were cut."""

    query: str
    mode: Mode
    hits: list[Hit]
    notices: tuple[str, ...]
    """What was left out or skipped, and why. Front ends show each notice."""
    stages: tuple[str, ...]
    """The optional stages that shaped this order."""
    ranking: Ranking = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Return the results as `search --json` prints them."""
        return {
            "query": self.query,
            "mode": self.mode,
            "results": [hit.to_json() for hit in self.hits],
            "stages": list(self.stages),
            "notices": list(self.notices),
        }


H = TypeVar("H", Hit, AgentHit)


@dataclass(frozen=True)
class Explanation(Generic[H]):
    """An explanation says why a memory was, or was not, among the results."""

    reason: str
    rank: int | None = None
    hit: H | None = None
    """The memory with its score and factors, if it was scored at all."""

    def to_json(self) -> dict[str, object]:
        """Return the explanation as `search --why --json` prints it."""
        return {
            "reason": self.reason,
            "rank": self.rank,
            "score": self.hit.score if self.hit else None,
            "factors": self.hit.factors if self.hit else {},
        }


def explain(results: SearchResults, memory: Memory) -> Explanation[Hit]:
    """Say why the memory was, or was not, among the results."""
    ranking = results.ranking
    corpus = ranking.corpus
    if corpus.scopes is not None and memory.scope not in corpus.scopes:
        return Explanation(OUT_OF_SCOPE)
    index = corpus.index_of(memory.id)
    if index is None:
        return Explanation(_why_not_scored(corpus, memory))

    [hit] = ranking.hits(np.array([index]))
    failed = " and ".join(name for name, passes in ranking.filters.items() if not passes[index])
    if failed:
        return Explanation(f"Not returned: the {failed} filter drops it.", hit=hit)
    if not ranking.scored.matched[index]:
        cause = "it shares no word with the query, and no vector was compared"
        return Explanation(f"Not returned: {cause}.", hit=hit)

    rank = int(np.flatnonzero(ranking.best(len(corpus)) == index)[0]) + 1
    verdict = "Relevant." if hit.relevant else "Too far from the query to be relevant."
    if rank > 1:
        rival = results.hits[min(rank - 1, len(results.hits)) - 1]
        why = why_behind(hit.factors, rival.factors, multiplied=False)
        verdict += f" It is behind {rival.id[:8]} because {why}."
    if rank <= len(results.hits):
        return Explanation(f"Returned at rank {rank}. {verdict}", rank, hit)
    position = f"{rank:,} or lower" if isinstance(corpus, Shortlist) else f"{rank:,}"
    cut = f"the cut is at {len(results.hits)}, with a score of {results.hits[-1].score:.3f}"
    return Explanation(f"Not returned: it ranks {position}, and {cut}. {verdict}", rank, hit)


def estimate_tokens(text: str) -> int:
    """Return how many tokens a text is charged against an injection's budget."""
    han_count = len(_HAN.findall(text))
    utf16_length = len(text.encode("utf-16-le", "replace")) // 2
    tokens = math.ceil(han_count / 2 + (utf16_length - han_count) / 4)
    return math.ceil(tokens * 1.2) if _is_pure_code(text) else tokens


def _why_not_scored(corpus: Corpus, memory: Memory) -> str:
    if isinstance(corpus, Shortlist) and corpus.full_set.index_of(memory.id) is not None:
        return "Not returned: a filter drops it, or the indexes found many that match better."
    state = "newer than this search" if memory.status == ACTIVE else memory.status
    return f"Not returned: it is {state}."


def _is_pure_code(text: str) -> bool:
    """Tell whether a text has a code fence, brackets, keywords and indentation, all at once."""
    if text.count("```") < 2:
        return False
    opening_count = sum(text.count(bracket) for bracket in "{([")
    closing_count = sum(text.count(bracket) for bracket in "})]")
    lowercase = text.lower()
    keywords = [keyword for keyword in _CODE_KEYWORDS.split(",") if keyword in lowercase]
    lines = text.split("\n")
    indented = [line for line in lines if len(line) > 1 and line[:2].isspace()]
    has_brackets = max(opening_count, closing_count) > 3
    return has_brackets and len(keywords) > 5 and len(indented) / len(lines) > 0.3
