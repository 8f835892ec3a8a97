"""A ranker: search's weights, and what tuning has learned on top of them."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.features import features
from memdeck_core.search.scoring import Scored
from memdeck_core.search.space import Space
from memdeck_core.search.weights import Weights
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import RANKERS
from memdeck_core.text.display import one_line

_LOGIT_SPAN = 24.0
"""As for the cross-encoder's logits, so that the two blend on one scale."""
_LARGEST = 1000
_SHARES = ("hyde", "reranker", "from_previous", "from_nearby")


@dataclass(frozen=True)
class Surfacing:
    """When a memory is worth mentioning unasked. docs/guides/surfacing.md says how these combine."""

    threshold: float = 0.25
    share_of_best: float = 0.8
    words: float = 0.2
    in_code: float = 0.1
    """Added to the threshold where the context is source code."""
    linked: float = 0.1
    urgent: float = 0.05
    """How far above the threshold a memory with a pressing label becomes urgent."""


@dataclass(frozen=True)
class Ranker:
    weights: Weights = field(default_factory=Weights)
    learned: Mapping[str, float] = field(default_factory=dict)
    """By the names in `search.features`. With none, search ranks by its weights alone."""
    surfacing: Surfacing = field(default_factory=Surfacing)

    @property
    def name(self) -> str:
        """It follows from the numbers."""
        content = json.dumps(self.to_json(), sort_keys=True).encode()
        return "untuned" if self == Ranker() else hashlib.sha256(content).hexdigest()[:10]

    def rescore(self, corpus: Corpus, text: str, space: Space | None, scored: Scored) -> Scored:
        """It changes the order. What is relevant stays as the weights found it."""
        if not self.learned:
            return scored
        logits = np.zeros(len(corpus))
        for name, values in features(corpus, text, space, scored).items():
            logits += self.learned.get(name, 0.0) * values
        scores = np.tanh((logits - logits.min()) / _LOGIT_SPAN)
        factors = {**scored.factors, "ranker": scores - scored.scores}
        return dataclasses.replace(scored, factors=factors)

    def to_json(self) -> dict[str, Any]:
        return {"schemaVersion": 1, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, data: object) -> "Ranker":
        if not isinstance(data, dict) or data.get("schemaVersion") != 1 or "weights" not in data:
            raise BadInputError("That is not a ranker.", "`memdeck tune` writes one.")
        return cls(
            changed(Weights(), _numbers(data, "weights")),
            _numbers(data, "learned"),
            changed(Surfacing(), _numbers(data, "surfacing")),
        )


T = TypeVar("T", Weights, Surfacing)


def changed(part: T, values: Mapping[str, float]) -> T:
    """With some numbers replaced, if each is one that search can work with."""
    known, checked = dataclasses.asdict(part), dict[str, Any]()
    for name, value in values.items():
        if name not in known:
            cause = f"There is no weight called '{one_line(name, 40)}'."
            raise BadInputError(cause, f"There are: {', '.join(known)}.")
        is_count = isinstance(known[name], int)
        low, high = int(is_count), 1 if name in _SHARES else _LARGEST
        if not low <= value <= high:
            raise BadInputError(f"{name} cannot be {value}.", f"Give {low} to {high}.")
        checked[name] = int(value) if is_count else float(value)
    return dataclasses.replace(part, **checked)


def applied_ranker(deck: Deck) -> Ranker:
    """The one in effect. A stored ranker that this version cannot read leaves search untuned."""
    return deck.store.snapshot(RANKERS).derive(_stored)


def _stored(snapshot: Snapshot) -> Ranker:
    try:
        return Ranker.from_json(json.loads(snapshot.read()["rankerJson"][0].as_py()))
    except (IndexError, TypeError, ValueError, BadInputError):
        return Ranker()


def _numbers(data: dict[str, Any], key: str) -> dict[str, float]:
    values = data.get(key, {})
    if not isinstance(values, dict) or not all(map(_is_number, values.values())):
        cause = f"{key} must hold only numbers, none beyond {_LARGEST}."
        raise BadInputError(cause, "`memdeck tune` writes a ranker.")
    return values


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _LARGEST and math.isfinite(value)
