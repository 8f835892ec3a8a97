"""What tuning maximises, and how sure a gain is."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

import numpy as np

from memdeck_core.evals.formats import HEADLINE_METRICS, METRICS, Case, CaseResult
from memdeck_core.evals.tuning.splits import FEWEST_IN_A_SPLIT, conversation_of

_RESAMPLES = 2000
_FEWEST_CONVERSATIONS = 5


@dataclass(frozen=True)
class Gain:
    before: float
    after: float
    low: float
    high: float
    """The 95% interval of `after - before`."""
    n: int
    resampled: str
    """Conversations, or where there are too few of those, cases."""

    def to_json(self) -> dict[str, object]:
        return {**asdict(self), "gain": self.after - self.before}

    def __str__(self) -> str:
        interval = f"95%: {self.low:+.3f} to {self.high:+.3f}"
        change = f"{self.after - self.before:+.3f}, {interval}, n = {self.n}"
        return f"{self.before:.3f} → {self.after:.3f} ({change})"


def merit(results: Sequence[CaseResult]) -> float:
    """The mean of recall at k and reciprocal rank, or for surfacing of F1."""
    figures = [r.figures[name] for r in results for name in HEADLINE_METRICS if name in r.figures]
    return fmean(figures or [0.0])


def harm(results: Sequence[CaseResult]) -> int:
    return sum(bool(result.forbidden_hits) for result in results)


def gains(
    cases: Sequence[Case], before: Sequence[CaseResult], after: Sequence[CaseResult], seed: int
) -> dict[str, Gain]:
    """A paired bootstrap for each metric. Cases of one conversation are not independent."""
    found = {}
    for name in METRICS:
        if places := [place for place, result in enumerate(before) if name in result.figures]:
            old, new = (
                np.array([side[p].figures[name] for p in places]) for side in (before, after)
            )
            groups = np.unique([conversation_of(cases[p]) for p in places], return_inverse=True)[1]
            unit = "conversations" if groups.max() + 1 >= _FEWEST_CONVERSATIONS else "cases"
            groups = groups if unit == "conversations" else np.arange(len(places))
            sums, sizes = np.bincount(groups, new - old), np.bincount(groups)
            drawn = np.random.default_rng(seed).integers(len(sums), size=(_RESAMPLES, len(sums)))
            low, high = np.percentile(sums[drawn].sum(1) / sizes[drawn].sum(1), (2.5, 97.5))
            if len(places) < FEWEST_IN_A_SPLIT:  # So few say nothing of their own spread.
                low, high = -1, 1
            found[name] = Gain(fmean(old), fmean(new), float(low), float(high), len(places), unit)
    return found
