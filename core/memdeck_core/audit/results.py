"""What an audit found, compared with the earlier audits of its scope.

The sentences about it are written here too, so that they are the same in the dashboard, in a
shell and in a report.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from memdeck_core.adapter.recalls import Evidence
from memdeck_core.audit.conclusion import Conclusion, conclude
from memdeck_core.audit.estimates import Difference, Estimate, difference, labels_needed
from memdeck_core.audit.model import (
    BY_WORDS,
    SHORT_SAMPLE,
    STEP_NOUNS,
    STEP_PLURALS,
    Audit,
    AuditStep,
    Item,
    ItemKind,
    Label,
)
from memdeck_core.audit.rates import (
    Agreement,
    Rates,
    audit_rates,
    model_agreements,
    rate_titles,
    rates_of,
)
from memdeck_core.audit.records import judgements, list_audits, pooled_judgements
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.text.display import counted, one_line

DEFAULT_MARGIN = 0.1
RATE_HEADERS = ("Share", "Rate (95% interval)", "Labelled")

_KIND_NAMES = {
    ItemKind.RECALL: "given memories",
    ItemKind.SEARCH: "search results",
    ItemKind.PASSED_OVER: "passed over",
    ItemKind.SKIP: "skips",
    ItemKind.RETRIEVAL: "episodes and facts",
}


@dataclass(frozen=True)
class AuditResult:
    """An audit's rates, and what follows from them and the earlier audits of its scope."""

    audit: Audit
    rates: Rates
    earlier: Sequence[tuple[Audit, Rates]]
    """The scope's labelled audits before this one, oldest first."""
    margin: float = DEFAULT_MARGIN

    @property
    def history(self) -> list[tuple[Audit, Rates]]:
        """The earlier audits, and then this one if it has labels."""
        if not self.audit.marks:
            return list(self.earlier)
        return [*self.earlier, (self.audit, self.rates)]

    @property
    def previous(self) -> Audit | None:
        """The last labelled audit before this one."""
        return self.earlier[-1][0] if self.earlier else None

    @property
    def titles(self) -> dict[str, str]:
        """The titles of the rates that are worth showing, by name and in order."""
        return rate_titles(self.rates)

    @cached_property
    def conclusion(self) -> Conclusion:
        """The result in a sentence or two, and the next step."""
        return conclude(self.audit)

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader should know before trusting the rates."""
        return audit_caveats(self.audit, self.previous)

    @cached_property
    def changes(self) -> dict[str, Difference]:
        """The change since `previous` in each rate that both audits have."""
        before = self.earlier[-1][1] if self.earlier else {}
        changes = {}
        for name in self.titles:
            change = difference(self.rates[name], before.get(name, Estimate()))
            if change:
                changes[name] = change
        return changes

    @cached_property
    def pooled(self) -> Rates:
        """The rates over all of `history`."""
        return rates_of(pooled_judgements(audit for audit, _ in self.history))

    @cached_property
    def wanted(self) -> dict[str, int]:
        """How many more labels would bring each of the two main pooled rates within ± `margin`."""
        labels = (Label.RELEVANT, Label.MISSED)
        return {label.value: labels_needed(self.pooled[label], self.margin) for label in labels}

    @cached_property
    def needed(self) -> dict[str, int]:
        """As many of the `wanted` labels as the recent turns and skips have left to give."""
        audit = self.audit
        labelled_turns, drawn_turns = audit.progress(ItemKind.RECALL)
        labelled_skips, _ = audit.progress(ItemKind.SKIP)
        given_count = sum(item.kind is ItemKind.RECALL for item in audit.items)
        turns_left = audit.population.turns - audit.population.unknown_turns - labelled_turns
        left = {
            Label.RELEVANT.value: turns_left * given_count // max(1, drawn_turns),
            Label.MISSED.value: audit.population.skips - labelled_skips,
        }
        return {name: max(0, min(count, left[name])) for name, count in self.wanted.items()}

    @cached_property
    def model_rates(self) -> Rates | None:
        """The rates by a model's labels alone, if it proposed any."""
        proposals = self.audit.proposals
        return rates_of(judgements(self.audit, proposals)) if proposals else None

    @cached_property
    def agreements(self) -> list[Agreement]:
        """How far the model's labels agree with the operator's."""
        return model_agreements(self.audit)

    @property
    def models(self) -> list[str]:
        """The names of the models that proposed labels."""
        return sorted({mark.actor for mark in self.audit.proposals.values()})

    def to_json(self) -> dict[str, Any]:
        """Return the whole result, as `memdeck audit finish --json` prints it."""
        change = None
        if self.previous:
            changes = {name: each.to_json() for name, each in self.changes.items()}
            change = {"since": self.previous.id, "rates": changes}
        model_labelled = None
        if self.model_rates:
            model_labelled = {
                "models": self.models,
                "rates": _rates_json(self.model_rates),
                "agreement": [agreement.to_json() for agreement in self.agreements],
            }
        return {
            **audit_json(self.audit),
            "summary": self.conclusion.sentence,
            "next": {"step": self.conclusion.follow_up, "command": self.conclusion.command},
            "rates": _rates_json(self.rates),
            "short": is_short(self.audit),
            "caveats": self.caveats,
            "change": change,
            "history": [
                {**audit_json(audit), "rates": _rates_json(rates)} for audit, rates in self.history
            ],
            "pooled": _rates_json(self.pooled),
            "labels_needed": {
                "margin": self.margin,
                **self.needed,
                "enough": self.needed == self.wanted,
            },
            "model_labelled": model_labelled,
        }


def audit_result(deck: Deck, audit: Audit, margin: float = DEFAULT_MARGIN) -> AuditResult:
    """Return one audit's result. `margin` is the half-width of interval that is aimed at."""
    if not 0.001 <= margin <= 0.5:
        raise BadInputError(f"A margin of {margin} cannot be aimed at.", "Try 0.1, for ±10 points.")
    earlier = takewhile(lambda other: other.id != audit.id, list_audits(deck, audit.scope))
    result = audit_results([*earlier, audit])[-1]
    return replace(result, margin=margin)


def audit_results(audits: Iterable[Audit]) -> list[AuditResult]:
    """Return the result of each audit. They may be of any scopes, and must come oldest first."""
    results = []
    earlier: dict[str | None, list[tuple[Audit, Rates]]] = defaultdict(list)
    for audit in audits:
        rates = audit_rates(audit)
        # An audit of a fix mixes two periods, so it is no point in the trend of the others.
        is_in_trend = audit.fixed_at is None
        results.append(
            AuditResult(audit, rates, tuple(earlier[audit.scope]) if is_in_trend else ())
        )
        if audit.marks and is_in_trend:
            earlier[audit.scope].append((audit, rates))
    return results


def audit_json(audit: Audit) -> dict[str, Any]:
    """Return what identifies an audit, and how much of each sample is labelled."""
    fields: dict[str, Any] = {
        "audit": audit.id,
        "scope": audit.scope,
        "seed": audit.seed,
        "started": audit.started,
        "finished": audit.finished,
        "fixed_at": audit.fixed_at,
    }
    for kind, plural in STEP_PLURALS.items():
        labelled, drawn = audit.progress(kind)
        fields[plural] = {"labelled": labelled, "drawn": drawn}
    return fields


def _rates_json(rates: Rates) -> dict[str, Any]:
    return {name: rate.to_json() for name, rate in rates.items()}


# Caveats


def is_short(audit: Audit) -> bool:
    """Return whether too few steps of any sample were judged for its rates to be trusted."""
    return min(_judged_counts(audit).values()) < SHORT_SAMPLE


def audit_caveats(audit: Audit, previous: Audit | None = None) -> list[str]:
    """Return what a reader should know about a sample before trusting its rates."""
    caveats = [*_size_caveats(audit), *evidence_caveats(audit), *_weight_caveats(audit)]
    shared = _labelled_events(audit) & _labelled_events(previous) if previous else set()
    if shared:
        caveats.append(
            f"The last audit also judged {len(shared)} of these turns, skips or retrievals, so "
            "the change since it understates any real one."
        )
    return caveats


def draw_caveats(audit: Audit) -> list[str]:
    """Return a warning if the scope had too little to draw from."""
    fewest = min(len(audit.steps_of(kind)) for kind in audit.samples)
    drawn = describe_draw(audit)
    if fewest < SHORT_SAMPLE:
        return [f"Short sample: {drawn}, where {SHORT_SAMPLE} of each is the least to go by."]
    if fewest < audit.size:
        return [f"There are only {drawn} to draw."]
    return []


def evidence_caveats(audit: Audit) -> list[str]:
    """Return what could not be rebuilt. That is known as soon as the sample is drawn."""
    turns = audit.steps_of(ItemKind.RECALL)
    passed_over = audit.steps_of(ItemKind.PASSED_OVER)
    all_turns = counted(len(turns), "turn")
    caveats = []
    if audit.population.unknown_turns:
        unknown = counted(audit.population.unknown_turns, "turn")
        caveats.append(f"Set aside: {unknown} with no record of what was given.")
    estimated = [step for step in turns if step.items[0].evidence == Evidence.ESTIMATE]
    if estimated:
        caveats.append(
            f"In {len(estimated)} of {all_turns} the given memories are a best guess, as no "
            "record of them is left."
        )
    if len(passed_over) < len(turns):
        caveats.append(
            f"In {len(turns) - len(passed_over)} of {all_turns} nothing is offered as passed "
            "over: the user's message is unknown, or no other memory existed."
        )
    if any(step.items[0].evidence == BY_WORDS for step in passed_over):
        caveats.append("With no embedder at hand, passed-over memories were chosen by words alone.")
    return caveats


def _size_caveats(audit: Audit) -> list[str]:
    caveats = []
    if is_short(audit):
        judged = _describe_counts(_judged_counts(audit))
        caveats.append(
            f"Short sample: {judged} judged, where {SHORT_SAMPLE} of each is the least to go by."
        )
    labels = [audit.label(item) for item in audit.items if item.kind is not ItemKind.PASSED_OVER]
    unlabelled = labels.count(None)
    unsure = labels.count(Label.UNSURE)
    if unlabelled or unsure:
        caveats.append(
            f"Of {counted(len(labels), 'item')}, the rates leave out {unlabelled} unlabelled and "
            f"{unsure} unsure."
        )
    return caveats


def _weight_caveats(audit: Audit) -> list[str]:
    skips = [item for item in audit.items if item.kind is ItemKind.SKIP]
    judged = [item for item in skips if _is_judged(audit, item)]
    judged_counts = Counter(item.stratum for item in judged)
    unjudged = {item.stratum for item in skips} - judged_counts.keys()
    if judged and unjudged:
        return [f"The skip rates leave out one kind of skip ({unjudged.pop()}): none was judged."]
    weights = {item.stratum_size / judged_counts[item.stratum] for item in judged}
    if len(weights) > 1:
        total = audit.population.skips
        return [f"Skip rates are weighted to stand for all {total:,} recent skips."]
    return []


def _judged_counts(audit: Audit) -> dict[ItemKind, int]:
    """Return how many steps of each sample have at least one label other than unsure."""
    judged = [step for step in audit.steps if any(_is_judged(audit, item) for item in step.items)]
    counts = Counter(step.sample for step in judged)
    return {kind: counts[kind] for kind in audit.samples}


def _is_judged(audit: Audit, item: Item) -> bool:
    return audit.label(item) not in (None, Label.UNSURE)


def _labelled_events(audit: Audit) -> set[str]:
    return {item.event_id for item in audit.items if item.id in audit.marks}


# Descriptions


def step_title(audit: Audit, step: AuditStep) -> str:
    """Return a step's heading, such as "Turn 2 of 15"."""
    is_passed_over = step.sample is ItemKind.PASSED_OVER
    sample = ItemKind.RECALL if is_passed_over else step.sample
    event_ids = [each.event_id for each in audit.steps_of(sample)]
    if step.event_id not in event_ids:  # All that the turn injected has been erased.
        return "Passed over"
    number = event_ids.index(step.event_id) + 1
    title = f"{STEP_NOUNS[sample].capitalize()} {number} of {len(event_ids)}"
    return f"{title}, passed over" if is_passed_over else title


def describe_draw(audit: Audit) -> str:
    """Return the size of each sample in words, such as "3 turns and 1 skip"."""
    kinds = [kind for kind in STEP_NOUNS if kind in audit.samples or audit.steps_of(kind)]
    return _describe_counts({kind: len(audit.steps_of(kind)) for kind in kinds})


def rate_rows(result: AuditResult) -> list[tuple[str, str, str]]:
    """Return the rows of the table of rates, whose columns are `RATE_HEADERS`."""
    rows = []
    for name, title in result.titles.items():
        rate = result.rates[name]
        labelled = f"{rate.count:,} of {rate.n:,}" if rate.n else "none"
        rows.append((title, str(rate), labelled))
    return rows


def describe_trend(result: AuditResult) -> list[str]:
    """Describe the change since the last audit, all audits together, and the labels needed."""
    lines = []
    if result.previous:
        date = format_time(result.previous.started)[:10]
        for name, change in result.changes.items():
            if change.beyond_chance or name == Label.RELEVANT:
                lines.append(f"{result.titles[name]}, since {date}: {change}.")
    if result.audit.fixed_at is not None:
        return ["The rates are of the turns from both sides of the fix."]
    if result.audit.samples == [ItemKind.RETRIEVAL]:
        return lines
    if len(result.history) > 1:
        lines.append(f"All {len(result.history)} audits: {_describe_main_rates(result.pooled)}.")
    lines.append(_describe_labels_needed(result))
    return lines


def describe_model_labels(result: AuditResult) -> list[str]:
    """Describe the rates by a model's labels, and their agreement with the operator's."""
    if result.model_rates is None:
        return []
    models = one_line(", ".join(result.models))
    rates = _describe_main_rates(result.model_rates)
    lines = [f"Model-labelled by {models}, and not counted above: {rates}."]
    for agreement in result.agreements:
        lines.append(f"Agreement with the operator, {_KIND_NAMES[agreement.kind]}: {agreement}.")
    if not result.agreements:
        lines.append("Its agreement with the operator is unknown: no item has both labels.")
    return lines


def _describe_counts(counts: Mapping[ItemKind, int]) -> str:
    *first, last = (
        counted(count, STEP_NOUNS[kind], STEP_PLURALS[kind]) for kind, count in counts.items()
    )
    return f"{', '.join(first)} and {last}" if first else last


def _describe_main_rates(rates: Rates) -> str:
    return f"relevant {rates[Label.RELEVANT]}, missed {rates[Label.MISSED]}"


def _describe_labels_needed(result: AuditResult) -> str:
    margin = f"±{result.margin * 100:g} points"
    nouns = {Label.RELEVANT: "more given memory", Label.MISSED: "more skip"}
    counts = [
        counted(result.needed[label], noun) for label, noun in nouns.items() if result.needed[label]
    ]
    if result.needed == result.wanted:
        if not counts:
            return f"The labels so far give both rates within {margin}."
        return f"For rates within {margin}, label about {' and '.join(counts)}."
    too_few = f"The project has too few recent turns or skips for rates within {margin}."
    if not counts:
        return f"{too_few} Audit it again after more use."
    return f"{too_few} To come closest, label about {' and '.join(counts)}."
