"""The to-dos about whether the agent is given the right memories, from labels and the replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from memdeck_core.adapter.checks import Area, Harm, HealthLevel, Todo, TodoLink
from memdeck_core.adapter.recalls import Call
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import ReadOnly
from memdeck_core.journal.plan import Plan, Report, Reversal
from memdeck_core.progress import Progress
from memdeck_core.replay.estimate import RankingEstimate, estimate_ranking
from memdeck_core.text.display import counted
from memdeck_core.verdict.helping import Basis, JudgedTurn, Score


@dataclass(frozen=True)
class Replay:
    """What asking past turns again suggests. The defaults stand for an agent with no ranking."""

    score: Score = field(default_factory=lambda: Score(Basis.ESTIMATE))
    """The judged turns of all time, each under the settings of its own time."""
    estimate: RankingEstimate | None = None
    """What the present settings, and the best others, would do in the period."""

    @property
    def todo(self) -> Todo | None:
        """The change of settings that would clearly do better, if there is one."""
        return self.estimate.todo if self.estimate else None


def read_replay(deck: Deck, scope: str | None, since: int | None, progress: Progress) -> Replay:
    """Replay the turns, as far as that needs no text to leave the machine."""
    estimate = estimate_ranking(deck, scope, since, progress)
    if estimate is None:
        return Replay()
    # A fix is compared with the turns before it, however short the period is.
    all_time = estimate if since is None else estimate_ranking(deck, scope, None, progress)
    turns = [
        JudgedTurn(outcome.timestamp, outcome.was_given, not outcome.was_given)
        for outcome in (all_time or estimate).outcomes
    ]
    return Replay(Score.of(Basis.ESTIMATE, turns), estimate)


def ranking_todos(score: Score, replay: Replay, scope: str | None) -> Iterator[Todo]:
    """Yield the better settings or, if there are none and memory does badly, say that."""
    estimate = replay.estimate
    if estimate and replay.todo:
        is_mostly_missed = 2 * estimate.right < estimate.judged
        if score.basis is Basis.LABELS and score.is_enough:
            is_mostly_missed = score.level is HealthLevel.WARNING
        yield replace(
            replay.todo,
            level=HealthLevel.WARNING if is_mostly_missed else HealthLevel.WATCH,
            subject=scope or "",
            link=TodoLink(Area.OVERVIEW, scope, "ranking"),
            data={"before": estimate.right, "after": estimate.best_right, "n": estimate.judged},
            gain=f"{estimate.right:,} → {estimate.best_right:,}",
        )
    elif score.level is HealthLevel.WARNING:
        yield _badly_served(score, scope)
    if estimate and estimate.waiting:
        yield _waiting_for_replay(estimate, scope)


def audit_todos(turns: Sequence[Call], scope: str | None) -> Iterator[Todo]:
    """Yield the to-do to audit the project in which most of these turns were given a memory."""
    sizes = Counter(turn.scope for turn in turns if turn.count)
    if sizes:
        busiest = max(sorted(sizes), key=sizes.__getitem__)
        yield Todo(
            "Only labels can say whether the memories that the agent is given help it.",
            "Audit recent turns",
            HealthLevel.WATCH,
            kind="no-labels",
            headline="Too few turns are audited",
            harm=Harm.UNKNOWN,
            link=TodoLink(Area.AUDIT, scope or busiest, "recalls"),
        )


def _badly_served(score: Score, scope: str | None) -> Todo:
    headline = "Most of what the agent is given is noise"
    remedy = "Disable the memories that keep coming up without helping"
    if score.missed > score.count:
        headline = "The right memory is mostly passed over"
        remedy = "See what was given in its place"
    return Todo(
        f"{score.title}: {score}. In {score.missed:,} a better memory existed. No change of "
        "settings is known to do clearly better.",
        remedy,
        kind="poor-recall",
        headline=headline,
        harm=Harm.MISSED,
        link=TodoLink(Area.RECALLS, scope),
    )


def _waiting_for_replay(estimate: RankingEstimate, scope: str | None) -> Todo:
    turns = counted(estimate.waiting, "turn")
    todo = Todo(
        estimate.problem or "Embedding is turned off.",
        "Test the embedder with `memdeck doctor embedder`.",
        HealthLevel.NO_DATA,
        kind="replay",
        subject=scope or "",
        headline=f"{turns} not replayed yet",
        harm=Harm.UNKNOWN,
    )
    if not estimate.is_remote:
        return todo

    def replay_now(deck: Deck, progress: Progress) -> Report:
        result = estimate_ranking(deck, scope, None, progress, may_send=True)
        if result is None or result.waiting:
            return Report(["The embedder did not answer. `memdeck doctor` says why."], ok=False)
        return Report()

    plan = Plan(
        "replay",
        f"Replay {turns}",
        operation=ReadOnly(replay_now),
        notes=["The user's message of each turn is sent to the embedder, with secrets masked."],
        reversal=Reversal.HOUSEKEEPING,
    )
    return replace(
        todo,
        cause="The embedder is on another machine, and looking sends no text there.",
        remedy="Replay the turns, to estimate whether the right memories are given.",
        level=HealthLevel.WATCH,
        fix=lambda deck, progress: plan,
        fix_title="Replay them, which sends the questions",
    )
