"""The optional stages. Each takes a ranking to a better one, or raises `ModelError`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.local import choose_reranker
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
        return self._score(self.query)

    def hyde(self, ranking: Ranking, answers: Sequence[Query]) -> Scored:
        """Blend in how like each memory is to the answers that a chat model imagined."""
        assert self.space is not None
        cosines = [self.space.cosines(one.vector) for one in answers if one.vector is not None]
        likeness = self.space.geometry.similarity(np.max(cosines, axis=0))
        return _blended(ranking.scored, "hyde", np.nan_to_num(likeness), self.weights.hyde)

    def rewrite(self, ranking: Ranking, wordings: Sequence[Query]) -> Scored:
        """Search for a chat model's wording too. Each memory keeps its better score."""
        [wording] = wordings
        own, other = ranking.scored, self._score(wording)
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

    def _score(self, query: Query) -> Scored:
        text, vector, meaning = query.text, query.vector, None
        if self.space and vector is not None:
            own = self.space.cosines(vector)
            best = self.expansions.best_cosines(vector, own) if self.expansions else own
            meaning = Meaning(self.space, own, self.space.geometry.similarity(best))
        scored = score(self.corpus, text, meaning, self.nudges, self.weights)
        return self.ranker.rescore(self.corpus, text, self.space, scored)


def ask_chat(deck: Deck, stage: str, query: Query) -> list[Query]:
    """What a chat model gives the stage `rewrite` or `hyde` to search for."""
    from memdeck_core.models.chat import require_chat
    from memdeck_core.search.prompts import imagine_answers, rewrite

    if stage == "hyde" and query.vector is None:
        raise ModelError("It needs vectors.")
    chat = require_chat(deck.settings)
    texts = imagine_answers(chat, query.text) if stage == "hyde" else [rewrite(chat, query.text)]
    if query.vector is None:
        return [Query(text) for text in texts]
    embedder = deck.embedder()
    if embedder is None or embedder.model != query.model:
        raise ModelError(f"The embedder for {query.model} is not at hand.")
    vectors = embedder.embed(texts, hurry=True)
    return [Query(text, vector, query.model) for text, vector in zip(texts, vectors, strict=True)]


def _blended(scored: Scored, name: str, opinion: Scores, weight: float) -> Scored:
    factors = {factor: (1 - weight) * values for factor, values in scored.factors.items()}
    return dataclasses.replace(scored, factors={**factors, name: weight * opinion})
