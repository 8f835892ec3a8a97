"""Whether a fix worked: the turns before it, compared with the turns after it.

A fix is a change of the agent's settings, or connecting memdeck to it. The replay can predict a
gain, but only the operator's labels can show one.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from memdeck_core.adapter.checks import Area, Harm, HealthLevel, Todo, TodoLink
from memdeck_core.adapter.recalls import Call
from memdeck_core.audit.estimates import Difference, difference
from memdeck_core.audit.model import SHORT_SAMPLE
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.health.proxies import MAX_TURNS
from memdeck_core.journal.log import Action, history
from memdeck_core.journal.plan import shell_command
from memdeck_core.journal.undo import plan_undo
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.text.display import counted
from memdeck_core.verdict.helping import Basis, Score

_KINDS_OF_FIX = ("settings", "connect")
_RECENT_TURNS = 100


@dataclass(frozen=True)
class FixResult:
    """A fix that is in force, with how memory did on either side of it."""

    action: Action
    turns_since: int
    before: Score
    after: Score
    """Both scores rest on the same kind of evidence."""
    can_audit: bool
    """Whether enough turns have followed for an audit, and too few of them are labelled."""

    @property
    def change(self) -> Difference | None:
        """The change that labels show, if both sides have enough of them."""
        if self.after.basis is Basis.LABELS and self.before.is_enough and self.after.is_enough:
            return difference(self.after.interval, self.before.interval)
        return None

    @property
    def level(self) -> HealthLevel:
        """Healthy if the fix is shown to work, a warning if shown to harm, and else unknown."""
        change = self.change
        if change is None or not change.beyond_chance:
            return HealthLevel.NO_DATA
        return HealthLevel.HEALTHY if change.value > 0 else HealthLevel.WARNING

    @property
    def heading(self) -> str:
        """The time of the fix, and what it did."""
        return f"{format_time(self.action.timestamp)}  {self.action.summary}"

    @property
    def comparison(self) -> str:
        """The figures before and after, and the number of turns since."""
        if not self.turns_since and not self.after.n:
            return f"Before: {self.before}. No turns since."
        turns = counted(self.turns_since, "turn")
        return f"Before: {self.before}. After: {self.after}. {turns} since."

    @property
    def conclusion(self) -> str:
        """What the comparison does or does not show."""
        change = self.change
        if change and change.beyond_chance:
            outcome = "It worked: the gain" if change.value > 0 else "It did harm: the loss"
            return f"{outcome} is beyond chance."
        if change:
            return "The difference is within chance."
        if self.after.basis is Basis.ESTIMATE and (self.before.n or self.after.n):
            return "An estimate: only an audit can show that it worked."
        return f"It takes {SHORT_SAMPLE} labelled turns on each side to tell."

    def to_json(self) -> dict[str, object]:
        """Return the fix as `health --json` lists it under `fixes`."""
        return {
            "action": self.action.id,
            "title": self.action.summary,
            "timestamp": self.action.timestamp,
            "before": self.before.to_json(),
            "after": self.after.to_json(),
            "basis": self.after.basis.value,
            "turns_since": self.turns_since,
            "beyond_chance": self.change.beyond_chance if self.change else None,
            "conclusion": self.conclusion,
        }


@dataclass(frozen=True)
class FixRecord:
    """The fixes that are in force and the agent's turns, both oldest first."""

    actions: Sequence[Action] = ()
    turns: Sequence[Call] = ()

    def results(self, labels: Score, estimated: Score) -> list[FixResult]:
        """Compare the two sides of each fix, newest fix first."""
        return [self._result(action, labels, estimated) for action in reversed(self.actions)]

    def _result(self, action: Action, labels: Score, estimated: Score) -> FixResult:
        moment = action.timestamp
        start, end = self._neighbours(moment)
        later_turns = self.turns[self._turns_before(moment) :]
        labelled_before = labels.between(start, moment)
        labelled_after = labels.between(moment, end)
        before = estimated.between(start, moment)
        after = estimated.between(moment, end)
        if labelled_after.n or (labelled_before.n and not after.n):
            before = labelled_before
            after = labelled_after
        earlier_turns = self.turns[self._turns_before(start or 0) : self._turns_before(moment)]
        lacks_before = not labelled_before.is_enough and _can_sample(earlier_turns)
        can_audit = _can_sample(later_turns) and (lacks_before or not labelled_after.is_enough)
        return FixResult(action, len(later_turns), before, after, can_audit)

    def _neighbours(self, moment: int) -> tuple[int | None, int | None]:
        """Return the times of the fixes before and after, so that none gets another's credit.

        Fixes with fewer turns between them than an audit needs count as one.
        """
        position = self._turns_before(moment)
        start = None
        for action in self.actions:
            turns_apart = self._turns_before(action.timestamp) - position
            if turns_apart <= -SHORT_SAMPLE:
                start = action.timestamp
            elif turns_apart >= SHORT_SAMPLE:
                return start, action.timestamp
        return start, None

    def _turns_before(self, moment: int) -> int:
        return bisect_left(self.turns, moment, key=lambda turn: turn.timestamp)


def fix_record(deck: Deck, scope: str | None) -> FixRecord:
    """Read the fixes from the journal, and the newest turns: many if there is a fix to judge."""
    actions = []
    for action in history(deck):
        if action.kind in _KINDS_OF_FIX and not action.undone:
            actions.append(action)
    turns = islice(recent_turns(deck, scope), MAX_TURNS if actions else _RECENT_TURNS)
    return FixRecord(actions[::-1], sorted(turns, key=lambda turn: turn.timestamp))


def proof_todos(fixes: Sequence[FixResult], scope: str | None) -> Iterator[Todo]:
    """Yield the to-do for the latest fix: to audit it or, if it did harm, to undo it."""
    if not fixes:
        return
    fix = fixes[0]
    evidence = (fix.heading, fix.comparison, fix.conclusion)
    if fix.can_audit:
        yield Todo(
            f"{counted(fix.turns_since, 'turn')} followed the last fix. A short audit compares "
            "them with turns from before it, and says whether the difference is beyond chance.",
            f"Audit the {counted(fix.turns_since, 'turn')} since the fix",
            HealthLevel.WATCH,
            kind="prove-fix",
            headline="Did the fix work?",
            harm=Harm.UNPROVEN,
            evidence=evidence,
            link=TodoLink(Area.AUDIT, scope, "fix", fix.action.timestamp),
        )
    elif fix.level is HealthLevel.WARNING:
        yield Todo(
            "Memory helps less since the last fix",
            f"Take it back with `{shell_command('undo', fix.action.id)}`.",
            kind="harmful-fix",
            subject=scope or "",
            harm=Harm.MISSED,
            evidence=evidence,
            link=TodoLink(Area.OVERVIEW, scope),
            fix=lambda deck, _: plan_undo(deck, fix.action.id),
            fix_title="Undo that fix",
        )


def _can_sample(turns: Sequence[Call]) -> bool:
    """Return whether enough of the turns were given a memory, as an audit draws only those."""
    return sum(1 for turn in turns if turn.count) >= SHORT_SAMPLE
