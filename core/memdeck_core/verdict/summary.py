"""The verdict in words: whether memory helps, the figure behind that, and the biggest problem."""

from dataclasses import asdict, dataclass
from typing import Any

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Harm, HealthLevel, Todo
from memdeck_core.health.advice import step_json
from memdeck_core.text.display import counted
from memdeck_core.verdict.assessment import REPLAY, TODO_PARTS, Assessment
from memdeck_core.verdict.helping import Basis, Score
from memdeck_core.verdict.proof import FixResult

_ANSWERS = {
    HealthLevel.WARNING: "Memory is not helping much.",
    HealthLevel.WATCH: "Memory helps some of the time.",
    HealthLevel.HEALTHY: "Memory is helping.",
    HealthLevel.NO_DATA: "Whether memory helps is not known yet.",
}


@dataclass(frozen=True)
class Summary:
    """The sentences with which the Overview, `health` and a report open."""

    level: HealthLevel
    answer: str
    """Whether memory helps."""
    evidence: str = ""
    """The figure behind the answer, or why there is none."""
    problem: str = ""
    """The biggest problem, if there is any."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.answer, self.evidence, self.problem)))


def summarize(assessment: Assessment) -> Summary:
    """Put an assessment into words. One with pending parts claims only what it can."""
    todos = [todo for todo in assessment.todos if todo.level.needs_attention]
    is_partial = any(map(assessment.is_pending, TODO_PARTS))
    problem = _describe_problem(todos[0], is_partial=is_partial) if todos else ""
    if assessment.is_pending(REPLAY):
        return Summary(HealthLevel.NO_DATA, "Checking whether memory helps…", problem=problem)
    answer, evidence = _judge(assessment)
    if todos and todos[0].harm is Harm.BROKEN and todos[0].level is HealthLevel.WARNING:
        answer = "Memory is not working as it should."
    elif assessment.score.level is HealthLevel.HEALTHY and assessment.level.needs_attention:
        answer = f"{answer.removesuffix('.')}, but needs attention."
    unknown = [HealthLevel.NO_DATA] if is_partial else []
    level = HealthLevel.worst([assessment.level, assessment.score.level, *unknown])
    return Summary(level, answer, evidence, problem)


def assessment_json(assessment: Assessment) -> dict[str, Any]:
    """Return an assessment as `health --json` prints it."""
    system = assessment.system
    score = assessment.score
    return {
        "scope": assessment.scope,
        "since": assessment.since,
        "verdict": assessment.level.value,
        "summary": str(summarize(assessment)),
        "helps": {**score.to_json(), "basis": score.basis.value if score.n else None},
        "metrics": [metric.to_json() for metric in system.metrics],
        "figures": [figure.to_json() for figure in assessment.figures],
        "proxies": [proxy.to_json() for proxy in assessment.proxies],
        "skipReasons": system.skip_reasons,
        "feedback": asdict(system.feedback),
        "next": [step_json(todo) for todo in assessment.todos],
        "fixes": [fix.to_json() for fix in assessment.fixes],
    }


def _judge(assessment: Assessment) -> tuple[str, str]:
    """Return the answer and its evidence."""
    score = assessment.score
    fix = assessment.latest_fix
    activity = assessment.activity
    idle = ""
    if activity and activity.is_idle:
        idle = f"The agent was idle {activity.period}."
    if score.is_enough:
        sentences = [_describe_score(assessment, score), fix.conclusion if fix else "", idle]
        if score.basis is Basis.LABELS:
            return _ANSWERS[score.level], " ".join(filter(None, sentences))
        # An estimate never proves a fix, nor anything else.
        answer = _ANSWERS[score.level]
        if score.level is HealthLevel.HEALTHY:
            answer = "Memory seems to be helping."
        return answer, f"{sentences[0]} {idle}".strip()
    if fix:
        return "It is too early to say whether the fix worked.", _describe_wait(assessment, fix)
    if idle and not score.n:
        return idle, "There is nothing to judge by."
    if score.n:
        return _ANSWERS[score.level], f"{_describe_score(assessment, score)} That is too few."
    return _without_a_score(assessment)


def _describe_score(assessment: Assessment, score: Score) -> str:
    fix = assessment.latest_fix
    if score.basis is Basis.LABELS:
        helped = f"It helped in {score.count:,} of {counted(score.n, 'audited turn')}"
        if fix and fix.before.basis is Basis.LABELS and fix.before.n:
            before = f"{fix.before.count:,} of {fix.before.n:,}"
            return f"{helped} since the fix, and in {before} before it."
        if fix:
            return f"{helped} since the fix."
        missed = f", and in {score.missed:,} a better memory existed" if score.missed else ""
        return f"{helped}{missed}."
    estimate = assessment.replay.estimate
    turns = estimate.turns if estimate else 0
    if fix:
        turns = min(turns, fix.turns_since)
    outlook = " since the fix" if fix else ""
    if estimate and estimate.todo and estimate.judged == score.n:
        outlook += f", and one fix would make that {estimate.best_right:,}"
    return (
        f"The agent got the right memory in {score.count:,} of {counted(score.n, 'turn')}{outlook} "
        f"(an estimate: {score.n:,} of {max(turns, score.n):,} turns could be judged)."
    )


def _describe_wait(assessment: Assessment, fix: FixResult) -> str:
    if fix.turns_since:
        return f"Too little is known of the {counted(fix.turns_since, 'turn')} since."
    return f"There are no turns since: restart {assessment.deck.agent.title}, and work as usual."


def _without_a_score(assessment: Assessment) -> tuple[str, str]:
    agent = assessment.deck.agent
    unknown = _ANSWERS[HealthLevel.NO_DATA]
    turns = assessment.turns
    if turns:
        given = sum(1 for turn in turns if turn.count)
        recent = counted(len(turns), "recent turn")
        return unknown, f"The agent had a memory in {given:,} of {recent}, and none is audited."
    if Capability.EVENTS in agent.capabilities or agent.recall_history:
        return unknown, "There is no automatic recall to judge by."
    return "Whether memory helps cannot be measured.", agent.not_available("A record of recalls")


def _describe_problem(todo: Todo, *, is_partial: bool) -> str:
    if todo.harm is Harm.UNPROVEN or todo.kind == "no-labels":
        return f"Next: {todo.action[0].lower()}{todo.action[1:]}."
    opening = "Biggest problem so far" if is_partial else "Biggest problem"
    return f"{opening}: {todo.title}."
