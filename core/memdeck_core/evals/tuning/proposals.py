"""Proposing better setups from the training cases.

The ranker's many weights are fitted to its own mistakes, by the `Miner`. The other numbers are
few, so each of their values is simply tried.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memdeck_core.adapter.ranking import Overrides
from memdeck_core.errors import ModelError
from memdeck_core.evals.formats import Case, CaseResult
from memdeck_core.evals.running import Bench, expectations_met, mark, mentioned
from memdeck_core.evals.setups import ReturnedMemory, Setup
from memdeck_core.evals.tuning.measuring import harm, merit
from memdeck_core.progress import Progress
from memdeck_core.search.filters import Mask
from memdeck_core.search.ranker import UNTUNED, Ranker, features
from memdeck_core.search.results import Mode, Ranking
from memdeck_core.store.arrow import RowIndices, is_in

STAGE_WEIGHTS = {"hyde": "hyde", "rerank": "reranker"}
"""For each stage that blends in an opinion, this is the name of its weight and of its factor."""

_STAGE_SHARES = (0.0, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_PROBE_SHARE = 0.5
_SURFACING_GRID = {
    "threshold": [step / 40 for step in range(2, 25)],
    "share_of_best": (0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    "words": (0.0, 0.1, 0.2, 0.4, 0.6),
    "in_code": (0.0, 0.1, 0.2, 0.3),
    "linked": (0.0, 0.1, 0.2),
}

_NEAREST_IN_A_POOL = 300
_RANDOM_IN_A_POOL = 60
_MINED_PER_CYCLE = 40
_HARD_EXPORTED = 5
_RANDOM_EXPORTED = 7
_FIRST_PULL = 8.0
_MIN_PULL = 1.0
_MAX_FIT_STEPS = 30
_CONVERGED = 1e-7

Floats = NDArray[np.float64]
Propose = Callable[[Setup], Setup]
"""This takes the best setup so far, and returns one that should be better."""


@dataclass(frozen=True)
class TrainingExample:
    """This is one case to learn from. Each line of a matrix holds one memory's features."""

    expected: Floats
    negatives: Floats


@dataclass(frozen=True)
class _ExamplePool:
    """This has one case's answers, the memories that could be mistaken for them, and others."""

    case: Case
    ids: list[str]
    texts: list[str]
    features: Floats
    expected: Mask
    at_random: RowIndices
    negatives: Mask
    """The wrong memories that training sees. Each cycle adds to them."""

    def order(self, weights: Floats) -> RowIndices:
        """Return the memories from the best to the worst under these weights."""
        return np.argsort(-(self.features @ weights), kind="stable")

    def confusers(self, weights: Floats, limit: int) -> RowIndices:
        """Return the wrong memories that rank highest under these weights."""
        order = self.order(weights)
        return order[~self.expected[order]][:limit]

    def case_fields(self) -> dict[str, Any]:
        """Return the fields that name the case in an exported row."""
        return {"case": self.case.id, "scope": self.case.scope, "query": self.case.prompt}


class Miner:
    """The miner learns the ranker's weights from the wrong memories that it ranks highest."""

    def __init__(
        self, bench: Bench, cases: Sequence[Case], setup: Setup, seed: int, progress: Progress
    ) -> None:
        """Collect a pool of examples for each case that expects something."""
        self._feature_names: list[str] = [UNTUNED]
        self._pools: list[_ExamplePool] = []
        self._pull = _FIRST_PULL
        unlearned = dataclasses.replace(setup, ranker=Ranker(setup.ranker.weights))
        generator = np.random.default_rng(seed)
        for done, case in enumerate(cases):
            progress("Collecting examples", done, len(cases))
            if case.expected_count:
                self._add_pool(bench, case, unlearned, generator)

    def propose(self, setup: Setup) -> Setup:
        """Add the setup's mistakes to the examples and fit again, trusting the labels more."""
        if not self._pools:
            return setup
        present_weights = self._weights_of(setup.ranker)
        examples = []
        for pool in self._pools:
            pool.negatives[pool.confusers(present_weights, _MINED_PER_CYCLE)] = True
            negatives = pool.features[pool.negatives]
            examples.append(TrainingExample(pool.features[pool.expected], negatives))
        weights = fit(examples, self._weights_of(Ranker()), self._pull)
        self._pull = max(self._pull / 2, _MIN_PULL)
        learned = dict(zip(self._feature_names, weights.round(4).tolist(), strict=True))
        return dataclasses.replace(setup, ranker=dataclasses.replace(setup.ranker, learned=learned))

    def failures(self, ranker: Ranker) -> Iterator[dict[str, Any]]:
        """Yield the training cases whose first result is not an expected one."""
        for pool in self._pools:
            order = pool.order(self._weights_of(ranker))
            wrong_count = int(np.argmax(pool.expected[order]))
            if wrong_count:
                returned_ids = [pool.ids[index] for index in order[:_HARD_EXPORTED]]
                yield {
                    **pool.case_fields(),
                    "expected_ids": [pool.ids[index] for index in np.flatnonzero(pool.expected)],
                    "returned_ids": returned_ids,
                    "confusers": returned_ids[:wrong_count],
                }

    def pairs(self, ranker: Ranker) -> Iterator[dict[str, Any]]:
        """Yield labelled pairs of a query and a passage, for fine-tuning a cross-encoder."""
        for pool in self._pools:
            hard = pool.confusers(self._weights_of(ranker), _HARD_EXPORTED)
            indices = (*np.flatnonzero(pool.expected), *hard, *pool.at_random[:_RANDOM_EXPORTED])
            for index in dict.fromkeys(indices):
                yield {
                    **pool.case_fields(),
                    "passage": pool.texts[index],
                    "label": int(pool.expected[index]),
                    "memory_id": pool.ids[index],
                }

    def _weights_of(self, ranker: Ranker) -> Floats:
        learned = ranker.learned or {UNTUNED: 1.0}
        return np.array([learned.get(name, 0.0) for name in self._feature_names])

    def _add_pool(
        self, bench: Bench, case: Case, setup: Setup, generator: np.random.Generator
    ) -> None:
        """Pool the nearest, the labelled and some random memories, if some are right and wrong."""
        results = bench.search(case, setup)
        corpus = results.ranking.corpus
        ranked = results.ranking.best(len(corpus))
        labelled_ids = [*(case.expected_ids or ()), *(case.forbidden_ids or ())]
        random_ranks = generator.permutation(len(ranked))[:_RANDOM_IN_A_POOL]
        is_pooled = np.asarray(is_in(corpus.rows["id"], labelled_ids), np.bool_)[ranked]
        is_pooled[:_NEAREST_IN_A_POOL] = True
        is_pooled[random_ranks] = True
        indices = ranked[is_pooled]
        ids = corpus.rows["id"].take(indices).to_pylist()
        texts = corpus.rows["text"].take(indices).to_pylist()
        memories = zip(ids, texts, strict=True)
        expected = np.array([bool(expectations_met(case, id_, text)) for id_, text in memories])
        if not expected.any() or expected.all():
            return

        space = corpus.space(bench.query(case).model) if results.mode is Mode.HYBRID else None
        signals = features(corpus, case.prompt, space, results.ranking.scored)
        self._feature_names = list(signals)
        matrix = np.stack([values[indices] for values in signals.values()], axis=1)
        at_random = np.searchsorted(np.flatnonzero(is_pooled), random_ranks)
        negatives = np.isin(ids, case.forbidden_ids or [])
        negatives[at_random] = True
        negatives &= ~expected
        self._pools.append(_ExamplePool(case, ids, texts, matrix, expected, at_random, negatives))


def fit(examples: Sequence[TrainingExample], prior: Floats, pull: float) -> Floats:
    """Return linear weights under which each expected memory wins a softmax over its negatives.

    The weights are drawn towards `prior` by `pull`, so that a few labels change little. The loss
    is convex and the weights are few, so Newton's method needs only a handful of steps.
    """
    weights = prior.copy()
    loss = _loss(examples, weights, prior, pull)
    for _ in range(_MAX_FIT_STEPS):
        step = np.linalg.solve(loss.hessian, loss.gradient)
        if loss.gradient @ step < _CONVERGED:
            break
        for _ in range(_MAX_FIT_STEPS):  # Halve a step that overshoots.
            new_loss = _loss(examples, weights - step, prior, pull)
            if new_loss.value <= loss.value:
                break
            step /= 2
        weights = weights - step
        loss = new_loss
    return weights


def stage_proposer(
    bench: Bench, cases: Sequence[Case], setup: Setup, stage: str, progress: Progress
) -> Propose:
    """Return a function that proposes a stage's weight.

    The stage's model is asked once for each case, and its opinion is blended again for each try.
    """
    name = STAGE_WEIGHTS[stage]
    shares = (getattr(setup.ranker.weights, name), *_STAGE_SHARES)
    marks_by_share: dict[float, list[CaseResult]] = {share: [] for share in shares}
    for done, case in enumerate(cases):
        progress(f"Trying weights for {stage}", done, len(cases))
        results = bench.search(case, setup.with_number("weights", name, _PROBE_SHARE))
        if results.hits and stage not in results.stages:
            raise ModelError(" ".join(results.notices))
        for share, marks in marks_by_share.items():
            returned = _reblend(results.ranking, name, share, bench.pack.k) if results.hits else []
            marks.append(mark(case, returned))

    def measure(tried: Setup) -> list[CaseResult]:
        return marks_by_share[getattr(tried.ranker.weights, name)]

    def propose(best: Setup) -> Setup:
        tries = [best.with_number("weights", name, share) for share in _STAGE_SHARES]
        return _choose(best, tries, measure)

    return propose


def surfacing_proposer(
    bench: Bench, cases: Sequence[Case], setup: Setup, progress: Progress
) -> Propose:
    """Return a function that proposes the numbers for surfacing, one after another."""
    situations = []
    for done, case in enumerate(cases):
        progress("Collecting contexts", done, len(cases))
        situations.append((case, bench.look_around(case, setup)))

    def measure(tried: Setup) -> list[CaseResult]:
        return [mark(case, mentioned(situation, tried)) for case, situation in situations]

    def propose(best: Setup) -> Setup:
        for name, values in _SURFACING_GRID.items():
            tries = [best.with_number("surfacing", name, value) for value in values]
            best = _choose(best, tries, measure)
        return best

    return propose


def agent_proposer(
    bench: Bench, cases: Sequence[Case], grid: Sequence[Sequence[Overrides]], progress: Progress
) -> Propose:
    """Return a function that proposes the agent's settings, one group of the grid at a time."""
    measured: dict[frozenset[Any], list[CaseResult]] = {}

    def measure(tried: Setup) -> list[CaseResult]:
        key = frozenset((tried.agent_overrides or {}).items())
        if key not in measured:
            stage = f"Trying the agent's settings ({len(measured) + 1})"
            measured[key] = bench.results(cases, tried, stage, progress)
        return measured[key]

    def propose(best: Setup) -> Setup:
        for choices in grid:
            tries = [best.with_agent_overrides(choice) for choice in choices]
            best = _choose(best, tries, measure)
        return best

    return propose


class _Loss(NamedTuple):
    """This is the loss at some weights, with its first and second derivatives."""

    value: float
    gradient: Floats
    hessian: Floats


def _loss(
    examples: Sequence[TrainingExample], weights: Floats, prior: Floats, pull: float
) -> _Loss:
    offset = weights - prior
    value = pull * float(offset @ offset) / 2
    gradient = pull * offset
    hessian = pull * np.eye(len(weights))
    for example in examples:
        negative_scores = example.negatives @ weights
        log_total = np.logaddexp.reduce(negative_scores)
        negative_shares = np.exp(negative_scores - log_total)
        mean_negative = negative_shares @ example.negatives
        centred_negatives = example.negatives - mean_negative
        leads = example.expected - mean_negative
        losses = np.logaddexp(0, log_total - example.expected @ weights)
        win_chances = np.exp(-losses)
        loss_shares = (1 - win_chances) / len(win_chances)
        value += float(losses.mean())
        gradient = gradient - loss_shares @ leads
        of_negatives = (
            loss_shares.sum() * (centred_negatives.T * negative_shares) @ centred_negatives
        )
        of_expected = (leads.T * (loss_shares * win_chances)) @ leads
        hessian += of_negatives + of_expected
    return _Loss(value, gradient, hessian)


def _choose(
    present: Setup, tries: Iterable[Setup], measure: Callable[[Setup], Sequence[CaseResult]]
) -> Setup:
    """Return the best setup that brings no more forbidden hits. A tie keeps the present one."""
    present_results = measure(present)
    best = present
    best_merit = merit(present_results, present)
    for tried in tries:
        results = measure(tried)
        if harm(results) <= harm(present_results) and merit(results, tried) > best_merit:
            best = tried
            best_merit = merit(results, tried)
    return best


def _reblend(ranking: Ranking, name: str, share: float, limit: int) -> list[ReturnedMemory]:
    """Return the best rows if the factor `name`, blended in at `_PROBE_SHARE`, had `share`."""
    scored = ranking.scored
    opinion = scored.factors[name]
    from_first_pass = (1 - share) * (scored.scores - opinion) / (1 - _PROBE_SHARE)
    scores = from_first_pass + share * opinion / _PROBE_SHARE
    reblended = dataclasses.replace(scored, factors={name: scores})
    best = dataclasses.replace(ranking, scored=reblended).best(limit)
    rows = ranking.corpus.rows.select(["id", "text"]).take(best).to_pylist()
    returned = []
    for index, row in zip(best, rows, strict=True):
        is_relevant = bool(scored.relevant[index])
        score = float(scores[index])
        returned.append(ReturnedMemory(row["id"], row["text"], is_relevant, score, is_relevant))
    return returned
