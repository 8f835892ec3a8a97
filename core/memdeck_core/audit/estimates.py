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
    """One yes or no. Observations in the same cluster are not independent."""

    hit: bool
    cluster: Hashable
    weight: float = 1.0


@dataclass(frozen=True)
class Estimate:
    """A share and its interval. With nothing observed there is no value, and any is possible."""

    value: float | None = None
    low: float = 0.0
    high: float = 1.0
    count: int = 0
    """The number of hits. It is not weighted, so `value` need not be `count / n`."""
    n: int = 0
    clusters: int = 0
    effective_n: float = 0.0

    def to_json(self) -> dict[str, Any]:
        """Return the share, its interval and its counts. Without a value, the interval is null."""
        is_known = self.value is not None
        return {
            "value": self.value,
            "low": self.low if is_known else None,
            "high": self.high if is_known else None,
            "n": self.n,
            "count": self.count,
        }

    def __str__(self) -> str:
        if self.value is None:
            return "no data"
        return f"{self.value:.0%} ({self.low * 100:.0f}–{self.high:.0%})"


@dataclass(frozen=True)
class Difference:
    """The change from one share to another, and its interval."""

    value: float
    low: float
    high: float

    @property
    def beyond_chance(self) -> bool:
        """Whether the interval excludes zero."""
        return self.low > 0 or self.high < 0

    def to_json(self) -> dict[str, Any]:
        """Return the change, its interval, and whether it is beyond chance."""
        return {**vars(self), "beyond_chance": self.beyond_chance}

    def __str__(self) -> str:
        interval = f"{round(100 * self.low):+} to {round(100 * self.high):+}"
        chance = "beyond chance" if self.beyond_chance else "within chance"
        return f"{round(100 * self.value):+} points ({interval}), {chance}"


def estimate(observations: Sequence[Observation]) -> Estimate:
    """Return the weighted share of hits among the observations."""
    if not observations:
        return Estimate()
    hit_weights: dict[Hashable, float] = defaultdict(float)
    weights: dict[Hashable, float] = defaultdict(float)
    hit_count = 0
    for hit, cluster, weight in observations:
        weights[cluster] += weight
        hit_weights[cluster] += weight if hit else 0.0
        if hit:
            hit_count += 1
    share = sum(hit_weights.values()) / sum(weights.values())
    size = _effective_size(observations, list(hit_weights.values()), list(weights.values()))
    low, high = _wilson_interval(share, size)
    return Estimate(share, low, high, hit_count, len(observations), len(weights), size)


def difference(after: Estimate, before: Estimate) -> Difference | None:
    """Return the change with Newcombe's interval, which treats the two samples as independent."""
    if after.value is None or before.value is None:
        return None
    change = after.value - before.value
    down = math.hypot(after.value - after.low, before.high - before.value)
    up = math.hypot(after.high - after.value, before.value - before.low)
    return Difference(change, change - down, change + up)


def labels_needed(so_far: Estimate, margin: float) -> int:
    """Return about how many more labels, as informative as these, give ± `margin`."""
    if so_far.value is None:
        return math.ceil(_Z**2 / (4 * margin**2) - _Z**2)
    if (so_far.high - so_far.low) / 2 <= margin:
        return 0
    # The interval's centre stands in for the share: a first few labels of 0% promise too much.
    centre = (so_far.low + so_far.high) / 2
    effective_size = _Z**2 * centre * (1 - centre) / margin**2
    total = math.ceil(effective_size * so_far.n / so_far.effective_n)
    return max(1, total - so_far.n)


def _effective_size(
    observations: Sequence[Observation], hit_weights: list[float], weights: list[float]
) -> float:
    """Return how many independent observations these are worth. The lists are by cluster."""
    total = sum(weights)
    cluster_count = len(weights)
    share = sum(hit_weights) / total
    # At least, each cluster is worth one observation. At most, every observation is independent.
    least = total**2 / sum(weight**2 for weight in weights)
    most = total**2 / sum(observation.weight**2 for observation in observations)
    if cluster_count in (1, len(observations)) or share in (0, 1):
        return least
    clusters = zip(hit_weights, weights, strict=True)
    spread = sum((hits - share * weight) ** 2 for hits, weight in clusters)
    variance = spread / total**2 * cluster_count / (cluster_count - 1)
    measured = min(most, share * (1 - share) / variance) if variance else most
    return max(least, measured * (_Z / _student_t(cluster_count - 1)) ** 2)


def _student_t(degrees: int) -> float:
    """Return the 97.5% point of Student's t, by Fisher's expansion where that is accurate."""
    if degrees in _T_AT_FEW_DEGREES:
        return _T_AT_FEW_DEGREES[degrees]
    first = (_Z**3 + _Z) / 4
    second = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
    third = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384
    return _Z + first / degrees + second / degrees**2 + third / degrees**3


def _wilson_interval(share: float, size: float) -> tuple[float, float]:
    pull = _Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half_width = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low = max(0.0, min(share, centre - half_width))
    high = min(1.0, max(share, centre + half_width))
    return low, high
