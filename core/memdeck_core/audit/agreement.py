"""How far a model's labels agree with the operator's."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from memdeck_core.audit.estimates import Estimate, Observation, estimate
from memdeck_core.audit.model import Audit, Kind, Label


@dataclass(frozen=True)
class Agreement:
    kind: Kind
    share: Estimate
    kappa: float | None
    """Cohen's. Most items are noise, so a model can agree often by always saying so."""
    blind: int
    """How many of the operator's labels were given before the model's could be seen."""

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.share.to_json(), "kappa": self.kappa, "blind": self.blind}

    def __str__(self) -> str:
        kappa = "undefined" if self.kappa is None else f"{self.kappa:.2f}"
        return f"{self.share} of {self.share.n}, kappa {kappa}; {self.blind} labelled blind"


def agreements(audit: Audit) -> list[Agreement]:
    """For each kind of item that both have decided on."""
    pairs = [
        (item, ours, theirs)
        for item in audit.items
        if (ours := audit.marks.get(item.id)) and (theirs := audit.proposals.get(item.id))
        if Label.UNSURE not in (ours.label, theirs.label)
    ]
    found = []
    for kind in Kind:
        if both := [pair for pair in pairs if pair[0].kind is kind]:
            share = estimate([Observation(a.label is b.label, i.event_id) for i, a, b in both])
            kappa = _kappa([(a.label, b.label) for _, a, b in both])
            blind = sum(a.sequence < b.sequence for _, a, b in both)
            found.append(Agreement(kind, share, kappa, blind))
    return found


def _kappa(pairs: list[tuple[Label, Label]]) -> float | None:
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    observed = sum(a is b for a, b in pairs) / len(pairs)
    by_chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    return None if by_chance == 1 else (observed - by_chance) / (1 - by_chance)
