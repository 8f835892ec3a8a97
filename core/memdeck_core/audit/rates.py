"""Turning labels into rates, and measuring how far a model's labels agree with the operator's."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memdeck_core.audit.estimates import Estimate, Observation, estimate
from memdeck_core.audit.model import EPISODE, FACT, NOTHING_GIVEN, Audit, ItemKind, Label
from memdeck_core.audit.records import Judgement, judgements, operator_labels
from memdeck_core.deck import Deck

TURNS_WITH_RELEVANT = "turns-with-relevant"
TURNS_WITH_PASSED_OVER = "turns-with-passed-over"
SEARCHES_WITH_RELEVANT = "searches-with-relevant"

RATE_TITLES: Mapping[str, str] = {
    TURNS_WITH_RELEVANT: "Turns where memory helped",
    TURNS_WITH_PASSED_OVER: "Turns with a better memory",
    Label.RELEVANT: "Given: relevant",
    Label.NOISE: "Given: noise",
    Label.MISLEADING: "Given: misleading",
    Label.MISSED: "Skips: missed knowledge",
    Label.RIGHTLY_SKIPPED: "Skips: rightly skipped",
}

_RELEVANCE_LABELS = (Label.RELEVANT, Label.NOISE, Label.MISLEADING)
_RETRIEVAL_RATES = {
    f"{stratum}s-{label}": (stratum, label)
    for stratum in (EPISODE, FACT)
    for label in _RELEVANCE_LABELS
}

Rates = dict[str, Estimate]
"""Rates by name: those in `RATE_TITLES`, and "unsure".

Judged searches, episodes and facts have rates of their own, such as "facts-noise". They come
from another ranking and another sample, so a mixture would estimate nothing.
"""


@dataclass(frozen=True)
class Agreement:
    """How often a model gave the same label as the operator, for one kind of item."""

    kind: ItemKind
    share: Estimate
    kappa: float | None
    """Cohen's kappa. Most items are noise, so a model can agree often by always saying so."""
    blind: int
    """How many of the operator's labels were given before the model's could be seen."""

    def to_json(self) -> dict[str, Any]:
        """Return the share of agreement with its interval, kappa and the count of blind labels."""
        return {"kind": self.kind, **self.share.to_json(), "kappa": self.kappa, "blind": self.blind}

    def __str__(self) -> str:
        kappa = "undefined" if self.kappa is None else f"{self.kappa:.2f}"
        return f"{self.share} of {self.share.n}, kappa {kappa}; {self.blind} labelled blind"


@dataclass(frozen=True)
class TurnOutcome:
    """What the operator's labels say about one turn."""

    event_id: str
    scope: str
    timestamp: int
    helped: bool
    """Whether the turn was given a relevant memory."""
    better_existed: bool
    """Whether it passed over a memory that it needed."""
    misled: bool


def turn_outcomes(
    deck: Deck, scope: str | None = None, since: int | None = None
) -> list[TurnOutcome]:
    """Return the outcome of each turn that any audit has judged, oldest first."""
    return outcomes_of(operator_labels(deck, scope, since))


def outcomes_of(judged: Sequence[Judgement]) -> list[TurnOutcome]:
    """Return the turns' outcomes, oldest first. A turn counts once what it was given is judged."""
    passed_over = _decided(judged, ItemKind.PASSED_OVER)
    given = _decided(judged, ItemKind.RECALL)
    labels = defaultdict(set)
    for each in (*given, *passed_over):
        labels[each.event_id].add(each.label)
    given_nothing = [each for each in passed_over if each.stratum == NOTHING_GIVEN]
    turns = {each.event_id: each for each in (*given, *given_nothing)}
    outcomes = [
        TurnOutcome(
            event_id=event_id,
            scope=turn.scope,
            timestamp=turn.timestamp,
            helped=Label.RELEVANT in labels[event_id],
            better_existed=Label.SHOULD_RECALL in labels[event_id],
            misled=Label.MISLEADING in labels[event_id],
        )
        for event_id, turn in turns.items()
    ]
    return sorted(outcomes, key=lambda outcome: outcome.timestamp)


def audit_rates(audit: Audit) -> Rates:
    """Return the rates that the operator's labels in one audit give."""
    return rates_of(judgements(audit, audit.marks))


def pooled_rates(deck: Deck, scope: str | None = None, since: int | None = None) -> Rates:
    """Return the rates over every audit's labels, for the turns and skips since that time."""
    return rates_of(operator_labels(deck, scope, since))


def rates_of(judged: Sequence[Judgement]) -> Rates:
    """Return the rates that these labels give. An unsure label counts only towards "unsure"."""
    recalls = _decided(judged, ItemKind.RECALL)
    passed_over = _decided(judged, ItemKind.PASSED_OVER)
    skips = _decided(judged, ItemKind.SKIP)
    retrievals = _decided(judged, ItemKind.RETRIEVAL)

    rates = {label.value: _share(recalls, label) for label in _RELEVANCE_LABELS}
    helped = [Observation(turn.helped, turn.event_id) for turn in outcomes_of(judged)]
    rates[TURNS_WITH_RELEVANT] = estimate(helped)
    rates[TURNS_WITH_PASSED_OVER] = _share_of_turns(passed_over, Label.SHOULD_RECALL)
    for label in (Label.MISSED, Label.RIGHTLY_SKIPPED):
        rates[label.value] = _weighted_share(skips, label)
    asked = [each for each in judged if each.kind in (ItemKind.RECALL, ItemKind.SKIP)]
    rates[Label.UNSURE.value] = _share(asked, Label.UNSURE)
    searches = _decided(judged, ItemKind.SEARCH)
    if searches:
        rates[SEARCHES_WITH_RELEVANT] = _share_of_turns(searches, Label.RELEVANT)
    for name, (stratum, label) in _RETRIEVAL_RATES.items():
        in_stratum = [each for each in retrievals if each.stratum == stratum]
        if in_stratum:
            rates[name] = _share(in_stratum, label)
    return rates


def describe_helped(rates: Rates) -> str:
    """Return the turns in which memory helped, as in "4 of 15", or a dash if none was judged."""
    helped = rates[TURNS_WITH_RELEVANT]
    return f"{helped.count} of {helped.n}" if helped.n else "-"


def rate_titles(rates: Rates) -> dict[str, str]:
    """Return the titles of the rates that are worth showing, by name and in order."""
    retrieval_titles = {
        name: f"Top {stratum}s: {label}"
        for name, (stratum, label) in _RETRIEVAL_RATES.items()
        if name in rates
    }
    if retrieval_titles and not any(rates[name].n for name in RATE_TITLES):
        return retrieval_titles
    titles = dict(RATE_TITLES)
    if SEARCHES_WITH_RELEVANT in rates:
        titles[SEARCHES_WITH_RELEVANT] = "Manual searches that helped"
    return titles | retrieval_titles


def model_agreements(audit: Audit) -> list[Agreement]:
    """Return the agreement for each kind of item on which both a model and the operator decided."""
    proposed = judgements(audit, audit.proposals)
    confirmed = judgements(audit, audit.marks)
    agreements = []
    for kind in ItemKind:
        by_model = {(each.event_id, each.memory_id): each for each in _decided(proposed, kind)}
        pairs = []
        for by_operator in _decided(confirmed, kind):
            key = (by_operator.event_id, by_operator.memory_id)
            if key in by_model:
                pairs.append((by_operator, by_model[key]))
        if pairs:
            agreements.append(_agreement(kind, pairs))
    return agreements


def _decided(judged: Sequence[Judgement], kind: ItemKind) -> list[Judgement]:
    return [each for each in judged if each.kind is kind and each.label is not Label.UNSURE]


def _share(judged: Sequence[Judgement], label: Label) -> Estimate:
    return estimate([Observation(each.label is label, each.event_id) for each in judged])


def _share_of_turns(judged: Sequence[Judgement], label: Label) -> Estimate:
    """Return the share of turns in which any memory has this label."""
    has_label: dict[str, bool] = defaultdict(bool)
    for each in judged:
        has_label[each.event_id] |= each.label is label
    return estimate([Observation(hit, turn) for turn, hit in has_label.items()])


def _weighted_share(skips: Sequence[Judgement], label: Label) -> Estimate:
    """Return the share of skips with this label, weighing each by how many it stands for.

    The weights follow what was judged, not what was drawn.
    """
    judged_counts = Counter((skip.scope, skip.stratum) for skip in skips)
    sizes = dict(judged_counts)
    for skip in skips:
        stratum = (skip.scope, skip.stratum)
        sizes[stratum] = max(sizes[stratum], skip.stratum_size)
    observations = []
    for skip in skips:
        stratum = (skip.scope, skip.stratum)
        weight = sizes[stratum] / judged_counts[stratum]
        observations.append(Observation(skip.label is label, skip.event_id, weight))
    return estimate(observations)


def _agreement(kind: ItemKind, pairs: list[tuple[Judgement, Judgement]]) -> Agreement:
    """Compare pairs of labels, each of which is the operator's and then the model's."""
    share = estimate(
        [Observation(operator.label is model.label, operator.event_id) for operator, model in pairs]
    )
    operator_counts = Counter(operator.label for operator, _ in pairs)
    model_counts = Counter(model.label for _, model in pairs)
    chance_matches = sum(count * model_counts[label] for label, count in operator_counts.items())
    by_chance = chance_matches / len(pairs) ** 2
    kappa = None if by_chance == 1 else (share.count / share.n - by_chance) / (1 - by_chance)
    blind = [operator for operator, model in pairs if operator.sequence < model.sequence]
    return Agreement(kind, share, kappa, len(blind))
