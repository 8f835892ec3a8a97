"""The trained classifiers, which are logistic regressions over named features.

They read only the wording, and need no download. Adding the vectors of all-MiniLM-L6-v2 to the
features found no more at equal precision. `tests/benchmarks/findings/train.py` writes
`weights.json` from the texts beside it.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

Features = Mapping[str, float]

BIAS = "bias"


@dataclass(frozen=True)
class Classifier:
    """The answer to one question, such as whether a text is junk."""

    name: str
    threshold: float
    """The probability from which the answer is yes."""

    def probability(self, features: Features) -> float:
        """Estimate how likely the answer is yes. Unknown features count for nothing."""
        weights = _weights()[self.name]
        total = sum(weights.get(name, 0) * value for name, value in features.items())
        return 0.5 + math.tanh((weights[BIAS] + total) / 2) / 2

    def accepts(self, features: Features) -> bool:
        """Return whether the answer is yes."""
        return self.probability(features) >= self.threshold


INJECTION = Classifier("injection", threshold=0.9)
JUNK = Classifier("junk", threshold=0.72)
SAME = Classifier("same", threshold=0.72)
CONTRADICTION = Classifier("contradiction", threshold=0.76)


@cache
def _weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(files("memdeck_core.text").joinpath("weights.json").read_bytes()))
