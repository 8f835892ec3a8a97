"""The trained classifiers, which are logistic regressions over named features.

Each question has two classifiers. The first reads only the wording, and needs no download. The
second also reads what a sentence model makes of the text, and is asked where the first is in
doubt. `tests/benchmarks/findings/train.py` writes `weights.json` from the texts beside it.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

Features = Mapping[str, float]

BIAS = "bias"

_BEYOND_DOUBT = 0.97


@dataclass(frozen=True)
class Classifier:
    """The answer to one question, such as whether a text is junk."""

    name: str
    threshold: float
    """The probability from which the answer is yes."""
    doubt_from: float = 1
    """Below this probability, the answer is no whatever the sentence model might say."""

    def probability(self, features: Features) -> float:
        """Estimate how likely the answer is yes. Unknown features count for nothing."""
        weights = _weights()[self.name]
        total = sum(weights.get(name, 0) * value for name, value in features.items())
        return 0.5 + math.tanh((weights[BIAS] + total) / 2) / 2

    def is_in_doubt(self, probability: float) -> bool:
        """Return whether the sentence model could change an answer that has this probability."""
        return self.doubt_from <= probability < _BEYOND_DOUBT

    def accepts(self, features: Features) -> bool:
        """Return whether the answer is yes."""
        return self.probability(features) >= self.threshold


INJECTION = Classifier("injection", threshold=0.8, doubt_from=0.1)
JUNK = Classifier("junk", threshold=0.75, doubt_from=0.35)
SAME = Classifier("same", threshold=0.7, doubt_from=0.03)
CONTRADICTION = Classifier("contradiction", threshold=0.7, doubt_from=0.3)

WITH_MODEL = {
    INJECTION: Classifier("injection with model", threshold=0.8),
    JUNK: Classifier("junk with model", threshold=0.78),
    SAME: Classifier("same with model", threshold=0.65),
    CONTRADICTION: Classifier("contradiction with model", threshold=0.7),
}
"""The second classifier of each question, by the first."""


@cache
def _weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(files("memdeck_core.text").joinpath("weights.json").read_bytes()))
