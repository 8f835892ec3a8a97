"""The to-dos that follow from a store's events, tables and findings, and how they are ranked.

None of these rules calls a model. `verdict` adds the rest of the list.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Area, Harm, HealthLevel, Todo, TodoLink
from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import pooled_rates
from memdeck_core.audit.skips import Skip, describe_skips, plan_keep, skip_rows
from memdeck_core.clock import DAY, format_time
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.finding import Finding, Severity
from memdeck_core.findings.fixing import plan_fix
from memdeck_core.health.counting import EventKind, EventTally, event_counts
from memdeck_core.health.index import damaged_tables, disk_use, index_health
from memdeck_core.health.metrics import (
    CAPTURE_SUCCESS,
    GAUGES,
    HIT_RATE,
    INJECTION_RATE,
    MANUAL_RESCUE,
    SystemHealth,
    percent,
)
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.arrow import is_in
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.text.display import capitalised, counted, one_line
from memdeck_core.text.secrets import masked_start

WEEK = 7 * DAY
URGENT_FINDINGS = ("secret", "injection")
"""These kinds are warnings, and are looked for before the others."""

_MIN_SAMPLE = 10
"""An audit needs this many labels to count as done, and a scope this many events to be named."""
_OLD_SECRET = "old-secret"
"""A secret that only the journal and old table versions still hold is listed under this id."""
_MAX_QUOTED = 10
_QUOTE_CHARS = 300
_REPLY_CHARS = 2000
_EMBEDDER_SKIPS = ("embedding-unavailable", "empty-embedding")

_COMMANDS = {
    Area.OVERVIEW: ("health",),
    Area.RECALLS: ("recalls",),
    Area.AUDIT: ("audit", "start"),
    Area.FINDINGS: ("findings",),
    Area.INDEX: ("index",),
    Area.DOCTOR: ("doctor",),
}


class _FindingWords(NamedTuple):
    """How the list speaks of one finding of a kind and of several, and what they cost."""

    singular: str
    plural: str
    harm: Harm


_FINDING_WORDS = {
    "secret": _FindingWords(
        "secret is stored in plain text", "secrets are stored in plain text", Harm.EXPOSED
    ),
    _OLD_SECRET: _FindingWords(
        "secret is left in old versions", "secrets are left in old versions", Harm.EXPOSED
    ),
    "injection": _FindingWords(
        "memory gives the model orders", "memories give the model orders", Harm.EXPOSED
    ),
    "leak": _FindingWords("leak between projects", "leaks between projects", Harm.EXPOSED),
    "unreachable": _FindingWords(
        "memory is out of the agent's reach", "memories are out of the agent's reach", Harm.MISSED
    ),
    "stranded": _FindingWords(
        "project has lost its memories", "projects have lost their memories", Harm.MISSED
    ),
    "pruning": _FindingWords(
        "project is about to be pruned", "projects are about to be pruned", Harm.LOST
    ),
    "missing": _FindingWords(
        "memory was reported missing", "memories were reported missing", Harm.LOST
    ),
    "quarantine": _FindingWords(
        "capture waits in quarantine", "captures wait in quarantine", Harm.LOST
    ),
    "contradiction": _FindingWords(
        "memory contradicts a newer one", "memories contradict newer ones", Harm.MISLEADING
    ),
    "wrong": _FindingWords(
        "memory marked wrong is in use", "memories marked wrong are in use", Harm.MISLEADING
    ),
    "stale": _FindingWords(
        "memory names a file that is gone", "memories name files that are gone", Harm.MISLEADING
    ),
    "hidden-characters": _FindingWords(
        "memory holds hidden characters", "memories hold hidden characters", Harm.FAULT
    ),
    "dead-link": _FindingWords("index line leads nowhere", "index lines lead nowhere", Harm.FAULT),
    "duplicate": _FindingWords("set of duplicates", "sets of duplicates", Harm.CLUTTER),
    "repeat": _FindingWords(
        "memory repeats the instructions", "memories repeat the instructions", Harm.CLUTTER
    ),
    "junk": _FindingWords("memory is junk", "memories are junk", Harm.CLUTTER),
    "crowding": _FindingWords(
        "memory crowds out the rest", "memories crowd out the rest", Harm.CLUTTER
    ),
}


# The list


def ranked(todos: Iterable[Todo]) -> list[Todo]:
    """Return the to-dos with the most harmful first.

    Of those with one id the first stays, at the worst of their levels.
    """
    by_id: dict[str, Todo] = {}
    for todo in todos:
        first = by_id.get(todo.id, todo)
        by_id[todo.id] = replace(first, level=HealthLevel.worst([first.level, todo.level]))
    return sorted(by_id.values(), key=lambda todo: todo.rank)


def command_for(link: TodoLink) -> str:
    """Return the shell command that leads where the link does."""
    options = ["--scope", link.scope] if link.scope else []
    if link.area is Area.FINDINGS and link.topic:
        options += ["--kind", link.topic]
    if link.moment is not None:
        options += ["--around", str(link.moment)]
    return shell_command(*_COMMANDS[link.area], *options)


def step_json(todo: Todo) -> dict[str, object]:
    """Return a to-do as `health --json` lists it under `next`."""
    return {
        "id": todo.id,
        "verdict": todo.level.value,
        "problem": todo.title,
        "cause": todo.cause,
        "action": todo.action,
        "fix": todo.action if todo.fix else None,
        "place": todo.link.area.value,
        "scope": todo.link.scope,
        "topic": todo.link.topic,
        "command": command_for(todo.link),
        "new": todo.is_new,
        "evidence": list(todo.evidence),
        **todo.data,
    }


def quote(text: str, limit: int = _QUOTE_CHARS) -> str:
    """Return a stored text as one line of evidence, with its secrets masked."""
    return one_line(masked_start(text, 4 * limit), limit)


# The tables


def store_todos(deck: Deck) -> Iterator[Todo]:
    """Yield the problems that the Index pane shows: damage, bad rows and wasted disk."""
    tables = layouts(deck.store.location)
    problems = [*damaged_tables(tables), *index_health(deck).problems]
    if Capability.COMPACT in deck.agent.capabilities:
        problems.extend(disk_use(deck, tables).problems)
    for problem in problems:
        evidence = problem.evidence or _quote_memories(deck, problem.ids)
        yield replace(problem, evidence=evidence, link=TodoLink(Area.INDEX, topic=problem.kind))


def _quote_memories(deck: Deck, ids: Sequence[str]) -> tuple[str, ...]:
    memories = (deck.memories().get(id_) for id_ in ids[:_MAX_QUOTED])
    return tuple(quote(memory.text) for memory in memories if memory)


# The events


def event_todos(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None
) -> Iterator[Todo]:
    """Yield the to-dos for metrics that are out of their range, and for lost replies."""
    yield from _empty_recalls(system)
    yield from _lost_replies(deck, scope, since)
    yield from _skipped_replies(deck, system, scope, since)
    rescue = system.metric(MANUAL_RESCUE)
    if rescue.level.needs_attention:
        audited = scope or _busiest_scope(deck, since, lambda tally: tally.events[EventKind.MANUAL])
        yield Todo(
            f"{counted(rescue.count, 'search', 'searches')} made by hand",
            "Audit what recall passed over",
            rescue.level,
            kind="manual-searches",
            harm=Harm.UNKNOWN,
            evidence=(MANUAL_RESCUE.meaning,),
            link=TodoLink(Area.AUDIT, audited, "recalls"),
        )
    if scope is None:
        yield from _failing_scopes(deck, system, since)


def _busiest_scope(deck: Deck, since: int | None, size: Callable[[EventTally], int]) -> str | None:
    """Return the scope with the most to audit."""
    tallies = event_counts(deck).by_scope(since)
    return max(sorted(tallies), key=lambda scope: size(tallies[scope]), default=None)


def _empty_recalls(system: SystemHealth) -> Iterator[Todo]:
    """Yield the to-do for automatic recalls that bring nothing. A manual search never injects."""
    for gauge, figure, failure in (
        (HIT_RATE, system.automatic_hits, "find nothing"),
        (INJECTION_RATE, system.automatic_injections, "give the agent nothing"),
    ):
        level = replace(system.metric(gauge), count=figure.count, n=figure.n).level
        if level.needs_attention:
            yield Todo(
                f"{figure.n - figure.count:,} of {figure.n:,} recalls {failure}",
                "Look for the cause with `memdeck doctor`.",
                level,
                kind="empty-recalls",
                harm=Harm.BROKEN if level is HealthLevel.WARNING else Harm.MISSED,
                evidence=(gauge.meaning, gauge.remedy),
            )
            return  # What finds nothing injects nothing, so one to-do is enough.


def _lost_replies(deck: Deck, scope: str | None, since: int | None) -> Iterator[Todo]:
    """Yield the to-do for replies that the embedder's failure lost in the last week."""
    start = max(since or 0, deck.now() - WEEK)
    recent = event_counts(deck).tally(None if scope is None else (scope,), start)
    if not any(recent.skip_reasons[reason] for reason in _EMBEDDER_SKIPS):
        return
    rows = skip_rows(deck, scope, start)
    rows = rows.filter(pc.fill_null(is_in(rows["skipReason"], _EMBEDDER_SKIPS), False))
    lost = [skip for skip in describe_skips(deck, rows) if not skip.stored_as]
    if not lost:
        return
    replies = counted(len(lost), "reply", "replies")

    def plan_storing(deck: Deck, progress: Progress) -> Plan:
        return join_plans([plan_keep(deck, skip) for skip in lost], "remember", f"Store {replies}")

    is_most = len(lost) >= recent.events[EventKind.STORED]
    yield Todo(
        f"The embedder was down, so {replies} worth keeping could not be stored.",
        "Store what was lost. If this goes on, `memdeck doctor` tests the embedder.",
        HealthLevel.WARNING if is_most else HealthLevel.WATCH,
        kind="lost-replies",
        subject=scope or "",
        headline=f"{replies} lost while the embedder was down",
        harm=Harm.LOST,
        evidence=tuple(_quote_skips(deck, lost[:_MAX_QUOTED])),
        link=TodoLink(Area.AUDIT, scope or lost[0].scope, "skips"),
        fix=plan_storing,
        fix_title="Store it now" if len(lost) == 1 else "Store them now",
    )


def _quote_skips(deck: Deck, skips: Iterable[Skip]) -> Iterator[str]:
    names = scope_names(deck)
    for skip in skips:
        yield f"{format_time(skip.timestamp)}, {one_line(names.get(skip.scope, skip.scope), 60)}"
        if skip.message:
            yield f"  User: {quote(skip.message)}"
        yield f"  Agent: {quote(skip.text, _REPLY_CHARS)}"


def _skipped_replies(
    deck: Deck, system: SystemHealth, scope: str | None, since: int | None
) -> Iterator[Todo]:
    """Yield the to-do to audit the skips, if capture fails, or keeps little and is unaudited."""
    captured = system.automatic_capture
    skipped = captured.n - captured.count
    is_failing = system.metric(CAPTURE_SUCCESS).level is HealthLevel.WARNING
    keeps_little = CAPTURE_SUCCESS.judge(captured.value) is not HealthLevel.HEALTHY
    is_unaudited = pooled_rates(deck, scope, since)[Label.MISSED].n < min(_MIN_SAMPLE, skipped)
    if is_failing or (keeps_little and is_unaudited):
        audited = scope or _busiest_scope(deck, since, lambda tally: tally.replies_skipped)
        yield Todo(
            f"{skipped:,} of {counted(captured.n, 'reply', 'replies')} not captured",
            "Audit them for lost knowledge",
            HealthLevel.WARNING if is_failing else HealthLevel.WATCH,
            kind="skipped-captures",
            harm=Harm.UNKNOWN,
            evidence=(CAPTURE_SUCCESS.meaning,),
            link=TodoLink(Area.AUDIT, audited, "skips"),
        )


def _failing_scopes(deck: Deck, system: SystemHealth, since: int | None) -> Iterator[Todo]:
    """Yield a to-do for each failing scope that a busy, healthy one hides in the store's totals."""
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
                    f"{name}: {gauge.title.lower()} is {percent(metric.value)}",
                    "Look at that project alone",
                    kind="failing-scope",
                    subject=scope,
                    evidence=(f"That is {metric.sample}. {gauge.meaning}",),
                    link=TodoLink(Area.OVERVIEW, scope),
                )
                break


# The findings


def finding_todos(
    findings: Iterable[Finding], scope: str | None, new_keys: Collection[str] = ()
) -> Iterator[Todo]:
    """Yield one to-do for each kind among the findings."""
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[_listed_kind(finding)].append(finding)
    for kind, group in by_kind.items():
        fallback = _FindingWords(f"{kind} finding", f"{kind} findings", Harm.FAULT)
        words = _FINDING_WORDS.get(kind, fallback)
        is_urgent = kind in URGENT_FINDINGS or group[0].severity is Severity.URGENT
        todo = Todo(
            counted(len(group), words.singular, words.plural),
            "Review in Findings",
            HealthLevel.WARNING if is_urgent else HealthLevel.WATCH,
            kind=kind,
            subject=scope or "",
            harm=words.harm,
            evidence=tuple(_quote_findings(group)),
            link=TodoLink(Area.FINDINGS, scope, group[0].kind),
            is_new=any(finding.key in new_keys for finding in group),
        )
        yield _with_erasure(todo, group) if kind == _OLD_SECRET else _with_bulk_fix(todo, group)


def _listed_kind(finding: Finding) -> str:
    """Return the finding's kind. The mild forms of the two urgent kinds are listed apart."""
    if finding.kind == "secret" and not finding.ids:
        return _OLD_SECRET
    if finding.kind == "injection" and finding.severity <= Severity.MEDIUM:
        return "hidden-characters"
    return finding.kind


def _with_erasure(todo: Todo, findings: Sequence[Finding]) -> Todo:
    title = "Erase it for good" if len(findings) == 1 else "Erase them for good"
    return replace(todo, fix=lambda deck, _: plan_fix(deck, findings, "erase"), fix_title=title)


def _with_bulk_fix(todo: Todo, findings: Sequence[Finding]) -> Todo:
    """Offer the fixes that the findings propose, as far as they need no closer look."""
    fixable = [finding for finding in findings if _needs_no_review(finding)]
    if not fixable:
        return todo
    title = fixable[0].fixes[0].about
    if len(findings) > 1:
        verbs = dict.fromkeys(finding.fixes[0].verb for finding in fixable)
        share = "them" if len(fixable) == len(findings) else f"{len(fixable):,} of them"
        title = f"{' or '.join(verbs)} {share}"
    return replace(todo, fix=lambda deck, _: plan_fix(deck, fixable), fix_title=capitalised(title))


def _needs_no_review(finding: Finding) -> bool:
    if not (finding.certain and finding.fixes):
        return False
    return finding.fixes[0].in_bulk and not finding.fixes[0].needs_text


def _quote_findings(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings[:_MAX_QUOTED]:
        yield finding.reason
        for item in finding.evidence[:2]:
            yield f"  {capitalised(item.label)}: {quote(item.text)}"
    if len(findings) > _MAX_QUOTED:
        yield f"… and {len(findings) - _MAX_QUOTED:,} more."
