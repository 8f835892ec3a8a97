"""The rules behind the "do next" list."""

from collections import Counter
from collections.abc import Callable, Iterator

from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT, pooled_rates
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan_all
from memdeck_core.health.index import index_health
from memdeck_core.health.metrics import SystemHealth, measure, percent
from memdeck_core.health.ranges import (
    CAPTURE_SUCCESS,
    GAUGES,
    HIT_RATE,
    INJECTION_RATE,
    MANUAL_RESCUE,
    Verdict,
)
from memdeck_core.health.steps import Fix, Place, Step
from memdeck_core.health.tally import Kind, Tally, event_kinds
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import list_scopes, scope_names
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.text.display import counted, format_bytes, one_line

MOST_SCANNED = 5000
"""Above this many memories, findings are looked for only when the operator asks."""

_ENOUGH = 10
"""Labels for an audit to count as done, and events for a scope to be singled out."""
_RECENT = 7 * DAY
_WORTH_RECLAIMING = 50_000_000

_FINDINGS = {
    "secret": (Verdict.WARNING, "secret stored in plain text", "secrets stored in plain text"),
    "injection": (
        Verdict.WARNING,
        "memory gives the model orders",
        "memories give the model orders",
    ),
    "pruning": (Verdict.WATCH, "scope is about to be pruned", "scopes are about to be pruned"),
    "contradiction": (Verdict.WATCH, "contradiction", "contradictions"),
    "leak": (Verdict.WATCH, "leak between projects", "leaks between projects"),
    "duplicate": (Verdict.WATCH, "set of duplicates", "sets of duplicates"),
    "junk": (Verdict.WATCH, "junk memory", "junk memories"),
    "wrong": (Verdict.WATCH, "memory marked wrong is active", "memories marked wrong are active"),
    "missing": (Verdict.WATCH, "missing memory was reported", "missing memories were reported"),
}


def next_steps(
    deck: Deck,
    system: SystemHealth,
    scope: str | None,
    since: int | None,
    progress: Progress = no_progress,
) -> list[Step]:
    """The most urgent first."""
    *_, steps = stream_steps(deck, system, scope, since, progress)
    return steps


def stream_steps(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None, progress: Progress
) -> Iterator[list[Step]]:
    """First without the findings, which take longest, and then with them."""
    before = [
        *_for_the_store(deck),
        *_for_recall(deck, system, scope, since),
        *_for_audits(deck, system, scope, since),
    ]
    after = list(_for_single_scopes(deck, system, since)) if scope is None else []
    pending = Step(Verdict.NO_DATA, "Looking for findings…", "Open Findings", Fix(Place.FINDINGS))
    yield _by_urgency([*before, *after, pending])
    yield _by_urgency([*before, *_for_findings(deck, scope, progress), *after])


def _by_urgency(steps: list[Step]) -> list[Step]:
    return sorted(steps, key=lambda step: step.verdict is not Verdict.WARNING)


def _for_the_store(deck: Deck) -> Iterator[Step]:
    tables = layouts(deck.store.location)
    if damaged := sum(bool(table.damage) for table in tables):
        problem = f"{counted(damaged, 'table')} damaged"
        yield Step(Verdict.WARNING, problem, "Repair the store", Fix(Place.INDEX, topic="damage"))
    for found in index_health(deck).problems:
        if found.verdict is Verdict.WARNING:
            fix = Fix(Place.INDEX, topic=found.kind)
            yield Step(Verdict.WARNING, found.headline, "See the cause and the remedy", fix)
    if (spare := sum(table.reclaimable for table in tables)) >= _WORTH_RECLAIMING:
        problem = f"{format_bytes(spare)} of disk is reclaimable"
        yield Step(Verdict.WATCH, problem, "Compact the store", Fix(Place.INDEX))


def _for_recall(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None
) -> Iterator[Step]:
    if not system.events:
        action = "Run the doctor if there should be some"
        yield Step(Verdict.NO_DATA, "No events to judge by", action, Fix(Place.DOCTOR))
    for gauge, problem in ((HIT_RATE, "find nothing"), (INJECTION_RATE, "inject nothing")):
        metric = system.metric(gauge)
        if metric.verdict in (Verdict.WARNING, Verdict.WATCH):
            said = f"{metric.n - metric.count:,} of {metric.n:,} recalls {problem}"
            yield Step(metric.verdict, said, "Run the doctor", Fix(Place.DOCTOR))
            break  # What finds nothing injects nothing.
    scopes = None if scope is None else (scope,)
    lately = event_kinds(deck).tally(scopes, max(since or 0, deck.now() - _RECENT))
    if lost := lately.skip_reasons["embedding-unavailable"]:
        problem = f"{counted(lost, 'capture')} lost to the embedder"
        verdict = Verdict.WARNING if lost >= lately.events[Kind.STORED] else Verdict.WATCH
        yield Step(verdict, problem, "Run the doctor", Fix(Place.DOCTOR, topic="embedder"))


def _for_audits(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None
) -> Iterator[Step]:
    rates, tallies = pooled_rates(deck, scope, since), event_kinds(deck).by_scope(since)

    def audit(topic: str, size: Callable[[Tally], int]) -> Fix:
        """An audit is of one scope: the chosen one, or else the one with most to show."""
        busiest = max(sorted(tallies), key=lambda each: size(tallies[each]), default=None)
        return Fix(Place.AUDIT, scope or busiest, topic)

    capture, rescue = system.metric(CAPTURE_SUCCESS), system.metric(MANUAL_RESCUE)
    skipped = system.automatic_capture.n - system.automatic_capture.count
    unaudited = rates[Label.MISSED].n < min(_ENOUGH, skipped)
    automatic = CAPTURE_SUCCESS.judge(system.automatic_capture.value)
    if capture.verdict is Verdict.WARNING or (unaudited and automatic is not Verdict.HEALTHY):
        verdict = Verdict.WARNING if capture.verdict is Verdict.WARNING else Verdict.WATCH
        fix = audit("skips", lambda tally: tally.replies_skipped)
        problem = f"{counted(skipped, 'reply', 'replies')} not captured"
        yield Step(verdict, problem, "Audit the skips for lost knowledge", fix)
    if rescue.verdict in (Verdict.WARNING, Verdict.WATCH):
        fix = audit("recalls", lambda tally: tally.events[Kind.MANUAL])
        problem = f"{counted(rescue.count, 'search', 'searches')} made by hand"
        yield Step(rescue.verdict, problem, "Audit what recall passed over", fix)
    relevant = rates[TURNS_WITH_RELEVANT]
    if not relevant.n and system.automatic_injections.count:
        fix = audit("recalls", lambda tally: tally.injected[Kind.AUTOMATIC])
        yield Step(Verdict.WATCH, "No labels: quality unknown", "Audit recent recalls", fix)
    elif relevant.n >= _ENOUGH and (verdict := HIT_RATE.judge(relevant.value)) != Verdict.HEALTHY:
        problem = f"Relevant hit rate is {percent(relevant.value)}"
        yield Step(verdict, problem, "Try other settings in the doctor", Fix(Place.DOCTOR))


def _for_findings(deck: Deck, scope: str | None, progress: Progress) -> Iterator[Step]:
    size = sum(info.active for info in list_scopes(deck) if scope in (None, info.scope))
    if size > MOST_SCANNED:
        problem = f"{counted(size, 'memory')} not scanned here"
        yield Step(Verdict.NO_DATA, problem, "Look for findings", Fix(Place.FINDINGS, scope))
        return
    counts = Counter(finding.kind for finding in scan_all(deck, scope, progress, _FINDINGS).open)
    for kind, (verdict, singular, plural) in _FINDINGS.items():
        if counts[kind]:
            fix = Fix(Place.FINDINGS, scope, kind)
            yield Step(verdict, counted(counts[kind], singular, plural), "Review in Findings", fix)


def _for_single_scopes(deck: Deck, system: SystemHealth, since: int | None) -> Iterator[Step]:
    """A busy, healthy project would hide a failing one in the store's totals."""
    tallies, names = event_kinds(deck).by_scope(since), scope_names(deck)
    shared = tallies.pop(GLOBAL, Tally()) if deck.settings.agent.include_global_scope else Tally()
    hidden = [gauge for gauge in GAUGES if system.metric(gauge).verdict is not Verdict.WARNING]
    for scope, tally in sorted(tallies.items()):
        for metric in (measure(gauge, tally + shared) for gauge in hidden):
            if metric.verdict is Verdict.WARNING and metric.n >= _ENOUGH:
                name = one_line(names.get(scope, scope), 24)
                problem = f"{name}: {metric.gauge.short_title.lower()} {percent(metric.value)}"
                fix = Fix(Place.OVERVIEW, scope)
                yield Step(Verdict.WARNING, problem, "Look at that scope alone", fix)
                break
