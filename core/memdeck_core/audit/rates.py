"""From labels to rates."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from memdeck_core.audit.estimates import Estimate, Observation, estimate
from memdeck_core.audit.judgements import Judgement, judgements, operator_labels
from memdeck_core.audit.model import EPISODE, FACT, LABELS, Audit, Kind, Label
from memdeck_core.deck import Deck

TURNS_WITH_RELEVANT = "turns-with-relevant"
TURNS_WITH_PASSED_OVER = "turns-with-passed-over"

TITLES: Mapping[str, str] = {
    Label.RELEVANT: "Injected: relevant",
    Label.NOISE: "Injected: noise",
    Label.MISLEADING: "Injected: misleading",
    TURNS_WITH_RELEVANT: "Turns with a relevant memory",
    TURNS_WITH_PASSED_OVER: "Turns with one passed over",
    Label.MISSED: "Skips: missed knowledge",
    Label.RIGHTLY_SKIPPED: "Skips: rightly skipped",
}

_OF_RETRIEVALS = {
    f"{stratum}s-{label}": (stratum, label)
    for stratum in (EPISODE, FACT)
    for label in (Label.RELEVANT, Label.NOISE, Label.MISLEADING)
}

Rates = dict[str, Estimate]
"""By label for injected memories and skips, and by the two names above for turns. Where they
were judged, episodes and facts have their own, such as `facts-noise`: they come from another
ranking and another sample, and a mixture would estimate nothing."""


def titles_of(rates: Rates) -> dict[str, str]:
    """The rates to show, by name, in order."""
    own = {n: f"Top {kind}s: {label}" for n, (kind, label) in _OF_RETRIEVALS.items() if n in rates}
    return dict(own if own and not any(rates[name].n for name in TITLES) else {**TITLES, **own})


def audit_rates(audit: Audit) -> Rates:
    return rates_of(judgements(audit, audit.marks))


def pooled_rates(deck: Deck, scope: str | None = None, since: int | None = None) -> Rates:
    """Over every audit's labels, for the turns and skips since that time."""
    return rates_of(operator_labels(deck, scope, since))


def rates_of(judged: Sequence[Judgement]) -> Rates:
    """An unsure item says nothing of a rate, so it is counted only in the rate of `unsure`."""
    rates = {
        TURNS_WITH_RELEVANT: _turns_with(judged, Kind.RECALL, Label.RELEVANT),
        TURNS_WITH_PASSED_OVER: _turns_with(judged, Kind.PASSED_OVER, Label.SHOULD_RECALL),
    }
    for kind in (Kind.RECALL, Kind.SKIP):
        decided = [j for j in judged if j.kind is kind and j.label is not Label.UNSURE]
        weights = _weights(decided) if kind is Kind.SKIP else [1.0] * len(decided)
        for label in LABELS[kind]:
            seen = [
                Observation(j.label is label, j.event_id, weight)
                for j, weight in zip(decided, weights, strict=True)
            ]
            rates[label] = estimate(seen)
    asked = [j for j in judged if j.kind in (Kind.RECALL, Kind.SKIP)]
    unsure = estimate([Observation(j.label is Label.UNSURE, j.event_id) for j in asked])
    in_order = {str(name): rates[name] for name in TITLES}
    return {**in_order, Label.UNSURE.value: unsure, **_of_retrievals(judged)}


def _of_retrievals(judged: Sequence[Judgement]) -> Rates:
    decided = [j for j in judged if j.kind is Kind.RETRIEVAL and j.label is not Label.UNSURE]
    return {
        name: estimate([Observation(j.label is label, j.event_id) for j in own])
        for name, (stratum, label) in _OF_RETRIEVALS.items()
        if (own := [j for j in decided if j.stratum == stratum])
    }


def _weights(skips: Sequence[Judgement]) -> list[float]:
    """How many skips each stands for. They follow what was judged, not what was drawn."""
    judged = Counter((skip.scope, skip.stratum) for skip in skips)
    sizes = dict(judged)
    for skip in skips:
        key = (skip.scope, skip.stratum)
        sizes[key] = max(sizes[key], skip.stratum_size)
    return [sizes[s.scope, s.stratum] / judged[s.scope, s.stratum] for s in skips]


def _turns_with(judged: Sequence[Judgement], kind: Kind, label: Label) -> Estimate:
    hits: dict[str, bool] = defaultdict(bool)
    for judgement in judged:
        if judgement.kind is kind and judgement.label is not Label.UNSURE:
            hits[judgement.event_id] |= judgement.label is label
    return estimate([Observation(hit, turn) for turn, hit in hits.items()])
