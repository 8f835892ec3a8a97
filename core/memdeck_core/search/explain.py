"""Why a memory was, or was not, among the results."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from memdeck_core.adapter.ranking import AgentHit
from memdeck_core.search.results import Found, Hit
from memdeck_core.search.shortlist import Shortlist
from memdeck_core.store.memories import ACTIVE, Memory

H = TypeVar("H", Hit, AgentHit)

OUT_OF_REACH = "Not returned: it is in a scope that this search does not reach."
_NO_CANDIDATE = "Not returned: a filter drops it, or the indexes found many that match better."


@dataclass(frozen=True)
class Explanation(Generic[H]):
    reason: str
    rank: int | None = None
    hit: H | None = None
    """With its score and factors, if it was scored at all."""

    def to_json(self) -> dict[str, object]:
        score, factors = (self.hit.score, self.hit.factors) if self.hit else (None, {})
        return {"reason": self.reason, "rank": self.rank, "score": score, "factors": factors}


def explain(found: Found, memory: Memory) -> Explanation[Hit]:
    ranking = found.ranking
    corpus = ranking.corpus
    if corpus.scopes is not None and memory.scope not in corpus.scopes:
        return Explanation(OUT_OF_REACH)
    if (place := corpus.place_of(memory.id)) is None:
        if isinstance(corpus, Shortlist) and corpus.reach.place_of(memory.id) is not None:
            return Explanation(_NO_CANDIDATE)
        state = "newer than this search" if memory.status == ACTIVE else memory.status
        return Explanation(f"Not returned: it is {state}.")
    [hit] = ranking.hits(np.array([place]))
    if failed := [name for name, passes in ranking.filters.items() if not passes[place]]:
        return Explanation(f"Not returned: the {' and '.join(failed)} filter drops it.", None, hit)
    if not ranking.scored.matched[place]:
        cause = "it shares no word with the query, and no vector was compared"
        return Explanation(f"Not returned: {cause}.", None, hit)
    rank = int(np.flatnonzero(ranking.best(len(corpus)) == place)[0]) + 1
    verdict = "Relevant." if hit.relevant else "Too far from the query to be relevant."
    if rank <= len(found.hits):
        return Explanation(f"Returned at rank {rank}. {verdict}", rank, hit)
    cut = f"the cut is at {len(found.hits)}, with a score of {found.hits[-1].score:.3f}"
    place_in_order = f"{rank:,}{' or lower' if isinstance(corpus, Shortlist) else ''}"
    return Explanation(f"Not returned: it ranks {place_in_order}, and {cut}. {verdict}", rank, hit)
