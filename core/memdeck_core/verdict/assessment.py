"""Everything that `memdeck health` and the Overview say about one scope and period.

An assessment is read part by part, the quickest first. No part needs another's result, and
whatever joins them, such as the ranked list and the summary, is worked out without any I/O.
Nothing here sends a text off the machine.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Check, Harm, HealthLevel, Todo
from memdeck_core.adapter.recalls import Call
from memdeck_core.audit.rates import turn_outcomes
from memdeck_core.deck import Deck, without_embedder
from memdeck_core.doctor.run import (
    READ_ERRORS,
    all_checks,
    check_todos,
    describe_failure,
    run_checks,
)
from memdeck_core.findings.finding import Finding
from memdeck_core.findings.scan import scan_all, urgency, usual_kinds
from memdeck_core.health.advice import (
    URGENT_FINDINGS,
    event_todos,
    finding_todos,
    ranked,
    store_todos,
)
from memdeck_core.health.duplicates import DuplicateRate, duplicate_rate
from memdeck_core.health.metrics import Figure, SystemHealth, system_health
from memdeck_core.health.proxies import Proxy, product_metrics
from memdeck_core.progress import Progress, no_progress
from memdeck_core.verdict.activity import Activity, recent_activity, silence_todos
from memdeck_core.verdict.helping import Basis, JudgedTurn, Score
from memdeck_core.verdict.proof import FixRecord, FixResult, fix_record, proof_todos
from memdeck_core.verdict.ranking import Replay, audit_todos, ranking_todos, read_replay
from memdeck_core.verdict.visits import new_findings

_COVERED_CHECKS = ("bloat", "ranking")
"""Other parts find what these checks would, and for the right scope and period."""
_OF_WORDING = ("junk", "duplicate", "contradiction")


@dataclass(frozen=True)
class Assessment:
    """What is known so far about one scope and period. A part that is pending has its default."""

    deck: Deck = field(repr=False)
    scope: str | None
    """None stands for the whole store."""
    since: int | None
    system: SystemHealth
    pending: tuple["AssessmentPart", ...] = ()
    problems: tuple[Todo, ...] = ()
    """The to-dos that the parts found, in no order. `todos` is the whole list."""
    finding_todos: tuple[Todo, ...] = ()
    """The to-dos for `findings`, one for each kind."""
    failed_checks: tuple[Todo, ...] = ()
    """The doctor's to-dos. If another part finds the same problem, that part's to-do is shown."""
    activity: Activity | None = None
    labels: Score = field(default_factory=lambda: Score(Basis.LABELS))
    """The labelled turns of all time, since a fix may be older than the period."""
    record: FixRecord = field(default_factory=FixRecord)
    replay: Replay = field(default_factory=Replay)
    findings: tuple[Finding, ...] = ()
    proxies: Sequence[Proxy] = ()
    duplicates: DuplicateRate | None = None

    @cached_property
    def fixes(self) -> list[FixResult]:
        """The fixes that are in force, newest first."""
        return self.record.results(self.labels, self.replay.score)

    @cached_property
    def latest_fix(self) -> FixResult | None:
        """The fix that makes earlier turns a thing of the past, if there is one.

        While other settings would still do better, earlier turns count until later ones suffice.
        """
        if not self.fixes:
            return None
        fix = self.fixes[0]
        return fix if self.replay.todo is None or fix.after.is_enough else None

    @cached_property
    def turns(self) -> list[Call]:
        """The newest turns of the period."""
        return [turn for turn in self.record.turns if turn.timestamp >= (self.since or 0)]

    @cached_property
    def score(self) -> Score:
        """The best evidence of how memory does now: labels if there are enough."""
        start = self.since or 0
        if self.latest_fix:
            start = max(start, self.latest_fix.action.timestamp)
        labels = self.labels.between(start)
        estimated = self.replay.score.between(start)
        return estimated if estimated.n and not labels.is_enough else labels

    @cached_property
    def trend(self) -> Score:
        """The judged turns of the whole period, by the evidence that the latest fix goes by."""
        basis = self.fixes[0].after.basis if self.fixes else self.score.basis
        return (self.labels if basis is Basis.LABELS else self.replay.score).between(self.since)

    @cached_property
    def todos(self) -> list[Todo]:
        """The one list of what to do, with the most harmful problem first."""
        todos = list(proof_todos(self.fixes, self.scope))
        is_audited = self.score.basis is Basis.LABELS and self.score.is_enough
        if not (todos or self.latest_fix or is_audited):
            todos.extend(audit_todos(self.turns, self.scope))
        if not self.is_pending(REPLAY):
            todos.extend(ranking_todos(self.score, self.replay, self.scope))
        return ranked([*todos, *self.problems, *self.finding_todos, *self.failed_checks])

    @property
    def level(self) -> HealthLevel:
        """The overall verdict. Lesser to-dos do not count, since a store in use always has some."""
        levels = [self.system.level]
        for todo in self.todos:
            if todo.level is HealthLevel.WARNING or todo.harm is Harm.EXPOSED:
                levels.append(todo.level)
        if self.score.level.needs_attention:
            levels.append(self.score.level)
        return HealthLevel.worst(levels)

    @property
    def figures(self) -> list[Figure]:
        """The plain figures that are shown beside the metrics."""
        duplicates: list[Figure] = [self.duplicates] if self.duplicates else []
        return duplicates if self.metrics_unavailable else [*self.system.figures, *duplicates]

    @property
    def metrics_unavailable(self) -> str:
        """Why the agent cannot have the four metrics, or "" if it can."""
        agent = self.deck.agent
        if self.system.events or Capability.EVENTS in agent.capabilities:
            return ""
        return agent.not_available(Capability.EVENTS.value)

    def is_pending(self, part: "AssessmentPart") -> bool:
        """Return whether a part is yet to be read."""
        return part in self.pending

    def read_next(self, progress: Progress) -> "Assessment":
        """Read the first pending part. A failure is a warning, so nothing is silently left out."""
        part = self.pending[0]
        try:
            assessment = part.read(self, progress)
        except READ_ERRORS as error:
            headline = f"Could not check {part.subject}"
            failure = replace(describe_failure(error), kind="unchecked", headline=headline)
            assessment = self.with_problems(failure)
        return replace(assessment, pending=self.pending[1:])

    def with_problems(self, *todos: Todo) -> "Assessment":
        """Return the assessment with more to-dos."""
        return replace(self, problems=(*self.problems, *todos))


class AssessmentPart(NamedTuple):
    """One independent reading of the store, which adds its result to an assessment."""

    subject: str
    """What the part looks at, as it follows "Still checking"."""
    read: Callable[[Assessment, Progress], Assessment]
    may_be_slow: bool = False
    """Whether it runs a model or compares vectors, and so can take seconds."""


def stream_assessment(
    deck: Deck,
    scope: str | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
    parts: Sequence[AssessmentPart] | None = None,
) -> Iterator[Assessment]:
    """Yield the four metrics at once, and then the assessment again after each part."""
    system = system_health(deck, scope, since)
    assessment = Assessment(deck, scope, since, system, tuple(PARTS if parts is None else parts))
    yield assessment
    while assessment.pending:
        assessment = assessment.read_next(progress)
        yield assessment


def assess(
    deck: Deck,
    scope: str | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
    parts: Sequence[AssessmentPart] | None = None,
) -> Assessment:
    """Assess one scope, or the whole store."""
    *_, complete = stream_assessment(deck, scope, since, progress, parts)
    return complete


# The parts


def _read_labels(assessment: Assessment, progress: Progress) -> Assessment:
    turns = [
        JudgedTurn(turn.timestamp, turn.helped, turn.better_existed and not turn.helped)
        for turn in turn_outcomes(assessment.deck, assessment.scope, None)
    ]
    record = fix_record(assessment.deck, assessment.scope)
    return replace(assessment, labels=Score.of(Basis.LABELS, turns), record=record)


def _read_events(assessment: Assessment, progress: Progress) -> Assessment:
    todos = event_todos(assessment.deck, assessment.system, assessment.scope, assessment.since)
    return assessment.with_problems(*todos)


def _read_activity(assessment: Assessment, progress: Progress) -> Assessment:
    activity = recent_activity(assessment.deck, assessment.scope, assessment.since)
    warned = assessment.with_problems(*silence_todos(assessment.deck, activity))
    return replace(warned, activity=activity)


def _read_tables(assessment: Assessment, progress: Progress) -> Assessment:
    return assessment.with_problems(*store_todos(assessment.deck))


def _read_replay(assessment: Assessment, progress: Progress) -> Assessment:
    replay = read_replay(assessment.deck, assessment.scope, assessment.since, progress)
    return replace(assessment, replay=replay)


def _read_secrets(assessment: Assessment, progress: Progress) -> Assessment:
    return _with_findings(assessment, ["secret"], progress)


def _read_injections(assessment: Assessment, progress: Progress) -> Assessment:
    return _with_findings(assessment, ["injection"], progress)


def _read_other_findings(assessment: Assessment, progress: Progress) -> Assessment:
    kinds = usual_kinds(assessment.deck).difference(URGENT_FINDINGS, _OF_WORDING)
    return _with_findings(assessment, kinds, progress)


def _read_wording(assessment: Assessment, progress: Progress) -> Assessment:
    return _with_findings(assessment, _OF_WORDING, progress)


def _with_findings(
    assessment: Assessment, kinds: Collection[str], progress: Progress
) -> Assessment:
    with without_embedder():
        found = scan_all(assessment.deck, assessment.scope, progress, kinds).open
    # Among to-dos of one rank, the most pressing finding leads, whichever part found it.
    findings = sorted([*assessment.findings, *found], key=urgency)
    todos = finding_todos(findings, assessment.scope, new_findings(assessment.deck, findings))
    return replace(assessment, findings=tuple(findings), finding_todos=tuple(todos))


def _read_checks(assessment: Assessment, progress: Progress) -> Assessment:
    checks = [check for check in all_checks(assessment.deck) if not check.uses_classifier]
    return _with_checks(assessment, checks, progress)


def _read_late_checks(assessment: Assessment, progress: Progress) -> Assessment:
    checks = [check for check in all_checks(assessment.deck) if check.uses_classifier]
    return _with_checks(assessment, checks, progress)


def _with_checks(assessment: Assessment, checks: list[Check], progress: Progress) -> Assessment:
    checks = [check for check in checks if not check.is_live]
    if not assessment.deck.memories().snapshot.count():  # A store that is new is not at fault.
        checks = [check for check in checks if not check.needs_store]
    names = [check.name for check in checks if check.name not in _COVERED_CHECKS]
    if not names:
        return assessment
    with without_embedder():
        reports = run_checks(assessment.deck, progress, names)
    return replace(assessment, failed_checks=(*assessment.failed_checks, *check_todos(reports)))


def _read_figures(assessment: Assessment, progress: Progress) -> Assessment:
    deck = assessment.deck
    proxies = product_metrics(deck, assessment.scope, assessment.since)
    duplicates = duplicate_rate(deck, assessment.scope, progress)
    return replace(assessment, proxies=proxies, duplicates=duplicates)


LABELS = AssessmentPart("audits", _read_labels)
EVENTS = AssessmentPart("captures and recalls", _read_events)
ACTIVITY = AssessmentPart("conversations", _read_activity)
TABLES = AssessmentPart("the index", _read_tables)
SECRETS = AssessmentPart("secrets", _read_secrets)
INJECTIONS = AssessmentPart("injections", _read_injections, may_be_slow=True)
REPLAY = AssessmentPart("the ranking", _read_replay, may_be_slow=True)
FINDINGS = AssessmentPart("findings", _read_other_findings)
WORDING = AssessmentPart("junk and duplicates", _read_wording, may_be_slow=True)
CHECKS = AssessmentPart("the set-up", _read_checks)
LATE_CHECKS = AssessmentPart("what was recalled", _read_late_checks)
FIGURES = AssessmentPart("further figures", _read_figures, may_be_slow=True)

_BY_RULES = (LABELS, EVENTS, ACTIVITY, TABLES, CHECKS, SECRETS, FINDINGS, REPLAY)
_BY_CLASSIFIERS = (INJECTIONS, LATE_CHECKS, WORDING)
"""These come last, since the first look at a store has to read every text with a model."""

TODO_PARTS = (*_BY_RULES, *_BY_CLASSIFIERS)
"""The parts that can add to the list."""
PARTS = (*TODO_PARTS, FIGURES)
