"""An audit in words, the same in the dashboard, in a shell and in a report."""

from memdeck_core.audit.caveats import in_words
from memdeck_core.audit.estimates import Estimate
from memdeck_core.audit.model import NOUNS, SHORT_SAMPLE, Audit, Kind, Label, Step
from memdeck_core.audit.result import Result
from memdeck_core.clock import format_time
from memdeck_core.text.display import counted, one_line

HEADERS = ("Share", "Rate (95% interval)", "Labelled")

_KINDS = {
    Kind.RECALL: "injected memories",
    Kind.PASSED_OVER: "passed over",
    Kind.SKIP: "skips",
    Kind.RETRIEVAL: "episodes and facts",
}


def step_title(audit: Audit, step: Step) -> str:
    among = Kind.RECALL if step.kind is Kind.PASSED_OVER else step.kind
    events = [each.event_id for each in audit.steps_of(among)]
    if step.event_id not in events:  # All that the turn injected has been erased.
        return "Passed over"
    title = f"{NOUNS[among].capitalize()} {events.index(step.event_id) + 1} of {len(events)}"
    return title if step.kind is among else f"{title}, passed over"


def drawn(audit: Audit) -> str:
    return in_words({kind: len(audit.steps_of(kind)) for kind in audit.samples})


def short_draw(audit: Audit) -> list[str]:
    fewest = min(len(audit.steps_of(kind)) for kind in audit.samples)
    if fewest < SHORT_SAMPLE:
        return [
            f"Short sample: {drawn(audit)}, where {SHORT_SAMPLE} of each is the least to go by."
        ]
    return [f"There are only {drawn(audit)} to draw."] if fewest < audit.size else []


def sample(rate: Estimate) -> str:
    return f"{rate.count:,} of {rate.n:,}" if rate.n else "none"


def rate_rows(result: Result) -> list[tuple[str, str, str]]:
    """Under `HEADERS`."""
    rates = result.rates
    return [(title, str(rates[n]), sample(rates[n])) for n, title in result.titles.items()]


def adding_up(result: Result) -> list[str]:
    """The change since the last audit, the audits taken together, and the labels still needed."""
    lines = []
    if previous := result.previous:
        notable = {
            n: c for n, c in result.changes.items() if c.beyond_chance or n == Label.RELEVANT
        }
        since = f"since {format_time(previous.started)[:10]}"
        lines += [f"{result.titles[n]}, {since}: {change}." for n, change in notable.items()]
    if result.audit.samples == [Kind.RETRIEVAL]:
        return lines
    if len(result.history) > 1:
        relevant, missed = result.pooled[Label.RELEVANT], result.pooled[Label.MISSED]
        lines.append(f"All {len(result.history)} audits: relevant {relevant}, missed {missed}.")
    memories, skips = result.needed[Label.RELEVANT], result.needed[Label.MISSED]
    margin = f"±{result.margin * 100:g} points"
    counts = ((memories, "more injected memory"), (skips, "more skip"))
    if wanted := " and ".join(counted(count, noun) for count, noun in counts if count):
        lines.append(f"For rates within {margin}, label about {wanted}.")
    else:
        lines.append(f"The labels so far give both rates within {margin}.")
    return lines


def of_model(result: Result) -> list[str]:
    if (rates := result.model_rates) is None:
        return []
    models = one_line(", ".join(result.models))
    found = f"relevant {rates[Label.RELEVANT]}, missed {rates[Label.MISSED]}"
    agreed = [f"Agreement with the operator, {_KINDS[a.kind]}: {a}." for a in result.agreements]
    return [
        f"Model-labelled by {models}, and not counted above: {found}.",
        *(agreed or ["Its agreement with the operator is unknown: no item has both labels."]),
    ]
