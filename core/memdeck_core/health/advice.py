"""The rules behind the "Do next" list, which says what the operator should look at first."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Area, HealthLevel, Todo, TodoLink
from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT, Rates, pooled_rates
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan_all
from memdeck_core.health.counting import EventKind, EventTally, event_counts
from memdeck_core.health.index import damaged_tables, index_health
from memdeck_core.health.metrics import (
    CAPTURE_SUCCESS,
    GAUGES,
    HIT_RATE,
    INJECTION_RATE,
    MANUAL_RESCUE,
    SystemHealth,
    percent,
)
from memdeck_core.journal.plan import shell_command
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import list_scopes, scope_names
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.text.display import counted, format_bytes, one_line

MAX_SCANNED = 5000
"""Above this many memories, findings are looked for only when the operator asks."""

_MIN_SAMPLE = 10
"""An audit needs this many labels to count as done, and a scope this many events to be named."""
_RECENT = 7 * DAY
_BYTES_WORTH_RECLAIMING = 50_000_000

_FINDING_PHRASES = {
    "secret": ("secret stored in plain text", "secrets stored in plain text"),
    "injection": ("memory gives the model orders", "memories give the model orders"),
    "pruning": ("scope is about to be pruned", "scopes are about to be pruned"),
    "contradiction": ("contradiction", "contradictions"),
    "leak": ("leak between projects", "leaks between projects"),
    "duplicate": ("set of duplicates", "sets of duplicates"),
    "junk": ("junk memory", "junk memories"),
    "wrong": ("memory marked wrong is active", "memories marked wrong are active"),
    "missing": ("missing memory was reported", "missing memories were reported"),
}
_URGENT_FINDINGS = ("secret", "injection")

_COMMANDS = {
    Area.OVERVIEW: ("health",),
    Area.AUDIT: ("audit", "start"),
    Area.FINDINGS: ("findings",),
    Area.INDEX: ("index",),
    Area.DOCTOR: ("doctor",),
}
_SCAN_PENDING = Todo(
    "Looking for findings…",
    "Open Findings",
    HealthLevel.NO_DATA,
    kind="scan-pending",
    link=TodoLink(Area.FINDINGS),
)


def next_steps(
    deck: Deck,
    system: SystemHealth,
    scope: str | None,
    since: int | None,
    progress: Progress = no_progress,
) -> list[Todo]:
    """Return what to do next, with the warnings first."""
    *_, complete = stream_steps(deck, system, scope, since, progress)
    return complete


def stream_steps(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None, progress: Progress
) -> Iterator[list[Todo]]:
    """Yield the list twice: first without the findings, which take longest, and then whole."""
    rates = pooled_rates(deck, scope, since)
    general = [
        *_store_steps(deck),
        *_recall_steps(deck, system),
        *_embedder_steps(deck, scope, since),
        *_capture_steps(deck, system, rates, scope, since),
        *_quality_steps(deck, system, rates, scope, since),
    ]
    by_scope = list(_failing_scopes(deck, system, since)) if scope is None else []
    yield _warnings_first([*general, *by_scope, _SCAN_PENDING])
    yield _warnings_first([*general, *_finding_steps(deck, scope, progress), *by_scope])


def command_for(link: TodoLink) -> str:
    """Return the shell command that leads where the link does."""
    scope_option = ("--scope", link.scope) if link.scope else ()
    return shell_command(*_COMMANDS[link.area], *scope_option)


def step_json(step: Todo) -> dict[str, object]:
    """Return a step as `health --json` lists it under `next`."""
    return {
        "verdict": step.level.value,
        "problem": step.cause,
        "action": step.remedy,
        "place": step.link.area.value,
        "scope": step.link.scope,
        "topic": step.link.topic,
        "command": command_for(step.link),
    }


def _warnings_first(steps: list[Todo]) -> list[Todo]:
    return sorted(steps, key=lambda step: step.level is not HealthLevel.WARNING)


def _store_steps(deck: Deck) -> Iterator[Todo]:
    """Yield the steps for damage, for the index's warnings and for wasted disk."""
    tables = layouts(deck.store.location)
    damaged = damaged_tables(tables)
    if damaged:
        yield Todo(
            f"{counted(len(damaged), 'table')} damaged",
            "Repair the store",
            kind="damage",
            link=TodoLink(Area.INDEX, topic="damage"),
            fix=damaged[0].fix,
        )
    for problem in index_health(deck).problems:
        if problem.level is HealthLevel.WARNING:
            yield replace(
                problem,
                cause=problem.headline,
                remedy="See the cause and the remedy",
                link=TodoLink(Area.INDEX, topic=problem.kind),
            )
    reclaimable = sum(table.reclaimable for table in tables)
    if reclaimable >= _BYTES_WORTH_RECLAIMING:
        yield Todo(
            f"{format_bytes(reclaimable)} of disk is reclaimable",
            "Compact the store",
            HealthLevel.WATCH,
            kind="bloat",
            link=TodoLink(Area.INDEX),
        )


def _recall_steps(deck: Deck, system: SystemHealth) -> Iterator[Todo]:
    """Yield the step for a store without events, or for recalls that bring nothing."""
    if not system.events:
        cause = "No events to judge by"
        remedy = "Run the doctor if there should be some"
        if Capability.EVENTS not in deck.agent.capabilities:
            cause = deck.agent.not_available(Capability.EVENTS.value)
            remedy = "Run the doctor for what can be checked"
        yield Todo(cause, remedy, HealthLevel.NO_DATA, kind="no-events")
    for gauge, failure in ((HIT_RATE, "find nothing"), (INJECTION_RATE, "inject nothing")):
        metric = system.metric(gauge)
        if metric.level.needs_attention:
            cause = f"{metric.n - metric.count:,} of {metric.n:,} recalls {failure}"
            yield Todo(cause, "Run the doctor", metric.level, kind="empty-recalls")
            return  # What finds nothing injects nothing, so one step is enough.


def _embedder_steps(deck: Deck, scope: str | None, since: int | None) -> Iterator[Todo]:
    """Yield the step for captures that were lately lost because the embedder failed."""
    scopes = None if scope is None else (scope,)
    recent = event_counts(deck).tally(scopes, max(since or 0, deck.now() - _RECENT))
    lost = recent.skip_reasons["embedding-unavailable"]
    if lost:
        yield Todo(
            f"{counted(lost, 'capture')} lost to the embedder",
            "Run the doctor",
            HealthLevel.WARNING if lost >= recent.events[EventKind.STORED] else HealthLevel.WATCH,
            kind="lost-captures",
            link=TodoLink(Area.DOCTOR, topic="embedder"),
        )


def _capture_steps(
    deck: Deck, system: SystemHealth, rates: Rates, scope: str | None, since: int | None
) -> Iterator[Todo]:
    """Yield the step to audit the skips, if capture is failing or keeps little and is unaudited."""
    skipped = system.automatic_capture.n - system.automatic_capture.count
    is_failing = system.metric(CAPTURE_SUCCESS).level is HealthLevel.WARNING
    keeps_little = CAPTURE_SUCCESS.judge(system.automatic_capture.value) is not HealthLevel.HEALTHY
    is_unaudited = rates[Label.MISSED].n < min(_MIN_SAMPLE, skipped)
    if is_failing or (keeps_little and is_unaudited):
        audited_scope = scope or _busiest_scope(deck, since, lambda tally: tally.replies_skipped)
        yield Todo(
            f"{counted(skipped, 'reply', 'replies')} not captured",
            "Audit the skips for lost knowledge",
            HealthLevel.WARNING if is_failing else HealthLevel.WATCH,
            kind="skipped-captures",
            link=TodoLink(Area.AUDIT, audited_scope, "skips"),
        )


def _quality_steps(
    deck: Deck, system: SystemHealth, rates: Rates, scope: str | None, since: int | None
) -> Iterator[Todo]:
    """Yield the steps for recalls whose quality is in doubt, unknown or known to be poor."""

    def audit_link(size: Callable[[EventTally], int]) -> TodoLink:
        return TodoLink(Area.AUDIT, scope or _busiest_scope(deck, since, size), "recalls")

    rescue = system.metric(MANUAL_RESCUE)
    if rescue.level.needs_attention:
        yield Todo(
            f"{counted(rescue.count, 'search', 'searches')} made by hand",
            "Audit what recall passed over",
            rescue.level,
            kind="manual-searches",
            link=audit_link(lambda tally: tally.events[EventKind.MANUAL]),
        )
    relevant = rates[TURNS_WITH_RELEVANT]
    level = HIT_RATE.judge(relevant.value)
    if not relevant.n and system.automatic_injections.count:
        yield Todo(
            "No labels: quality unknown",
            "Audit recent recalls",
            HealthLevel.WATCH,
            kind="no-labels",
            link=audit_link(lambda tally: tally.injected[EventKind.AUTOMATIC]),
        )
    elif relevant.n >= _MIN_SAMPLE and level is not HealthLevel.HEALTHY:
        cause = f"Relevant hit rate is {percent(relevant.value)}"
        yield Todo(cause, "Try other settings in the doctor", level, kind="ranking")


def _busiest_scope(deck: Deck, since: int | None, size: Callable[[EventTally], int]) -> str | None:
    """Return the scope with the most to audit, since an audit covers only one."""
    tallies = event_counts(deck).by_scope(since)
    return max(sorted(tallies), key=lambda scope: size(tallies[scope]), default=None)


def _finding_steps(deck: Deck, scope: str | None, progress: Progress) -> Iterator[Todo]:
    """Yield a step for each kind of open finding, unless there is too much to scan."""
    size = sum(info.active for info in list_scopes(deck) if scope in (None, info.scope))
    if size > MAX_SCANNED:
        yield Todo(
            f"{counted(size, 'memory')} not scanned here",
            "Look for findings",
            HealthLevel.NO_DATA,
            kind="not-scanned",
            link=TodoLink(Area.FINDINGS, scope),
        )
        return
    findings = scan_all(deck, scope, progress, _FINDING_PHRASES).open
    counts = Counter(finding.kind for finding in findings)
    for kind, (singular, plural) in _FINDING_PHRASES.items():
        if counts[kind]:
            yield Todo(
                counted(counts[kind], singular, plural),
                "Review in Findings",
                HealthLevel.WARNING if kind in _URGENT_FINDINGS else HealthLevel.WATCH,
                kind=kind,
                link=TodoLink(Area.FINDINGS, scope, kind),
            )


def _failing_scopes(deck: Deck, system: SystemHealth, since: int | None) -> Iterator[Todo]:
    """Yield a step for each failing scope that a busy, healthy one hides in the store's totals."""
    tallies = event_counts(deck).by_scope(since)
    names = scope_names(deck)
    global_tally = EventTally()
    if deck.settings.agent.include_global_scope:
        global_tally = tallies.pop(GLOBAL, global_tally)
    gauges = [gauge for gauge in GAUGES if system.metric(gauge).level is not HealthLevel.WARNING]
    for scope, tally in sorted(tallies.items()):
        for gauge in gauges:
            metric = gauge.measure(tally + global_tally)
            if metric.level is HealthLevel.WARNING and metric.n >= _MIN_SAMPLE:
                name = one_line(names.get(scope, scope), 24)
                yield Todo(
                    f"{name}: {gauge.short_title.lower()} {percent(metric.value)}",
                    "Look at that scope alone",
                    kind="failing-scope",
                    link=TodoLink(Area.OVERVIEW, scope),
                )
                break
