"""Learning the ranker's weights from its own mistakes."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from memdeck_core.evals.bench import Bench
from memdeck_core.evals.formats import Case
from memdeck_core.evals.scoring import expectations_met
from memdeck_core.evals.setups import Setup
from memdeck_core.evals.tuning.fit import Floats, Lesson, fit
from memdeck_core.progress import Progress
from memdeck_core.search.features import UNTUNED, features
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places
from memdeck_core.search.ranker import Ranker
from memdeck_core.search.results import Mode
from memdeck_core.store.arrow import is_in

_NEAREST, _AT_RANDOM, _MINED_IN_A_CYCLE = 300, 60, 40
_HARD_EXPORTED, _RANDOM_EXPORTED = 5, 7
_FIRST_PULL, _LEAST_PULL = 8.0, 1.0


@dataclass(frozen=True)
class Pool:
    """The memories that could be mistaken for one case's answer, and some that could not."""

    case: Case
    ids: list[str]
    texts: list[str]
    features: Floats
    expected: Mask
    at_random: Places
    negatives: Mask
    """Those that training sees. Each cycle adds to them."""

    def order(self, weights: Floats) -> Places:
        return np.argsort(-(self.features @ weights), kind="stable")

    def confusers(self, weights: Floats, most: int) -> Places:
        order = self.order(weights)
        return order[~self.expected[order]][:most]


class Miner:
    """Each proposal mines the best ranker so far for hard negatives, and trusts the labels more."""

    def __init__(
        self, bench: Bench, cases: Sequence[Case], setup: Setup, seed: int, progress: Progress
    ) -> None:
        self._names: list[str] = [UNTUNED]
        self._pools: list[Pool] = []
        self._pull = _FIRST_PULL
        plain = dataclasses.replace(setup, ranker=Ranker(setup.ranker.weights))
        generator = np.random.default_rng(seed)
        for done, case in enumerate(cases):
            progress("Collecting examples", done, len(cases))
            if case.expected and (pool := self._pool(bench, case, plain, generator)):
                self._pools.append(pool)

    def propose(self, setup: Setup) -> Setup:
        if not self._pools:
            return setup
        present = self._weights(setup.ranker)
        for pool in self._pools:
            pool.negatives[pool.confusers(present, _MINED_IN_A_CYCLE)] = True
        lessons = [Lesson(p.features[p.expected], p.features[p.negatives]) for p in self._pools]
        weights = fit(lessons, self._weights(Ranker()), self._pull)
        self._pull = max(self._pull / 2, _LEAST_PULL)
        learned = dict(zip(self._names, weights.round(4).tolist(), strict=True))
        return dataclasses.replace(setup, ranker=dataclasses.replace(setup.ranker, learned=learned))

    def failures(self, ranker: Ranker) -> Iterator[dict[str, Any]]:
        """The training cases whose first result is not an expected one."""
        for pool in self._pools:
            order = pool.order(self._weights(ranker))
            if above := int(np.argmax(pool.expected[order])):
                returned = [pool.ids[place] for place in order[:_HARD_EXPORTED]]
                yield {
                    **_about(pool),
                    "expected_ids": [pool.ids[place] for place in np.flatnonzero(pool.expected)],
                    "returned_ids": returned,
                    "confusers": returned[:above],
                }

    def pairs(self, ranker: Ranker) -> Iterator[dict[str, Any]]:
        """Rows for fine-tuning a cross-encoder."""
        for pool in self._pools:
            hard = pool.confusers(self._weights(ranker), _HARD_EXPORTED)
            places = (*np.flatnonzero(pool.expected), *hard, *pool.at_random[:_RANDOM_EXPORTED])
            for place in dict.fromkeys(places):
                passage = {"passage": pool.texts[place], "label": int(pool.expected[place])}
                yield {**_about(pool), **passage, "memory_id": pool.ids[place]}

    def _weights(self, ranker: Ranker) -> Floats:
        learned = ranker.learned or {UNTUNED: 1.0}
        return np.array([learned.get(name, 0.0) for name in self._names])

    def _pool(
        self, bench: Bench, case: Case, plain: Setup, generator: np.random.Generator
    ) -> Pool | None:
        found = bench.search(case, plain)
        ranking, corpus = found.ranking, found.ranking.corpus
        every = ranking.best(len(corpus))
        labelled = is_in(
            corpus.rows["id"], [*(case.expected_ids or ()), *(case.forbidden_ids or ())]
        )
        drawn = generator.permutation(len(every))[:_AT_RANDOM]
        wanted = np.asarray(labelled, np.bool_)[every]
        wanted[:_NEAREST] = wanted[drawn] = True
        places = every[wanted]
        ids, texts = corpus.rows.select(["id", "text"]).take(places).to_pydict().values()
        expected = np.array(
            [bool(expectations_met(case, *one)) for one in zip(ids, texts, strict=True)]
        )
        if not expected.any() or expected.all():
            return None
        space = corpus.space(bench.query(case).model) if found.mode is Mode.HYBRID else None
        signals = features(corpus, case.prompt, space, ranking.scored)
        self._names = list(signals)
        at_random = np.searchsorted(np.flatnonzero(wanted), drawn)
        negatives = np.isin(ids, case.forbidden_ids or [])
        negatives[at_random] = True
        matrix = np.stack([values[places] for values in signals.values()], axis=1)
        return Pool(case, ids, texts, matrix, expected, at_random, negatives & ~expected)


def _about(pool: Pool) -> dict[str, Any]:
    return {"case": pool.case.id, "scope": pool.case.scope, "query": pool.case.prompt}
