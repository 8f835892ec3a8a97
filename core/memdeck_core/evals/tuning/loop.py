"""The loop: propose from the training cases, judge on others, keep or roll back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memdeck_core.evals.bench import Bench
from memdeck_core.evals.formats import Case
from memdeck_core.evals.setups import Setup
from memdeck_core.evals.tuning.gains import harm, merit
from memdeck_core.progress import Progress

_SMALL_GAIN = 0.005
_SMALL_GAINS_IN_A_ROW = 3
_MOST_CYCLES = 8

Propose = Callable[[Setup], Setup]
"""From the best so far to one that should be better."""


@dataclass(frozen=True)
class Cycle:
    part: str
    number: int
    before: float
    after: float
    """The merit on the cases for choosing."""
    kept: bool
    reason: str


def improve(
    bench: Bench,
    part: str,
    setup: Setup,
    propose: Propose,
    choose: Sequence[Case],
    progress: Progress,
) -> tuple[Setup, list[Cycle]]:
    """It stops when nothing new is proposed, or when gains have become small."""
    best = bench.results(choose, setup, f"Measuring the {part}", progress)
    cycles, tried, small = list[Cycle](), [setup], 0
    for number in range(1, _MOST_CYCLES + 1):
        if small == _SMALL_GAINS_IN_A_ROW or (candidate := propose(setup)) in tried:
            break
        tried.append(candidate)
        results = bench.results(choose, candidate, f"Judging the {part}, cycle {number}", progress)
        gain, harms = merit(results) - merit(best), harm(results) > harm(best)
        kept = gain > 0 and not harms
        reason = "better" if kept else "more forbidden hits" if harms else "no better"
        cycles.append(Cycle(part, number, merit(best), merit(results), kept, reason))
        small = 0 if kept and gain >= _SMALL_GAIN else small + 1
        if kept:
            setup, best = candidate, results
    return setup, cycles
