"""What a reader should know about a sample before trusting its rates."""

from collections import Counter
from collections.abc import Mapping

from memdeck_core.adapter.recalls import Evidence
from memdeck_core.audit.model import BY_WORDS, NOUNS, SHORT_SAMPLE, Audit, Kind, Label
from memdeck_core.text.display import counted


def in_words(sizes: Mapping[Kind, int]) -> str:
    """For example "3 turns and 1 skip"."""
    *first, last = (counted(size, NOUNS[kind]) for kind, size in sizes.items())
    return f"{', '.join(first)} and {last}" if first else last


def is_short(audit: Audit) -> bool:
    return min(_judged(audit, kind) for kind in audit.samples) < SHORT_SAMPLE


def caveats(audit: Audit, previous: Audit | None = None) -> list[str]:
    found = [*_of_size(audit), *of_evidence(audit), *_of_weights(audit)]
    if previous and (shared := len(_events(audit) & _events(previous))):
        found.append(
            f"The last audit also judged {shared} of these turns, skips or retrievals, so the "
            "change since it understates any real one."
        )
    return found


def of_evidence(audit: Audit) -> list[str]:
    """What could not be rebuilt. It is known as soon as the sample is drawn."""
    turns, offers = audit.steps_of(Kind.RECALL), audit.steps_of(Kind.PASSED_OVER)
    found = []
    if unknown := audit.frame.unknown_turns:
        found.append(f"Set aside: {counted(unknown, 'turn')} whose injected memories are unknown.")
    if estimated := sum(step.items[0].evidence == Evidence.ESTIMATE for step in turns):
        found.append(
            f"In {estimated} of {counted(len(turns), 'turn')} the memories are an estimate from a "
            "replay, and may not be the ones injected."
        )
    if (unasked := len(turns) - len(offers)) > 0:
        found.append(
            f"In {unasked} of {counted(len(turns), 'turn')} nothing is offered as passed over: the "
            "user's message is unknown, or no other memory existed."
        )
    if any(step.items[0].evidence == BY_WORDS for step in offers):
        found.append("With no embedder at hand, passed-over memories were chosen by words alone.")
    return found


def _of_size(audit: Audit) -> list[str]:
    found = []
    if is_short(audit):
        judged = in_words({kind: _judged(audit, kind) for kind in audit.samples})
        found.append(
            f"Short sample: {judged} judged, where {SHORT_SAMPLE} of each is the least to go by."
        )
    asked = [audit.label(item) for item in audit.items if item.kind is not Kind.PASSED_OVER]
    left = Counter(asked)
    if left[None] or left[Label.UNSURE]:
        found.append(
            f"Of {counted(len(asked), 'item')}, the rates leave out {left[None]} unlabelled and "
            f"{left[Label.UNSURE]} unsure."
        )
    return found


def _of_weights(audit: Audit) -> list[str]:
    skips = [item for item in audit.items if item.kind is Kind.SKIP]
    judged = [item for item in skips if audit.label(item) not in (None, Label.UNSURE)]
    strata = Counter(item.stratum for item in judged)
    if judged and (unseen := {item.stratum for item in skips} - strata.keys()):
        return [f"The skip rates leave out one kind of skip ({unseen.pop()}): none was judged."]
    if len({item.stratum_size / strata[item.stratum] for item in judged}) > 1:
        return [f"Skip rates are weighted to stand for all {audit.frame.skips:,} recent skips."]
    return []


def _judged(audit: Audit, kind: Kind) -> int:
    return sum(
        any(audit.label(item) not in (None, Label.UNSURE) for item in step.items)
        for step in audit.steps_of(kind)
    )


def _events(audit: Audit) -> set[str]:
    return {item.event_id for item in audit.items if item.id in audit.marks}
