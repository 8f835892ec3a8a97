"""Saying in an operator's words why one memory scored below another."""

import math
from collections.abc import Mapping

_PHRASES = {
    "fusion": "it matches the question less well",
    "meaning": "it is further from the question in meaning",
    "words": "it shares fewer words with the question",
    "identifier": "it lacks a name that the question has",
    "neighbours": "the memories stored with it match less well",
    "recency": "it is older",
    "importance": "its importance is lower",
    "scope": "it is global",
    "feedback": "its feedback is worse",
    "category": "its category counts for less",
}
_TINY = 1e-12


def why_behind(
    factors: Mapping[str, float], rival: Mapping[str, float], *, multiplied: bool
) -> str:
    """Return a clause that names the factor in which a score lost most to its rival's.

    A score is the product of its factors if they are `multiplied`, and otherwise their sum.
    """

    def loss(name: str) -> float:
        if multiplied:
            return math.log(max(rival[name], _TINY) / max(factors[name], _TINY))
        return rival[name] - factors[name]

    worst = max((name for name in factors if name in rival), key=loss, default=None)
    if worst is None or loss(worst) <= 0:
        return "others score as well"
    return _PHRASES.get(worst, f"it scores lower on {worst}")
