"""Proposals for the numbers that are few enough to be tried one by one."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from memdeck_core.errors import ModelError
from memdeck_core.evals.answers import Returned
from memdeck_core.evals.bench import Bench, mentioned
from memdeck_core.evals.formats import Case, CaseResult
from memdeck_core.evals.scoring import mark
from memdeck_core.evals.setups import Setup
from memdeck_core.evals.tuning.gains import harm, merit
from memdeck_core.evals.tuning.loop import Propose
from memdeck_core.progress import Progress
from memdeck_core.search.results import Ranking

STAGE_WEIGHTS = {"hyde": "hyde", "rerank": "reranker"}
"""For each stage that blends in an opinion, the name of its weight and of its factor."""

_SHARES = (0.0, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_PROBE = 0.5
_SURFACING = {
    "threshold": [step / 40 for step in range(2, 25)],
    "share_of_best": (0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    "words": (0.0, 0.1, 0.2, 0.4, 0.6),
    "in_code": (0.0, 0.1, 0.2, 0.3),
    "linked": (0.0, 0.1, 0.2),
}
_PLUGIN: Mapping[str, Sequence[Mapping[str, Any]]] = {
    "recency": [
        {"retrieval.recencyBoost": False},
        *(
            {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": hours}
            for hours in (72, 720, 8760)
        ),
    ],
    "channels": [
        {"retrieval.vectorWeight": tenths / 10, "retrieval.bm25Weight": (10 - tenths) / 10}
        for tenths in (1, 3, 5, 7, 9)
    ],
    "fusion": [{"retrieval.rrfK": k} for k in (5, 20, 60)],
    "importance": [{"retrieval.importanceWeight": weight} for weight in (0, 0.1, 0.4)],
    "feedback": [{"retrieval.feedbackWeight": weight} for weight in (0, 0.3, 0.6)],
    "global scope": [{"globalDiscountFactor": factor} for factor in (0.7, 0.9, 1)],
    "floor": [{"retrieval.minScore": score} for score in (0.05, 0.2)],
}

Measure = Callable[[Setup], Sequence[CaseResult]]


def for_stage(
    bench: Bench, cases: Sequence[Case], setup: Setup, stage: str, progress: Progress
) -> Propose:
    """The stage's model is asked once for each case, and its opinion blended again for each try."""
    name = STAGE_WEIGHTS[stage]
    marks: dict[float, list[CaseResult]] = {
        share: [] for share in (getattr(setup.ranker.weights, name), *_SHARES)
    }
    for done, case in enumerate(cases):
        progress(f"Trying weights for {stage}", done, len(cases))
        found = bench.search(case, setup.with_number("weights", name, _PROBE))
        if found.hits and stage not in found.stages:
            raise ModelError(" ".join(found.notices))
        for share, results in marks.items():
            returned = _reblended(found.ranking, name, share, bench.pack.k) if found.hits else []
            results.append(mark(case, returned))

    def propose(best: Setup) -> Setup:
        tries = (best.with_number("weights", name, share) for share in _SHARES)
        return _best(best, tries, lambda tried: marks[getattr(tried.ranker.weights, name)])

    return propose


def for_surfacing(bench: Bench, cases: Sequence[Case], setup: Setup, progress: Progress) -> Propose:
    situations = []
    for done, case in enumerate(cases):
        progress("Collecting contexts", done, len(cases))
        situations.append((case, bench.look_around(case, setup)))

    def measure(tried: Setup) -> list[CaseResult]:
        return [mark(case, mentioned(situation, tried)) for case, situation in situations]

    def propose(best: Setup) -> Setup:
        for name, values in _SURFACING.items():
            best = _best(best, [best.with_number("surfacing", name, v) for v in values], measure)
        return best

    return propose


def for_plugin(bench: Bench, cases: Sequence[Case], progress: Progress) -> Propose:
    known: dict[frozenset[Any], list[CaseResult]] = {}

    def measure(tried: Setup) -> list[CaseResult]:
        if (key := frozenset((tried.plugin or {}).items())) not in known:
            stage = f"Trying the plugin's settings ({len(known) + 1})"
            known[key] = bench.results(cases, tried, stage, progress)
        return known[key]

    def propose(best: Setup) -> Setup:
        for choices in _PLUGIN.values():
            tries = [{**(best.plugin or {}), **choice} for choice in choices]
            best = _best(best, [dataclasses.replace(best, plugin=one) for one in tries], measure)
        return best

    return propose


def _best(present: Setup, tries: Iterable[Setup], measure: Measure) -> Setup:
    """A tie keeps what there is, and nothing may bring more forbidden hits."""
    measured = [(setup, measure(setup)) for setup in (present, *tries)]
    allowed = (one for one in measured if harm(one[1]) <= harm(measured[0][1]))
    return max(allowed, key=lambda one: merit(one[1]))[0]


def _reblended(ranking: Ranking, name: str, share: float, limit: int) -> list[Returned]:
    scored = ranking.scored
    opinion = scored.factors[name]
    blend = (1 - share) * (scored.scores - opinion) / (1 - _PROBE) + share * opinion / _PROBE
    blended = dataclasses.replace(scored, factors={name: blend})
    places = dataclasses.replace(ranking, scored=blended).best(limit)
    ids, texts = ranking.corpus.rows.select(["id", "text"]).take(places).to_pydict().values()
    return list(map(Returned, ids, texts, scored.relevant[places].tolist(), blend[places].tolist()))
