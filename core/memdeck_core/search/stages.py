"""The optional stages. Each takes a ranking to a better one, or raises `ModelError`."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.reranker import choose_reranker
from memdeck_core.progress import Progress
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.expansions import Expansions
from memdeck_core.search.postings import Scores
from memdeck_core.search.query import Query
from memdeck_core.search.ranker import Ranker
from memdeck_core.search.results import Ranking
from memdeck_core.search.scoring import Meaning, Scored, score
from memdeck_core.search.space import Space
from memdeck_core.search.weights import Weights
from memdeck_core.store.arrow import Matrix

_LOGITS = (-8.0, 12.0)
"""The useful range of an MS MARCO cross-encoder. Below it, the first order is the better guide."""
_SURE_LOGIT = 2.0


@dataclass(frozen=True)
class Searcher:
    """What the stages of one search share."""

    deck: Deck
    query: Query
    corpus: Corpus
    space: Space | None
    expansions: Expansions | None
    nudges: dict[str, Scores]
    weights: Weights
    ranker: Ranker
    progress: Progress

    def first_pass(self) -> Scored:
        return self._score(self.query.text, self.query.vector)

    def hyde(self, ranking: Ranking) -> Scored:
        """Blend in how like each memory is to answers that a chat model imagines."""
        from memdeck_core.models.chat import require_chat
        from memdeck_core.search.prompts import imagine_answers

        if (space := self.space) is None:
            raise ModelError("It needs vectors.")
        imagined = self._embed(imagine_answers(require_chat(self.deck.settings), self.query.text))
        likeness = space.similarity(np.max([space.cosines(one) for one in imagined], axis=0))
        return _blended(ranking.scored, "hyde", np.nan_to_num(likeness), self.weights.hyde)

    def rewrite(self, ranking: Ranking) -> Scored:
        """Search for a chat model's wording too. Each memory keeps its better score."""
        from memdeck_core.models.chat import require_chat
        from memdeck_core.search.prompts import rewrite

        text = rewrite(require_chat(self.deck.settings), self.query.text)
        own, other = (
            ranking.scored,
            self._score(text, self._embed([text])[0] if self.space else None),
        )
        return dataclasses.replace(
            own,
            factors={**own.factors, "rewrite": np.maximum(0, other.scores - own.scores)},
            matched=own.matched | other.matched,
            relevant=own.relevant | other.relevant,
        )

    def rerank(self, ranking: Ranking) -> Scored:
        """Have a cross-encoder read the best of the rows that pass the filters."""
        places = ranking.best(self.weights.rerank_depth)
        texts = self.corpus.rows["text"].take(places).to_pylist()
        logits = choose_reranker(self.deck.settings).score(self.query.text, texts, self.progress)
        verdicts, relevant = np.zeros(len(self.corpus)), ranking.scored.relevant.copy()
        verdicts[places] = np.interp(logits, _LOGITS, (0, 1))
        relevant[places] |= logits > _SURE_LOGIT
        blended = _blended(ranking.scored, "reranker", verdicts, self.weights.reranker)
        return dataclasses.replace(blended, relevant=relevant)

    def _score(self, text: str, vector: Matrix | None) -> Scored:
        meaning = None
        if self.space and vector is not None:
            own = self.space.cosines(vector)
            best = self.expansions.best_cosines(vector, own) if self.expansions else own
            meaning = Meaning(self.space, own, self.space.similarity(best))
        scored = score(self.corpus, text, meaning, self.nudges, self.weights)
        return self.ranker.rescore(self.corpus, text, self.space, scored)

    def _embed(self, texts: list[str]) -> Matrix:
        embedder = self.deck.embedder()
        if embedder is None or embedder.model != self.query.model:
            raise ModelError(f"The embedder for {self.query.model} is not at hand.")
        return embedder.embed(texts, hurry=True)


def _blended(scored: Scored, name: str, opinion: Scores, weight: float) -> Scored:
    factors = {factor: (1 - weight) * values for factor, values in scored.factors.items()}
    return dataclasses.replace(scored, factors={**factors, name: weight * opinion})
