"""Shares with 95% intervals, from samples that are clustered and weighted.

The memories of one turn are not independent, and favoured skips carry less weight. Both are
turned into an effective sample size (Korn and Graubard's), which Wilson's interval then takes.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

_Z = NormalDist().inv_cdf(0.975)
_T_AT_FEW_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182}


class Observation(NamedTuple):
    hit: bool
    cluster: Hashable
    weight: float = 1.0


@dataclass(frozen=True)
class Estimate:
    """With nothing observed there is no value, and the interval is everything."""

    value: float | None = None
    low: float = 0.0
    high: float = 1.0
    count: int = 0
    """Unweighted, so `value` need not be `count / n`."""
    n: int = 0
    clusters: int = 0
    effective_n: float = 0.0

    def to_json(self) -> dict[str, Any]:
        known = self.value is not None
        return {
            "value": self.value,
            "low": self.low if known else None,
            "high": self.high if known else None,
            "n": self.n,
            "count": self.count,
        }

    def __str__(self) -> str:
        if self.value is None:
            return "no data"
        return f"{self.value:.0%} ({self.low * 100:.0f}–{self.high:.0%})"


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float

    @property
    def beyond_chance(self) -> bool:
        return self.low > 0 or self.high < 0

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "beyond_chance": self.beyond_chance}

    def __str__(self) -> str:
        value, low, high = (round(100 * end) for end in (self.value, self.low, self.high))
        chance = "beyond chance" if self.beyond_chance else "within chance"
        return f"{value:+} points ({low:+} to {high:+}), {chance}"


def estimate(observations: Sequence[Observation]) -> Estimate:
    if not observations:
        return Estimate()
    hits: dict[Hashable, float] = defaultdict(float)
    sizes: dict[Hashable, float] = defaultdict(float)
    for hit, cluster, weight in observations:
        hits[cluster] += weight * hit
        sizes[cluster] += weight
    share = sum(hits.values()) / sum(sizes.values())
    effective = _effective_size(observations, list(hits.values()), list(sizes.values()))
    low, high = _wilson(share, effective)
    count = sum(observation.hit for observation in observations)
    return Estimate(share, low, high, count, len(observations), len(sizes), effective)


def difference(after: Estimate, before: Estimate) -> Difference | None:
    """Newcombe's interval, which treats the two samples as independent."""
    if after.value is None or before.value is None:
        return None
    change = after.value - before.value
    down = math.hypot(after.value - after.low, before.high - before.value)
    up = math.hypot(after.high - after.value, before.value - before.low)
    return Difference(change, change - down, change + up)


def labels_needed(known: Estimate, margin: float) -> int:
    """About how many more labels, as informative as these, narrow the interval to ± `margin`."""
    if known.value is None:
        return math.ceil(_Z**2 / (4 * margin**2) - _Z**2)
    if (known.high - known.low) / 2 <= margin:
        return 0
    # The interval's centre stands in for the share: a first few labels of 0% promise too much.
    centre = (known.low + known.high) / 2
    effective = _Z**2 * centre * (1 - centre) / margin**2
    return max(1, math.ceil(effective * known.n / known.effective_n) - known.n)


def _effective_size(
    observations: Sequence[Observation], hits: list[float], sizes: list[float]
) -> float:
    total, clusters = sum(sizes), len(sizes)
    share = sum(hits) / total
    # The bounds: each turn is worth one observation, or each observation is independent.
    least = total**2 / sum(size**2 for size in sizes)
    most = total**2 / sum(observation.weight**2 for observation in observations)
    if clusters in (1, len(observations)) or share in (0, 1):
        return least
    spread = sum((hit - share * size) ** 2 for hit, size in zip(hits, sizes, strict=True))
    variance = spread / total**2 * clusters / (clusters - 1)
    measured = min(most, share * (1 - share) / variance) if variance else most
    return max(least, measured * (_Z / _student(clusters - 1)) ** 2)


def _student(degrees: int) -> float:
    """The 97.5% point of Student's t, by Fisher's expansion where that is accurate."""
    first, second = (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
    third = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384
    expansion = _Z + first / degrees + second / degrees**2 + third / degrees**3
    return _T_AT_FEW_DEGREES.get(degrees, expansion)


def _wilson(share: float, size: float) -> tuple[float, float]:
    pull = _Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
